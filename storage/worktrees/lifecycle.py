"""Building, removing and restoring a worktree so that no kill leaves half of one.

A worktree is at its path only while it is whole. It is built, and taken apart, under
`partial_path`, and one rename puts it in place or takes it away. A removal, for example:

    step                          a kill after it leaves       `settle` then
    note: changing, removed=TREE  the whole directory          clears both fields
    rename to the partial path    no directory, TREE whole     does the next two steps
    delete the files              the same                     clears `changing`

Callers hold `changing_lock`, which also keeps `gc` out.
"""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

from msgspec.structs import replace

from turnback.storage.copies.refs import catch_up
from turnback.storage.dependencies.copying import touched_since
from turnback.storage.errors import Refusal
from turnback.storage.files import is_within, private_folder, sync
from turnback.storage.git.repository import read_head
from turnback.storage.removing import remove_tree
from turnback.storage.snapshots.trees import Trees
from turnback.storage.unfinished import WorktreeChange, under_way
from turnback.storage.workspace.directory import WORKTREE_NOTE, Workspace
from turnback.storage.worktrees.commits import keep_commits
from turnback.storage.worktrees.location import partial_path, yard_of
from turnback.storage.worktrees.migrate_linked import staging_path, unlink_worktree
from turnback.storage.worktrees.note import read_note, write_note

Write = Callable[[str], None]  # writes a worktree at the path that it is given


def changing_lock(worktree: Workspace) -> AbstractContextManager[None]:
    """The lock to hold while a worktree is built, removed or restored, or read as a whole."""
    return worktree.lock("worktree")


def build(path: str, origin: str, write: Write) -> None:
    """Write a worktree under a temporary path, and rename it into place only once it is whole."""
    partial = partial_path(path)
    private_folder(Path(partial).parent)
    remove_tree(partial)
    write(partial)
    catch_up(partial, origin)
    _rename(partial, path)


def follow_project(path: str, origin: str) -> None:
    """Bring a worktree's git up to date with the project's refs, and with where it lies now."""
    catch_up(unlink_worktree(path, origin), origin)


def remove(
    worktree: Workspace, origin: str, tree: str, since: int, branch_name: str
) -> tuple[str, ...]:
    """Remove a worktree so that it can be restored. Returns the branches that keep its commits.

    `tree` is a snapshot of it, begun after the `moment()` `since`. If that snapshot is damaged, or
    a file has changed since, the worktree stays.
    """
    path, store = worktree.root, worktree.store
    if not all(map(store.is_sound, names := Trees(store).reachable(tree))):
        raise Refusal(
            "The worktree's snapshot is damaged, so it stays. Run `turnback gc` and try again."
        )
    store.make_durable(names)
    note = read_note(path)
    branches = keep_commits(path, origin, note.commit, branch_name)
    commit = read_head(path).commit or note.commit
    with _changing(worktree, origin):
        write_note(path, replace(note, commit=commit, removed=tree, changing=True))
        with worktree.lock("operation"), worktree.lock("snapshot"):  # neither may see it go
            _take_away(path)
            (touched,) = touched_since([(partial_path(path), since)])  # no save can reach it now
            if any(name and not is_within(name, "/.git") for name in touched):
                _rename(partial_path(path), path)
                raise Refusal("The worktree changed while it was being removed, so it stays.")
    return branches


def restore(worktree: Workspace, origin: str, write: Write, branch_name: str) -> None:
    """Build a removed worktree again, so that a kill leaves it either whole or still removed."""
    path = worktree.root
    note = read_note(path)
    # An earlier release left commits in the project if that had moved by the time of the removal.
    keep_commits(path, origin, note.commit, branch_name)
    remove_tree(staging_path(path))
    with _changing(worktree, origin):
        write_note(path, replace(note, changing=True))
        build(path, origin, write)


def settle(path: str) -> None:
    """End a worktree's removal or restore, wherever it stopped, and make its note say so.

    If the directory is there, the worktree counts as present. If not, its remains are deleted.
    """
    if not os.path.exists(path + WORKTREE_NOTE) or not (note := read_note(path)).changing:
        return
    if os.path.isdir(path):
        write_note(path, replace(note, removed="", changing=False))
    else:
        remove_tree(partial_path(path))
        write_note(path, replace(note, changing=False))


def destroy(worktree: Workspace, origin: str) -> None:
    """Delete a worktree for good, in whatever state, with its note, neighbours and journal."""
    path = worktree.root
    with changing_lock(worktree):
        unlink_worktree(path, origin)
        if os.path.lexists(path):
            _take_away(path)
        for part in (partial_path(path), staging_path(path), path + WORKTREE_NOTE, yard_of(path)):
            remove_tree(part or path)
        remove_tree(str(worktree.folder))


def _changing(worktree: Workspace, origin: str) -> AbstractContextManager[None]:
    """Mark a removal or a restore as under way, so that it is settled even after a kill."""
    change = WorktreeChange(worktree=worktree.root, origin=origin)
    return under_way(worktree.data, change, lambda: settle(worktree.root))


def _take_away(path: str) -> None:
    """Move a worktree to its temporary path by one rename, so that half of it is never seen."""
    partial = partial_path(path)
    private_folder(Path(partial).parent)
    remove_tree(partial)
    if not os.access(path, os.W_OK):  # moving a folder rewrites its `..`
        os.chmod(path, 0o700)
    _rename(path, partial)


def _rename(old: str, new: str) -> None:
    """Rename a folder in a way that outlasts a power cut."""
    os.rename(old, new)
    sync(os.path.dirname(old))
    sync(os.path.dirname(new))
