"""What git holds besides the files: HEAD, local branches, tags, the stash and what is staged.

A state is a flat table, so that two are compared and chained key by key:

    HEAD              refs/heads/main, or a commit if it is detached
    commit            the commit that HEAD comes to
    refs/heads/NAME   a commit
    refs/tags/NAME    a commit, or an annotated tag's own object
    upstream/NAME     the remote and the branch there that a branch follows
    under way         a merge, rebase, cherry-pick or revert that is not finished
    stash             a line for each entry, newest first: its commit and its message
    staged/PATH       its entries in the index, where they are not what `commit` has
    moves             the newest lines of HEAD's reflog, to find that place in it again
"""

import os
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from turnback.storage.errors import Failure
from turnback.storage.git.repository import Head, git_folder, operation_under_way, read_head
from turnback.storage.git.running import git, git_says, has_git

GitState = dict[str, str]
BRANCH, TAG, STAGED, UPSTREAM = "refs/heads/", "refs/tags/", "staged/", "upstream/"
REFS = (BRANCH, TAG)
LINK, SUBMODULE = "120000", "160000"  # the modes of such entries
REMOVED = "removed"  # as what is staged for a path
_GITS_VERBS = (
    *("commit", "revert", "cherry-pick", "am", "merge", "pull", "rebase"),
    *("checkout", "reset", "clone", "initial pull", "Branch"),
)
_LANDMARK = 3  # lines of the reflog
_MOST_MOVES = 1000
_MOST_NAMED = 500  # paths on a command line


class HeadMove(NamedTuple):
    """One line of HEAD's reflog."""

    commit: str
    time: int
    message: str

    @property
    def is_gits_own(self) -> bool:
        """Whether a git command made this move, so that the message says what kind it was."""
        return self.message.startswith(_GITS_VERBS)

    @property
    def is_commit(self) -> bool:
        """Whether this move is a `git commit` or a `git revert`."""
        return self.message.startswith(("commit", "revert"))

    @property
    def makes_a_commit(self) -> bool:
        """Whether git made a new commit in this move, and did not just go to an existing one."""
        how, _, what = self.message.partition(": ")
        only_moves = (
            how.startswith(("checkout", "reset", "initial pull", "Branch"))
            or how.endswith(("(start)", "(finish)", "(abort)"))
            or what.lower().startswith("fast-forward")
        )
        return self.is_gits_own and not only_moves


class Standing(NamedTuple):
    """Which git branch some work was done on."""

    branch: str
    commit: str = ""
    others: tuple[str, ...] = ()  # all the git branches that existed then


def read_state(root: str) -> GitState:
    """A repository's HEAD, refs, stash and staged entries as one table.

    The table is empty if there is no repository, or git cannot read it.
    """
    try:
        head = read_head(root)
        return _state(root, head) if head.branch and has_git() else {}
    except (OSError, Failure):  # a broken repository must not keep anyone from their files
        return {}


def _state(root: str, head: Head) -> GitState:
    """Ask git for each part of a repository's state. Raises if git cannot read one."""
    state = _refs_and_upstreams(root)
    if operation := operation_under_way(root):
        state["under way"] = operation
    if state.pop("refs/stash", ""):
        state["stash"] = git_says(["log", "-g", "--format=%H %gs", "refs/stash", "--"], root)
    state["HEAD"] = head.commit if head.branch == "HEAD" else BRANCH + head.branch
    if head.commit:
        state |= {"commit": head.commit, "moves": "\n".join(_reflog(root, _LANDMARK))}
    return state | {STAGED + path: entry for path, entry in _staged(root, head.commit).items()}


def _refs_and_upstreams(root: str) -> GitState:
    """The part of a state that has the branches, the tags, `refs/stash` and the upstreams."""
    fields = "--format=%(refname) %(objectname) %(upstream:remotename) %(upstream:remoteref)"
    listed = os.fsdecode(git(["for-each-ref", fields, *REFS, "refs/stash"], root).stdout)
    refs, upstreams = {}, {}
    for line in filter(None, listed.split("\n")):
        ref, commit, upstream = line.split(" ", 2)
        refs[ref] = commit
        if upstream.strip():
            upstreams[UPSTREAM + ref.removeprefix(BRANCH)] = upstream
    return refs | upstreams


def standing_of(state: GitState) -> Standing | None:
    """The git branch and commit that a state is on, and all its branches. None if it is empty."""
    if not state:
        return None
    branch = state["HEAD"].removeprefix(BRANCH) if state["HEAD"].startswith(BRANCH) else "HEAD"
    others = (key.removeprefix(BRANCH) for key in state if key.startswith(BRANCH))
    return Standing(branch, commit_at_head(state), tuple(others))


