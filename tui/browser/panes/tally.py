"""How many matches each turn of a branch has, as far as they have been counted."""

import re
import time
from collections.abc import Callable, Iterable

from turnback.storage.threads import reading
from turnback.tui.browser.panes.pages import Pages

_BATCH = 0.05  # seconds of counting between two reports


class Tally:
    def __init__(self, patterns: Iterable[re.Pattern[str]] = ()) -> None:
        self.patterns = tuple(patterns)
        self.counts: dict[int, int] = {}  # by turn

    async def count_all(self, pages: Pages, report: Callable[[], None]) -> None:
        """Counts the matches of every turn, and calls `report` after each batch."""
        while due := [n for n in range(1, pages.total + 1) if n not in self.counts]:
            await self._count_some(pages, due)
            report()

    async def next_turn(self, pages: Pages, after: int, step: int) -> int | None:
        """The next turn with a match, going round the branch and ending with `after` itself."""
        order = [(after - 1 + n * step) % pages.total + 1 for n in range(1, pages.total + 1)]
        for at, number in enumerate(order):
            if number not in self.counts:
                await self._count_some(pages, order[at:])
            if self.counts[number]:
                return number
        return None

    async def _count_some(self, pages: Pages, numbers: list[int]) -> None:
        """Counts the matches of the first of these turns, and of as many more as time allows."""

        def count() -> dict[int, int]:
            from turnback.tui.drawing.matches import matches_in  # late: slow to import

            counts, deadline = {}, time.monotonic() + _BATCH
            for number in numbers:
                page = pages.read_text(number)
                matches = matches_in(page.entries, self.patterns, page.subagent)
                counts[number] = sum(1 for _ in matches)
                if time.monotonic() > deadline:
                    break
            return counts

        self.counts = await reading(count) | self.counts

    def summary(self, total: int, current: tuple[int, int] | None) -> str:
        """The count for the border, as "match 3 of 12". `current` is a turn and its match."""
        found, is_whole = sum(self.counts.values()), len(self.counts) >= total
        if not is_whole:
            return f"{found:,} found, counting… {len(self.counts) / total:.0%}"
        if not found:
            return "No match in this session"
        if current is None:
            return f"{found:,} {'match' if found == 1 else 'matches'}"
        before = sum(count for number, count in self.counts.items() if number < current[0])
        return f"match {before + current[1] + 1:,} of {found:,}"
