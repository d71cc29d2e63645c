"""Making journalled changes to a repository, through git itself. Only `apply` writes.

A write is about one cell: `HEAD`, `stash`, a branch or a tag by its full name, a branch's
upstream, or `index/PATH`. Each is independent of the others, so after a kill any that was written
can be put back.
"""

import os
import shutil
from collections.abc import Iterable, Sequence
from itertools import takewhile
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
    key: str
    before: str  # empty for what does not exist
    after: str

    def inverted(self) -> "GitWrite":
        return GitWrite(self.key, self.after, self.before)


def read_cells(root: str) -> dict[str, str]:
    state = read_state(root)
    return state and state | {INDEX + p: e for p, e in _index_cells(root, state).items()}


def _index_cells(root: str, state: GitState) -> dict[str, str]:
    staged = staged_over(root, commit_at_head(state))
    return index_entries(root) | {path: INTENT for path in staged if staged[path].new == INTENT}


def writes_between(root: str, now: GitState, target: GitState, source: str = "") -> list[GitWrite]:
    """HEAD and its branch are always among them, since the others count on those.

    `source` is the repository that has the target's commit, if `root` does not yet.
    """
    keys = {key for key in {*now, *target} if key == "stash" or key.startswith((*REFS, UPSTREAM))}
    keys = {key for key in keys if now.get(key) != target.get(key)}
    keys |= {"HEAD", *(s["HEAD"] for s in (now, target) if s["HEAD"].startswith(BRANCH))}
    writes = [GitWrite(key, now.get(key, ""), target.get(key, "")) for key in sorted(keys)]

    old, new = _index_of(root, now), _index_of(source or root, target)
    paths = sorted({path for path, _ in old.items() ^ new.items()})
    actual = _index_cells(root, now) if paths else {}
    return writes + [GitWrite(INDEX + p, actual.get(p, ""), new.get(p, "")) for p in paths]


def objects_lacking(root: str, values: Iterable[str]) -> bool:
    """Whether git has deleted a commit or a file that these values of a state name."""
    lines = (line for value in values for line in value.split("\n"))
    words = (w for line in lines if not line.startswith(SUBMODULE) for w in line.split(" ")[:2])
    names = "".join(f"{word}\n" for word in words if len(word) >= 40 and word.isalnum())
    return b" missing" in git(["cat-file", "--batch-check"], root, names.encode()).stdout


def write_git(lock: IndexLock, writes: Sequence[GitWrite], reason: str) -> None:
    """Takes the lock, which the caller releases. A ref moves only from the value that was seen."""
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
            _write_stash(root, *(stash_of({"stash": side}) for side in (write.before, write.after)))
    if orders := "".join(_order(write) for write in writes if write.key.startswith(REFS)):
        git(["update-ref", *message, "--stdin"], root, os.fsencode(orders), as_user=True)
    if entries := {w.key.removeprefix(INDEX): w.after for w in writes if w.key.startswith(INDEX)}:
        _write_index(lock, entries)


def roll_back_git(lock: IndexLock, writes: Sequence[GitWrite], reason: str) -> list[str]:
    """Put back the cells that hold what was written. Returns those that hold something else."""
    cells, back, left = read_cells(lock.root), [], []
    for key, before, after in (write for write in writes if write.before != write.after):
        now = cells.get(key, "")
        if key == "stash":  # it is rebuilt entry by entry
            old, new = stash_of({key: before}), stash_of({key: after})
            others = [entry for entry in stash_of(cells) if entry not in (*old, *new)]
            back.append(GitWrite(key, now, "\n".join(others + old)))
        elif now == after:
            back.append(GitWrite(key, now, before))
        elif now != before:
            left.append(f"git's {key}")
    write_git(lock, back, reason)
    return left


