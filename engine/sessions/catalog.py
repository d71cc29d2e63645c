"""Every branch of every project, kept current. Each action starts from here."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from operator import attrgetter
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from turnback.engine.sessions.beyond_transcripts import (
    forks_without_transcript,
    mark_running,
    with_damage,
)
from turnback.engine.sessions.moved_projects import follow_moves
from turnback.engine.sessions.projects import Projects
from turnback.engine.sessions.twin_titles import told_apart
from turnback.storage.archive.copies import lay_out_copies
from turnback.storage.cache import index
from turnback.storage.cache.database import Damaged, Database
from turnback.storage.cache.listing import Listing, list_transcripts
from turnback.storage.claude.idle import open_sessions
from turnback.storage.claude.processes import Process
from turnback.storage.config import load_config, require_sound, why_no_snapshots
from turnback.storage.errors import BadRequest, Failure, explain
from turnback.storage.folders import Folders, find_folders
from turnback.storage.forks import Fork, Worktree, load_forks, read_forks
from turnback.storage.moved_paths import NewPaths, ProjectMove, as_one, follow, load_moves
from turnback.storage.progress import Progress, unwatched
from turnback.storage.strings import some
from turnback.storage.threads import reading, writing
from turnback.storage.transcripts.model import Branch, Outline, session_of
from turnback.storage.workspace.journal import read_operation
from turnback.storage.workspace.titles import heading_of

T = TypeVar("T")
_KEPT_OUTLINES = 32


class _OutlineKey(NamedTuple):
    file: str
    modified: float
    updated: float


class Catalog:
    """The branches of all sessions, with the folders, config and cache that actions need."""

    def __init__(self, folders: Folders | None = None) -> None:
        self.folders = folders or find_folders()
        self.read_config()
        self.database = Database(self.folders)
        self.projects = Projects(self.database)
        self.branches: dict[str, Branch] = {}  # most recently active first
        self.forks: dict[str, Fork] = {}
        self._moves: tuple[ProjectMove, ...] = ()
        self._moves_of: dict[str, list[ProjectMove]] = {}
        self.processes: dict[str, Process] = {}
        self.problems: list[str] = []
        self.hidden: set[str] = set()  # scratch sessions of turnback's own
        self._outlines: dict[_OutlineKey, Outline] = {}  # the least recently used first
        self._refreshing = asyncio.Lock()

    def read_config(self) -> None:
        """Loads the config, with its mistakes, and whether those stop snapshots."""
        self.config, self._mistakes = load_config(self.folders.config)
        self.config_mistakes = [mistake.text for mistake in self._mistakes]
        self.why_no_snapshots = why_no_snapshots(self._mistakes)
        if self.why_no_snapshots:
            self.config_mistakes.append("No snapshot is taken until the config is fixed.")

    def require_config(self) -> None:
        """Refuses if the config has a mistake that makes it unsafe to run or change anything."""
        require_sound(self._mistakes)

    async def load(self) -> None:
        """Take the branches from the cache as it stands, which is instant but may be behind."""
        try:
            stored = (await index.load(self.database)).branches
        except Damaged:
            stored = []
        await reading(self._publish, stored)

    async def preview(self) -> None:
        """Give an empty cache the newest sessions, as far as their first records tell.

        It only saves a wait, so it never fails: `refresh` meets the same problem, and reports it.
        """
        with suppress(Failure, OSError, Damaged):
            await index.preview(self.database, list_transcripts(self.folders)[0])

    async def refresh(
        self, progress: Progress = unwatched, on_new_rows: Callable[[], None] = lambda: None
    ) -> None:
        """Bring the catalog up to date with the transcripts on disk.

        During a long scan, `on_new_rows` is called whenever `load` would show more sessions.
        """
        async with self._refreshing:
            for last_try in (False, False, True):
                try:
                    await self._refresh(progress, on_new_rows)
                    return
                except Damaged as error:
                    if last_try:
                        raise Failure(
                            f"Cannot rebuild the cache ({error}). Delete {self.folders.cache}."
                        ) from error

    async def from_cache(self, read: Callable[[], Awaitable[T]]) -> T:
        """Runs a read of the cache. If the cache is damaged, rebuilds it and reads once more."""
        try:
            return await read()
        except Damaged:
            await self.refresh()
            return await read()

    def find(self, name: str) -> Branch:
        """Returns the branch whose id is `name`, or the only one whose id starts with it."""
        if name in self.branches:
            return self.branches[name]
        matches = [key for key in self.branches if name and key.startswith(name)]
        if len(matches) == 1:
            return self.branches[matches[0]]
        if matches:
            raise BadRequest(f"{name!r} could mean {some(matches)}. Give more of the id.")
        raise BadRequest(f"No session's id starts with {name!r}. `turnback list` shows them all.")

    async def outline(self, branch: Branch) -> Outline:
        """Returns the turns in a branch's transcript, from memory or else from the cache."""
        key = _OutlineKey(branch.file, branch.modified, branch.updated)
        outline = self._outlines.pop(key, None)
        if outline is None or branch.leaf >= len(outline.turns):
            outline = await self.from_cache(lambda: index.load_outline(self.database, branch))
        if outline is None:  # the cache was deleted under us
            await self.refresh()
            outline = await index.load_outline(self.database, branch)
        if outline is None or branch.leaf >= len(outline.turns):
            raise Failure(f"The transcript {branch.file} was removed or replaced just now.")
        self._keep_outline(key, outline)
        return outline

    def _keep_outline(self, key: _OutlineKey, outline: Outline) -> None:
        """Keeps an outline in memory, and drops its file's other versions and the oldest."""
        kept = list(self._outlines)
        stale = [old for old in kept if old.file == key.file and old.modified != key.modified]
        for old in stale + kept[:-_KEPT_OUTLINES]:
            self._outlines.pop(old, None)
        self._outlines[key] = outline

    def ancestors(self, branch: Branch) -> list[Branch]:
        """Returns a branch's parent, then that one's parent, and so on."""
        line: dict[str, Branch] = {}
        while branch.parent in self.branches and branch.parent not in line:
            branch = self.branches[branch.parent]
            line[branch.id] = branch
        return list(line.values())

    def root(self, branch: Branch) -> Branch:
        return [branch, *self.ancestors(branch)][-1]

    def children(self, branch: Branch) -> list[Branch]:
        return [other for other in self.branches.values() if other.parent == branch.id]

    def family(self, branch: Branch) -> list[Branch]:
        """Returns the session that a branch grew from, and every fork that descends from that."""
        members = [self.root(branch)]
        for member in members:
            members += self.children(member)
        return members

    def worktree(self, branch: Branch) -> Worktree | None:
        """Returns the worktree that a branch runs in, with its origin where that is today."""
        fork = self.forks.get(branch.session) if branch.worktree else None
        if fork is None or fork.worktree is None:
            return None
        origin, _ = follow(self._moves, fork.worktree.origin, fork.created)
        return replace(fork.worktree, origin=origin)

    def worktrees_left(self, branch: Branch) -> tuple[str, ...]:
        """Returns the worktrees that a conversation ran in before it came back to the project."""
        fork = self.forks.get(branch.session)
        return fork.back.left if fork and fork.back else ()

    def places(self, branch: Branch, since: float = 0) -> NewPaths:
        """Maps each directory that a branch's project has left since some time to today's."""
        line = (branch, *self.ancestors(branch)) if self._moves_of else ()
        taken = [move for member in line for move in self._moves_of.get(member.id, ())]
        return as_one([move for move in self._moves if move in taken and move.time > since])

    def last_move(self, branch: Branch) -> ProjectMove | None:
        """Returns the latest recorded move of a branch's project, or None if it never moved."""
        fork = self.forks.get(branch.session) if branch.worktree else None
        if fork and fork.worktree:
            _, taken = follow(self._moves, fork.worktree.origin, fork.created)
        else:
            taken = self._moves_of.get(branch.id, [])
        return taken[-1] if taken else None

    def directory(self, branch: Branch) -> str:
        """Returns where a branch's family began, so that forks stay with their first session."""
        root = self.root(branch) if branch.parent else branch
        if root.worktree and (worktree := self.worktree(root)):
            return worktree.origin
        return root.cwd or os.path.basename(os.path.dirname(root.file))

    def project(self, branch: Branch) -> str:
        """The directory that a branch is listed under."""
        return self.projects.of(self.directory(branch))

    def in_project(self, directory: str) -> list[Branch]:
        """Returns the branches that began or run in a directory, below it, or in its worktrees."""
        inside = self.projects.under(directory)
        return [b for b in self.branches.values() if inside(self.directory(b)) or inside(b.cwd)]

    def unfinished_operations(self) -> list[str]:
        """Returns a warning for each operation, in any workspace, that was begun and not finished.

        They are for commands that only read. Those that write roll the operation back.
        """
        pending = list(self.folders.data.glob("workspaces/*/journal/pending.json"))
        if not pending:
            return []
        warnings = []
        for path in pending:
            with suppress(OSError, Failure):
                operation = read_operation(path)
                warnings.append(
                    f"An operation ({heading_of(operation.title)}) in {operation.root} has not "
                    "finished. The next undo, redo or run there rolls it back."
                )
        return warnings

    async def _refresh(self, progress: Progress, on_new_rows: Callable[[], None]) -> None:
        """Ends what killed processes left, scans the transcripts that changed, and publishes."""
        unended = await writing(self._end_abandoned)
        stored = await index.load(self.database)
        # In this order, a fork that is recorded meanwhile is read again next time.
        on_disk, problems = await reading(self._list)
        forks, unread = await reading(load_forks, self.folders.data)
        if not stored.is_of(on_disk):
            problems += await index.update(self.database, on_disk, forks, progress, on_new_rows)
            stored = await index.load(self.database)
        self.problems = unended + problems + unread
        await reading(self._publish, [b for b in stored.branches if not b.unread])
        self.problems += await self._migrate_journals(stored.branches)

    async def _migrate_journals(self, stored: list[Branch]) -> list[str]:
        """Brings the first release's journals up to date, and returns what went wrong.

        It is done once for each Claude folder, since it takes the turns to tell what a journal
        meant.
        """
        done = self.database.path.with_suffix(".renumbered")
        if done.exists() or not any(self.folders.data.glob("workspaces/*/journal")):
            return []
        from turnback.engine.sessions.renumbering import renumber_journals
        from turnback.storage.worktrees.project_move import respell_journals

        problems = await renumber_journals(self.folders.data, self.database, self.branches)
        try:
            if await writing(respell_journals, self.folders.data):
                await reading(self._publish, [b for b in stored if not b.unread])
        except (Failure, OSError) as error:
            problems.append(f"Earlier undos of a project may not show. {explain(error)}")
        if not problems:
            with suppress(OSError):
                done.touch(0o600)
        return problems

    def _end_abandoned(self) -> list[str]:
        """Finish or take back what a killed turnback left half done, before anything reads it."""
        data = self.folders.data
        moving = any(move.journals != "carried" for move in load_moves(data))
        if not moving and not any(data.glob("unfinished/*.json")):
            return []
        from turnback.engine.sessions.after_a_kill import end_all

        return end_all(self.folders, self.database, moving=moving)

    def _list(self) -> Listing:
        """Lists Claude's transcripts, and lays out copies of archived ones that it lacks."""
        on_disk, problems = list_transcripts(self.folders)
        if not self.folders.archive.exists():
            return on_disk, problems
        in_claude = {session_of(file.path) for file in on_disk.values() if not file.archived}
        copies, unkept = lay_out_copies(self.folders, in_claude)
        listed = {file.path: file.modified for file in on_disk.values() if file.archived}
        if copies != listed:  # by this process or by another
            on_disk, problems = list_transcripts(self.folders)
        return on_disk, unkept + problems

    def _publish(self, stored: list[Branch]) -> None:
        """Makes the cache's branches the catalog's, with all that transcripts do not tell.

        That is turnback's fork records, the moves of projects, and which sessions are running.
        """
        forks, damaged = read_forks(self.folders.data)
        moves = load_moves(self.folders.data)
        processes = open_sessions(self.folders)
        if self.hidden:
            stored = [branch for branch in stored if branch.session not in self.hidden]
        stored += forks_without_transcript(forks, stored)
        stored, moves_of = follow_moves(stored, forks, moves) if moves else (stored, {})
        if damaged:
            stored = [with_damage(branch, damaged) for branch in stored]
        stored.sort(key=attrgetter("updated"), reverse=True)
        branches = {branch.id: branch for branch in stored}
        branches.update(told_apart(branches, forks))
        mark_running(branches, processes)
        self.forks, self.processes = forks, processes
        self._moves, self._moves_of = moves, moves_of
        self.branches = branches
        self.projects.update(self._directories_begun_in(stored), forks.values())

    def _directories_begun_in(self, branches: list[Branch]) -> set[str]:
        """Returns the directory in which each family of these branches began."""
        roots = (branch for branch in branches if not branch.parent)
        return {b.cwd if b.cwd and not b.worktree else self.directory(b) for b in roots}
