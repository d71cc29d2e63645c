"""Making journalled changes to a repository, through git itself. Only `apply` writes.

A write is about one cell: `HEAD`, `stash`, a branch or a tag by its full name, a branch's
upstream, or `index/PATH`. Each is independent of the others, so after a kill any that was written
can be put back.
"""

import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from turnback.storage.git.entries import INTENT, put_entries, staged_over
from turnback.storage.git.index_lock import IndexLock
from turnback.storage.git.repository import Head, shared_git_folder
from turnback.storage.git.running import git
from turnback.storage.git.state import (
    BRANCH,
    REFS,
    REMOVED,
    STAGED,
    SUBMODULE,
    UPSTREAM,
    GitState,
    commit_at_head,
    entries_of,
    index_entries,
    read_state,
    stash_of,
)

INDEX = "index/"


class GitWrite(NamedTuple):
    """A change to one cell of a repository, such as a branch or a path in the index."""

    key: str
    before: str  # empty for what does not exist
    after: str

    def inverted(self) -> "GitWrite":
        """The write that takes this one back."""
        return GitWrite(self.key, self.after, self.before)


def read_cells(root: str) -> dict[str, str]:
    """What every cell of a repository holds now, by key. Empty if git cannot read it."""
    state = read_state(root)
    if not state:
        return {}
    return state | {INDEX + path: entry for path, entry in _index_cells(root, state).items()}


def _index_cells(root: str, state: GitState) -> dict[str, str]:
    """The entries of the user's index by path, with INTENT for those of `git add -N`."""
    staged = staged_over(root, commit_at_head(state))
    return index_entries(root) | {path: INTENT for path in staged if staged[path].new == INTENT}


def writes_between(root: str, now: GitState, target: GitState, source: str = "") -> list[GitWrite]:
    """The writes that take a repository from the state `now` to the state `target`.

    HEAD and its branch are among them even if unchanged, since the other writes count on those.
    `source` is the repository that has the target's commit, if `root` does not yet.
    """
    keys = {key for key in {*now, *target} if _is_of_a_ref(key) and now.get(key) != target.get(key)}
    keys |= {"HEAD", *(head for head in (now["HEAD"], target["HEAD"]) if head.startswith(BRANCH))}
    writes = [GitWrite(key, now.get(key, ""), target.get(key, "")) for key in sorted(keys)]
    return writes + _index_writes(root, now, target, source or root)


def _is_of_a_ref(key: str) -> bool:
    """Whether a key of a state stands for a branch, a tag, an upstream or the stash."""
    return key == "stash" or key.startswith((*REFS, UPSTREAM))


def _index_writes(root: str, now: GitState, target: GitState, source: str) -> list[GitWrite]:
    """A write for each path whose index entry differs between two states.

    Each starts from what the index really holds, since a state leaves out `git add -N`.
    """
    old, new = _index_of(root, now), _index_of(source, target)
    paths = sorted({path for path, _ in old.items() ^ new.items()})
    actual = _index_cells(root, now) if paths else {}
    return [GitWrite(INDEX + path, actual.get(path, ""), new.get(path, "")) for path in paths]


def objects_lacking(root: str, values: Iterable[str]) -> bool:
    """Whether git has deleted a commit or a file that these values of a state name."""
    names = "".join(f"{name}\n" for value in values for name in _objects_named_by(value))
    return b" missing" in git(["cat-file", "--batch-check"], root, names.encode()).stdout


def _objects_named_by(value: str) -> Iterator[str]:
    """The object ids in a cell's value, less a submodule's commit, which lies elsewhere.

    An id is the first word of a line for a ref or the stash, and the second for an index entry.
    """
    for line in value.split("\n"):
        if not line.startswith(SUBMODULE):
            yield from (word for word in line.split(" ")[:2] if len(word) >= 40 and word.isalnum())


def write_git(lock: IndexLock, writes: Sequence[GitWrite], reason: str) -> None:
    """Make these writes in the user's repository, with `reason` as the reflog's message.

    This takes the index's lock, which the caller releases. The branches and tags move together,
    and only from the values that the plan saw. The index comes last.
    """
    writes = [write for write in writes if write.before != write.after]
    if not writes:
        return
    lock.take()
    root, message = lock.root, ["-m", f"turnback: {reason}"]
    for write in writes:
        if write.key == "HEAD":
            _write_head(root, write, message)
        elif write.key.startswith(UPSTREAM):
            _write_upstream(root, write)
        elif write.key == "stash":
            _write_stash(root, write)
    _write_refs(root, writes, message)
    _write_index(lock, writes)


def roll_back_git(lock: IndexLock, writes: Sequence[GitWrite], reason: str) -> list[str]:
    """Take back writes that may have been made in part, as after a kill.

    Returns the names of the cells that somebody has changed since, which are left alone.
    """
    cells, back, left = read_cells(lock.root), [], []
    for key, before, after in writes:
        if before == after:
            continue
        now = cells.get(key, "")
        if key == "stash":  # it is rebuilt entry by entry
            old, new = _stash_entries(before), _stash_entries(after)
            others = [entry for entry in stash_of(cells) if entry not in (*old, *new)]
            back.append(GitWrite(key, now, "\n".join(others + old)))
        elif now == after:
            back.append(GitWrite(key, now, before))
        elif now != before:
            left.append(f"git's {key}")
    write_git(lock, back, reason)
    return left


