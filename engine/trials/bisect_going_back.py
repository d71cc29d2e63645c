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
    """Two points that a break lies between: the check passes at the one, and fails at the later."""

    passing: Point
    failing: Point


class _Probe(NamedTuple):
    point: Point
    trial: Trial


def recorded_turns(project: ProjectHistory) -> list[NamedTurn]:
    """Returns the project's turns that hooks saw, oldest first, without reading any record."""
    data = project.workspace.data
    seen = (owned for owned in project.turns if has_log(data, owned.turn.as_run.prompt_ids))
    return [NamedTurn(owned) for owned in seen]


async def go_back(checker: Checker, turns: list[NamedTurn], today: Point) -> Bracket | None:
    """Goes back from today's files to find two neighbouring turns that the break lies between.

    Returns None if no check that passes is followed by one that fails. The bisect's result then
    says why.
    """
    walk, result = _Walk(checker, turns, today), checker.result
    await walk.double()
    if walk.newest_pass() is None:
        await walk.halve_towards_other_failure()
    good = walk.newest_pass()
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
    """The checks made while going back through a project's turns.

    A turn's index stands for the files at its start, and one past the last for today's.
    """

    def __init__(self, checker: Checker, turns: list[NamedTurn], today: Point) -> None:
        self._checker, self._turns, self._today = checker, turns, today
        self.probes: dict[int, _Probe] = {}  # those that passed or failed
        self._skipped: set[int] = set()

    def newest_pass(self) -> int | None:
        """Returns the index of the latest turn at whose start the check passed, if any."""
        passes = (index for index, probe in self.probes.items() if probe.trial.verdict == "pass")
        return max(passes, default=None)

    def failures(self) -> list[int]:
        """Returns the indexes of the turns at whose start the check failed, oldest first."""
        return sorted(
            index for index, probe in self.probes.items() if probe.trial.verdict == "fail"
        )

    async def double(self) -> None:
        """Checks the files of today, and of 1, 2, 4 and more turns ago, until some pass."""
        total = len(self._turns)
        jumps = [0, *(2**power for power in range(halvings(total))), total]
        for ago in dict.fromkeys(jumps):
            trial = await self._check(total - ago, ago)
            if trial and trial.verdict == "pass":
                return

    async def halve_towards_other_failure(self) -> None:
        """Looks for a pass between the failures that exit as today's does, and an older kind.

        A test that did not exist yet fails with another status, and the turns at which it passed
        lie in between. The halving stops at the first check that passes.
        """
        failures = self.failures()
        if not failures:
            return
        todays_status = self._status(failures[-1])
        unlike_today = [index for index in failures if self._status(index) != todays_status]
        if not unlike_today:
            return
        other = unlike_today[-1]
        alike = failures[failures.index(other) + 1]
        while (index := self._middle(other, alike)) is not None:
            trial = await self._check(index, alike - other)
            if trial is None:
                continue
            if trial.verdict == "pass":
                return
            if trial.checked.exit_code == todays_status:
                alike = index
            else:
                other = index

    async def halve(self, good: int, bad: int) -> Bracket:
        """Halves the turns between a pass and a failure until no testable one lies between them."""
        while (index := self._middle(good, bad)) is not None:
            if trial := await self._check(index, bad - good):
                good, bad = (index, bad) if trial.verdict == "pass" else (good, index)
        return Bracket(self.probes[good].point, self.probes[bad].point)

    def _status(self, index: int) -> int:
        return self.probes[index].trial.checked.exit_code

    def _middle(self, older: int, newer: int) -> int | None:
        """Returns the turn to check between two others, or None if only skipped ones are left."""
        return next_to_check(older, newer, edges=(), skipped=self._skipped, left=0)

    async def _check(self, index: int, turns_in_question: int) -> Trial | None:
        """Checks the files at the start of one turn, and keeps the verdict.

        Returns None if those files are not known, or the command skips them. `turns_in_question`
        serves only to estimate how many checks are left.
        """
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