def commit_at_head(state: GitState) -> str:
    """The commit that HEAD comes to in a state, or "" if there is none yet."""
    head = state.get("HEAD", "")
    return state.get(head, "") if head.startswith(BRANCH) else head


def stash_of(state: GitState) -> list[str]:
    """The entries of the stash in a state, newest first, each as "COMMIT MESSAGE"."""
    return state["stash"].split("\n") if state.get("stash") else []


def moves_since(root: str, state: GitState) -> list[HeadMove]:
    """The moves of HEAD since a state was recorded, oldest first.

    The state has the newest lines that the reflog had then, which are looked for in today's. If
    they are not found, there are no moves to tell of, unless the state had no commit yet.
    """
    lines, landmark = _reflog(root, _MOST_MOVES), state.get("moves", "").split("\n")
    for at in range(len(lines)):
        if lines[at : at + _LANDMARK] == landmark:
            return _parsed(lines[:at])
    return [] if state.get("commit") else _parsed(lines)


def moves_between(root: str, start: float, end: float) -> list[HeadMove]:
    """The moves of HEAD between two times, oldest first. The reflog counts whole seconds."""
    moves = _parsed(_reflog(root, _MOST_MOVES)) if git_folder(root) else []
    return [move for move in moves if int(start) <= move.time <= end]


def entries_of(root: str, commit: str, only: Collection[str] | None = None) -> dict[str, str]:
    """A commit's files by path, each as its index entry. With `only`, just those paths."""
    if only is None:
        return _tree_entries(root, commit, ())
    if not only:
        return {}
    entries = _tree_entries(root, commit, only if len(only) <= _MOST_NAMED else ())
    return {path: entries[path] for path in only if path in entries}


def _tree_entries(root: str, commit: str, paths: Iterable[str]) -> dict[str, str]:
    """The index entries of a commit's files at or below `paths`, or with no paths, of all."""
    if not commit:
        return {}
    asked = ["--literal-pathspecs", "ls-tree", "-rz", "--end-of-options", commit, *paths]
    entries = {}
    for row in os.fsdecode(git(asked, root).stdout).split("\0")[:-1]:
        about, _, path = row.partition("\t")
        mode, _, name = about.split(" ")
        entries[path] = f"{mode} {name} 0"
    return entries


def index_entries(root: str, *only: str) -> dict[str, str]:
    """The entries of the user's index by path, each as "MODE OBJECT STAGE".

    A path in conflict has a line for each side. `only` are further arguments of `git ls-files`.
    """
    entries: dict[str, str] = {}
    for row in os.fsdecode(git(["ls-files", "--stage", "-z", *only], root).stdout).split("\0")[:-1]:
        entry, _, path = row.partition("\t")
        entries[path] = f"{entries[path]}\n{entry}" if path in entries else entry
    return entries


def is_ancestor(root: str, older: str, newer: str) -> bool:
    """Whether the commit `older` is `newer` or is in its history. False if git lacks either."""
    asked = ["merge-base", "--is-ancestor", "--end-of-options", older, newer]
    return not git(asked, root, check=False).returncode


def _staged(root: str, commit: str) -> dict[str, str]:
    """The index's entry for each path in which it differs from a commit, or REMOVED."""
    if not commit:
        return index_entries(root)
    options = ["--raw", "-z", "--no-renames", "--ita-invisible-in-index"]
    asked = ["diff-index", "--cached", *options, "--ignore-submodules=none", commit, "--"]
    fields = os.fsdecode(git(asked, root).stdout).split("\0")[:-1]
    staged, has_conflicts = {}, False
    for about, path in zip(fields[::2], fields[1::2], strict=True):
        _, mode, _, name, how = about.split(" ")
        staged[path] = REMOVED if how == "D" else f"{mode} {name} 0"
        has_conflicts |= how == "U"
    return staged | index_entries(root, "--unmerged") if has_conflicts else staged


def _reflog(root: str, most: int) -> list[str]:
    """The newest lines of HEAD's reflog, newest first, each as "COMMIT HEAD@{TIME} MESSAGE"."""
    asked = ["log", "-g", f"-n{most}", "--date=unix", "--format=%H %gd %gs", "HEAD", "--"]
    return [line for line in git_says(asked, root).split("\n") if line]


def _parsed(lines: Sequence[str]) -> list[HeadMove]:
    """The moves that lines from `_reflog` stand for, oldest first."""
    moves = []
    for line in reversed(lines):
        commit, selector, message = line.split(" ", 2)
        seconds = selector.rpartition("{")[2].removesuffix("}")
        moves.append(HeadMove(commit, int(seconds), message))
    return moves
