"""What stands between a diff's lines: a comment, or the reply to one."""

from typing import Literal, NamedTuple

from rich.text import Text

from turnback.storage.strings import one_line
from turnback.tui.drawing.lines import plain, spread, wrapped
from turnback.tui.themes import Palette

Tone = Literal["primary", "muted", "good", "warning"]
_MOST_ROWS = 4
_MOST_CHARACTERS = 1500


class Note(NamedTuple):
    line: int  # of the new text, from 0, that it stands under; -1 is under the hunk's heading
    key: str
    sign: str
    text: str
    remark: str = ""  # at the right edge
    tone: Tone = "primary"


def note_rows(note: Note, indent: int, width: int, palette: Palette) -> list[Text]:
    """A long one is cut off after a few rows."""
    ink = getattr(palette, note.tone)
    remark = plain(f"  {note.remark} " if note.remark else "", ink)
    room = width - indent - 2 - remark.cell_len
    pieces = wrapped(one_line(note.text, _MOST_CHARACTERS), room, ink)
    if len(pieces) > _MOST_ROWS:
        pieces = [*pieces[: _MOST_ROWS - 1], pieces[_MOST_ROWS - 1] + "…"]
    first, *rest = pieces or [Text()]
    rows = [Text.assemble(" " * (indent + 1), piece) for piece in rest]
    return [spread(Text.assemble((f"{note.sign:>{indent}} ", ink), first), remark, width), *rows]
