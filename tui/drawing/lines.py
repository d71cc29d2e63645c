"""Fitting text to a width."""

import re
from collections.abc import Iterable

from rich.cells import cell_len
from rich.console import Console
from rich.style import Style
from rich.text import Text

from turnback.storage.strings import harmless
from turnback.tui.themes import Palette

MOST_LINES = 5000  # of one block of text
_console = Console(color_system=None)


def plain(text: str, style: Style | str = "") -> Text:
    """Make any text one line that is safe to draw, with newlines and controls shown as symbols."""
    return Text(harmless(text).expandtabs(4).replace("\n", "␊"), style, no_wrap=True)


def wrapped(text: str, width: int, style: Style | str = "", indent: str = "") -> list[Text]:
    """Wrap a text into indented lines that are safe to draw. A huge text is cut off with a note."""
    room = max(8, width - cell_len(indent))
    lines: list[Text] = []
    source = text.split("\n")
    for number, line in enumerate(source):
        if len(lines) >= MOST_LINES:
            rest = f"{indent}… {len(source) - number:,} more lines; export has them all"
            return [*lines, Text(rest, "italic")]
        longest = room * MOST_LINES
        whole = plain(line.removesuffix("\r") if len(line) <= longest else f"{line[:longest]}…")
        lines += [Text(indent + piece.plain.rstrip(), style) for piece in folded(whole, room)]
    return lines


def folded(line: Text, width: int) -> Iterable[Text]:
    """Break a styled line into lines of a width, between words where that is possible."""
    room = max(8, width)
    return [line] if line.cell_len <= room else line.wrap(_console, room, no_wrap=False)


def spread(left: Text, right: Text, width: int) -> Text:
    """Join two texts into a line of a width, cutting or padding `left` so that `right` ends it."""
    line = left.copy()
    line.truncate(max(1, width - right.cell_len), overflow="ellipsis", pad=True)
    return Text.assemble(line, right)


def side_by_side(left: Text, right: Text, width: int, palette: Palette) -> Text:
    """Draw two texts in the two halves of a line, with a bar between them."""
    half = (width - 1) // 2
    return Text.assemble(
        spread(left, Text(), half), ("│", palette.faint), spread(right, Text(), width - half - 1)
    )


def change_counts(added: int, removed: int, palette: Palette) -> Text:
    """Draw counts of added and removed lines, as " +3 -1" in green and red, leaving out a zero."""
    counts = (("+", added, palette.good), ("-", removed, palette.bad))
    return Text.assemble(*((f" {sign}{number}", ink) for sign, number, ink in counts if number))


def with_matches(line: Text, patterns: Iterable[re.Pattern[str]], palette: Palette) -> Text:
    """Return a copy of a line in which the matches of a search are highlighted."""
    marked = line.copy()
    for pattern in patterns:
        for match in pattern.finditer(line.plain):
            marked.stylize(palette.match, *match.span())
    return marked


def path_or_move(path: str, moved_from: str, room: int) -> str:
    """A file's name in a list. A moved one has an arrow, and its old path if there is room."""
    if not moved_from:
        return path
    both = f"{moved_from} → {path}"
    return both if plain(both).cell_len <= room else f"→ {path}"
