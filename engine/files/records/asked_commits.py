"""Whose the commits are that turnback made while a turn ran.

git's reflog has all that were made during a call. The journal knows who asked for each.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import takewhile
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
    """Tells those that one session asked turnback for from everyone else's."""

    def __init__(self, workspace: Workspace, session: str) -> None:
        self._workspace, self._session = workspace, session

    @cached_property
    def _operations(self) -> dict[str, Operation]:
        """By each commit that they made."""
        journal = Journal(self._workspace)
        operations = filter(None, [*journal.operations, journal.pending()])
        return {made.commit: operation for operation in operations for made in operation.commits}

    def is_own(self, commit: str) -> bool:
        operation = self._operations.get(commit)
        return operation is not None and operation.asked_by == self._session

    def own_between(self, since: float, until: float) -> list[str]:
        """The session's own from that span of time, oldest first."""
        timely = (name for name, op in self._operations.items() if since <= op.time <= until)
        return list(filter(self.is_own, timely))

    def less_others(self, call: CallInGit) -> CallInGit:
        """Leaves out what turnback committed for someone else while the call ran.

        HEAD then counts as moved only over the call's last run of commits. If it went from X over
        B, another's, to A, the call moved it from B to A, so taking that back leaves B.
        """
        theirs = list(filter(self._is_anothers, call.made))
        if not theirs:
            return call
        own = tuple(commit for commit in call.made if commit not in theirs)
        path = [call.old.get("commit", ""), *call.made]
        end = path.index(own[-1]) if own else 0
        run = list(takewhile(own.__contains__, reversed(path[1 : end + 1])))
        staged = self._staged_keys(theirs)
        old = _moved(call.old, call.new, path[end - len(run)], staged)
        return CallInGit(old, _moved(call.new, call.old, path[end], staged), own)

    def _is_anothers(self, commit: str) -> bool:
        return commit in self._operations and not self.is_own(commit)

    def _staged_keys(self, commits: Sequence[str]) -> set[str]:
        """What the index holds of a commit's files changes with that commit."""
        made = (one for commit in commits for one in self._operations[commit].commits)
        return {STAGED + path for one in made for path in one.files}


def _moved(state: GitState, other: GitState, commit: str, without: set[str]) -> GitState:
    """One side of a call, with HEAD at `commit`. If the call switched branch, HEAD is left."""
    kept = {key: value for key, value in state.items() if key not in without}
    head, others_head = state.get("HEAD", ""), other.get("HEAD", "")
    if BRANCH not in head + others_head:  # detached all along
        return kept | {"HEAD": commit, "commit": commit}
    return kept | {head: commit, "commit": commit} if head == others_head else kept
