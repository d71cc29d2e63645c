"""Where each turn of a branch lies in one long scroll, of which only a part is laid out."""

import re
from bisect import bisect_right
from itertools import accumulate
from typing import TYPE_CHECKING, Literal, NamedTuple

from turnback.tui.browser.panes.pages import Page
from turnback.tui.themes import Palette

if TYPE_CHECKING:
    from turnback.tui.drawing.matches import Match
    from turnback.tui.drawing.turns import EntryPath, Line

Detail = Literal["brief", "usual", "full"]
_GUESSED_HEIGHT = 30  # rows, of a turn that has never been laid out


class Look(NamedTuple):
    """All that a turn's lines depend on, besides the turn."""

    width: int
    palette: Palette
    detail: Detail
    toggled: "frozenset[EntryPath]"
    patterns: tuple[re.Pattern[str], ...]


class Seek(NamedTuple):
    """Which match to land on, once a turn is shown."""

    page: tuple[str, int]
    nth: int = 0  # among the turn's; -1 is the last
    like: str = ""  # or else the one that is most like this text


class Sought(NamedTuple):
    """The answer to a `Seek`."""

    nth: int | None = None  # which of the turn's matches to land on; None if it has none
    revealing: "frozenset[EntryPath]" = frozenset()  # the folds to toggle, so that it shows


class Spot(NamedTuple):
    """A place in a turn that means the same at any width, and with any folds."""

    entry: int = -1  # the rule above the turn is -1
    letters: int = 0  # of that entry, before the place


class Sheet(NamedTuple):
    """A turn, laid out. Its first line is kept empty for the rule."""

    page: Page
    source: object  # see `Pages.source`
    look: Look
    lines: "list[Line]"
    matches: "list[Match]"

    def spot_at(self, row: int) -> Spot:
        """The place in the turn that a row shows, for finding it again after a new layout."""
        entry = self.lines[row].entry
        return Spot(entry, sum(size for at, size in self._sizes(entry) if at < row))

    def row_of(self, spot: Spot) -> int:
        """The row that shows a spot. If its entry is not shown, the row of the next one that is."""
        letters, row = 0, None
        for row, size in self._sizes(spot.entry):
            letters += size
            if letters > spot.letters:
                return row
        if row is not None:
            return row
        later = (at for at, line in enumerate(self.lines) if line.entry > spot.entry)
        return next(later, len(self.lines) - 1)

    def _sizes(self, entry: int) -> list[tuple[int, int]]:
        """Each of an entry's rows, with its letters. A fold's head may be cut, so it counts 1."""
        return [
            (row, 1 if line.is_head else sum(map(str.isalnum, line.text.plain)))
            for row, line in enumerate(self.lines)
            if line.entry == entry
        ]


class Sheets:
    """Every turn has a height: its sheet's, else the one it last had, else a guess.

    So rows are numbered through the whole branch, but a number holds only until the next `put`.
    With heights 30, 30, 12, row 64 is row 4 of turn 3. Once turn 2 proves to be 100 rows high,
    the same line is row 134.
    """

    def __init__(self) -> None:
        self.laid: dict[int, Sheet] = {}
        self._heights: list[int] = []
        self._starts = [0]

    @property
    def rows(self) -> int:
        return self._starts[-1]

    def set_total(self, total: int) -> None:
        """Sets the number of turns. A new one gets a guessed height."""
        if (more := total - len(self._heights)) != 0:
            self._heights = self._heights[:total] + [_GUESSED_HEIGHT] * more
            self._starts = [0, *accumulate(self._heights)]
            self.keep(range(1, total + 1))

    def put(self, number: int, sheet: Sheet) -> None:
        self.laid[number] = sheet
        if self._heights[number - 1] != len(sheet.lines):
            self._heights[number - 1] = len(sheet.lines)
            self._starts = [0, *accumulate(self._heights)]

    def keep(self, numbers: range) -> None:
        """Forgets the sheets of all other turns, to save memory. Their heights stay."""
        self.laid = {number: sheet for number, sheet in self.laid.items() if number in numbers}

    def span(self, number: int) -> range:
        """The rows of one turn."""
        return range(self._starts[number - 1], self._starts[number])

    def locate(self, row: int) -> tuple[int, int]:
        """The turn that a row is in, or is nearest to, and the row within that turn."""
        row = max(0, min(row, self.rows - 1))
        number = bisect_right(self._starts, row)
        return number, row - self._starts[number - 1]

    def line(self, row: int) -> "Line | None":
        """The line on a row, or None if its turn is not laid out."""
        number, within = self.locate(row)
        return self.laid[number].lines[within] if number in self.laid else None

    def reach(self, start: int, goal: int) -> int:
        """How far a move gets: it stops on entering a turn of unknown height, to skip nothing."""
        first, last = self.locate(start)[0], self.locate(goal)[0]
        step = 1 if goal > start else -1
        for number in range(first, last + step, step):
            if number not in self.laid:
                return start if number == first else self.span(number)[0 if step > 0 else -1]
        return goal
