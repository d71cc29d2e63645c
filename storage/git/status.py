"""The one reading of `git status`, with the user's ignore rules and filters."""

import os
import tempfile
from typing import NamedTuple

from turnback.storage.git.listing import read_tracked
from turnback.storage.git.running import git

# Each option overrules a setting. To look inside submodules would take a process for each.
_STATUS = ("status", "--porcelain=v1", "-z", "--no-renames", "-uall", "--ignore-submodules=dirty")


class Difference(NamedTuple):
    """A tracked path, with git's letters for how it differs. A space means that it does not."""

    path: str
    staged: str  # the index against HEAD
    unstaged: str  # the disk against the index

    @property
    def is_only_in_index(self) -> bool:
        """Whether what is staged is neither committed nor on disk."""
        return self.staged in "AMT" and self.unstaged in "MDT"


class Status(NamedTuple):
    differences: list[Difference]
    untracked: set[str]  # less what is ignored, and repositories that lie inside this one

    @property
    def paths(self) -> set[str]:
        """Every path that differs or is untracked."""
        return {difference.path for difference in self.differences} | self.untracked


def read_status(root: str) -> Status:
    """What differs between HEAD, the index and the disk. A move is a deletion and an addition."""
    # git-lfs stores each file that git only wants to compare.
    with tempfile.TemporaryDirectory(prefix="turnback-") as spare:
        printed = git(["-c", f"lfs.storage={spare}", *_STATUS], root, as_user=True).stdout
    status = Status([], set())
    for row in os.fsdecode(printed).split("\0")[:-1]:
        staged, unstaged, path = row[0], row[1], row[3:]
        if staged != "?":
            status.differences.append(Difference(path, staged, unstaged))
        elif not path.endswith("/"):
            status.untracked.add(path)
    return status


def differing_paths(root: str) -> set[str]:
    """The paths that may differ from HEAD, staged or not, and those untracked but not ignored.

    Paths that git is told to pass over, as outside a sparse checkout, are left out.
    """
    status = read_status(root)
    if all(difference.staged == " " for difference in status.differences):
        return status.paths  # git names such a path only for what is staged
    tracked = read_tracked(root)
    return {path for path in status.paths if not tracked.passes_over(path)}