def send_commits(source: str, root: str, tips: Iterable[str], held: Iterable[str]) -> None:
    """Copy the commits up to `tips`, and git-lfs's files, from `source` to `root`. No ref moves.

    `held` are commits that `root` has, whose history need not be sent.
    """
    packing = ["pack-objects", "-q", "--revs", "--stdout", "--delta-base-offset"]
    git(["index-pack", "--stdin"], root, git(packing, source, revisions_between(tips, held)).stdout)
    large, shared = Path(source, ".git/lfs/objects"), shared_git_folder(root)
    for file in large.glob("*/*/*"):  # a commit holds only a pointer to each
        target = Path(shared or "", "lfs/objects", file.relative_to(large))
        if not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            Path(shutil.copy(file, target.with_name("tmp"))).replace(target)


def revisions_between(tips: Iterable[str], held: Iterable[str]) -> bytes:
    """The input by which git selects the commits that lead to `tips` and not to `held`."""
    included = [f"{commit}\n" for commit in tips if commit]
    excluded = [f"^{commit}\n" for commit in held if commit]
    return "".join(included + excluded).encode()


def _index_of(root: str, state: GitState) -> dict[str, str]:
    """The whole index that a state stands for: its commit's files, with what is staged on top."""
    staged = {key.removeprefix(STAGED): state[key] for key in state if key.startswith(STAGED)}
    entries = entries_of(root, commit_at_head(state)) | staged
    return {path: entry for path, entry in entries.items() if entry != REMOVED}


def _stash_entries(value: str) -> list[str]:
    """The entries in a value of the `stash` cell, newest first."""
    return stash_of({"stash": value})


def _write_stash(root: str, write: GitWrite) -> None:
    """Change the stash: drop entries from its top down to those that stay, then add the new."""
    old, new = _stash_entries(write.before), _stash_entries(write.after)
    while old and new and old[-1] == new[-1]:  # the oldest entries are the same, and stay
        old.pop()
        new.pop()
    for _ in old:
        git(["stash", "drop", "-q"], root, as_user=True)
    for entry in reversed(new):
        commit, _, message = entry.partition(" ")
        git(["stash", "store", "-q", f"--message={message}", commit], root, as_user=True)


def _write_head(root: str, write: GitWrite, message: list[str]) -> None:
    """Point HEAD at a git branch, or detach it at a commit. No file is changed."""
    if write.after.startswith(BRANCH):
        git(["symbolic-ref", *message, "HEAD", write.after], root, as_user=True)
    else:
        seen = [] if write.before.startswith(BRANCH) else [write.before]
        git(["update-ref", *message, "--no-deref", "HEAD", write.after, *seen], root, as_user=True)


def _write_upstream(root: str, write: GitWrite) -> None:
    """Set or unset, in the repository's config, the remote branch that a git branch follows."""
    branch = write.key.removeprefix(UPSTREAM)
    remote, _, ref = write.after.rpartition(" ")
    for name, value in ((f"branch.{branch}.remote", remote), (f"branch.{branch}.merge", ref)):
        words = ["--", name, value] if write.after else ["--unset-all", name]
        git(["config", *words], root, check=False)


def _write_refs(root: str, writes: Sequence[GitWrite], message: list[str]) -> None:
    """Make the writes to branches and tags in one transaction, which fails if any has moved."""
    if orders := "".join(_order(write) for write in writes if write.key.startswith(REFS)):
        git(["update-ref", *message, "--stdin"], root, os.fsencode(orders), as_user=True)


def _order(write: GitWrite) -> str:
    """The line for `git update-ref --stdin` that creates, moves or deletes one ref."""
    nothing = "0" * len(write.before or write.after)
    return f"update {write.key} {write.after or nothing} {write.before or nothing}\n"


def _write_index(lock: IndexLock, writes: Sequence[GitWrite]) -> None:
    """Make the writes to the index on a copy of it, and then put that copy in place.

    A path keeps its flags, so that a sparse checkout stays sparse.
    """
    entries = {w.key.removeprefix(INDEX): w.after for w in writes if w.key.startswith(INDEX)}
    if not entries:
        return
    root, index = lock.root, lock.copy_of_index()
    flagged = _flagged_paths(root, {path for path, entry in entries.items() if entry})
    put_entries(root, index, entries)
    for flag, paths in flagged.items():
        if names := "".join(f"{path}\0" for path in paths):
            git(["update-index", flag, "-z", "--stdin"], root, os.fsencode(names), index=index)
    git(["update-index", "-q", "--refresh"], root, check=False, index=index, as_user=True)
    lock.make_real(index)


def _flagged_paths(root: str, paths: set[str]) -> dict[str, list[str]]:
    """Which of these paths have each flag in the user's index, by the option that sets the flag."""
    tags = {}
    for row in os.fsdecode(git(["ls-files", "-vz"], root).stdout).split("\0"):
        tag, _, path = row.partition(" ")
        if path in paths:
            tags[path] = tag
    return {
        "--skip-worktree": [path for path, tag in tags.items() if tag in "Ss"],
        "--assume-unchanged": [path for path, tag in tags.items() if tag in "hs"],
    }


def moving(head: Head, commit: str) -> list[GitWrite]:
    """The writes that move the current git branch, or a detached HEAD, to a commit.

    An unchanged HEAD is among them, so that a plan is made again if the user has switched branches.
    """
    on_branch = [] if head.ref == "HEAD" else [GitWrite("HEAD", head.ref, head.ref)]
    return [*on_branch, GitWrite(head.ref, head.commit, commit)]


def chained(earlier: Sequence[GitWrite], later: Sequence[GitWrite]) -> tuple[GitWrite, ...]:
    """Join two runs of writes into one write for each cell, from its first value to its last."""
    writes = {write.key: write for write in earlier}
    for write in later:
        writes[write.key] = writes.get(write.key, write)._replace(after=write.after)
    return tuple(writes.values())
