"""Forks with their own files: making the directory, removing it, and bringing it back."""

import asyncio
import os

from msgspec import Struct

from turnback.engine.files.now import snapshot_now
from turnback.engine.files.records.path_mapper import workspace_of
from turnback.engine.forking.worktree_setup import WorktreeSetup, renew_rules
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.fork import NewWorktree, make_fork
from turnback.engine.sessions.require_directory import require_record
from turnback.storage.claude.idle import close_idle
from turnback.storage.claude.processes import Process, live_processes
from turnback.storage.copies.contents import contents_of
from turnback.storage.copies.neighbours import path_in
from turnback.storage.dependencies.copying import moment
from turnback.storage.errors import Refusal
from turnback.storage.files import is_within
from turnback.storage.forks import Worktree
from turnback.storage.git.repository import read_head
from turnback.storage.git.state import read_state, standing_of
from turnback.storage.progress import Doing, Progress, unwatched
from turnback.storage.snapshots.state import State
from turnback.storage.snapshots.trees import Trees
from turnback.storage.threads import reading, writing
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.directory import WORKTREE_NOTE, Workspace
from turnback.storage.worktrees import lifecycle
from turnback.storage.worktrees.contents import is_present, unsaved_paths
from turnback.storage.worktrees.location import new_yard
from turnback.storage.worktrees.note import DamagedNote, Note, read_note, write_note


class Removal(Struct, frozen=True):
    """What removing a worktree would keep and lose, to show before it is done."""

    path: str
    tree: str  # the snapshot that it can be restored from
    unsaved: tuple[str, ...]  # the paths that no snapshot holds, which would be lost


async def make_worktree_fork(
    catalog: Catalog,
    branch: Branch,
    after: int,
    listing: dict[str, State],
    commit: str,
    progress: Progress,
) -> Branch:
    """Makes a fork in a new worktree that holds `listing`, on `commit` or else the branch's HEAD.

    After a cancel or an error, nothing is left of the fork, unless it was whole by then.
    """
    source, inherited = workspace_of(catalog, branch), catalog.worktree(branch)
    origin = inherited.origin if inherited else source.root
    data, progress = catalog.folders.data, _stopping_on_cancel(progress)
    sources = [Workspace(data, root) for root in dict.fromkeys((source.root, origin))]
    contents = await reading(contents_of, sources, listing, commit, catalog.config.worktree.copy)
    path = path_in(new_yard(data, origin), origin, contents.neighbours)

    def build() -> Worktree:
        workspace = Workspace(data, path)
        with lifecycle.changing_lock(workspace):
            setup = WorktreeSetup(catalog, workspace, contents, progress)
            lifecycle.build(path, origin, setup.write)
            head = read_head(path).commit
            # Before the first snapshot, so that it is no change of the fork's.
            setup.finish(_inside(branch, source.root))
            base = snapshot_now(catalog, workspace, progress)
            write_note(path, Note(head, base))
        guarded = (*(inherited.guarded if inherited else ()), source.root)
        standing = inherited.standing if inherited else standing_of(read_state(origin))
        return Worktree(path, origin, guarded, base, standing)

    return await make_fork(catalog, branch, after, NewWorktree(path, origin, build))


async def bring_back(catalog: Catalog, branch: Branch) -> bool:
    """Restores the branch's worktree if turnback removed it. Returns whether it had to.

    A worktree that is still there gets the project's git branches and deny rules as they are now.
    """
    require_record(branch)
    worktree = catalog.worktree(branch)
    if worktree is None:
        return False
    data, path, origin = catalog.folders.data, worktree.path, worktree.origin
    workspace = Workspace(data, path)
    progress = _stopping_on_cancel(unwatched)

    def restore() -> bool:
        if not os.path.isdir(path) and not os.path.exists(path + WORKTREE_NOTE):
            return False
        with lifecycle.changing_lock(workspace):
            note = read_note(path)
            if is_present(path, note):
                lifecycle.follow_project(path, origin)
                renew_rules(catalog, workspace, origin, _inside(branch, path))
                return False
            if not note.removed:
                return False
            listing = Trees(workspace.store).flatten(note.removed)
            sources = [Workspace(data, origin)]
            contents = contents_of(sources, listing, note.commit, catalog.config.worktree.copy)
            setup = WorktreeSetup(catalog, workspace, contents, progress)
            lifecycle.restore(workspace, origin, setup.write, git_branch_for(branch))
            setup.finish(_inside(branch, path))
        return True

    return await writing(restore)


