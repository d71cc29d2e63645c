"""A turn's record, from the snapshots taken while it ran.

The turn's log lists its observations. A command that never returned is given a close
(`unreturned.py`), each observation is compared with those before it (`observed.py`), and the
differences are cut into stretches by author (`stretches.py`, which has an example). Last, their
paths are moved into the branch's own workspace, since the turn may have run in another.
"""

import os
from collections.abc import Iterator, Sequence
from functools import cached_property

from turnback.engine.files.records.asked_commits import CallInGit
from turnback.engine.files.records.authors import Window
from turnback.engine.files.records.calls import may_have_written
from turnback.engine.files.records.left_out import left_out_notices
from turnback.engine.files.records.observed import call_windows, tree_of
from turnback.engine.files.records.path_mapper import PathMapper
from turnback.engine.files.records.record import Coverage, TurnRecord
from turnback.engine.files.records.repositories import (
    GitChanges,
    aborted_merge_notices,
    nested_repository_notices,
    net_git_change,
    own_repository_notices,
)
from turnback.engine.files.records.stretches import Stretch, stretches_of
from turnback.engine.files.records.unreturned import with_every_command_closed
from turnback.engine.files.tree import Tree
from turnback.engine.sessions.history import NumberedTurn
from turnback.storage.capture.git_state import load_git_state
from turnback.storage.errors import Failure
from turnback.storage.git.repository import is_linked_worktree
from turnback.storage.git.state import TAG, standing_of
from turnback.storage.notices import Kind, Notice
from turnback.storage.shell_text import runs_git
from turnback.storage.snapshots.state import Change
from turnback.storage.snapshots.trees import Trees
from turnback.storage.snapshots.turn_log import Observation
from turnback.storage.strings import some
from turnback.storage.transcripts.entries import ToolCall
from turnback.storage.transcripts.tool_names import DELEGATING, RELOCATING


