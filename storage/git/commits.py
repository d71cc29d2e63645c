"""Questions about a repository's commits."""

import math
import os
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from turnback.storage.git.repository import read_head
from turnback.storage.git.running import git, git_says

_USUAL = ("main", "master")  # names of the default branch
_ORIGIN = "refs/remotes/origin/"


class Commit(NamedTuple):
    name: str
    parent: str
    tree: str
    subject: str


class ForkPoint(NamedTuple):
    """The commit at which a git branch left another."""

    commit: str
    name: str  # of the other branch, for messages


class BlobChange(NamedTuple):
    """What a path held in two commits. None if it was not there."""

    old: str | None
    new: str | None


class Past(NamedTuple):
    """The versions that git's history has of some files."""

    blobs: frozenset[str] = frozenset()
    until: float = math.inf  # by when the last of them had been committed


def commit_named(root: str, name: str) -> str:
    """The commit that a branch, a tag or any other revision stands for. Empty if there is none."""
    return git_says(["rev-parse", "-q", "--verify", "--end-of-options", f"{name}^{{commit}}"], root)


def commit_time(root: str, commit: str) -> int:
    """When a commit was made, in seconds since the epoch, or 0 if git does not have it."""
    time, _, _ = git_says(["rev-list", "--timestamp", "-n1", commit, "--"], root).partition(" ")
    return int(time or 0)


def paths_changed(root: str, older: str, newer: str) -> set[str]:
    """The files that differ between two commits. A move counts under both of its names."""
    printed = git(["diff-tree", "-r", "-z", "--name-only", older, newer, "--"], root).stdout
    return set(os.fsdecode(printed).split("\0")[:-1])


def paths_added_since(root: str, time: float) -> list[str]:
    """The paths that HEAD's commits have added since a time, newest first. A move adds one too."""
    asked = ["log", "-z", "--format=", "--name-only", "--no-renames", "--diff-filter=A"]
    printed = git_says([*asked, f"--max-age={int(time)}", "HEAD", "--"], root)
    return list(dict.fromkeys(filter(None, printed.split("\0"))))


def blobs_changed(root: str, older: str, newer: str) -> dict[str, BlobChange]:
    """The old and new blob of each file that differs between two commits, by path.

    The result is empty if git has lost either commit.
    """
    fields = git_says(["diff-tree", "-r", "-z", older, newer, "--"], root).split("\0")
    found = {}
    for about, path in zip(fields[::2], fields[1::2], strict=False):
        _, _, old, new, status = about.split()
        found[path] = BlobChange(None if status == "A" else old, None if status == "D" else new)
    return found


def past_of(root: str, commit: str, paths: Collection[str], most: int) -> Past:
    """The versions that some files had in their latest `most` commits, up to and with `commit`."""
    asked = ["--literal-pathspecs", "log", f"-{most}", "--format=%ct", "--raw", "--no-abbrev"]
    rows = git_says([*asked, "--no-renames", "--root", commit, "--", *paths], root).splitlines()
    fields = (row.split() for row in rows if row.startswith(":"))
    blobs = frozenset(blob for _, _, old, new, *_ in fields for blob in (old, new))
    newest = next((int(row) for row in rows if row.isdigit()), None)
    return Past(blobs) if newest is None else Past(blobs, newest + 1)  # git counts whole seconds


def fork_point(root: str) -> ForkPoint | None:
    """Where this git branch left the default branch, or on that branch, where it left its upstream.

    None if it has no commits beyond either.
    """
    head = read_head(root)
    for names in (_default_branches(root, head.branch), ["@{upstream}"], ["origin/HEAD"]):
        found = git_says(["merge-base", "HEAD", *names], root, as_user=True) if names else ""
        if found and found != head.commit:
            return ForkPoint(found, names[0].replace("@{upstream}", "its upstream"))
    return None


def _default_branches(root: str, current: str) -> list[str]:
    """The short names of the default branch, here and on `origin`, such as "origin/main".

    That is the branch which `origin/HEAD` names, or else main or master. The list is empty if
    there is none, or it is the `current` branch.
    """
    usual = [f"refs/{kind}/{name}" for name in _USUAL for kind in ("heads", "remotes/origin")]
    refs = _existing_refs(root, [f"{_ORIGIN}HEAD", *usual])
    origins_default = refs.pop(f"{_ORIGIN}HEAD", "")
    if origins_default:
        default = origins_default.removeprefix(_ORIGIN)
    elif current in _USUAL:
        return []
    else:
        default = next((ref.rpartition("/")[2] for ref in usual if ref in refs), current)
    if default == current:
        return []
    short_names = {f"refs/heads/{default}": default, _ORIGIN + default: f"origin/{default}"}
    return [name for ref, name in short_names.items() if ref in (*refs, origins_default)]


def _existing_refs(root: str, refs: list[str]) -> dict[str, str]:
    """Those of these refs that exist, each with the ref that it points to, or "" for a commit."""
    asked = ["for-each-ref", "--format=%(refname) %(symref)", *refs]
    rows = (row.partition(" ") for row in git_says(asked, root).splitlines())
    return {ref: target for ref, _, target in rows}


def unpushed(root: str, base: str, tip: str) -> set[str]:
    """The commits after `base`, up to `tip`, that no remote has."""
    below = [base] if base else []
    return set(git_says(["rev-list", tip, "--not", *below, "--remotes", "--"], root).split())


def commits_since(root: str, base: str) -> dict[str, str]:
    """The subjects of the commits that HEAD has and `base` lacks, by id and oldest first."""
    asked = ["rev-list", "--reverse", "--topo-order", "--format=%s%x00", "HEAD", f"^{base}", "--"]
    printed = os.fsdecode(git(asked, root).stdout)
    rows = (row.removeprefix("commit ").partition("\n") for row in printed.split("\0\n")[:-1])
    return {name: subject for name, _, subject in rows}


def latest_subjects(root: str, most: int) -> list[str]:
    """The subjects of HEAD's newest commits, merges left out. Empty before the first commit."""
    asked = ["rev-list", "--no-merges", f"-{most}", "--format=%s%x00", "HEAD", "--"]
    rows = os.fsdecode(git(asked, root, check=False).stdout).split("\0\n")[:-1]
    return [row.partition("\n")[2] for row in rows]


def is_pushed(root: str, commit: str) -> bool:
    """Whether any remote's branch has a commit, as far as this repository knows."""
    asked = ["for-each-ref", "--count=1", f"--contains={commit}", "refs/remotes"]
    return bool(git_says(asked, root))


def read_commit(root: str, name: str) -> Commit:
    """The id, first parent, tree and subject of the commit that a revision stands for."""
    asked = ["rev-list", "-1", "--format=%P%n%T%n%s", f"{name}^{{commit}}", "--"]
    printed = os.fsdecode(git(asked, root).stdout + b"\n")
    heading, parents, tree, subject, *_ = printed.split("\n")
    first_parent, _, _ = parents.partition(" ")
    return Commit(heading.removeprefix("commit "), first_parent, tree, subject)


def tree_of(root: str, index: Path) -> str:
    """Store the tree that a commit of this index would have, and return the tree's id."""
    return git(["write-tree"], root, index=index).stdout.decode().strip()
