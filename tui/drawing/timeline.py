"""Drawing one row of a project's timeline."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from rich.style import Style
from rich.text import Text

from turnback.storage.strings import one_line
from turnback.storage.transcripts.model import FileChange
from turnback.tui import wording
from turnback.tui.drawing.headings import day_of, is_same_day
from turnback.tui.drawing.lines import change_counts, spread
from turnback.tui.drawing.timeline_wording import text_of
from turnback.tui.themes import Palette

if TYPE_CHECKING:
    from turnback.engine.files.timeline.entries import Entry, TurnEntry

_ROOMY, _WIDE = 46, 70  # columns, from which a row has both files and lines, and its prompt too
_TITLE = 28  # columns for a session's title beside a prompt


class Counted(NamedTuple):
    """What a row shows once its files have been read."""

    files: Sequence[FileChange]
    coverage: str = ""  # for a turn, how much of it undo covers
    undone: str = "no"  # for a turn: "no", "partly" or "yes"


def timeline_row(
    entry: "Entry",
    counted: Counted | None,
    before: float,
    width: int,
    palette: Palette,
    *,
    is_marked: bool,
) -> Text:
    """Draw a timeline's entry: its time, name and size, struck through if it was taken back.

    `counted` is None until its files have been read. `before` is the time of the row above.
    """
    when = (f"{_when(entry.time, before):6} ", palette.muted)
    lead = Text.assemble(("»" if is_marked else " ", palette.fork), when)
    right = _right_columns(entry, counted, palette, is_roomy=width >= _ROOMY)
    if entry.kind == "turn":
        room = width - lead.cell_len - right.cell_len
        name = _turn_name(entry, room, palette, with_prompt=width >= _WIDE)
    else:
        name = _other_name(entry, palette)
    if _is_taken_back(entry, counted):
        name.stylize(palette.muted + Style(strike=True))
    return spread(Text.assemble(lead, name), right, width)


def _when(moment: float, before: float) -> str:
    """Write a row's time of day, or its date if the row above, at `before`, is of another day."""
    if not moment:
        return ""
    this = time.localtime(moment)
    if is_same_day(this, time.localtime(before)):
        return time.strftime("%H:%M", this)
    return day_of(this)


def _turn_name(entry: "TurnEntry", room: int, palette: Palette, *, with_prompt: bool) -> Text:
    """Name a turn by its session's title and its number, cutting the title so the number shows.

    `with_prompt` adds the prompt, unless that only repeats the title.
    """
    turn, title = entry.owned.turn, entry.owned.branch.title
    number = f" · {turn.number}"
    name = Text(one_line(title))
    name.truncate(max(1, _TITLE if with_prompt else room - len(number)), overflow="ellipsis")
    name.append(number)
    if with_prompt and one_line(turn.prompt, _TITLE) != one_line(title, _TITLE):
        name.append(f"  {one_line(turn.prompt)}", palette.muted)
    return name


def _other_name(entry: "Entry", palette: Palette) -> Text:
    """Name an entry that is no turn: a commit, an operation, or the person's own edits."""
    text = one_line(text_of(entry))
    if entry.kind == "commit":
        return Text.assemble((f"{entry.arrival.commit[:7]} ", palette.secondary), text)
    return Text.assemble((text, palette.warning if entry.kind == "you" else palette.primary))


def _is_taken_back(entry: "Entry", counted: Counted | None) -> bool:
    """Whether a commit or an operation was reversed, or a turn is wholly undone."""
    if entry.kind == "commit" or entry.kind == "operation":
        return entry.is_reversed
    return counted is not None and counted.undone == "yes"


def _right_columns(
    entry: "Entry", counted: Counted | None, palette: Palette, *, is_roomy: bool
) -> Text:
    """Draw the right end of a row: a turn's status, how much changed, and what undo covers.

    A commit or an operation gets none of that, since it needs the room for its words.
    """
    right = Text(" ")
    if entry.kind == "commit" or entry.kind == "operation":
        return right
    if entry.kind == "turn" and entry.owned.turn.status != "done":
        symbol = wording.STATUS[entry.owned.turn.status][0]
        ink = {"▶": palette.good, "✗": palette.bad}.get(symbol, palette.warning)
        right.append(f" {symbol}", ink)
    in_transcript = entry.owned.turn.as_filed.files if entry.kind == "turn" else ()
    right.append_text(_extent(counted or Counted(in_transcript), palette, is_roomy=is_roomy))
    coverage = wording.COVERAGE.get(counted.coverage, " ") if counted else " "
    right.append(f" {coverage} ", palette.faint if coverage == "·" else palette.secondary)
    return right


def _extent(counted: Counted, palette: Palette, *, is_roomy: bool) -> Text:
    """Draw how much an entry changed, as " 3f +10 -2" for three files, or that it is undone."""
    if counted.undone != "no":
        return Text(" undone" if counted.undone == "yes" else " part undone", palette.warning)
    lines = change_counts(*wording.lines_changed(counted.files), palette)
    if len(counted.files) > 1 or (counted.files and not lines):
        return Text.assemble((f" {len(counted.files)}f", palette.muted), lines if is_roomy else "")
    return lines
