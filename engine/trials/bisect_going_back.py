"""Finding a start for a bisect that was given none: two turns that the break lies between.

It checks the files as they were 1, 2, 4, 8 and more turns ago until they pass, and then halves.
Each check reads the record of one turn, so the cost follows how long ago the break was.

A test can be younger than the turn that a jump lands on. The command then fails in another way
than today, and the turns at which it passed were jumped over. So if nothing passes, it also halves
towards the place where the exit status changes.

    turns ago   0  1  2  3  4  5  6  7  8      5 broke it, and 7 wrote the test
    status      1  1  1     1           4      then 6 passes, and 5 passes
"""

from typing import NamedTuple

from turnback.engine.files.project_history import ProjectHistory
from turnback.engine.trials.bisect_checker import Checker
from turnback.engine.trials.bisect_halving import halvings, next_to_check
from turnback.engine.trials.bisect_result import Trial
from turnback.engine.trials.bisect_sightings import NamedTurn, Point, start_of
from turnback.storage.snapshots.turn_log import has_log
from turnback.storage.threads import reading


class Bracket(NamedTuple):
    passing: Point
    failing: Point


class _Probe(NamedTuple):
    point: Point
    trial: Trial


def recorded_turns(project: ProjectHistory) -> list[NamedTurn]:
    """Those that hooks saw, oldest first. No record is read."""
    data = project.workspace.data
    seen = (owned for owned in project.turns if has_log(data, owned.turn.as_run.prompt_ids))
    return [NamedTurn(owned) for owned in seen]


async def go_back(checker: Checker, turns: list[NamedTurn], today: Point) -> Bracket | None:
    """None if no check that passes is followed by one that fails. The result then says why."""
    walk, result = _Walk(checker, turns, today), checker.result
    await walk.double()
    if walk.newest("pass") is None:
        await walk.halve_towards_other_failure()
    good = walk.newest("pass")
    if good is None:
        if failed := walk.failures():
            result.ending, result.evidence = "never_passes", walk.probes[failed[0]].trial
        return None
    if not (later := [index for index in walk.failures() if index > good]):
        result.ending = "end_passes"
        result.last_pass, result.evidence = walk.probes[good]
        return None
    return await walk.halve(good, later[0])


class _Walk:
    """A turn's index stands for the files at its start, and one past the last for today's."""

    def __init__(self, checker: Checker, turns: list[NamedTurn], today: Point) -> None:
        self._checker, self._turns, self._today = checker, turns, today
        self.probes: dict[int, _Probe] = {}  # those that passed or failed
        self._skipped: set[int] = set()

    def newest(self, verdict: str) -> int | None:
        found = (index for index, probe in self.probes.items() if probe.trial.verdict == verdict)
        return max(found, default=None)

    def failures(self) -> list[int]:
        return sorted(
            index for index, probe in self.probes.items() if probe.trial.verdict == "fail"
        )

    async def double(self) -> None:
        total = len(self._turns)
        jumps = [0, *(2**power for power in range(halvings(total))), total]
        for ago in dict.fromkeys(jumps):
            trial = await self._check(total - ago, ago)
            if trial and trial.verdict == "pass":
                return

    async def halve_towards_other_failure(self) -> None:
        """Stops at the first check that passes."""
        statuses = {index: self.probes[index].trial.checked.exit_code for index in self.failures()}
        todays = statuses[max(statuses)] if statuses else None
        other = max((index for index in statuses if statuses[index] != todays), default=None)
        if other is None:
            return
        alike = min(index for index in statuses if index > other)
        while (index := self._middle(other, alike)) is not None:
            trial = await self._check(index, alike - other)
            if trial is None:
                continue
            if trial.verdict == "pass":
                return
            other, alike = (other, index) if trial.checked.exit_code == todays else (index, alike)

    async def halve(self, good: int, bad: int) -> Bracket:
        while (index := self._middle(good, bad)) is not None:
            if trial := await self._check(index, bad - good):
                good, bad = (index, bad) if trial.verdict == "pass" else (good, index)
        return Bracket(self.probes[good].point, self.probes[bad].point)

    def _middle(self, older: int, newer: int) -> int | None:
        return next_to_check(older, newer, (), self._skipped, 0)

    async def _check(self, index: int, turns_in_question: int) -> Trial | None:
        """None if those files are not known, or the command skips them."""
        is_today = index == len(self._turns)
        point = self._today if is_today else await reading(start_of, self._turns[index])
        if point and point.tree:
            self._checker.result.checks_left = halvings(turns_in_question) + 4
            trial = await self._checker.judge(point.name, point.tree)
            if trial.verdict != "skip":
                self.probes[index] = _Probe(point, trial)
                return trial
        self._skipped.add(index)
        return None
