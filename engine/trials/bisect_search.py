"""Looking through one span of the history for the change after which the check fails.

The span's moments lie in a row. The last must fail and the first must pass, or there is no break to
find. The search then keeps one moment that passes and a later one that fails, and checks one
between them until they are neighbours. The change from the one to the other broke it.

A check that exits with 125 skips its moment. If a skipped or partly known moment is left between
the two, the outcome is a range and not one change.

    moments   0  1  2  3  4  5  6      turns end at 2 and 6, and the change that makes 4 breaks it
    checked   6 fails, 0 passes, 2 passes (the end of a turn), 4 fails, 3 passes: found, at 4
    skipped   had the check skipped 3, the outcome would be the range from 2 to 4
"""

from collections.abc import Sequence

from turnback.engine.files.compare import file_changes
from turnback.engine.trials.bisect_checker import Checker
from turnback.engine.trials.bisect_halving import allowance, halvings, next_to_check
from turnback.engine.trials.bisect_moments import Candidate, candidates_of
from turnback.engine.trials.bisect_result import BLIND_SPOTS, Trial, Verdict
from turnback.engine.trials.bisect_sightings import NamedTurn, Point
from turnback.engine.trials.bisect_spans import Span
from turnback.storage.notices import Kind, Notice
from turnback.storage.strings import some
from turnback.storage.threads import reading


async def search(checker: Checker, span: Span) -> None:
    """Searches a span for the change after which the check fails, into the checker's result.

    It also adds notices of the moments that could not be checked, and of work that no snapshot saw.
    """
    result = checker.result
    candidates, unknown = await reading(candidates_of, span.points)
    result.moments += len(candidates)
    if unknown:
        names = list(dict.fromkeys(point.name for point in unknown))
        result.notices.append(Kind.PARTLY_KNOWN.about(moments=some(names, 12)))
    if not candidates:
        result.ending = "unrecorded"
        return
    halving = _Search(checker, candidates)
    try:
        await halving.run()
    finally:
        if skipped := [candidates[index].name for index in sorted(halving.skipped)]:
            result.notices.append(Kind.UNTESTABLE.about(moments=some(skipped, 12)))
    if result.last_pass and result.first_fail and result.by == "unknown":
        between = (result.last_pass, result.first_fail)
        result.notices += await reading(_blind_spots, span.turns, *between)


class _Search:
    """The halving of one span's moments, which are known here by their index."""

    def __init__(self, checker: Checker, candidates: list[Candidate]) -> None:
        self._checker, self._result, self._candidates = checker, checker.result, candidates
        self._tried: dict[int, Trial] = {}

    @property
    def skipped(self) -> set[int]:
        return {index for index, trial in self._tried.items() if trial.verdict == "skip"}

    async def run(self) -> None:
        """Checks that the span's end fails and its start passes, and narrows the break down."""
        result, total = self._result, len(self._candidates)
        result.checks_left = halvings(total - 1) + 3
        bad = await self._first_testable(range(total - 1, -1, -1))
        if bad is None:
            return
        if self._tried[bad].verdict == "pass":
            result.ending, result.evidence = "end_passes", self._tried[bad]
            result.last_pass = self._candidates[bad].points[-1]
            return
        result.checks_left -= 1
        good = await self._first_testable(range(bad))
        if good is None or self._tried[good].verdict == "fail":
            result.ending = "start_fails"
            result.evidence = self._tried[bad if good is None else good]
            return
        await self._conclude(*await self._narrow(good, bad, allowance(total)))

    async def _first_testable(self, inward: range) -> int | None:
        """Checks moments from one end of the span inward, and returns the first not skipped.

        After the end itself it tries the edges of turns, and only then the steps between them.
        """

        def is_last_resort(index: int) -> bool:
            return index != inward[0] and not self._candidates[index].is_edge

        for index in sorted(inward, key=is_last_resort):
            if index not in self._tried and await self._verdict(index) != "skip":
                return index
        return None

    async def _narrow(self, good: int, bad: int, left: int) -> tuple[int, int]:
        """Moves a passing and a failing moment together until nothing testable lies between them.

        `left` is how many checks it may still make, which limits how far it favours the edges of
        turns.
        """
        edges = {index for index, candidate in enumerate(self._candidates) if candidate.is_edge}
        while (index := next_to_check(good, bad, edges, self.skipped, left)) is not None:
            self._result.checks_left = halvings(bad - good) + 1
            verdict = await self._verdict(index)
            if verdict != "skip":
                good, bad = (index, bad) if verdict == "pass" else (good, index)
                left -= 1
        return good, bad

    async def _conclude(self, good: int, bad: int) -> None:
        """Writes the last pass, the first failure and the changes between them into the result."""
        result, before, after = self._result, self._candidates[good], self._candidates[bad]
        result.ending = "range" if bad - good > 1 or after.unknown_before else "found"
        result.evidence = self._tried[bad]
        result.last_pass, result.first_fail = before.points[-1], after.points[0]
        differing = await reading(file_changes, before.tree, after.tree)
        result.changes = [change for change in differing if change.is_recorded]

    async def _verdict(self, index: int) -> Verdict:
        """Checks one moment, and remembers its trial."""
        moment = self._candidates[index]
        self._tried[index] = await self._checker.judge(moment.name, moment.tree, moment.turns_ended)
        return self._tried[index].verdict


def _blind_spots(turns: Sequence[NamedTurn], good: Point, bad: Point) -> list[Notice]:
    """Returns notices of what the turns between two points may have changed without a snapshot.

    A break that seems to be nobody's may be the work of such a background or unclosed command.
    """
    notices = []
    for turn in turns:
        ran = turn.owned.turn
        was_running = ran.started <= bad.time and (ran.is_live or ran.ended >= good.time)
        if was_running or turn in (good.turn, bad.turn):
            unseen = (notice for notice in turn.record.notices if notice.kind in BLIND_SPOTS)
            notices += [notice.under(f"In {turn.name}") for notice in unseen]
    return notices
