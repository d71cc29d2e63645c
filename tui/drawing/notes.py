"""What stands between a diff's lines: a comment, or the reply to one."""

from typing import Literal, NamedTuple

from rich.text import Text

from turnback.storage.strings import one_line
from turnback.tui.drawing.lines import plain, spread, wrapped
from turnback.tui.themes import Palette

Tone = Literal["primary", "muted", "good", "warning"]
_MOST_ROWS = 4
_MOST_CHARACTERS = 1500


UNDER_HEADING = -1  # the `line` of a note that is about no line


class Note(NamedTuple):
    """A comment or a reply, to be drawn between the lines of a diff."""

    line: int  # the index of the line of the new text that it stands under, or `UNDER_HEADING`
    key: str  # the id of its thread
    sign: str
    text: str
    remark: str = ""  # at the right edge
    tone: Tone = "primary"


def note_rows(note: Note, indent: int, width: int, palette: Palette) -> list[Text]:
    """Draw a note with its sign, its wrapped text and its remark, cut off after a few rows."""
    ink = getattr(palette, note.tone)
    remark = plain(f"  {note.remark} " if note.remark else "", ink)
    room = width - indent - 2 - remark.cell_len
    pieces = wrapped(one_line(note.text, _MOST_CHARACTERS), room, ink)
    if len(pieces) > _MOST_ROWS:
        pieces = [*pieces[: _MOST_ROWS - 1], pieces[_MOST_ROWS - 1] + "…"]
    first, *rest = pieces or [Text()]
    rows = [Text.assemble(" " * (indent + 1), piece) for piece in rest]
    return [spread(Text.assemble((f"{note.sign:>{indent}} ", ink), first), remark, width), *rows]
