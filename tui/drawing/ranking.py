"""A ranking's table, and the panes that tell more of one row."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from rich.cells import cell_len
from rich.style import Style
from rich.text import Text

from turnback.engine.files.compare import Side
from turnback.engine.trials.check import Checked
from turnback.engine.trials.ranking import Standing, last_words
from turnback.storage.notices import texts
from turnback.storage.snapshots.state import Change
from turnback.storage.strings import one_line
from turnback.storage.text.diff import Diff, diff_of
from turnback.tui import wording
from turnback.tui.drawing.lines import path_or_move, plain, spread, wrapped
from turnback.tui.drawing.standings import Cells, aligned, figures_in_full
from turnback.tui.drawing.turns import patch_lines
from turnback.tui.drawing.verdicts import ending, verdict_in_full
from turnback.tui.themes import Palette

_BOLD = Style(bold=True)
_MOST_FILES, _MOST_PATCH, _MOST_OUTPUT = 6, 20, 2000  # lines
_LONGEST_LINE = 300
# The columns that are dropped, in this order, if the titles would get less room than this.
_GIVE_WAY = {"turns": 50, "calls": 50, "tokens": 17, "time": 17}


class Row(NamedTuple):
    """One attempt in a ranking's table."""

    title: str
    cells: Cells
    mark: str = ""  # such as ★ for one that was adopted
    is_copy: bool = False  # whether it made the very same changes as a row above it
    is_dim: bool = False


def table(rows: Sequence[Row], palette: Palette, width: int) -> list[Text]:
    """Draw a ranking's headings and rows. In a narrow table, some columns give way to titles."""
    cells = [row.cells for row in rows]
    longest = max((cell_len(row.title) for row in rows), default=0)
    for spare, title_width in _GIVE_WAY.items():
        if width - len("".join(aligned(cells)[0])) < min(longest, title_width) + 6:
            cells = [row._replace(**{spare: ""}) for row in cells]
    headings, *padded = aligned(cells)
    width = min(width, longest + len("".join(headings)) + 6)  # the figures stay near their titles
    lines = [spread(Text(), Text(f"{''.join(headings)} ", palette.muted), width)]
    for row, shown in zip(rows, padded, strict=True):
        left = Text.assemble(
            (f"{row.mark:1}", palette.good if row.mark == "★" else palette.warning),
            ("= " if row.is_copy else "  ", palette.fork + _BOLD),
            plain(row.title, palette.muted if row.is_dim else ""),
        )
        lines.append(spread(left, inked("".join(shown), palette), width))
    return lines


def details(standing: Standing, palette: Palette, width: int) -> list[Text]:
    """Draw the pane on one attempt of a ranking: its last words, figures, files and diffs.

    This reads the transcript and the files, so call it in a thread.
    """
    side, same = standing.side, standing.same_as
    lines = wrapped(standing.problem, width, palette.bad, " ") if standing.problem else []
    if side is None:
        return lines
    if same:
        lines += wrapped(f"The very same changes as “{same.title}”.", width, palette.fork, " ")
    if said := last_words(standing):
        lines += wrapped(one_line(said, 3 * width), width - 1, indent=" ")
    lines += wrapped(figures_in_full(side.figures), width - 1, palette.muted, " ")
    for gap in side.result.gaps:
        lines += wrapped(f"Only partly known. {gap}", width, palette.warning, " ")
    return [*lines, Text(), *_file_list(side, palette, width), *_short_diffs(side, palette, width)]


def _file_list(side: Side, palette: Palette, width: int) -> Iterator[Text]:
    """Draw the first few files that an attempt changed, each with a letter as in `git status`."""
    changes = side.entries
    for change in changes[:_MOST_FILES]:
        letter, ink = _status_letter(change, palette)
        moved_from = side.sources.get(change.path, "")
        name = plain(path_or_move(change.path, moved_from, width - 3))
        yield Text.assemble((f" {'R' if moved_from else letter} ", ink), name)
    if not changes:
        yield Text(" No file changed.", palette.muted)
    elif len(changes) > _MOST_FILES:
        yield Text(f"   and {len(changes) - _MOST_FILES:,} more", palette.muted)


def _status_letter(change: Change, palette: Palette) -> tuple[str, Style]:
    """The letter and the colour for a file that was added, deleted or modified."""
    if change.before is None:
        return "A", palette.good
    if change.after is None:
        return "D", palette.bad
    return "M", palette.warning


def _short_diffs(side: Side, palette: Palette, width: int) -> Iterator[Text]:
    """Draw the start of the diff of each of the first few files that an attempt changed."""
    changes = side.entries
    for change in changes[:_MOST_FILES]:
        if not change.is_recorded:
            continue
        yield Text()
        if len(changes) > 1:
            yield plain(f" {change.path}", palette.muted)
        diff = diff_of(side.files.store, change, side.sources.get(change.path, ""))
        yield from patch_lines(_start_of_patch(diff), change.path, width, palette)


def check_output(
    check: Checked, fork_point: Checked | None, palette: Palette, width: int
) -> list[Text]:
    """Draw the end of an attempt's check output, and then its notices and its verdict."""
    _, output = ending(check.output, _MOST_OUTPUT)
    lines = wrapped(output, width, indent=" ") if output else []
    for notice in texts(check.notices):
        lines += wrapped(notice, width, palette.warning, " ")
    ink = palette.good if check.passed else palette.bad
    return lines + wrapped(verdict_in_full(check, fork_point), width, ink + _BOLD, " ")


def inked(figures: str, palette: Palette) -> Text:
    """Colour the verdict, the status and the counts of lines in the text of a ranking's cells."""
    stopped = "|".join(word for symbol, word in wording.STATUS.values() if symbol == "■")
    text = Text.assemble((figures, palette.muted), " ")
    text.highlight_regex(r"✓ \w+|\+\d+|running", palette.good)
    text.highlight_regex(r"✗ \w+|-\d+|error", palette.bad)
    text.highlight_regex(f"waiting|{stopped}", palette.warning)
    return text


def _start_of_patch(shown: Diff) -> list[str]:
    """Return the first lines of a diff, each with its sign, and an ellipsis if there are more."""
    hunks = ((hunk, shown.around(n)) for n, hunk in enumerate(shown.hunks) if hunk.edits)
    signed = (line for hunk, around in hunks for line in shown.signed(hunk.edits, around))
    patch = [line[:_LONGEST_LINE] for line in islice(signed, _MOST_PATCH + 1)]
    return [*patch[:-1], " …"] if len(patch) > _MOST_PATCH else patch
