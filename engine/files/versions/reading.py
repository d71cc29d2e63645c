"""Gathering all that is recorded of one file, and playing it into a list of versions."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from operator import attrgetter
from typing import NamedTuple

from turnback.engine.files.now import catch_up
from turnback.engine.files.project_history import ProjectHistory, ProjectReader
from turnback.engine.files.versions.edits import TurnEdit, edits_by
from turnback.engine.files.versions.line_authors import FileKey, LineAuthors
from turnback.engine.files.versions.texts import VersionStore
from turnback.engine.files.versions.version import Version
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.history import History, load_history
from turnback.storage.forks import Worktree
from turnback.storage.moved_paths import moved
from turnback.storage.notices import Kind, Notice
from turnback.storage.snapshots.objects import LostObject
from turnback.storage.snapshots.one_path import OnePath
from turnback.storage.snapshots.trees import Trees
from turnback.storage.strings import count
from turnback.storage.threads import reading, stop_if_abandoned, writing
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.directory import Workspace, workspace_root
from turnback.storage.workspace.journal import Journal


class _Event(NamedTuple):
    """Something that happened to the file. `play` tells `LineAuthors` of it."""

    time: float
    play: Callable[[], None]


class _Recorded(NamedTuple):
    """What the turns of some workspaces did to one file."""

    edits: list[TurnEdit]
    paths: list[str]  # today's path, and then those that the file was moved from
    inexact_turns: set[str]  # the keys of turns that edited it in a way that was not recorded


class FileVersions(NamedTuple):
    """The history of one file, in which every line of every version has its writer."""

    workspace: Workspace
    path: str
    store: VersionStore
    versions: list[Version]  # oldest first; the last is what the disk holds, which may be nothing
    notices: list[Notice]

    @property
    def now(self) -> Version:
        """The latest version, which is what the disk holds."""
        return self.versions[-1]

    @property
    def ever_existed(self) -> bool:
        """Whether there was a file at this path in any version."""
        return any(version.state for version in self.versions)


async def versions_of(
    catalog: Catalog,
    workspace: Workspace,
    path: str,
    reader: ProjectReader | None = None,
    moved_from: str = "",
) -> FileVersions:
    """Reads every version of a file, with who wrote each line, for blame and for the review.

    `path` is relative to the workspace. Renames that a turn made are followed, and so is
    `moved_from`, a path that the file is known to have come from. For the versions of several
    files, pass the same `reader`.
    """
    reader = reader or ProjectReader(catalog)
    await writing(catch_up, catalog, workspace)
    workspaces = await reading(_related_workspaces, catalog, workspace)
    store = await reading(VersionStore, workspace, path)
    known_paths = [name for name in (path, moved_from) if name]
    recorded = await _gather_edits(reader, store, workspaces, known_paths)
    forks = [await load_history(catalog, fork) for fork in _worktree_forks(catalog, workspaces)]
    authors = LineAuthors(store, {path: moved_from} if moved_from else {})

    def play() -> list[Version]:
        """Plays all events and then the state on disk, and lists the versions that result."""
        _play(_events(catalog, authors, workspaces, forks, recorded))
        now = authors.seen(FileKey(workspace.root, recorded.paths[0]), store.now, time.time())
        return _versions_until(now)

    versions = await reading(play)
    notices = []
    if recorded.inexact_turns:
        turns = count(len(recorded.inexact_turns), "turn")
        notices.append(Kind.EDITS_NOT_KNOWN.about(path, turns=turns))
    return FileVersions(workspace, path, store, versions, notices)


async def _gather_edits(
    reader: ProjectReader, store: VersionStore, workspaces: list[Workspace], paths: list[str]
) -> _Recorded:
    """Collects all turns' edits of a file, under these paths and any that turns moved it from."""
    recorded = _Recorded([], list(paths), set())
    for path in recorded.paths:  # the list grows as moves are found
        projects = [await reader.of_path(workspace, path) for workspace in workspaces]
        edits = await reading(_edits_of_path, store, projects, path, recorded.inexact_turns)
        old_paths = {edit.moved_from.path for edit in edits if edit.moved_from}
        recorded.paths.extend(old_paths.difference(recorded.paths))
        recorded.edits.extend(edits)
    return recorded