def mend_note(catalog: Catalog, branch: Branch) -> bool:
    """Rewrites the note beside a worktree if that is damaged. Returns whether it had to."""
    worktree = catalog.worktree(branch)
    if worktree is None or not os.path.isdir(worktree.path):
        return False
    with lifecycle.changing_lock(Workspace(catalog.folders.data, worktree.path)):
        try:
            read_note(worktree.path)
        except DamagedNote:
            # The commit it began on is lost. The original's will do: it was not made here either.
            write_note(worktree.path, Note(read_head(worktree.origin).commit, worktree.base))
            return True
    return False


async def plan_removal(catalog: Catalog, branch: Branch) -> Removal:
    """Snapshots a fork's worktree, and returns what removing it would lose. Nothing is removed."""
    worktree, workspace = _removable(catalog, branch)

    def survey() -> Removal:
        with lifecycle.changing_lock(workspace):
            return _survey(catalog, workspace, worktree.origin)

    return await reading(survey)


async def remove_worktree(catalog: Catalog, branch: Branch, shown: Removal) -> tuple[str, ...]:
    """Snapshots a fork's worktree and removes it, unless more would be lost than was `shown`.

    Returns the git branches that were made in the project to keep the worktree's commits.
    """
    worktree, workspace = _removable(catalog, branch)

    def remove() -> tuple[str, ...]:
        # Held from the snapshot on, which nothing keeps from `gc` until the note names it.
        with lifecycle.changing_lock(workspace):
            lifecycle.follow_project(worktree.path, worktree.origin)
            since = moment(os.path.dirname(worktree.path))
            removal = _survey(catalog, workspace, worktree.origin)
            if not set(removal.unsaved) <= set(shown.unsaved):
                raise Refusal("The worktree has gained files that no snapshot holds. Try again.")
            return lifecycle.remove(
                workspace, worktree.origin, removal.tree, since, git_branch_for(branch)
            )

    return await writing(remove)


def git_branch_for(branch: Branch) -> str:
    """Returns the name of the git branch that keeps a fork's commits once its worktree is gone."""
    return f"turnback/{branch.id[:8]}"


def require_no_agent(catalog: Catalog, worktree: Worktree) -> None:
    """Refuses if a `claude` is open in the worktree, after closing turnback's own idle clients."""

    def is_inside(process: Process) -> bool:
        known = catalog.branches.get(process.session_id)
        return any(is_within(d, worktree.path) for d in (process.cwd, known.cwd if known else ""))

    close_idle(catalog.folders, is_inside)
    if any(map(is_inside, live_processes(catalog.folders.claude))):
        raise Refusal("An agent is open in this worktree. Stop it first.")


def _inside(branch: Branch, root: str) -> str:
    """Returns the session's directory as a path from `root`, the top of its workspace."""
    cwd = os.path.realpath(branch.cwd)
    return os.path.relpath(cwd, root) if is_within(cwd, root) else "."


def _removable(catalog: Catalog, branch: Branch) -> tuple[Worktree, Workspace]:
    """Returns a fork's worktree and its workspace. Refuses if it has none, or an agent is in it."""
    require_record(branch)
    worktree = catalog.worktree(branch)
    if worktree is None or not os.path.isdir(worktree.path):
        raise Refusal("This session has no worktree to remove.")
    require_no_agent(catalog, worktree)
    return worktree, Workspace(catalog.folders.data, worktree.path)


def _survey(catalog: Catalog, workspace: Workspace, origin: str) -> Removal:
    """Snapshots a worktree and lists the paths that the snapshot lacks.

    Call it holding its lock.
    """
    if not is_present(workspace.root, read_note(workspace.root)):
        raise Refusal("The worktree was removed just now.")
    tree = snapshot_now(catalog, workspace)
    return Removal(workspace.root, tree, unsaved_paths(workspace, origin, tree))


def _stopping_on_cancel(progress: Progress) -> Progress:
    """Wraps `progress` so that it raises in the building thread once the current task is cancelled.

    Building a worktree can take minutes and is safe to take back, so a cancel need not wait for it.
    """
    task = asyncio.current_task()
    earlier = task.cancelling() if task else 0

    def report(doing: Doing) -> None:
        progress(doing)
        if task and task.cancelling() > earlier:
            raise asyncio.CancelledError

    return report
