"""The reasons for which an undo has to leave git as it is.

A ref moves only from the value that was seen, and a commit stays if it is pushed or built on.
"""

import os
from collections.abc import Collection, Sequence
from typing import NamedTuple

from turnback.engine.operations.git_wording import short_name
from turnback.storage.git.repository import operation_under_way
from turnback.storage.git.running import git_says
from turnback.storage.git.state import BRANCH, REFS, GitState, is_ancestor
from turnback.storage.git.writing import objects_lacking
from turnback.storage.strings import some

LOST = "git no longer has the data for it"


class Hindrances(NamedTuple):
    """Checks whether what a turn or an operation did to git can safely be taken back."""

    root: str
    state: GitState  # what git holds before it is taken back
    expected: GitState  # what the turn or operation left, in the keys that it changed
    made: Sequence[str]  # the commits that it made, which others may now need
    moving: Collection[str]  # all the keys that are to go back

    def why_not(self, wanted: GitState) -> str:
        """The first reason why an undo must leave this part of git as it is, or "" if it may go.

        `wanted` has the value that each key of git's state, such as HEAD or a ref, would get back.
        """
        if under_way := operation_under_way(self.root):
            return f"a {under_way} is under way"
        refs = [key for key in wanted if key == "HEAD" or key.startswith(REFS)]
        if why := self._moved_since(refs):
            return why
        if objects_lacking(self.root, wanted.values()):
            return LOST
        changing = {ref: wanted[ref] for ref in refs if wanted[ref] != self.state.get(ref, "")}
        return self._checked_out_elsewhere(changing) or self._needed_by_others(changing)

    def _moved_since(self, refs: list[str]) -> str:
        """The reason to leave git alone if someone has since moved one of these refs, or ""."""
        moved = [short_name(ref) for ref in refs if self.state.get(ref, "") != self.expected[ref]]
        return f"{some(moved)} has moved since" if moved else ""

    def _checked_out_elsewhere(self, changing: GitState) -> str:
        """The reason to leave git alone if another worktree is on a branch at stake, or "".

        A git branch is at stake if it would move, or if HEAD would switch to it.
        """
        at_stake = [value if ref == "HEAD" else ref for ref, value in changing.items()]
        asked = ["for-each-ref", "--format=%(refname) %(worktreepath)", BRANCH]
        for line in git_says(asked, self.root).split("\n"):
            branch, _, place = line.partition(" ")
            if branch in at_stake and place and os.path.realpath(place) != self.root:
                return f"{branch.removeprefix(BRANCH)} is checked out in {place}"
        return ""

    def _needed_by_others(self, changing: Collection[str]) -> str:
        """The reason to leave git alone if a commit that would go is pushed or built on, or ""."""
        going = self._commits_going(changing)
        if not going:
            return ""
        asked = ["for-each-ref", "--format=%(refname)", *(f"--contains={one}" for one in going)]
        holders = git_says([*asked, "refs/remotes", *REFS], self.root).split()
        if any(ref.startswith("refs/remotes/") for ref in holders):
            return "its commit is pushed"
        for ref in holders:
            if ref not in self.moving and self._builds_on(ref, going):
                return f"{short_name(ref)} builds on its commit"
        return ""

    def _commits_going(self, changing: Collection[str]) -> list[str]:
        """The commits of the undone work that may be lost when the refs `changing` move back.

        They are those in `made` that one of these refs holds now.
        """
        values = (self.state.get(ref, "") for ref in changing)
        # HEAD's value can be a branch's name. To leave a branch loses none of its commits.
        tips = [value for value in values if value and not value.startswith(BRANCH)]
        return [
            commit
            for commit in dict.fromkeys(self.made)
            if any(is_ancestor(self.root, commit, tip) for tip in tips)
        ]

    def _builds_on(self, ref: str, commits: list[str]) -> bool:
        """Whether a git branch or tag has one of these commits in its history, and so needs it."""
        return any(is_ancestor(self.root, commit, self.state.get(ref, "")) for commit in commits)
