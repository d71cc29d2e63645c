"""Two rows of a ranking side by side."""

from collections.abc import Sequence
from itertools import zip_longest

from rich.style import Style
from rich.text import Text

from turnback.engine.files.compare import Side
from turnback.engine.sessions.history import NumberedTurn
from turnback.engine.trials.ranking import Standing
from turnback.storage.strings import count
from turnback.tui import wording
from turnback.tui.drawing.lines import plain, side_by_side, spread
from turnback.tui.drawing.ranking import inked
from turnback.tui.drawing.standings import cells_of
from turnback.tui.drawing.turns import TurnDrawing
from turnback.tui.themes import Palette

_MOST_TURNS = 200
_BOLD = Style(bold=True)


def names(pair: Sequence[Standing], palette: Palette, width: int) -> list[Text]:
    """Draw the line above two compared attempts: each one's letter, title, check and counts."""

    def name(index: int, letter: str) -> Text:
        if index >= len(pair):
            return Text()
        title, cells = plain(pair[index].branch.title, _BOLD), cells_of(pair[index])
        left = Text.assemble((f"  {letter} ", palette.fork + _BOLD), title)
        return spread(left, inked(f" {cells.check} {cells.lines}", palette), (width - 2) // 2)

    return [side_by_side(name(0, "A"), name(1, "B"), width - 1, palette)]


def conversations(a: Side, b: Side, palette: Palette, width: int) -> list[tuple[Text, Text]]:
    """Draw two attempts' turns since their fork as pairs of lines, to show side by side.

    The Nth turns of the two start on the same line.
    """
    half = (width - 1) // 2 - 2
    pairs: list[tuple[Text, Text]] = []
    for turn_a, turn_b in zip_longest(a.turns[:_MOST_TURNS], b.turns[:_MOST_TURNS]):
        left = _turn_lines(turn_a, a, palette, half) if turn_a else []
        right = _turn_lines(turn_b, b, palette, half) if turn_b else []
        pairs += zip_longest(left, right, fillvalue=Text())
    return [*pairs, (_last_line(a, palette), _last_line(b, palette))]


def _turn_lines(turn: NumberedTurn, side: Side, palette: Palette, width: int) -> list[Text]:
    """Draw one turn of a compared attempt, under a rule with its number and its status."""
    head = f"── turn {turn.number} {wording.STATUS[turn.status][1]} ".replace("  ", " ")
    lines = TurnDrawing(width, palette, side.history.homes).lines(turn.entries())
    return [Text(head.ljust(width, "─"), palette.faint), *(line.text for line in lines), Text()]


def _last_line(side: Side, palette: Palette) -> Text:
    """Say under a compared attempt's turns that it has more than are shown, or that it has none."""
    if len(side.turns) > _MOST_TURNS:
        rest = count(len(side.turns) - _MOST_TURNS, "more turn")
        return Text(f"{rest}, not shown", palette.muted)
    return Text("" if side.turns else "No turns since the fork.", palette.muted)
