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
    def name(letter: str, standing: Standing) -> Text:
        title, cells = plain(standing.branch.title, _BOLD), cells_of(standing)
        left = Text.assemble((f"  {letter} ", palette.fork + _BOLD), title)
        return spread(left, inked(f" {cells.check} {cells.lines}", palette), (width - 2) // 2)

    left, right, *_ = *map(name, "AB", pair), Text(), Text()
    return [side_by_side(left, right, width - 1, palette)]


def conversations(a: Side, b: Side, palette: Palette, width: int) -> list[tuple[Text, Text]]:
    """Each pair of turns starts on the same line."""
    width = (width - 1) // 2 - 2

    def drawn(turn: NumberedTurn | None, side: Side) -> list[Text]:
        if turn is None:
            return []
        head = f"── turn {turn.number} {wording.STATUS[turn.status][1]} ".replace("  ", " ")
        lines = TurnDrawing(width, palette, side.history.homes).lines(turn.entries())
        return [Text(head.ljust(width, "─"), palette.faint), *(line.text for line in lines), Text()]

    def ending(side: Side) -> Text:
        if len(side.turns) > _MOST_TURNS:
            rest = count(len(side.turns) - _MOST_TURNS, "more turn")
            return Text(f"{rest}, not shown", palette.muted)
        return Text("" if side.turns else "No turns since the fork.", palette.muted)

    pairs: list[tuple[Text, Text]] = []
    for left, right in zip_longest(a.turns[:_MOST_TURNS], b.turns[:_MOST_TURNS]):
        pairs += zip_longest(drawn(left, a), drawn(right, b), fillvalue=Text())
    return [*pairs, (ending(a), ending(b))]
