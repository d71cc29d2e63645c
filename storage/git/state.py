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
from collections.abc import Collection, Iterable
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
    commit: str
    time: int
    message: str

    @property
    def is_gits_own(self) -> bool:
        """Whether a git command made it, so that its message says what kind of move it was."""
        return self.message.startswith(_GITS_VERBS)

    @property
    def is_commit(self) -> bool:
        """Whether it recorded the files as they were, or the opposite of an older change."""
        return self.message.startswith(("commit", "revert"))

    @property
    def makes_a_commit(self) -> bool:
        how, _, what = self.message.partition(": ")
        only_moves = how.startswith(
            ("checkout", "reset", "initial pull", "Branch")
        ) or how.endswith(("(start)", "(finish)", "(abort)"))
        return self.is_gits_own and not (only_moves or what.lower().startswith("fast-forward"))


class Standing(NamedTuple):
    """Which git branch some work was done on."""

    branch: str
    commit: str = ""
    others: tuple[str, ...] = ()  # the branches that existed beside it


def read_state(root: str) -> GitState:
    """Empty if there is no repository, or git cannot read it."""
    try:
        head = read_head(root)
        return _state(root, head) if head.branch and has_git() else {}
    except (OSError, Failure):  # a broken repository must not keep anyone from their files
        return {}


def _state(root: str, head: Head) -> GitState:
    fields = "--format=%(refname) %(objectname) %(upstream:remotename) %(upstream:remoteref)"
    listed = os.fsdecode(git(["for-each-ref", fields, *REFS, "refs/stash"], root).stdout)
    rows = [line.split(" ", 2) for line in listed.split("\n") if line]
    state = {ref: commit for ref, commit, _ in rows}
    state |= {UPSTREAM + ref.removeprefix(BRANCH): to for ref, _, to in rows if to.strip()}
    state |= {"under way": what} if (what := operation_under_way(root)) else {}
    if state.pop("refs/stash", ""):
        state["stash"] = git_says(["log", "-g", "--format=%H %gs", "refs/stash", "--"], root)
    state["HEAD"] = head.commit if head.branch == "HEAD" else BRANCH + head.branch
    if head.commit:
        state |= {"commit": head.commit, "moves": "\n".join(_reflog(root, _LANDMARK))}
    return state | {STAGED + path: entry for path, entry in _staged(root, head.commit).items()}


def standing_of(state: GitState) -> Standing | None:
    if not state:
        return None
    branch = state["HEAD"].removeprefix(BRANCH) if state["HEAD"].startswith(BRANCH) else "HEAD"
    others = (key.removeprefix(BRANCH) for key in state if key.startswith(BRANCH))
    return Standing(branch, commit_at_head(state), tuple(others))


def commit_at_head(state: GitState) -> str:
    head = state.get("HEAD", "")
    return state.get(head, "") if head.startswith(BRANCH) else head


def stash_of(state: GitState) -> list[str]:
    return state["stash"].split("\n") if state.get("stash") else []


def moves_since(root: str, state: GitState) -> list[HeadMove]:
    """Oldest first."""
    lines, landmark = _reflog(root, _MOST_MOVES), state.get("moves", "").split("\n")
    places = (at for at in range(len(lines)) if lines[at : at + _LANDMARK] == landmark)
    return _parsed(lines[: next(places, 0 if state.get("commit") else None)])


def moves_between(root: str, start: float, end: float) -> list[HeadMove]:
    """The reflog counts whole seconds."""
    moves = _parsed(_reflog(root, _MOST_MOVES)) if git_folder(root) else []
    return [move for move in moves if int(start) <= move.time <= end]


def entries_of(root: str, commit: str, only: Collection[str] | None = None) -> dict[str, str]:
    """A commit's files, each as the index would hold it."""
    named = list(only) if only and len(only) <= _MOST_NAMED else []
    asked = ["--literal-pathspecs", "ls-tree", "-rz", "--end-of-options", commit, *named]
    printed = git(asked, root).stdout if commit and (only is None or only) else b""
    rows = (row.partition("\t") for row in os.fsdecode(printed).split("\0")[:-1])
    entries = {path: f"{about[:6]} {about.rpartition(' ')[2]} 0" for about, _, path in rows}
    return entries if only is None else {path: entries[path] for path in only if path in entries}


def index_entries(root: str, *only: str) -> dict[str, str]:
    """By path: mode, object and stage. A path in conflict has a line for each side."""
    entries: dict[str, str] = {}
    for row in os.fsdecode(git(["ls-files", "--stage", "-z", *only], root).stdout).split("\0")[:-1]:
        entry, _, path = row.partition("\t")
        entries[path] = f"{entries[path]}\n{entry}" if path in entries else entry
    return entries


def is_ancestor(root: str, older: str, newer: str) -> bool:
    asked = ["merge-base", "--is-ancestor", "--end-of-options", older, newer]
    return not git(asked, root, check=False).returncode


def _staged(root: str, commit: str) -> dict[str, str]:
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
    asked = ["log", "-g", f"-n{most}", "--date=unix", "--format=%H %gd %gs", "HEAD", "--"]
    return [line for line in git_says(asked, root).split("\n") if line]


def _parsed(lines: Iterable[str]) -> list[HeadMove]:
    rows = [line.split(" ", 2) for line in lines][::-1]
    return [HeadMove(name, int(at.rpartition("{")[2][:-1]), message) for name, at, message in rows]
