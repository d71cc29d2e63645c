"""A turn's record, from the snapshots taken while it ran."""

import os
from collections.abc import Iterator
from functools import cached_property

from turnback.engine.files.records.path_mapper import PathMapper
from turnback.engine.files.records.record import Coverage, TurnRecord
from turnback.engine.files.records.repositories import repository_notices
from turnback.engine.files.records.stretches import Stretch, closed_calls, stretches_of, tree_of
from turnback.engine.files.tree import Tree
from turnback.engine.sessions.history import NumberedTurn
from turnback.storage.errors import Failure
from turnback.storage.git.repository import is_linked_worktree
from turnback.storage.notices import Kind, Notice
from turnback.storage.snapshots.state import Change, LeftOut, unknown_reason
from turnback.storage.snapshots.trees import Trees
from turnback.storage.snapshots.turn_log import Observation
from turnback.storage.strings import some
from turnback.storage.transcripts.tool_names import DELEGATING, RELOCATING

LEFT_OUT = {
    LeftOut.IGNORED: Kind.IGNORED,
    LeftOut.TOO_LARGE: Kind.TOO_LARGE,
    LeftOut.SPECIAL: Kind.SPECIAL,
    LeftOut.BUSY: Kind.BUSY,
    LeftOut.UNREADABLE: Kind.UNREADABLE,
    LeftOut.WORKTREE: Kind.NEW_WORKTREE,
}


class SnapshotRecord(TurnRecord):
    def __init__(
        self, mapper: PathMapper, turn: NumberedTurn, trees: Trees, observations: list[Observation]
    ) -> None:
        """Fails if the observations are not a whole record of a turn."""
        super().__init__(mapper, turn)
        if flaw := flaw_in(observations):
            raise Failure(flaw)
        self.trees, self.observations, self.root = trees, observations, observations[0].workspace
        found = stretches_of(observations, trees, self._end_of, self._is_worktree)
        self._stretches = [stretch._replace(changes=self._placed(stretch)) for stretch in found]

    @property
    def coverage(self) -> Coverage:
        return "workspace"

    @property
    def stretches(self) -> list[Stretch]:
        return self._stretches

    @property
    def start(self) -> Tree:
        return tree_of(self.observations[0], self.trees)

    @property
    def end(self) -> Tree | None:
        """If the turn took its session elsewhere, the last snapshot is not of its files."""
        is_elsewhere = self.root != self.mapper.workspace.root
        if is_elsewhere and any(c.name in RELOCATING and c.state == "done" for c in self.steps):
            return None
        last = self.observations[-1]
        return tree_of(last, self.trees) if last.moment == "end" else None

    @cached_property
    def notices(self) -> list[Notice]:
        agents = (c for stretch in self.stretches if stretch.calls for c in stretch.changes)
        unrecorded = [change for change in agents if not change.is_recorded]
        notices = []
        for reason, kind in LEFT_OUT.items():
            if paths := {change.path for change in unrecorded if _reason(change) == reason}:
                notices.append(kind.about(*sorted(paths)))
        notices += [*repository_notices(self.observations, unrecorded), *self._unseen()]
        gone = [c.path for c in unrecorded if not c.after and _reason(c) != LeftOut.REPOSITORY]
        if gone and any(change.before is None for change in self.by("agent")):
            notices.append(Kind.VANISHED.about(*gone))
        return notices

    def _end_of(self, call_id: str) -> float:
        return next((call.ended for call in self.steps if call.id == call_id), 0.0)

    def _place(self, path: str) -> str:
        if self.root == self.mapper.workspace.root:
            return path
        placed = self.mapper.place_exactly(os.path.join(self.root, path), self.turn.original)
        return path if placed == "." else placed  # the worktree that the session then entered

    def _placed(self, stretch: Stretch) -> tuple[Change, ...]:
        work = (change for change in stretch.changes if not self.mapper.is_claudes(change.path))
        return tuple(change._replace(path=self._place(change.path)) for change in work)

    def _is_worktree(self, folder: str) -> bool:
        places = (
            os.path.join(self.root, folder),
            self.mapper.workspace.absolute(self._place(folder)),
        )
        return any(map(is_linked_worktree, places))

    def _unseen(self) -> Iterator[Notice]:
        if places := {seen.elsewhere for seen in self.observations if seen.elsewhere}:
            yield Kind.RAN_ELSEWHERE.about(*sorted(os.path.relpath(p, self.root) for p in places))
        # A call that failed before it began has no end either, so those count only if it matters.
        in_question = self.observations[-1].moment != "end" or bool(self.by("unknown"))
        closed = closed_calls(self.observations)
        unclosed = {
            call.name
            for call in self.steps
            if call.id not in closed
            and call.name not in DELEGATING
            and (call.state == "done" or in_question)
        }
        if unclosed:
            yield Kind.CALL_NOT_CLOSED.about(calls=some(sorted(unclosed)))
        if any(call.outcome.background_task_id for call in self.steps):
            yield Kind.BACKGROUND_COMMAND.about()


def flaw_in(observations: list[Observation]) -> str:
    """Why these are not a whole record of a turn."""
    failed = next((seen.reason for seen in observations if seen.moment == "error"), "")
    if failed or observations[0].moment != "start":
        return failed or "recording began after the turn did"
    if len({seen.workspace for seen in observations}) > 1:
        return "it ran in more than one workspace"
    return ""


def _reason(change: Change) -> LeftOut | None:
    return unknown_reason(change.before) or unknown_reason(change.after)
