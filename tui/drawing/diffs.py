"""A file's diff as rows, side by side or unified. A row is drawn only when it is asked for."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

from msgspec.structs import replace
from rich.cells import chop_cells
from rich.style import Style
from rich.text import Text

from turnback.storage.strings import one_line
from turnback.storage.text.diff import MARKED, Diff
from turnback.storage.text.picked_lines import NEW, OLD
from turnback.tui.drawing.code import changed_words, coloured, lexer_for
from turnback.tui.drawing.diff_layout import ABSENT, Layout, Row, lay_out, with_notes
from turnback.tui.drawing.invisibles import BYTE_ORDER_MARK, point_out, spelled_out
from turnback.tui.drawing.lines import plain, spread, with_matches
from turnback.tui.drawing.notes import Note, note_rows
from turnback.tui.themes import Palette

_SPLIT_FROM = 110  # columns
_COLOUR_WHOLE = 1500  # lines; in a longer file each line is coloured alone, as it comes into view
_WRAP_UP_TO = 3000  # rows; a longer diff is not worth laying out anew at each width


class Label(NamedTuple):
    """What is shown with a hunk: the words of its heading, its notes, and marks on its lines."""

    box: str = ""  # a mark at the start of the heading, such as a tick
    remark: str = ""
    is_out: bool = False  # whether the hunk is drawn as taken out, with added lines struck through
    name: str = ""  # in place of its number and its id
    notes: tuple[Note, ...] = ()
    signs: Mapping[int, str] = {}  # by line of the new text, two cells in place of its usual sign


class _Cell(NamedTuple):
    """One side of a row of code."""

    side: int
    number: int  # of the line, or 0 to show none
    sign: str
    code: Text


def _is_crlf(lines: Sequence[str], is_unended: bool) -> bool:
    """Whether a text has lines, and every one that has an ending ends with CR LF."""
    ended = lines[:-1] if is_unended else lines
    return bool(lines) and all(line.endswith("\r") for line in ended)


def _highest_line_number(diff: Diff) -> int:
    """The highest line number that a diff can show, which sets the width of its gutter."""
    if diff.numbers:
        return max(max(side, default=0) for side in diff.numbers)
    return max(len(diff.old), len(diff.new))


class DiffDrawing:
    """Draws a file's diff, row by row. With `labels`, by hunk id, each hunk has a heading.

    It is slow to make, so make it in a thread.
    """

    def __init__(
        self, shown: Diff, path: str, palette: Palette, labels: Mapping[str, Label] | None
    ) -> None:
        self.shown, self.labels, self._palette = shown, labels, palette
        self._lexer, self._sides = lexer_for(path), (shown.old, shown.new)
        self._layouts: dict[bool, Layout] = {}  # by whether it is split
        self._colours: tuple[dict[int, Text], dict[int, Text]] = ({}, {})  # by side and line
        self._digits = len(str(_highest_line_number(shown)))
        # Carriage returns show unless both sides have one on every line.
        self._is_crlf = all(map(_is_crlf, self._sides, shown.unended))

    def use(self, palette: Palette) -> None:
        """Switch to another palette, and forget the lines coloured with the old one."""
        if palette != self._palette:
            self._palette, self._colours = palette, ({}, {})

    def layout(self, width: int) -> Layout:
        """Lay the diff out for a width: side by side if that is wide enough, and else unified.

        A diff with headings also has its long lines wrapped, unless it is very long.
        """
        # A file that comes or goes would leave one half empty.
        split = width >= _SPLIT_FROM and all(self._sides)
        if split not in self._layouts:
            bare = lay_out(self.shown, split=split, has_headings=self.labels is not None)
            notes = [self._label_of(hunk).notes for hunk in range(len(self.shown.hunks))]
            self._layouts[split] = with_notes(bare, notes)
        layout = self._layouts[split]
        room = ((width - 2) // 2 if split else width - 1) - self._digits - 4
        wraps = self.labels is not None and len(layout.rows) <= _WRAP_UP_TO and room > 8
        return self._wrapped(layout, room, width) if wraps else layout

    def uncoloured(self, rows: Iterable[Row]) -> list[tuple[int, int]]:
        """List the side and index of each line on these rows that has no syntax colours yet."""
        lines = ((side, row.line_on(side)) for row in rows for side in (OLD, NEW))
        return [(side, at) for side, at in lines if at != ABSENT and at not in self._colours[side]]

    def colour(self, lines: Iterable[tuple[int, int]]) -> None:
        """Work out the syntax colours of some lines, given by side and index, and keep them.

        A short file is coloured whole, since a line's colours can depend on earlier lines.
        """
        is_short = sum(map(len, self._sides)) <= _COLOUR_WHOLE
        for side, number in lines:
            if number not in self._colours[side]:
                wanted = range(len(self._sides[side])) if is_short else range(number, number + 1)
                texts = coloured([self._line(side, n) for n in wanted], self._lexer, self._palette)
                self._colours[side].update(zip(wanted, texts, strict=True))

    def row(
        self,
        layout: Layout,
        index: int,
        *,
        pan: int,
        width: int,
        found: Sequence[re.Pattern[str]] = (),
    ) -> Text:
        """Draw one row, scrolled `pan` columns sideways, with the matches of `found` marked."""
        row, hunk = layout.rows[index], layout.hunk_at(index)
        label = self._label_of(hunk)
        match row.kind:
            case "gap":
                return Text(f"  ⋯ {row.skipped:,} unchanged", self._palette.faint)
            case "heading":
                return self._heading(hunk, label, width)
            case "note":
                pieces = self._note_rows(layout, index, width)
                return pieces[min(row.piece, len(pieces) - 1)]
            case "about":
                style = self._palette.muted + Style(strike=label.is_out)
                return Text.assemble("  ", plain(self.shown.hunks[hunk].about, style))
        codes = self._codes_of(row)
        cells = []
        for side in layout.sides_drawn(row):
            code = with_matches(codes[side], found, self._palette)
            visible = _visible_part(code, row.piece, layout.room, pan)
            cells.append(self._cell_of(row, side, visible, label))
        return self._draw_cells(cells, width, is_out=label.is_out)

    def _label_of(self, hunk: int) -> Label:
        """The label of the hunk with this index, or an empty one."""
        return (self.labels or {}).get(self.shown.hunks[hunk].id, Label())

    def _codes_of(self, row: Row) -> tuple[Text, Text]:
        """Style a row's old and new line. If one replaces the other, mark the changed words."""
        is_changed = row.kind != "same"
        old = self._code(OLD, row.old, is_changed=is_changed)
        new = self._code(NEW, row.new, is_changed=is_changed)
        if is_changed and ABSENT not in (row.old, row.new):
            removed, added = changed_words(old.plain, new.plain)
            for start, end in removed:
                old.stylize(self._palette.removed_word, start, end)
            for start, end in added:
                new.stylize(self._palette.added_word, start, end)
        return old, new

    def _cell_of(self, row: Row, side: int, code: Text, label: Label) -> _Cell | None:
        """Give one side of a row its line number and its sign. None if that side has no line."""
        line = row.line_on(side)
        if line == ABSENT:
            return None
        if side == NEW and line in label.signs:
            sign = label.signs[line]
        elif row.kind == "same":
            sign = "  "
        else:
            sign = "- " if side == OLD else "+ "
        number = 0 if row.piece else self.shown.number(side, line)
        return _Cell(side, number, sign, code)

    def _draw_cells(self, cells: list[_Cell | None], width: int, *, is_out: bool) -> Text:
        """Draw a row of code: one cell across the whole width, or two with a bar between them."""
        if len(cells) == 1:
            return self._draw_cell(cells[0], width, is_out=is_out)
        half = (width - 1) // 2
        left = self._draw_cell(cells[OLD], half, is_out=is_out)
        right = self._draw_cell(cells[NEW], width - half - 1, is_out=is_out)
        return Text.assemble(left, ("│", self._palette.faint), right)

    def _draw_cell(self, cell: _Cell | None, width: int, *, is_out: bool) -> Text:
        """Draw a line with its number and sign: red if removed, green if added, grey if out."""
        if cell is None:
            return Text(" " * width)
        palette, code = self._palette, cell.code
        is_changed = cell.sign[0] in "-+"
        if is_out:
            ink, paper = palette.muted, Style()
            code = Text(code.plain, palette.muted + Style(strike=is_changed and cell.side == NEW))
        elif not is_changed:
            ink, paper = palette.good, Style()
        elif cell.side == OLD:
            ink, paper = palette.bad, palette.removed
        else:
            ink, paper = palette.good, palette.added
        gutter = (f" {cell.number or '':>{self._digits}} ", palette.faint)
        return spread(Text.assemble(gutter, (cell.sign, ink), code, style=paper), Text(), width)

    def _heading(self, index: int, label: Label, width: int) -> Text:
        """Draw the rule above a hunk, with its label's name or else its number and its id."""
        palette, hunks = self._palette, self.shown.hunks
        hunk_id = hunks[index].id
        if label.name:
            name = one_line(label.name, max(20, width - len(label.remark) - 6))
        else:
            name = f"{'hunk' if hunk_id else 'edit'} {index + 1} of {len(hunks)}"
        left = Text.assemble(
            f" {label.box}" if label.box else ("──", palette.faint),
            (f" {name} ", palette.secondary),
            (f"{label.remark} " if label.remark else "", palette.warning),
        )
        right = Text(f" {hunk_id} " if hunk_id and not label.name else "", palette.faint)
        left.append("─" * (width - left.cell_len - right.cell_len), palette.faint)
        return spread(left, right, width)

    def _line(self, side: int, number: int) -> str:
        """Return the text of a line of the old or new side, with unseen characters spelled out.

        A byte order mark shows if only this side has one. Carriage returns show unless every line
        of both sides has one.
        """
        lines, encodings = self._sides[side], self.shown.encodings
        line = lines[number]
        has_end = not (self.shown.unended[side] and number == len(lines) - 1)
        if self._is_crlf and has_end:
            line = line.removesuffix("\r")
        if number == 0 and encodings[side] == MARKED and encodings[1 - side] != MARKED:
            line = BYTE_ORDER_MARK + line
        return spelled_out(line)

    def _code(self, side: int, number: int, *, is_changed: bool) -> Text:
        """Style a line with its syntax colours, if ready, and point out what is hard to see."""
        if number == ABSENT:
            return Text()
        line, known = self._line(side, number), self._colours[side].get(number)
        code = plain(line[:2000]) if known is None else known.copy()
        point_out(code, line, self._palette, is_changed=is_changed)
        if is_changed:
            for remark in self._remarks_on(side, number):
                code.append(f"  ({remark})", self._palette.warning)
        return code

    def _remarks_on(self, side: int, number: int) -> Iterator[str]:
        """Yield what may have changed about a line without showing in any of its characters."""
        lines, encodings = self._sides[side], self.shown.encodings
        if self.shown.unended[side] and number == len(lines) - 1:
            yield "no final newline"
        is_only_legacy_side = encodings[side] == "cp1252" and encodings[1 - side] != "cp1252"
        if is_only_legacy_side and not lines[number].isascii():
            yield "not UTF-8"

    def note_at(self, layout: Layout, index: int) -> Note | None:
        """The comment or reply that a row shows a part of. None for any other row."""
        row = layout.rows[index]
        if row.kind != "note":
            return None
        return self._label_of(layout.hunk_at(index)).notes[row.note]

    def _note_rows(self, layout: Layout, index: int, width: int) -> list[Text]:
        """Draw all the rows of the note that the row `index` is a part of."""
        note = self.note_at(layout, index)
        assert note
        return note_rows(note, self._digits + 3, width, self._palette)

    def _wrapped(self, layout: Layout, room: int, width: int) -> Layout:
        """Give long lines and notes as many rows as they need. Code has `room` columns."""
        rows: list[Row] = []
        new_index = []  # of each row of `layout`
        for index, row in enumerate(layout.rows):
            new_index.append(len(rows))
            rows.append(row)
            if row.kind == "note":
                height = len(self._note_rows(layout, index, width))
            elif row.has_code:
                height = max([self._height_of(row, side, room) for side in layout.sides_drawn(row)])
            else:
                height = 1
            rows += [replace(row, piece=piece) for piece in range(1, height)]
        return Layout(rows, [new_index[start] for start in layout.starts], layout.split, room)

    def _height_of(self, row: Row, side: int, room: int) -> int:
        """How many rows the line on one side of a row needs, when it is wrapped at `room`."""
        lines, number = self._sides[side], row.line_on(side)
        # Most lines need no drawing to tell. The first and the last can get a mark or a remark.
        if 0 < number < len(lines) - 1:
            line = lines[number]
            if line.isascii() and line.isprintable() and len(line) <= room:
                return 1
        code = self._code(side, number, is_changed=row.kind != "same")
        return len(chop_cells(code.plain, room))


def _visible_part(code: Text, piece: int, room: int, pan: int) -> Text:
    """Cut out what a row shows of a line: one piece if wrapped at `room`, else all after `pan`."""
    if room:
        cuts = [0, *accumulate(map(len, chop_cells(code.plain, room)))]
        return code[cuts[piece] : cuts[piece + 1]] if piece + 1 < len(cuts) else Text()
    return code[pan:] if pan else code
