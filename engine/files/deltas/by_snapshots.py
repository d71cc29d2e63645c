"""A turn's changes according to the snapshots taken while it ran."""

import os
from collections.abc import Iterator
from functools import cached_property

from turnback.engine.files.deltas.delta import Delta
from turnback.engine.files.deltas.placing import Placer
from turnback.engine.files.deltas.repositories import repository_notices
from turnback.engine.files.deltas.writers import writing_calls
from turnback.engine.sessions.history import NumberedTurn
from turnback.storage.errors import Failure, explain
from turnback.storage.git.repository import is_linked_worktree
from turnback.storage.notices import Kind, Notice
from turnback.storage.snapshots.pruned import why_pruned
from turnback.storage.snapshots.state import (
    Change,
    LeftOut,
    unknown_reason,
)
from turnback.storage.snapshots.timeline import Authored, Timeline, build_timeline
from turnback.storage.snapshots.trees import Trees
from turnback.storage.snapshots.turn_log import Observation, read_logs
from turnback.storage.text import some
from turnback.storage.transcripts.entries import ToolCall
from turnback.storage.transcripts.tool_names import DELEGATING, RELOCATING

_LIMITS = {
    LeftOut.IGNORED: Kind.IGNORED,
    LeftOut.TOO_LARGE: Kind.TOO_LARGE,
    LeftOut.SPECIAL: Kind.SPECIAL,
    LeftOut.BUSY: Kind.BUSY,
    LeftOut.UNREADABLE: Kind.UNREADABLE,
}


class Snapshots:
    def __init__(self, placer: Placer, trees: Trees, turn: NumberedTurn) -> None:
        self.placer, self.trees, self.turn = placer, trees, turn
        recorded = read_logs(placer.catalog.folders.data, turn.as_run.prompt_ids)
        self.failure = _flaw(recorded) if recorded else ""
        self._seen = [] if self.failure else recorded

    @cached_property
    def timeline(self) -> Timeline | None:
        """With its paths placed in the branch's own workspace."""
        if not self._seen:
            return None
        try:
            timeline = build_timeline(self._seen, self.trees, self._end_of, self._is_worktree)
        except Failure as error:
            self.failure = explain(error).rstrip(".")
            return None
        changes = [
            Authored(self._placed(change), by_agent)
            for change, by_agent in timeline.changes
            if not self.placer.is_claudes(change.path)
        ]
        unrecorded = [self._placed(change) for change in timeline.unrecorded]
        return timeline._replace(changes=changes, unrecorded=unrecorded)

    def why_none(self) -> list[Notice]:
        """Why the turn has no snapshots, if it ever had any."""
        if reason := why_pruned(self.placer.catalog.folders.data, self.turn.as_run.prompt_ids):
            return [Kind.PRUNED.about(why=reason.because)]
        return [Kind.SNAPSHOTS_FAILED.about(why=self.failure)] if self.failure else []

    def delta(self) -> Delta | None:
        timeline = self.timeline
        if timeline is None:
            return None
        notices = [
            *self._left_out(timeline),
            *repository_notices(self._seen, timeline.unrecorded),
            *self._unseen(timeline),
        ]
        vanished = [
            change.path
            for change in timeline.unrecorded
            if change.after is None and _reason(change) != LeftOut.REPOSITORY
        ]
        if vanished and any(by_agent and c.before is None for c, by_agent in timeline.changes):
            notices.append(Kind.VANISHED.about(*vanished))
        return Delta("workspace", tuple(timeline.changes), tuple(notices))

    @property
    def observations(self) -> list[Observation]:
        """If the turn took its session elsewhere, the closing one is not of the session's files."""
        is_elsewhere = self._seen and self._seen[0].workspace != self.placer.workspace.root
        if is_elsewhere and any(c.name in RELOCATING and c.state == "done" for c in self._calls):
            return [seen for seen in self._seen if seen.moment != "end"]
        return self._seen

    @cached_property
    def _calls(self) -> list[ToolCall]:
        return writing_calls(self.turn.original, open_subagents=True)

    def _end_of(self, call_id: str) -> float:
        return next((call.ended for call in self._calls if call.id == call_id), 0.0)

    def _placed(self, change: Change) -> Change:
        recorded_in = self._seen[0].workspace
        if recorded_in == self.placer.workspace.root:
            return change
        path = self.placer.place_exactly(os.path.join(recorded_in, change.path), self.turn.original)
        return change._replace(path=path)

    def _is_worktree(self, folder: str) -> bool:
        placed = self._placed(Change(folder, None, None)).path
        return is_linked_worktree(self.placer.workspace.absolute(placed))

    def _left_out(self, timeline: Timeline) -> Iterator[Notice]:
        for reason, kind in _LIMITS.items():
            if paths := {c.path for c in timeline.unrecorded if _reason(c) == reason}:
                yield kind.about(*sorted(paths))
        if timeline.new_worktrees:
            yield Kind.NEW_WORKTREE.about(*timeline.new_worktrees)

    def _unseen(self, timeline: Timeline) -> Iterator[Notice]:
        if places := {seen.elsewhere for seen in self._seen if seen.elsewhere}:
            names = sorted(os.path.relpath(p, self._seen[0].workspace) for p in places)
            yield Kind.RAN_ELSEWHERE.about(*names)
        # A call that failed before it began has no end either, so those count only if it matters.
        ended = self._seen[-1].moment == "end"
        in_question = not ended or any(not by_agent for _, by_agent in timeline.changes)
        unclosed = {
            call.name
            for call in self._calls
            if call.id not in timeline.closed
            and call.name not in DELEGATING
            and (call.state == "done" or in_question)
        }
        if unclosed:
            yield Kind.CALL_NOT_CLOSED.about(calls=some(sorted(unclosed)))
        if any(call.outcome.background_task_id for call in self._calls):
            yield Kind.BACKGROUND_COMMAND.about()


def _reason(change: Change) -> LeftOut | None:
    return unknown_reason(change.before) or unknown_reason(change.after)


def _flaw(observations: list[Observation]) -> str:
    """Why these are not a whole record of a turn."""
    failed = next((seen.reason for seen in observations if seen.moment == "error"), "")
    if failed or observations[0].moment != "start":
        return failed or "recording began after the turn did"
    if len({seen.workspace for seen in observations}) > 1:
        return "it ran in more than one workspace"
    return ""
