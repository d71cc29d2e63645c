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

from turnback.storage.git.repository import shared_git_folder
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
    return state and state | {INDEX + path: entry for path, entry in index_entries(root).items()}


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
    actual = index_entries(root) if paths else {}
    return writes + [GitWrite(INDEX + p, actual.get(p, ""), new.get(p, "")) for p in paths]


def objects_lacking(root: str, values: Iterable[str]) -> bool:
    """Whether git has deleted a commit or a file that these values of a state name."""
    lines = (line for value in values for line in value.split("\n"))
    words = (w for line in lines if not line.startswith(SUBMODULE) for w in line.split(" ")[:2])
    names = "".join(f"{word}\n" for word in words if len(word) >= 40 and word.isalnum())
    return b" missing" in git(["cat-file", "--batch-check"], root, names.encode()).stdout


def write_git(root: str, writes: Sequence[GitWrite], reason: str) -> None:
    """A ref moves only from the value that the plan saw."""
    writes = [write for write in writes if write.before != write.after]
    message, orders = ["-m", f"turnback: {reason}"], []
    for key, before, after in (write for write in writes if write.key.startswith(REFS)):
        nothing = "0" * len(before or after)
        orders.append(f"update {key} {after or nothing} {before or nothing}\n")
    for key, before, after in writes:
        if key == "HEAD" and after.startswith(BRANCH):
            git(["symbolic-ref", *message, "HEAD", after], root, as_user=True)
        elif key == "HEAD":
            git(["update-ref", *message, "--no-deref", "HEAD", after], root, as_user=True)
        elif key.startswith(UPSTREAM):
            names = (f"branch.{key.removeprefix(UPSTREAM)}.{name}" for name in ("remote", "merge"))
            for name, value in zip(names, after.rpartition(" ")[::2], strict=True):
                git(
                    ["config", *(["--", name, value] if after else ["--unset-all", name])],
                    root,
                    check=False,
                )
        elif key == "stash":
            _write_stash(root, stash_of({key: before}), stash_of({key: after}))
    if orders:
        git(["update-ref", *message, "--stdin"], root, os.fsencode("".join(orders)), as_user=True)
    if entries := {w.key.removeprefix(INDEX): w for w in writes if w.key.startswith(INDEX)}:
        _write_index(root, entries)


def roll_back_git(root: str, writes: Sequence[GitWrite], reason: str) -> list[str]:
    """Put back the cells that hold what was written. Returns those that hold something else."""
    cells, back, left = read_cells(root), [], []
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
    write_git(root, back, reason)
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


def _write_index(root: str, writes: dict[str, GitWrite]) -> None:
    listed = os.fsdecode(git(["ls-files", "-tz"], root).stdout).split("\0")
    sparse = [row[2:] for row in listed if row[:1] == "S" and row[2:] in writes]
    lines = [f"0 {w.before.split(' ')[1]} 0\t{p}\0" for p, w in writes.items() if w.before]
    lines += [f"{e}\t{p}\0" for p, w in writes.items() if w.after for e in w.after.split("\n")]
    git(["update-index", "-z", "--index-info"], root, os.fsencode("".join(lines)))
    if paths := "".join(f"{path}\0" for path in sparse if writes[path].after):
        git(["update-index", "--skip-worktree", "-z", "--stdin"], root, os.fsencode(paths))
    git(["update-index", "-q", "--refresh"], root, check=False, as_user=True)
