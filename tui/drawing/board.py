"""The board's table, and the pane that tells more of one row."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from rich.cells import cell_len
from rich.style import Style
from rich.text import Text

from turnback.engine.trials.board import Standing, last_words
from turnback.engine.trials.check import Checked
from turnback.storage.notices import texts
from turnback.storage.strings import one_line
from turnback.storage.text.diff import diff_of
from turnback.tui import wording
from turnback.tui.drawing.lines import plain, spread, wrapped
from turnback.tui.drawing.standings import Cells, aligned
from turnback.tui.drawing.turns import patch_lines
from turnback.tui.drawing.verdicts import ending, verdict
from turnback.tui.themes import Palette

_BOLD = Style(bold=True)
_MOST_FILES, _MOST_PATCH, _MOST_OUTPUT = 6, 20, 200  # lines
_LONGEST_LINE = 300
_SHORTEST_TITLE = 20


class Row(NamedTuple):
    title: str
    cells: Cells
    mark: str = ""
    is_copy: bool = False  # of the result above it
    is_dim: bool = False


def table(rows: Sequence[Row], palette: Palette, width: int) -> list[Text]:
    """The headings, and a line for each row. If it is narrow, tokens go and then time."""
    cells = [row.cells for row in rows]
    for spare in ("tokens", "time"):
        if width - len("".join(aligned(cells)[0])) < _SHORTEST_TITLE + 3:
            cells = [row._replace(**{spare: ""}) for row in cells]
    headings, *padded = aligned(cells)
    longest = max((cell_len(row.title) for row in rows), default=0)
    width = min(
        width, longest + len("".join(headings)) + 6
    )  # so the figures stay near their titles
    lines = [spread(Text(), Text(f"{''.join(headings)} ", palette.muted), width)]
    for row, shown in zip(rows, padded, strict=True):
        left = Text.assemble(
            (f"{row.mark:1}", palette.good if row.mark == "★" else palette.warning),
            ("= " if row.is_copy else "  ", palette.fork + _BOLD),
            plain(row.title, palette.muted if row.is_dim else ""),
        )
        right = Text.assemble(*((cell, palette.muted) for cell in shown), " ")
        for word, ink in _inks(palette):
            right.highlight_regex(word, ink)
        lines.append(spread(left, right, width))
    return lines


class Excerpts(NamedTuple):
    said: str  # the end of its conversation
    patches: dict[str, list[str]]  # how the diffs of its first files begin


def read_excerpts(standing: Standing) -> Excerpts:
    side, patches = standing.side, {}
    for change in list(side.changes.values())[:_MOST_FILES] if side else ():
        if side and change.is_recorded:
            shown = diff_of(side.files.store, change)
            hunks = ((hunk, shown.around(n)) for n, hunk in enumerate(shown.hunks) if hunk.edits)
            signed = (line for hunk, around in hunks for line in shown.signed(hunk.edits, around))
            patch = [line[:_LONGEST_LINE] for line in islice(signed, _MOST_PATCH + 1)]
            patches[change.path] = [*patch[:-1], " …"] if len(patch) > _MOST_PATCH else patch
    return Excerpts(last_words(standing), patches)


def details(standing: Standing, excerpts: Excerpts, palette: Palette, width: int) -> list[Text]:
    side, same, said = standing.side, standing.same_as, excerpts.said
    lines = wrapped(standing.problem, width, palette.bad, " ") if standing.problem else []
    if same:
        lines += wrapped(f"The very same changes as “{same.title}”.", width, palette.fork, " ")
    if said:
        lines += wrapped(one_line(said, 3 * width), width - 1, indent=" ")
    if side is None:
        return lines
    for gap in side.result.gaps:
        lines += wrapped(f"Only partly known. {gap}", width, palette.warning, " ")
    changes = list(side.changes.values())
    lines += [Text()] if lines else []
    for change in changes[:_MOST_FILES]:
        letter = "A" if change.before is None else "D" if change.after is None else "M"
        ink = {"A": palette.good, "D": palette.bad, "M": palette.warning}[letter]
        lines.append(Text.assemble((f" {letter} ", ink), plain(change.path)))
    if len(changes) > _MOST_FILES or not changes:
        rest = f"   and {len(changes) - _MOST_FILES:,} more" if changes else " No file changed."
        lines.append(Text(rest, palette.muted))
    for path, patch in excerpts.patches.items():
        lines += [Text(), *([plain(f" {path}", palette.muted)] if changes[1:] else [])]
        lines += patch_lines(patch, path, width, palette)
    return lines


def check_details(check: Checked, palette: Palette, width: int) -> list[Text]:
    ink = palette.good if check.passed else palette.bad
    _, output = ending(check.output, _MOST_OUTPUT)
    lines = wrapped(output, width, indent=" ") if output else []
    for told in texts(check.notices):
        lines += wrapped(told, width, palette.warning, " ")
    return [*lines, Text(f" {verdict(check)}", ink + _BOLD)]


def _inks(palette: Palette) -> list[tuple[str, Style]]:
    stopped = "|".join(word for symbol, word in wording.STATUS.values() if symbol == "■")
    return [
        (r"✓ \w+|\+\d+|running", palette.good),
        (r"✗ \w+|-\d+|error", palette.bad),
        (f"waiting|{stopped}", palette.warning),
    ]
