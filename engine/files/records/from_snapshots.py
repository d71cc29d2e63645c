"""A turn's record, from the snapshots taken while it ran."""

import os
from collections.abc import Iterator
from functools import cached_property

from turnback.engine.files.records.asked_commits import CallInGit
from turnback.engine.files.records.authors import QUICK, Window
from turnback.engine.files.records.calls import may_have_written
from turnback.engine.files.records.left_out import left_out_notices
from turnback.engine.files.records.path_mapper import PathMapper
from turnback.engine.files.records.record import Coverage, TurnRecord
from turnback.engine.files.records.repositories import (
    GitChanges,
    chained,
    given_up,
    nested_repositories,
    own_repository,
)
from turnback.engine.files.records.stretches import Stretch, call_spans, stretches_of, tree_of
from turnback.engine.files.records.unreturned import with_every_command_closed
from turnback.engine.files.tree import Tree
from turnback.engine.sessions.history import NumberedTurn
from turnback.storage.capture.git_state import load_git_state
from turnback.storage.errors import Failure
from turnback.storage.git.repository import is_linked_worktree
from turnback.storage.git.state import TAG, GitState, standing_of
from turnback.storage.notices import Kind, Notice
from turnback.storage.shell_text import runs_git
from turnback.storage.snapshots.state import Change
from turnback.storage.snapshots.trees import Trees
from turnback.storage.snapshots.turn_log import Observation
from turnback.storage.strings import some
from turnback.storage.transcripts.tool_names import DELEGATING, RELOCATING


class SnapshotRecord(TurnRecord):
    def __init__(
        self, mapper: PathMapper, turn: NumberedTurn, trees: Trees, observations: list[Observation]
    ) -> None:
        """Fails if the observations are not a whole record of a turn."""
        super().__init__(mapper, turn)
        if flaw := flaw_in(observations):
            raise Failure(flaw)
        self.trees, self.root = trees, observations[0].workspace
        self.observations = seen = with_every_command_closed(observations, self._end_times)
        found = stretches_of(seen, trees, self._end_of, self._is_worktree, self.command_of)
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
        notices = [*left_out_notices(self.mapper.workspace.root, unrecorded)]
        notices += [
            *own_repository([*self._git_calls.values()]),
            *nested_repositories(unrecorded),
            *self._unseen(),
        ]
        notices += [
            n for pair in self._git_calls.values() for n in given_up(self.git.start, pair[1])
        ][:1]
        gone = [path for notice in notices if notice.kind is Kind.LOST for path in notice.paths]
        if gone and any(change.before is None for change in self.own):
            notices.append(Kind.VANISHED.about(*gone))
        return notices

    @cached_property
    def git(self) -> GitChanges:
        states = [seen.git for seen in self.observations if seen.git]
        if not states:
            return super().git
        if not self.mapper.ran_here(self.turn):
            return GitChanges()
        start, end = (load_git_state(self.store, name) for name in (states[0], states[-1]))
        made = tuple(dict.fromkeys(c for call in self._git_calls for c in self._in_git[call].made))
        # A turn that entered a worktree recorded the repository of the place that it left.
        is_here = not (
            is_linked_worktree(self.root) or is_linked_worktree(self.mapper.workspace.root)
        )
        if self.root != self.mapper.workspace.root and not is_here:
            return GitChanges(made=made)
        is_whole = not list(own_repository([*self._git_calls.values()]))
        before, after = chained([*self._git_calls.values()] if is_whole else [])
        slow = (call for call, pair in self._git_calls.items() if chained([pair])[0])
        unsure = next(
            (self.command_of(c) or "a tool" for c in slow if self._is_unsure_of_git(c)), ""
        )
        return GitChanges(before, after, start, end, made, standing_of(end), unsure)

    @cached_property
    def spans(self) -> dict[str, Window]:
        return call_spans(self.observations)

    @cached_property
    def _in_git(self) -> dict[str, CallInGit]:
        """For each call during which git changed, that change, less others' commits by turnback."""
        calls = {}
        for call, (opened, closed) in self.spans.items():
            if opened.git != closed.git:
                old, new = (load_git_state(self.store, seen.git) for seen in (opened, closed))
                calls[call] = self._asked_commits.less_others(CallInGit(old, new, closed.made))
        return calls

    @cached_property
    def _git_calls(self) -> dict[str, tuple[GitState, GitState]]:
        """While a slow command ran, a person may have committed, pulled or switched branch."""
        calls = {}
        for call, (old, new, made) in self._in_git.items():
            if not (made or "tag" in self.command_of(call).split()):  # so it fetched them
                new = {k: v for k, v in new.items() if k in old or not k.startswith(TAG)}
            is_work = made or self.spans[call].closed.brought or old.get("HEAD") != new.get("HEAD")
            if not (new and is_work and self._is_unsure_of_git(call)):
                calls[call] = old, new
        return calls

    def _is_unsure_of_git(self, call: str) -> bool:
        is_slow = self.spans[call].seconds >= QUICK or self.spans[call].closed.is_late
        if not is_slow or runs_git(self.command_of(call)):
            return False
        made = self._in_git[call].made
        return not (made and all(map(self._asked_commits.is_own, made)))

    def command_of(self, call_id: str) -> str:
        return next((call.arguments.command for call in self.steps if call.id == call_id), "")

    def _end_times(self) -> dict[str, float]:
        return {call.id: call.ended for call in self.steps}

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
        in_question = self.observations[-1].moment != "end" or bool(self.others("unknown"))
        closed = self.spans
        unclosed = {
            call.name
            for call in self.steps
            if call.id not in closed
            and call.name not in DELEGATING
            and (call.state == "done" or in_question)
            and may_have_written(call, self.turn)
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
