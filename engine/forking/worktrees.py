"""Forks with their own files: making the directory, removing it, and bringing it back."""

import asyncio
import filecmp
import os
import re

from msgspec import Struct
from msgspec.structs import replace

from turnback.engine.files.deltas.placing import workspace_of
from turnback.engine.files.states import snapshot_now
from turnback.engine.operations.safety import branches_in
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.fork import make_fork
from turnback.storage.capture.walk import Progress
from turnback.storage.claude.processes import live_sessions
from turnback.storage.errors import Refusal
from turnback.storage.files import private_folder
from turnback.storage.forks import Worktree
from turnback.storage.git.repository import read_head
from turnback.storage.git.running import git_says
from turnback.storage.snapshots.state import State
from turnback.storage.snapshots.trees import Trees
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.directory import WORKTREE_NOTE, Workspace
from turnback.storage.worktrees import directories as worktrees


class Removal(Struct, frozen=True):
    path: str
    tree: str
    unsaved: tuple[str, ...]  # what no snapshot holds


async def make_worktree_fork(
    catalog: Catalog,
    branch: Branch,
    after: int,
    listing: dict[str, State],
    commit: str,
    progress: Progress | None = None,
) -> Branch:
    """A fork in a new worktree that holds `listing`, on `commit` or else the branch's HEAD."""
    worktree = await asyncio.to_thread(_make, catalog, branch, listing, commit, progress)
    try:
        return await make_fork(catalog, branch, after, worktree)
    except Exception:
        _discard(worktree.path, worktree.origin)
        raise


async def bring_back(catalog: Catalog, branch: Branch) -> bool:
    """Restore the branch's worktree if turnback removed it. Returns whether it had to."""
    worktree = catalog.worktree(branch)
    if worktree is None or not os.path.exists(worktree.path + WORKTREE_NOTE):
        return False
    note = worktrees.read_note(worktree.path)
    if not note.removed or os.path.isdir(worktree.path):
        return False

    def restore() -> None:
        listing = Trees(Workspace(catalog.folders.data, worktree.path).store).flatten(note.removed)
        _build(catalog, worktree.path, worktree.origin, note.commit, listing, None)
        worktrees.write_note(worktree.path, replace(note, removed=""))

    await asyncio.to_thread(restore)
    return True


async def plan_removal(catalog: Catalog, branch: Branch) -> Removal:
    worktree = catalog.worktree(branch)
    if worktree is None or not os.path.isdir(worktree.path):
        raise Refusal("This branch has no worktree to remove.")
    workspace = workspace_of(catalog, branch)
    live = live_sessions(catalog.folders.claude)
    if any(other.session in live for other in branches_in(catalog, workspace)):
        raise Refusal("An agent is open in this worktree. Stop it first.")

    def survey() -> Removal:
        tree = snapshot_now(catalog, workspace)
        unsaved = []
        for path, state in Trees(workspace.store).flatten(tree).items():
            here, there = workspace.absolute(path), os.path.join(worktree.origin, path)
            if state.kind == "folder" and os.path.lexists(f"{here}/.git"):
                unsaved.append(f"{path}/.git")
            elif state.kind == "unknown" and not (
                os.path.isfile(there) and filecmp.cmp(here, there, False)
            ):
                unsaved.append(path)
        if os.path.isdir(workspace.absolute(".git")):
            unsaved.append(".git")
        return Removal(worktree.path, tree, tuple(unsaved))

    return await asyncio.to_thread(survey)


async def remove_worktree(catalog: Catalog, branch: Branch, shown: Removal) -> str:
    """Returns the git branch that keeps its commits, if it had any that needed one."""
    removal = await plan_removal(catalog, branch)
    worktree = catalog.worktree(branch)
    assert worktree
    if not set(removal.unsaved) <= set(shown.unsaved):
        raise Refusal("The worktree has gained files that no snapshot holds. Try again.")

    def remove() -> str:
        store = workspace_of(catalog, branch).store
        if not all(map(store.is_sound, names := Trees(store).reachable(removal.tree, set()))):
            raise Refusal(
                "The worktree's snapshot is damaged, so it stays. Run `turnback gc` and try again."
            )
        store.make_durable(names)
        note = worktrees.read_note(removal.path)
        commit = read_head(removal.path).commit if note.commit else ""
        kept = (
            worktrees.keep_commits(removal.path, f"turnback/{branch.id[:8]}")
            if commit != note.commit
            else ""
        )
        worktrees.write_note(removal.path, replace(note, commit=commit, removed=removal.tree))
        worktrees.remove_directory(removal.path, worktree.origin)
        return kept

    return await asyncio.to_thread(remove)


def _make(
    catalog: Catalog,
    branch: Branch,
    listing: dict[str, State],
    commit: str,
    progress: Progress | None,
) -> Worktree:
    source, inherited = workspace_of(catalog, branch), catalog.worktree(branch)
    origin = inherited.origin if inherited else source.root
    name = re.sub(r"[^\w.-]", "-", os.path.basename(origin))
    folder = os.path.realpath(private_folder(catalog.folders.data / "worktrees"))
    path = f"{folder}/{name}-{os.urandom(3).hex()}"
    commit = commit or read_head(source.root).commit
    try:
        worktrees.write_note(path, worktrees.Note(commit))
        commit = _build(catalog, path, origin, commit, listing, progress)
        base = snapshot_now(catalog, Workspace(catalog.folders.data, path), progress)
        worktrees.write_note(path, worktrees.Note(commit, base))
    except BaseException:
        _discard(path, origin)
        raise
    guarded = (*(inherited.guarded if inherited else ()), source.root)
    return Worktree(path, origin, guarded, base)


def _build(
    catalog: Catalog,
    path: str,
    origin: str,
    commit: str,
    listing: dict[str, State],
    progress: Progress | None,
) -> str:
    """Returns the commit it stands on: the one asked for, unless the repository has lost it."""
    exists = (
        bool(commit)
        and os.path.isdir(origin)
        and git_says(["cat-file", "-t", commit], origin) == "commit"
    )
    commit = commit if exists else read_head(origin).commit
    worktrees.make_directory(path, origin, commit)
    try:
        worktrees.fill(Workspace(catalog.folders.data, path).store, listing, path, progress)
        worktrees.bring_along(catalog.config.worktree.copy, origin, path)
        if commit:
            worktrees.stay_sparse(path, origin)
    except BaseException:
        worktrees.remove_directory(path, origin)
        raise
    return commit


def _discard(path: str, origin: str) -> None:
    if os.path.isdir(path):
        worktrees.remove_directory(path, origin)
    if os.path.exists(path + WORKTREE_NOTE):
        os.unlink(path + WORKTREE_NOTE)
