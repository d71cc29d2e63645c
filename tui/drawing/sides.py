"""The two sides of a comparison as lines."""

from itertools import zip_longest

from rich.style import Style
from rich.text import Text

from turnback.engine.files.compare import Side
from turnback.engine.sessions.history import NumberedTurn
from turnback.storage.strings import count
from turnback.tui import wording
from turnback.tui.drawing.lines import change_counts, plain, side_by_side, spread, wrapped
from turnback.tui.drawing.turns import TurnDrawing
from turnback.tui.themes import Palette

_MOST_TURNS = 200
_BOLD = Style(bold=True)


def names(a: Side, b: Side, palette: Palette, width: int) -> list[Text]:
    def name(letter: str, side: Side) -> Text:
        title = plain(side.history.branch.title, _BOLD)
        left = Text.assemble((f"  {letter} ", palette.fork + _BOLD), title)
        counts = change_counts(side.figures.added, side.figures.removed, palette)
        return spread(left, Text.assemble(counts, " "), (width - 2) // 2)

    return [side_by_side(name("A", a), name("B", b), width - 1, palette)]


def conversations(a: Side, b: Side, palette: Palette, width: int) -> list[tuple[Text, Text]]:
    """Each pair of turns starts on the same line."""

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


def figures(a: Side, b: Side, palette: Palette, width: int) -> list[Text]:
    lines = [Text(f"  {'since the fork':16}{'A':>14}{'B':>14}", _BOLD)]
    for name, left, right in wording.figure_rows(a.figures, b.figures):
        lines.append(Text.assemble((f"  {name:16}", palette.muted), f"{left:>14}{right:>14}"))
    for letter, side in (("A", a), ("B", b)):
        for gap in side.result.gaps:
            told = f"{letter} is only partly known. {gap}"
            lines += [Text(), *wrapped(told, width - 2, palette.warning, "  ")]
    return lines
