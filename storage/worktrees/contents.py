"""What a worktree holds, for those that read it."""

import filecmp
import os
from collections.abc import Callable
from contextlib import suppress

from turnback.storage.errors import Refusal
from turnback.storage.snapshots.state import State
from turnback.storage.snapshots.trees import Trees
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.journal import Journal
from turnback.storage.worktrees.directories import Note, read_note
from turnback.storage.worktrees.lifecycle import changing_lock
from turnback.storage.worktrees.rebuildable import BYTECODE, is_rebuildable


def whole_snapshot(worktree: Workspace, take_snapshot: Callable[[], str]) -> str:
    """A snapshot of all of a worktree as it is now, present or removed, or else a refusal.

    `take_snapshot` is called only if the directory is there and whole.
    """
    with changing_lock(worktree):
        note = read_note(worktree.root)
        if is_present(worktree.root, note):
            return take_snapshot()
    if note.removed:
        return note.removed
    raise Refusal(
        f"The worktree {worktree.root} was deleted without turnback, so its files are gone. "
        "A new worktree fork of this fork's last turn starts from that turn's snapshot."
    )


def is_present(path: str, note: Note) -> bool:
    """Whether the whole worktree is there. Refuses a directory that may be only part of it."""
    if not os.path.isdir(path):
        return False
    if note.removed and not note.changing:  # older versions built and removed it in place
        raise Refusal(
            f"turnback removed the worktree {path}, yet a directory is there, perhaps half of it. "
            "Move that directory aside, and `turnback worktree restore` brings back the whole."
        )
    return True


def unsaved_paths(worktree: Workspace, origin: str, tree: str) -> tuple[str, ...]:
    """What is in a worktree, but neither in its snapshot `tree` nor in the original.

    Dependencies and caches do not count.
    """
    listing = Trees(worktree.store).flatten(tree)
    unsaved = [
        path
        for path, state in listing.items()
        if state.kind == "unknown"
        and not is_rebuildable(worktree.root, path)
        and not _is_copy(worktree.absolute(path), os.path.join(origin, path))
    ]
    if os.path.isdir(worktree.absolute(".git")):  # a repository of its own, made there since
        unsaved.append(".git")
    return tuple(sorted(unsaved))


def unadopted_paths(worktree: Workspace, origin: str, base: str, tree: str) -> tuple[str, ...]:
    """Files that were changed in a worktree, and that no adopt or person took to the original."""
    trees, original = Trees(worktree.store), Workspace(worktree.data, origin)
    adopted: dict[str, State | None] = {}
    for operation in Journal(original).in_force:
        if operation.adoption and operation.adoption.worktree == worktree.root:
            adopted |= operation.adoption.bases

    def only_here(path: str) -> bool:
        now = trees.lookup(tree, path)
        if now is None or now.kind in ("folder", "unknown"):
            return False
        if now == adopted.get(path, trees.lookup(base, path)):
            return False
        with suppress(OSError):
            return original.observe(path, keep=False) != now
        return True

    changed = {change.path for change in trees.diff(base, tree)} | set(adopted)
    return tuple(filter(only_here, sorted(changed)))


def _is_copy(here: str, there: str) -> bool:
    """Whether `there` has all that `here` has. A link may lead to each side's own file."""
    with suppress(OSError, RecursionError):
        if os.path.islink(here):
            ends = {os.path.basename(os.readlink(link)) for link in (here, there)}
            return len(ends) == 1
        if os.path.isdir(here):
            names = set(os.listdir(here)) - {BYTECODE}
            return os.path.isdir(there) and all(
                _is_copy(os.path.join(here, name), os.path.join(there, name)) for name in names
            )
        return filecmp.cmp(here, there, shallow=False)
    return False
