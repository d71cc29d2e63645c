"""Taking back a series of commits that was not finished. Only `apply` calls it."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import NamedTuple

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


class _Done(NamedTuple):
    """What an unfinished operation has done in git."""

    writes: Sequence[GitWrite]
    commits: list[str]  # oldest first


def roll_back_commits(lock: IndexLock, operation: Operation) -> list[str]:
    """Take an unfinished operation's commits off their git branch, and name what had to stay.

    The commits stay if they are pushed or have been built on. The index then follows them.
    """
    root, reason = lock.root, f"roll back {operation.title}"
    end_stray_commit(lock.message)
    done = _settle_last_commit(lock, operation, reason)
    if not lock.to_commit.is_symlink():
        lock.to_commit.unlink(missing_ok=True)
    if not done.commits:
        return roll_back_git(lock, done.writes, reason)
    lock.take()
    writes = _writes_up_to_head(root, done)
    in_index = [write for write in writes if write.key.startswith(INDEX)]
    if _is_built_on(root, {*writes} - {*in_index}) or is_pushed(root, done.commits[0]):
        roll_back_git(lock, [write.inverted() for write in in_index], reason)
        return [f"the commit {name[:7]}" for name in done.commits]
    return roll_back_git(lock, writes, reason)


def _settle_last_commit(lock: IndexLock, operation: Operation, reason: str) -> _Done:
    """Deal with a commit that git made just before a kill, and return what is left to roll back.

    The journal lacks such a commit. It is taken off at once, or if it is pushed, added to the rest.
    """
    done = _Done(operation.git, [made.commit for made in operation.commits])
    known = {side for write in done.writes for side in (write.before, write.after)}
    last = _unjournalled(lock, known.union(done.commits))
    if last is None:
        return done
    if is_pushed(lock.root, last.name):
        return _Done(chained(done.writes, _writes_of(lock.root, last)), [*done.commits, last.name])
    write_git(lock, [GitWrite(read_head(lock.root).ref, last.name, last.parent)], reason)
    return done


def _writes_up_to_head(root: str, done: _Done) -> Sequence[GitWrite]:
    """A killed operation's writes to git, corrected to how far its git branch really got.

    A rollback moves a ref only from the value that it expects. But a rewrite can be killed after it
    journals its new tip, and before it moves the branch there.
    """
    head = read_head(root)
    if head.commit not in done.commits:
        return done.writes
    return [w._replace(after=head.commit) if w.key == head.ref else w for w in done.writes]


def _unjournalled(lock: IndexLock, known: Collection[str]) -> Commit | None:
    """The commit at HEAD, if git made it from our index and the journal was not told in time.

    That happens when turnback is killed just as `git commit` ends, and the rollback must take that
    commit off too. `known` has the commits that the journal names.
    """
    index, head = lock.to_commit, read_head(lock.root).commit
    if not head or head in known or index.is_symlink() or not index.exists():
        return None
    index.with_suffix(".lock").unlink(missing_ok=True)  # left by a git that was killed
    with suppress(Failure):  # a hook has left it in conflict, so git made nothing of it
        commit = read_commit(lock.root, head)
        return commit if commit.tree == tree_of(lock.root, index) else None
    return None


def _writes_of(root: str, commit: Commit) -> list[GitWrite]:
    """The writes to the git branch and the index that the journal would have for this commit.

    A rollback needs them for a commit that git made just before a kill.
    """
    changed = entries.between(root, commit.parent, commit.name)
    following = (GitWrite(INDEX + path, *sides) for path, sides in changed.items())
    return [*moving(read_head(root)._replace(commit=commit.parent), commit.name), *following]


def _is_built_on(root: str, refs: Collection[GitWrite]) -> bool:
    """Whether someone has moved one of the refs that an operation wrote, so its commits must stay.

    That includes switching HEAD to another git branch.
    """
    cells = read_cells(root)
    return any(cells.get(write.key, "") not in (write.before, write.after) for write in refs)
