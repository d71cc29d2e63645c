"""Taking back a series of commits that was not finished. Only `apply` calls it."""

from collections.abc import Collection
from contextlib import suppress

from turnback.storage.errors import Failure
from turnback.storage.git import entries
from turnback.storage.git.commit_command import end_stray_commit
from turnback.storage.git.commits import Commit, is_pushed, read_commit, tree_of
from turnback.storage.git.index_lock import IndexLock
from turnback.storage.git.repository import read_head
from turnback.storage.git.writing import (
    INDEX,
    GitWrite,
    chained,
    moving,
    read_cells,
    roll_back_git,
    write_git,
)
from turnback.storage.workspace.journal import Operation


def roll_back_commits(lock: IndexLock, operation: Operation) -> list[str]:
    """Takes the series off its git branch, and returns what had to stay.

    It stays if it is pushed or has been built on. The index is then made to follow it.
    """
    root, reason = lock.root, f"roll back {operation.title}"
    end_stray_commit(lock.message)
    writes, names = operation.git, [made.commit for made in operation.commits]
    known = {*names, *(side for write in writes for side in (write.before, write.after))}
    last = _unjournalled(lock, known)
    if last and is_pushed(root, last.name):
        writes, names = chained(writes, _writes_of(root, last)), [*names, last.name]
    elif last:
        write_git(lock, [GitWrite(read_head(root).ref, last.name, last.parent)], reason)
    if not lock.to_commit.is_symlink():
        lock.to_commit.unlink(missing_ok=True)
    if not names:
        return roll_back_git(lock, writes, reason)
    lock.take()
    if (head := read_head(root)).commit in names:  # a rewrite may not have moved it on yet
        writes = tuple(w._replace(after=head.commit) if w.key == head.ref else w for w in writes)
    in_index = [write for write in writes if write.key.startswith(INDEX)]
    if _is_built_on(root, {*writes} - {*in_index}) or is_pushed(root, names[0]):
        roll_back_git(lock, [write.inverted() for write in in_index], reason)
        return [f"the commit {name[:7]}" for name in names]
    return roll_back_git(lock, writes, reason)


def _unjournalled(lock: IndexLock, known: Collection[str]) -> Commit | None:
    """The commit at HEAD, if git made it from our index and the journal was not told in time."""
    index, head = lock.to_commit, read_head(lock.root).commit
    if not head or head in known or index.is_symlink() or not index.exists():
        return None
    index.with_suffix(".lock").unlink(missing_ok=True)  # left by a git that was killed
    with suppress(Failure):  # a hook has left it in conflict, so git made nothing of it
        commit = read_commit(lock.root, head)
        return commit if commit.tree == tree_of(lock.root, index) else None
    return None


def _writes_of(root: str, commit: Commit) -> list[GitWrite]:
    changed = entries.between(root, commit.parent, commit.name)
    following = (GitWrite(INDEX + path, *sides) for path, sides in changed.items())
    return [*moving(read_head(root)._replace(commit=commit.parent), commit.name), *following]


def _is_built_on(root: str, refs: Collection[GitWrite]) -> bool:
    """Also true if HEAD is on another git branch now."""
    cells = read_cells(root)
    return any(cells.get(write.key, "") not in (write.before, write.after) for write in refs)