def _edits_of_path(
    store: VersionStore, projects: list[ProjectHistory], path: str, inexact_turns: set[str]
) -> list[TurnEdit]:
    """Returns the recorded edits of one path by the turns of these projects.

    A turn that edited the path in a way that was not recorded is added to `inexact_turns`.
    """
    trees = OnePath(store, path)
    edits: list[TurnEdit] = []
    for project in projects:
        for owned in project.suspects(path):
            stop_if_abandoned()
            found = edits_by(store, owned, trees, path)
            if found is None:
                inexact_turns.add(owned.turn.key)
            else:
                edits += found
    return edits


def _related_workspaces(catalog: Catalog, workspace: Workspace) -> list[Workspace]:
    """Lists the workspace, then those that its lines can have come from by a fork or an adopt."""
    worktrees = _worktrees(catalog)
    origin = next(
        (worktree.origin for worktree in worktrees if worktree.path == workspace.root),
        workspace.root,
    )
    if origin == workspace.root and not _has_adopted(workspace):
        return [workspace]
    roots = {origin, *(worktree.path for worktree in worktrees if worktree.origin == origin)} - {
        workspace.root
    }
    return [workspace, *(Workspace(workspace.data, root) for root in sorted(roots))]


def _worktrees(catalog: Catalog) -> list[Worktree]:
    """Lists the worktree of each branch that runs in one."""
    return [
        worktree for branch in catalog.branches.values() if (worktree := catalog.worktree(branch))
    ]


def _has_adopted(workspace: Workspace) -> bool:
    """Whether an adopt ever brought a worktree's changes into this workspace.

    Only then can its lines have been written in a worktree, whose turns must be read too.
    """
    return any(operation.adoption for operation in Journal(workspace).operations)


def _worktree_forks(catalog: Catalog, workspaces: list[Workspace]) -> list[Branch]:
    """Lists the forks whose worktree is one of these workspaces.

    The making of each is an event in a file's history, which carries its lines' writers over.
    """
    workspace_roots = {workspace.root for workspace in workspaces}
    forks = []
    for branch in catalog.branches.values():
        worktree = catalog.worktree(branch)
        if worktree and worktree.path in workspace_roots:
            forks.append(branch)
    return forks


def _events(
    catalog: Catalog,
    authors: LineAuthors,
    workspaces: list[Workspace],
    forks: list[History],
    recorded: _Recorded,
) -> Iterator[_Event]:
    """Yields all that happened to a file: turns' edits, turnback's operations, and checkouts."""
    for edit in recorded.edits:
        yield _Event(edit.made.time, partial(authors.edit, edit))
    for workspace in workspaces:
        for operation in Journal(workspace).operations:
            for step in operation.steps:
                if step.path in recorded.paths:
                    play = partial(authors.operate, workspace.root, operation, step)
                    yield _Event(operation.time, play)
    yield from _checkouts(catalog, authors, forks, recorded.paths)


def _play(events: Iterable[_Event]) -> None:
    """Plays the events in the order in which they happened, which builds the file's versions."""
    for event in sorted(events, key=attrgetter("time")):
        stop_if_abandoned()
        event.play()


def _versions_until(latest: Version) -> list[Version]:
    """Lists a version and those before it, oldest first, less the file's absence at the start."""
    versions = [latest]
    while (previous := versions[-1].previous) and (previous.state or previous.previous):
        versions.append(previous)
    return versions[::-1]


def _checkouts(
    catalog: Catalog, authors: LineAuthors, histories: Sequence[History], paths: list[str]
) -> Iterator[_Event]:
    """Yields an event for the making of each worktree, so that lines keep their writers in it.

    The files came from the workspace where the fork's last shared turn ran, as that turn left them.
    If it shares none, the time is 0, and their source is found by content alone.
    """

    def created(history: History) -> float:
        """When the fork with this history was made, and so its worktree."""
        return catalog.forks[history.branch.session].created

    in_worktrees = [history for history in histories if catalog.worktree(history.branch)]
    worktrees_done = set()
    for history in sorted(in_worktrees, key=created):
        worktree = catalog.worktree(history.branch)
        if not worktree or worktree.path in worktrees_done:
            continue
        worktrees_done.add(worktree.path)
        source_root, as_of = worktree.origin, 0.0
        if shared := history.turns[: history.branch.shared_turns]:
            ran_in = moved(catalog.places(history.branch), shared[-1].original.home)
            source_root, as_of = workspace_root(ran_in), shared[-1].ended
        trees = Trees(Workspace(catalog.folders.data, worktree.path).store)
        for path in paths:
            try:
                state = trees.lookup(worktree.base, path)
            except LostObject:
                continue
            file, when = FileKey(worktree.path, path), created(history)
            yield _Event(when, partial(authors.check_out, file, state, when, source_root, as_of))
