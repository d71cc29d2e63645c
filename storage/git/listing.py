"""The one listing of a repository's files, with the user's ignore rules."""

import os
from collections import defaultdict
from pathlib import PurePosixPath
from typing import NamedTuple

from turnback.storage.errors import Failure
from turnback.storage.git.running import git, require_success

# The tags of `git ls-files -v`. One in lower case marks a path as assume-unchanged.
_SKIP_WORKTREE, _DELETED = "S", "R"
_UNKNOWN_OPTION = 129


class Tracked(NamedTuple):
    """The paths in the index. A sparse index has "folder/" for all that it leaves out there."""

    paths: set[str]
    marked: set[str]  # as skip-worktree or assume-unchanged

    def passes_over(self, path: str) -> bool:
        """Whether git takes no notice of what the disk has there, as outside a sparse checkout."""
        folders = (f"{folder}/" for folder in PurePosixPath(path).parents)
        return path in self.marked or not self.marked.isdisjoint(folders)


class Files(NamedTuple):
    on_disk: set[str]  # tracked or not, less what git ignores
    deleted: set[str]  # tracked, and gone from the disk


def read_tracked(root: str) -> Tracked:
    """The paths in a repository's index, and which of them git is told to pass over."""
    tracked = Tracked(set(), set())
    for tag, paths in _paths_by_tag(root).items():
        tracked.paths.update(paths)
        if tag == _SKIP_WORKTREE or tag.islower():
            tracked.marked.update(paths)
    return tracked


def list_files(folder: str) -> Files:
    """The files below a folder that git does not ignore, and the tracked ones that are gone.

    Paths are relative to the folder. Both sets are empty if git finds no repository it can read.
    """
    try:
        listed = _paths_by_tag(folder, "--others", "--exclude-standard", "--deleted")
    except Failure:
        return Files(set(), set())
    deleted = listed[_DELETED] | listed[_DELETED.lower()]
    skipped = listed[_SKIP_WORKTREE] | listed[_SKIP_WORKTREE.lower()]
    left_out = {path for path in skipped if not os.path.lexists(os.path.join(folder, path))}
    return Files(set().union(*listed.values()) - deleted - left_out, deleted)


def _paths_by_tag(folder: str, *options: str) -> defaultdict[str, set[str]]:
    """The paths that `git ls-files -v` lists, by the letter that gives the status of each."""
    asked = ["ls-files", "-z", "-v", "--cached", *options]
    # To unfold a sparse index, git would write trees.
    done = git([*asked, "--sparse"], folder, check=False, as_user=True)
    if done.returncode == _UNKNOWN_OPTION:  # before git 2.35
        done = git(asked, folder, check=False, as_user=True)
    require_success(done, folder)
    listed = defaultdict(set)
    for row in os.fsdecode(done.stdout).split("\0")[:-1]:
        tag, _, path = row.partition(" ")
        listed[tag].add(path)
    return listed
