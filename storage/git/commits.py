"""Questions about a repository's commits."""

import os

from turnback.storage.git.repository import read_head
from turnback.storage.git.running import git, git_says


def commit_named(root: str, name: str) -> str:
    """The commit that a branch, a tag or any other revision stands for. Empty if there is none."""
    return git_says(["rev-parse", "-q", "--verify", "--end-of-options", f"{name}^{{commit}}"], root)


def commit_time(root: str, commit: str) -> int:
    """In seconds since the epoch, or 0 if git does not have the commit."""
    time, _, _ = git_says(["rev-list", "--timestamp", "-n1", commit, "--"], root).partition(" ")
    return int(time or 0)


def paths_changed(root: str, older: str, newer: str) -> set[str]:
    """The files that differ between two commits. A move counts under both of its names."""
    printed = git(["diff-tree", "-r", "-z", "--name-only", older, newer, "--"], root).stdout
    return set(os.fsdecode(printed).split("\0")[:-1])


def fork_point(root: str) -> str:
    """Where this git branch left its upstream or the default branch. Empty if it has neither."""
    head = read_head(root).commit
    for name in ("@{upstream}", "origin/HEAD", "main", "master"):
        found = git_says(["merge-base", "HEAD", name], root, as_user=True)
        if found and found != head:
            return found
    return ""