def send_commits(source: str, root: str, tips: Iterable[str], held: Iterable[str]) -> None:
    """Copy objects, and move no ref. `held` are commits that `root` has."""
    packing = ["pack-objects", "-q", "--revs", "--stdout", "--delta-base-offset"]
    git(["index-pack", "--stdin"], root, git(packing, source, commit_range(tips, held)).stdout)
    large, shared = Path(source, ".git/lfs/objects"), shared_git_folder(root)
    for file in large.glob("*/*/*"):  # a commit holds only a pointer to each
        target = Path(shared or "", "lfs/objects", file.relative_to(large))
        if not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            Path(shutil.copy(file, target.with_name("tmp"))).replace(target)


def commit_range(tips: Iterable[str], held: Iterable[str]) -> bytes:
    return "".join([*(f"{c}\n" for c in tips if c), *(f"^{c}\n" for c in held if c)]).encode()


def _index_of(root: str, state: GitState) -> dict[str, str]:
    staged = {key.removeprefix(STAGED): state[key] for key in state if key.startswith(STAGED)}
    entries = entries_of(root, commit_at_head(state)) | staged
    return {path: entry for path, entry in entries.items() if entry != REMOVED}


def _write_stash(root: str, old: list[str], new: list[str]) -> None:
    pairs = zip(reversed(old), reversed(new), strict=False)
    staying = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
    for _ in old[staying:]:
        git(["stash", "drop", "-q"], root, as_user=True)
    for commit, _, message in (entry.partition(" ") for entry in new[::-1][staying:]):
        git(["stash", "store", "-q", f"--message={message}", commit], root, as_user=True)


def _write_head(root: str, write: GitWrite, message: list[str]) -> None:
    if write.after.startswith(BRANCH):
        git(["symbolic-ref", *message, "HEAD", write.after], root, as_user=True)
    else:
        seen = [] if write.before.startswith(BRANCH) else [write.before]
        git(["update-ref", *message, "--no-deref", "HEAD", write.after, *seen], root, as_user=True)


def _write_upstream(root: str, write: GitWrite) -> None:
    branch = write.key.removeprefix(UPSTREAM)
    remote, _, ref = write.after.rpartition(" ")
    for name, value in ((f"branch.{branch}.remote", remote), (f"branch.{branch}.merge", ref)):
        words = ["--", name, value] if write.after else ["--unset-all", name]
        git(["config", *words], root, check=False)


def _order(write: GitWrite) -> str:
    nothing = "0" * len(write.before or write.after)
    return f"update {write.key} {write.after or nothing} {write.before or nothing}\n"


def _write_index(lock: IndexLock, entries: dict[str, str]) -> None:
    """A path keeps its flags, so that a sparse checkout stays sparse."""
    root, index = lock.root, lock.copy_of_index()
    listed = os.fsdecode(git(["ls-files", "-vz"], root).stdout).split("\0")
    tags = {row[2:]: row[0] for row in listed if entries.get(row[2:])}
    put_entries(root, index, entries)
    for flag, its_tags in (("--skip-worktree", "Ss"), ("--assume-unchanged", "hs")):
        if paths := "".join(f"{path}\0" for path, tag in tags.items() if tag in its_tags):
            git(["update-index", flag, "-z", "--stdin"], root, os.fsencode(paths), index=index)
    git(["update-index", "-q", "--refresh"], root, check=False, index=index, as_user=True)
    lock.make_real(index)


def moving(head: Head, commit: str) -> list[GitWrite]:
    """HEAD is among the writes, since the index's make sense only on that git branch."""
    on_branch = [] if head.ref == "HEAD" else [GitWrite("HEAD", head.ref, head.ref)]
    return [*on_branch, GitWrite(head.ref, head.commit, commit)]


def chained(earlier: Sequence[GitWrite], later: Sequence[GitWrite]) -> tuple[GitWrite, ...]:
    """One write for each cell, from its first value to its last."""
    writes = {write.key: write for write in earlier}
    for write in later:
        writes[write.key] = writes.get(write.key, write)._replace(after=write.after)
    return tuple(writes.values())