class SnapshotRecord(TurnRecord):
    """The record of a turn that ran with turnback's hooks, which saw the whole workspace."""

    def __init__(
        self, mapper: PathMapper, turn: NumberedTurn, trees: Trees, observations: list[Observation]
    ) -> None:
        """Builds a turn's record from its log. Fails if the log does not cover the whole turn.

        The changes are found and given their authors at once, with paths in this branch's
        workspace.
        """
        super().__init__(mapper, turn)
        if flaw := flaw_in(observations):
            raise Failure(flaw)
        self.trees, self.root = trees, observations[0].workspace
        self.observations = with_every_command_closed(observations, self._end_times)
        found = stretches_of(
            self.observations, trees, self._end_of, self._is_worktree, self.command_of
        )
        self._stretches = [
            stretch._replace(changes=self._placed_changes(stretch)) for stretch in found
        ]

    @property
    def coverage(self) -> Coverage:
        """How much is recorded exactly: with snapshots, always the whole workspace."""
        return "workspace"

    @property
    def stretches(self) -> list[Stretch]:
        """All that changed during the turn, oldest first, in pieces that each have one author."""
        return self._stretches

    @property
    def start(self) -> Tree:
        """All the files as the turn began, from its first snapshot."""
        return tree_of(self.observations[0], self.trees)

    @property
    def end(self) -> Tree | None:
        """All the files as the turn ended, or None if no snapshot saw that.

        If the turn took its session elsewhere, as into a worktree, the last snapshot is of the
        place that it left, and so does not count.
        """
        is_elsewhere = self.root != self.mapper.workspace.root
        if is_elsewhere and any(c.name in RELOCATING and c.state == "done" for c in self.steps):
            return None
        last = self.observations[-1]
        return tree_of(last, self.trees) if last.moment == "end" else None

    @cached_property
    def notices(self) -> list[Notice]:
        """What to tell the person before an undo: what the snapshots lack, and what is in doubt."""
        unrecorded = self._unrecorded_changes()
        git_calls = list(self._own_git_calls.values())
        notices = [
            *left_out_notices(self.mapper.workspace.root, unrecorded),
            *own_repository_notices(git_calls),
            *nested_repository_notices(unrecorded),
            *self._unseen_work_notices(),
        ]
        if git_calls:
            notices += aborted_merge_notices(self.git.start, git_calls)
        return notices + self._vanished_notices(notices)

    def _unrecorded_changes(self) -> list[Change]:
        """The changes that the turn's calls made to paths that snapshots leave out, in order.

        Undo cannot restore those, so notices name them.
        """
        by_calls = (stretch for stretch in self.stretches if stretch.calls)
        return [change for one in by_calls for change in one.changes if not change.is_recorded]

    def _vanished_notices(self, notices: Sequence[Notice]) -> list[Notice]:
        """Warns if the turn both created a file and lost one that no snapshot holds.

        The new file may be the lost one under another name, and an undo would then delete the only
        copy. `notices` are the turn's other notices, which name the lost files.
        """
        lost = [path for notice in notices if notice.kind is Kind.LOST for path in notice.paths]
        if lost and any(change.before is None for change in self.own):
            return [Kind.VANISHED.about(*lost)]
        return []

    @cached_property
    def git(self) -> GitChanges:
        """What the turn's calls did to git, which an undo offers to take back.

        It comes from the states of git that were stored with the snapshots, or with none from the
        reflog. The result is empty for a turn that ran in another workspace. If the repository
        itself came or went, no single change to it is listed.
        """
        states = [seen.git for seen in self.observations if seen.git]
        if not states:
            return super().git
        if not self.mapper.ran_here(self.turn):
            return GitChanges()
        start, end = load_git_state(self.store, states[0]), load_git_state(self.store, states[-1])
        calls = list(self._own_git_calls.values())
        made = tuple(dict.fromkeys(commit for call in calls for commit in call.made))
        if self._recorded_another_checkout():
            return GitChanges(made=made)
        before, after = net_git_change([] if own_repository_notices(calls) else calls)
        return GitChanges(before, after, start, end, made, standing_of(end), self._unsure_command())

    def _recorded_another_checkout(self) -> bool:
        """Whether the stored states of git are those of another checkout than this branch's.

        An undo here must not put those back. A turn that entered or left a git worktree recorded
        the place where it began. A project that has only moved is still the same checkout.
        """
        here = self.mapper.workspace.root
        return self.root != here and (is_linked_worktree(self.root) or is_linked_worktree(here))

    def _unsure_command(self) -> str:
        """The first command whose change to git may really be the person's, or "" if there is none.

        Undo names it when it asks whether to take that change back.
        """
        for call_id, call in self._own_git_calls.items():
            changed, _ = net_git_change([call])
            if changed and self._is_unsure_of_git(call_id):
                return self.command_of(call_id) or "a tool"
        return ""

    @cached_property
    def spans(self) -> dict[str, Window]:
        """The looks at the files before and after each call that has both, by the call's id.

        They tell how long the call ran, and what it did to git.
        """
        return call_windows(self.observations)

    @cached_property
    def _git_during_calls(self) -> dict[str, CallInGit]:
        """How git changed during each call, by the call's id, for the calls during which it did.

        Commits that turnback made meanwhile for someone else are left out.
        """
        calls = {}
        for call, (opened, closed) in self.spans.items():
            if opened.git != closed.git:
                old, new = (load_git_state(self.store, seen.git) for seen in (opened, closed))
                calls[call] = self._asked_commits.less_others(CallInGit(old, new, closed.made))
        return calls

    @cached_property
    def _own_git_calls(self) -> dict[str, CallInGit]:
        """The changes to git that count as the turn's own, by the id of the call that made each.

        While a slow command ran, a person may have committed, pulled or switched branch, so such a
        change is left out. So are new tags that a call only fetched.
        """
        calls = {}
        for call_id, seen in self._git_during_calls.items():
            may_have_tagged = seen.made or "tag" in self.command_of(call_id).split()
            call = seen if may_have_tagged else _without_new_tags(seen)
            if not self._may_be_persons_work(call_id, call):
                calls[call_id] = call
        return calls

    def _may_be_persons_work(self, call_id: str, call: CallInGit) -> bool:
        """Whether a commit, a pull or a switch was seen during a call, and may be a person's.

        Undo leaves such work alone. False if the repository was gone after the call, so that the
        turn still reports that loss.
        """
        brought_files = self.spans[call_id].closed.brought
        is_work = call.made or brought_files or call.old.get("HEAD") != call.new.get("HEAD")
        return bool(call.new and is_work) and self._is_unsure_of_git(call_id)

    def _is_unsure_of_git(self, call_id: str) -> bool:
        """Whether someone else may have made the change to git that was seen during a call.

        That is so if the call was slow and its command does not run git, unless it made commits and
        the session asked turnback for all of them.
        """
        if self.spans[call_id].is_quick or runs_git(self.command_of(call_id)):
            return False
        made = self._git_during_calls[call_id].made
        return not (made and all(map(self._asked_commits.is_own, made)))

    def command_of(self, call_id: str) -> str:
        """The shell command of one of the turn's steps, or "" if that call is no command."""
        return next((call.arguments.command for call in self.steps if call.id == call_id), "")

    def _end_times(self) -> dict[str, float]:
        """The time at which each step ended by the transcript, by its id. 0 if it has no end.

        This dates the end of a command that was stopped, which no hook saw.
        """
        return {call.id: call.ended for call in self.steps}

    def _end_of(self, call_id: str) -> float:
        """The time at which one step ended by the transcript, or 0 if that is not known."""
        return next((call.ended for call in self.steps if call.id == call_id), 0.0)

    def _place(self, path: str) -> str:
        """Maps a path from the workspace that the turn was recorded in to this branch's own.

        The two differ after the project has moved, or for a turn that a fork inherited.
        """
        if self.root == self.mapper.workspace.root:
            return path
        placed = self.mapper.place_exactly(os.path.join(self.root, path), self.turn.original)
        return path if placed == "." else placed  # the worktree that the session then entered

    def _placed_changes(self, stretch: Stretch) -> tuple[Change, ...]:
        """Moves the paths of some recorded changes into this branch's workspace.

        Claude's own plans and memory are left out, since they are no work to undo.
        """
        work = (change for change in stretch.changes if not self.mapper.is_claudes(change.path))
        return tuple(change._replace(path=self._place(change.path)) for change in work)

    def _is_worktree(self, folder: str) -> bool:
        """Whether a folder that the turn created is a git worktree, whose files undo must leave.

        It is sought both where the turn ran and in this branch's workspace, since the project may
        have moved.
        """
        places = (
            os.path.join(self.root, folder),
            self.mapper.workspace.absolute(self._place(folder)),
        )
        return any(map(is_linked_worktree, places))

    def _unseen_work_notices(self) -> Iterator[Notice]:
        """Names the work that the turn's snapshots may have missed.

        That is a command that ran in another workspace, a call whose end no hook saw, or a command
        that went on in the background.
        """
        if places := {seen.elsewhere for seen in self.observations if seen.elsewhere}:
            yield Kind.RAN_ELSEWHERE.about(*sorted(os.path.relpath(p, self.root) for p in places))
        if tools := {call.name for call in self._unclosed_calls()}:
            yield Kind.CALL_NOT_CLOSED.about(calls=some(sorted(tools)))
        if any(call.outcome.background_task_id for call in self.steps):
            yield Kind.BACKGROUND_COMMAND.about()

    def _unclosed_calls(self) -> list[ToolCall]:
        """The turn's calls that may have written files, and whose end no hook saw.

        A call that failed before it began has no end either. So an unfinished call counts only if
        the turn's own end was not seen, or if some change has no known author.
        """
        counts_unfinished = self.observations[-1].moment != "end" or bool(self.others("unknown"))
        return [
            call
            for call in self.steps
            if call.id not in self.spans
            and call.name not in DELEGATING
            and (call.state == "done" or counts_unfinished)
            and may_have_written(call, self.turn)
        ]


def _without_new_tags(call: CallInGit) -> CallInGit:
    """Drops the tags that appeared during a call, so that undo does not delete fetched ones."""
    new = {
        key: value for key, value in call.new.items() if key in call.old or not key.startswith(TAG)
    }
    return call._replace(new=new)


def flaw_in(observations: Sequence[Observation]) -> str:
    """Says why a turn's observations cannot serve as its record, or returns "" if they can."""
    if error := next((seen.reason for seen in observations if seen.moment == "error"), ""):
        return error
    if observations[0].moment != "start":
        return "recording began in the middle of the turn"
    if len({seen.workspace for seen in observations}) > 1:
        return "it ran in more than one workspace"
    return ""
