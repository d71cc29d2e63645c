"""Whose the commits are that turnback made while a turn ran.

git's reflog has all that were made during a call. The journal knows who asked for each.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from turnback.storage.git.state import BRANCH, STAGED, GitState
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.journal import Journal, Operation


class CallInGit(NamedTuple):
    """What one call did to the repository."""

    old: GitState
    new: GitState
    made: tuple[str, ...]  # commits, oldest first


class AskedCommits:
    """Tells the commits that one session asked turnback to make from everyone else's."""

    def __init__(self, workspace: Workspace, session: str) -> None:
        """Prepares to judge commits for one session. The journal is read when first needed."""
        self._workspace, self._session = workspace, session

    @cached_property
    def _operations(self) -> dict[str, Operation]:
        """The journal's operations, an unfinished one included, by each commit that they made."""
        journal = Journal(self._workspace)
        operations = filter(None, [*journal.operations, journal.pending()])
        return {made.commit: operation for operation in operations for made in operation.commits}

    def is_own(self, commit: str) -> bool:
        """Whether turnback made a commit because this session asked for it from its shell."""
        operation = self._operations.get(commit)
        return operation is not None and operation.asked_by == self._session

    def own_between(self, since: float, until: float) -> list[str]:
        """The commits that turnback made for this session between two times, oldest first."""
        timely = (name for name, op in self._operations.items() if since <= op.time <= until)
        return list(filter(self.is_own, timely))

    def less_others(self, call: CallInGit) -> CallInGit:
        """Takes out of a call's change to git the commits that turnback made for someone else.

        The person or another session may commit through turnback while the call runs, and an undo
        of the call must leave that. HEAD then counts as moved only over the call's last unbroken
        series of commits. If it went from X over B, another's, to A, the call moved it from B to A,
        so taking that back leaves B.
        """
        for_others = list(filter(self._is_for_someone_else, call.made))
        if not for_others:
            return call
        own = tuple(commit for commit in call.made if commit not in for_others)
        heads = [call.old.get("commit", ""), *call.made]
        start = end = heads.index(own[-1]) if own else 0
        while start > 0 and heads[start] in own:
            start -= 1
        staged = self._staged_keys(for_others)
        old = _with_head_at(call.old, call.new, heads[start], staged)
        new = _with_head_at(call.new, call.old, heads[end], staged)
        return CallInGit(old, new, own)

    def _is_for_someone_else(self, commit: str) -> bool:
        """Whether turnback made a commit for the person or another session, and not for this."""
        return commit in self._operations and not self.is_own(commit)

    def _staged_keys(self, commits: Sequence[str]) -> set[str]:
        """The keys of git's state that say what is staged for the files in some commits.

        turnback made those commits for someone else while a call ran. What is staged changed with
        them, so these keys are left out of what the call did.
        """
        made = (one for commit in commits for one in self._operations[commit].commits)
        return {STAGED + path for one in made for path in one.files}


def _with_head_at(state: GitState, other: GitState, commit: str, without: set[str]) -> GitState:
    """Rewrites git's state before or after a call to have HEAD at `commit`, less some keys.

    That hides the commits made for someone else from what the call did. `other` is the state on the
    call's other side. If the two show that the call switched branch, HEAD stays as it is.
    """
    kept = {key: value for key, value in state.items() if key not in without}
    head, other_head = state.get("HEAD", ""), other.get("HEAD", "")
    if BRANCH not in head + other_head:  # detached all along
        return kept | {"HEAD": commit, "commit": commit}
    if head == other_head:
        return kept | {head: commit, "commit": commit}
    return kept
