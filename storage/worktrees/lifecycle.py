"""Building, removing and restoring a worktree so that no kill leaves half of one.

A worktree is at its path only while it is whole. It is built, and taken apart, under
`partial_path`, and one rename puts it in place or takes it away. A removal, for example:

    step                          a kill after it leaves       `settle` then
    note: changing, removed=TREE  the whole directory          clears both fields
    rename to the partial path    no directory, TREE whole     does the next two steps
    unregister, delete the files  the same                     clears `changing`

Callers hold `changing_lock`, which also keeps `gc` out.
"""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

from msgspec.structs import replace

from turnback.storage.errors import Refusal
from turnback.storage.files import private_folder, sync
from turnback.storage.git.repository import read_head
from turnback.storage.snapshots.trees import Trees
from turnback.storage.unfinished import WorktreeChange, under_way
from turnback.storage.workspace.directory import WORKTREE_NOTE, Workspace
from turnback.storage.worktrees import registration
from turnback.storage.worktrees.directories import partial_path, read_note, remove_tree, write_note

Furnish = Callable[[str], None]  # writes a worktree's files into the empty directory it is given


def changing_lock(worktree: Workspace) -> AbstractContextManager[None]:
    return worktree.lock("worktree")


def build(path: str, origin: str, commit: str, furnish: Furnish) -> str:
    """Returns the commit that the worktree stands on, or "" for a plain copy."""
    partial = partial_path(path)
    private_folder(Path(partial).parent)
    remove_tree(partial)
    commit = registration.register(partial, origin, commit)
    furnish(partial)
    if commit:
        registration.stay_sparse(partial, origin)
    _rename(partial, path)
    registration.link(path, origin)
    return commit


def remove(worktree: Workspace, origin: str, tree: str, branch_name: str) -> tuple[str, ...]:
    """Remove a worktree whose files `tree` holds. Returns the branches that keep its commits."""
    path, store = worktree.root, worktree.store
    settle(path, origin)
    if not all(map(store.is_sound, names := Trees(store).reachable(tree, set()))):
        raise Refusal(
            "The worktree's snapshot is damaged, so it stays. Run `turnback gc` and try again."
        )
    store.make_durable(names)
    note = read_note(path)
    branches = registration.keep_commits(path, origin, note.commit, branch_name)
    commit = note.commit and (read_head(path).commit or note.commit)
    with _changing(worktree, origin):
        write_note(path, replace(note, commit=commit, removed=tree, changing=True))
        with worktree.lock("operation"), worktree.lock("snapshot"):  # neither may see it go
            _take_away(path)
    return branches


def restore(worktree: Workspace, origin: str, furnish: Furnish, branch_name: str) -> None:
    path = worktree.root
    settle(path, origin)
    note = read_note(path)
    # An entry is left over if the repository was not where turnback knew it at the removal.
    registration.keep_commits(path, origin, note.commit, branch_name)
    registration.unregister(path, origin)
    with _changing(worktree, origin):
        write_note(path, replace(note, changing=True))
        build(path, origin, note.commit, furnish)


def settle(path: str, origin: str) -> None:
    """End a removal or a restore, wherever it stopped."""
    if not os.path.exists(path + WORKTREE_NOTE) or not (note := read_note(path)).changing:
        return
    if os.path.isdir(path):
        registration.link(path, origin)
        write_note(path, replace(note, removed="", changing=False))
    else:
        registration.unregister(path, origin)
        remove_tree(partial_path(path))
        write_note(path, replace(note, changing=False))


def destroy(worktree: Workspace, origin: str) -> None:
    """Leave no trace of a worktree, whatever state it is in. Its note no longer holds off `gc`."""
    path = worktree.root
    with changing_lock(worktree):
        if os.path.lexists(path):
            _take_away(path)
        registration.unregister(path, origin)
        remove_tree(partial_path(path))
        remove_tree(path + WORKTREE_NOTE)
        remove_tree(str(worktree.folder))


def _changing(worktree: Workspace, origin: str) -> AbstractContextManager[None]:
    change = WorktreeChange(worktree=worktree.root, origin=origin)
    return under_way(worktree.data, change, lambda: settle(worktree.root, origin))


def _take_away(path: str) -> None:
    partial = partial_path(path)
    private_folder(Path(partial).parent)
    remove_tree(partial)
    if not os.access(path, os.W_OK):  # moving a folder rewrites its `..`
        os.chmod(path, 0o700)
    _rename(path, partial)


def _rename(old: str, new: str) -> None:
    os.rename(old, new)
    sync(os.path.dirname(old))
    sync(os.path.dirname(new))
