"""Where HEAD has been in one checkout, and what differs between those commits."""

import os
from typing import NamedTuple

from turnback.storage.git.repository import git_folder
from turnback.storage.git.running import git, git_says
from turnback.storage.git.state import HeadMove

_MOST = 10_000  # moves
_FROM_REFLOG = ("-g", "--date=unix", "--format=%H%x00%P%x00%gd%x00%gs%x00%s")
_FROM_BRANCH = ("--first-parent", "--format=%H%x00%P%x00%ct%x00commit%x00%s")


class Arrival(NamedTuple):
    """One move of HEAD from a commit to another."""

    move: HeadMove
    source: str  # the commit that it left, or "" for a repository's first
    subject: str

    @property
    def commit(self) -> str:
        return self.move.commit

    @property
    def brings_files(self) -> bool:
        """Whether git rewrote files in this move, as in a checkout or a pull.

        A reset does not count.
        """
        return not (self.move.is_commit or self.move.message.startswith(("reset", "turnback")))


class LineCounts(NamedTuple):
    added: int
    removed: int


def arrivals(root: str, most: int = _MOST) -> list[Arrival]:
    """The moves of HEAD from one commit to another, oldest first, for the project's timeline.

    A whole rebase is one move. With no reflog, the git branch's own commits stand in for them.
    """
    if git_folder(root) is None:
        return []
    logged = _listed(root, f"-n{most}", *_FROM_REFLOG)
    listed = logged or _listed(root, f"-n{most}", *_FROM_BRANCH)
    found: list[Arrival] = []
    for arrival in listed:
        source = found[-1].commit if found else arrival.source
        if found and _is_amid_rebase(found[-1].move):
            source = found.pop().source
        found.append(arrival._replace(source=source))
    return [arrival for arrival in found if arrival.commit != arrival.source]


def _listed(root: str, *options: str) -> list[Arrival]:
    """The moves that `git log` lists with these options, oldest first.

    Each has its commit's first parent as its source, which `arrivals` then corrects.
    """
    printed = git_says(["log", *options, "HEAD", "--"], root)
    found = []
    for line in filter(None, reversed(printed.split("\n"))):
        commit, parents, when, message, subject = line.split("\0", 4)
        seconds = int(when.rpartition("{")[2].removesuffix("}"))
        found.append(Arrival(HeadMove(commit, seconds, message), parents.split(" ")[0], subject))
    return found


def _is_amid_rebase(move: HeadMove) -> bool:
    """Whether a move of HEAD is a step of a rebase other than its last."""
    how = move.message.partition(": ")[0]
    return how.startswith(("rebase", "pull")) and how.endswith(
        ("(start)", "(pick)", "(reword)", "(edit)", "(squash)", "(fixup)", "(continue)")
    )


def lines_between(root: str, old: str, new: str) -> dict[str, LineCounts]:
    """The lines added and removed in each file that differs between two commits.

    With no `old`, `new` is a repository's first commit. A binary file counts no lines.
    """
    sides = [old, new] if old else ["--root", "--no-commit-id", new]
    printed = git(["diff-tree", "-r", "-z", "--numstat", "--no-renames", *sides, "--"], root).stdout
    counts = {}
    for row in os.fsdecode(printed).split("\0")[:-1]:
        added, removed, path = row.split("\t", 2)
        is_binary = added == "-"
        counts[path] = LineCounts(0, 0) if is_binary else LineCounts(int(added), int(removed))
    return counts
