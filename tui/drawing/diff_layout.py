"""Which rows a diff takes on the screen, worked out before any of them is drawn.

A row holds only the indexes of its lines, so a long diff is cheap to lay out. Where `b` becomes `x`
and `y` in the lines `a b c`, the rows are:

    side by side                 unified
    same  old=0 new=0            same  old=0 new=0
    both  old=1 new=1            old   old=1 new=1
    both  new=2                  new   old=1 new=1
    same  old=2 new=3            new   new=2
                                 same  old=2 new=3

A unified row shows one line. It knows its partner too, so that the changed words can be marked.
"""

from bisect import bisect_right
from collections.abc import Collection, Sequence
from itertools import zip_longest
from typing import Literal, NamedTuple

from msgspec import Struct

from turnback.storage.text.diff import Diff
from turnback.storage.text.line_diff import Edit
from turnback.storage.text.picked_lines import NEW, OLD, Line
from turnback.tui.drawing.notes import UNDER_HEADING, Note

ABSENT = -1  # in place of a line's index, where a row has no line on that side
_FAR_DOWN = 12  # rows, which every screen has room for
RowKind = Literal[
    "same",  # a line that did not change
    "both",  # a removed line beside an added one
    "old",  # a removed line
    "new",  # an added line
    "gap",  # stands for unchanged lines that are left out
    "heading",  # of a hunk
    "about",  # describes a change that has no lines, as to a binary file
    "note",  # a comment or a reply
]


class Row(Struct, frozen=True, gc=False):
    """One row of a diff on the screen."""

    kind: RowKind
    old: int = ABSENT  # the index of its line in the old text
    new: int = ABSENT
    piece: int = 0  # which of the rows of a wrapped line or note this is
    skipped: int = 0  # how many lines a gap stands for
    note: int = 0  # which of its hunk's notes a note row shows

    @property
    def has_code(self) -> bool:
        """Whether the row shows lines of the file, and not a heading, a gap or a remark."""
        return self.kind in ("same", "both", "old", "new")

    def line_on(self, side: int) -> int:
        """The index of the row's line in the `OLD` or the `NEW` text, or `ABSENT`."""
        return self.old if side == OLD else self.new

    def own_lines(self) -> list[Line]:
        """The lines that selecting this row selects. An unchanged one counts as the new text's."""
        lines = []
        if self.kind in ("both", "old") and self.old != ABSENT:
            lines.append((OLD, self.old))
        if self.kind != "old" and self.new != ABSENT:
            lines.append((NEW, self.new))
        return lines


class Layout(NamedTuple):
    """All the rows of a diff, at one width."""

    rows: list[Row]
    starts: list[int]  # each hunk's first row
    split: bool = False  # whether the two sides stand side by side
    room: int = 0  # the columns at which lines are wrapped, if they are

    def hunk_at(self, row: int) -> int:
        """The index of the hunk that a row belongs to."""
        return max(0, bisect_right(self.starts, row) - 1)

    def sides_drawn(self, row: Row) -> tuple[int, ...]:
        """The sides that a row of code has a cell for: both if split, and else only one."""
        if self.split:
            return (OLD, NEW)
        return (OLD,) if row.kind == "old" else (NEW,)

    def rows_with(self, lines: Collection[Line]) -> list[int]:
        """The indexes of the rows on which one of these lines of the file begins."""
        return [
            index
            for index, row in enumerate(self.rows)
            if not row.piece and any(line in lines for line in row.own_lines())
        ]

    def landing(self, start: int) -> int:
        """The row to put the cursor on, when going to the hunk that begins on the row `start`.

        That is `start` itself, unless the hunk's first change is so far down as to be off screen.
        """
        for index in range(start + 1, len(self.rows)):
            if self.rows[index].kind not in ("same", "note"):
                return index if index - start > _FAR_DOWN else start
        return start

    def lines_in(self, rows: range) -> tuple[frozenset[Line], frozenset[Line]]:
        """Return the file's lines on some selected rows: all of them, and the changed ones."""
        unchanged: list[Line] = []
        changed: list[Line] = []
        for index in rows:
            row = self.rows[index]
            if row.kind == "same":
                unchanged += row.own_lines()
            else:
                changed += row.own_lines()
        return frozenset(unchanged + changed), frozenset(changed)


def lay_out(diff: Diff, *, split: bool, has_headings: bool) -> Layout:
    """List the rows of a diff's hunks and of their context, with no line wrapped.

    Each hunk gets a heading, or else a gap stands for the unchanged lines between hunks.
    """
    builder, starts = _RowBuilder(split=split), []
    for index, hunk in enumerate(diff.hunks):
        with_context = diff.around(index) if hunk.edits else None
        if with_context and not has_headings:
            builder.skip_to(with_context.old_start)
        starts.append(len(builder.rows))
        if has_headings:
            builder.rows.append(Row("heading"))
        if with_context:
            builder.add_hunk(hunk.edits, with_context)
        else:
            builder.rows.append(Row("about"))
    if not has_headings:
        builder.skip_to(len(diff.old))
    return Layout(builder.rows, starts, split)


class _RowBuilder:
    """Collects a diff's rows, going down the old and the new text together."""

    def __init__(self, *, split: bool) -> None:
        self.rows: list[Row] = []
        self._split = split
        self._old = self._new = 0  # the index of the next line of each text

    def add_hunk(self, edits: Sequence[Edit], with_context: Edit) -> None:
        """Add the rows of a hunk's edits, and of the unchanged lines around and between them."""
        self._old, self._new = with_context.old_start, with_context.new_start
        for edit in edits:
            self._add_unchanged(edit.old_start)
            self._add_edit(edit)
        self._add_unchanged(with_context.old_end)

    def skip_to(self, old_end: int) -> None:
        """Add a gap for the unchanged lines before `old_end`. A single line is shown instead."""
        if old_end - self._old > 1:
            self.rows.append(Row("gap", skipped=old_end - self._old))
        else:
            self._add_unchanged(old_end)

    def _add_unchanged(self, old_end: int) -> None:
        """Add a row for each unchanged line before the line `old_end` of the old text."""
        shift = self._new - self._old
        self.rows += [Row("same", old, old + shift) for old in range(self._old, old_end)]
        self._old, self._new = old_end, old_end + shift

    def _add_edit(self, edit: Edit) -> None:
        """Add the rows of one edit: its lines side by side, or the removed above the added."""
        removed, added = range(edit.old_start, edit.old_end), range(edit.new_start, edit.new_end)
        pairs = list(zip_longest(removed, added, fillvalue=ABSENT))
        if self._split:
            self.rows += [Row("both", old, new) for old, new in pairs]
        else:
            self.rows += [Row("old", old, new) for old, new in pairs[: len(removed)]]
            self.rows += [Row("new", old, new) for old, new in pairs[: len(added)]]
        self._old, self._new = edit.old_end, edit.new_end


def with_notes(layout: Layout, notes_by_hunk: Sequence[Sequence[Note]]) -> Layout:
    """Add a row for each note, under its line or its hunk's heading. Hunks must have headings."""
    if not any(notes_by_hunk):
        return layout
    rows: list[Row] = []
    starts = []
    for index, row in enumerate(layout.rows):
        if row.kind == "heading":
            starts.append(len(rows))
        rows.append(row)
        rows += _note_rows_under(row, notes_by_hunk[layout.hunk_at(index)])
    return layout._replace(rows=rows, starts=starts)


def _note_rows_under(row: Row, notes: Sequence[Note]) -> list[Row]:
    """Make a row for each of a hunk's notes that belongs right under this row."""
    if row.kind == "heading":
        line = UNDER_HEADING
    elif row.kind != "old" and row.new != ABSENT:
        line = row.new
    else:
        return []
    return [Row("note", note=index) for index, note in enumerate(notes) if note.line == line]
