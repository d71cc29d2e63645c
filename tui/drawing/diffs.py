"""A file's diff as rows, side by side or unified. A row is drawn only when it is asked for."""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, zip_longest
from typing import NamedTuple

from rich.cells import chop_cells
from rich.style import Style
from rich.text import Text

from turnback.storage.strings import one_line
from turnback.storage.text.diff import MARKED, Diff
from turnback.storage.text.picked_lines import Line
from turnback.tui.drawing.code import changed_words, coloured, lexer_for
from turnback.tui.drawing.invisibles import BYTE_ORDER_MARK, point_out, spelled_out
from turnback.tui.drawing.lines import plain, spread, with_matches
from turnback.tui.drawing.notes import Note, note_rows
from turnback.tui.themes import Palette

_SPLIT_FROM = 110  # columns
_COLOUR_WHOLE = 1500  # lines; in a longer file each line is coloured alone, as it comes into view
_WRAP_UP_TO = 3000  # rows; a longer diff is not worth laying out anew at each width
_FAR_DOWN = 12  # rows, which every screen has room for
_ABSENT = -1
_SAME, _BOTH, _OLD, _NEW, _GAP, _HEAD, _ABOUT, _NOTE = range(8)
# What it shows, the line on each side (a gap has its length there), and which piece of those lines.
Row = tuple[int, int, int, int]


class Label(NamedTuple):
    """What a hunk's heading says of it."""

    box: str = ""
    remark: str = ""
    is_out: bool = False  # its lines are struck through
    name: str = ""  # in place of its number and its id
    notes: tuple[Note, ...] = ()
    signs: Mapping[int, str] = {}  # two cells, in place of the sign of a line of the new text


class Layout(NamedTuple):
    rows: list[Row]
    starts: list[int]  # each hunk's first row
    split: bool = False
    room: int = 0  # the columns at which lines are wrapped, if they are

    def hunk_at(self, row: int) -> int:
        return max(0, bisect_right(self.starts, row) - 1)

    def rows_with(self, lines: Collection[Line]) -> list[int]:
        """Those on which one of the lines begins."""
        return [
            index
            for index, (*_, piece) in enumerate(self.rows)
            if not piece
            and any(line in lines for line in self.lines_in(range(index, index + 1))[0])
        ]

    def landing(self, start: int) -> int:
        """Where to go for the hunk that starts there: its first change, if that is far down."""
        for index in range(start + 1, len(self.rows)):
            kind, *_ = self.rows[index]
            if kind not in (_SAME, _NOTE):
                return index if index - start > _FAR_DOWN else start
        return start

    def lines_in(self, rows: range) -> tuple[frozenset[Line], frozenset[Line]]:
        """All that these rows show, and those of them that are added or removed."""
        sides = {_SAME: (1,), _BOTH: (0, 1), _OLD: (0,), _NEW: (1,)}
        shown = (self.rows[index] for index in rows)
        found = {(side, row[1 + side]): row[0] for row in shown for side in sides.get(row[0], ())}
        every = frozenset(line for line in found if line[1] != _ABSENT)
        return every, frozenset(line for line in every if found[line] != _SAME)


def _is_crlf(lines: Sequence[str], is_unended: bool) -> bool:
    ended = lines[:-1] if is_unended else lines
    return bool(lines) and all(line.endswith("\r") for line in ended)


class DiffDrawing:
    """Slow to make, so make it in a thread. With `labels`, each hunk has a heading."""

    def __init__(
        self, shown: Diff, path: str, palette: Palette, labels: Mapping[str, Label] | None
    ) -> None:
        self.shown, self.labels, self._palette = shown, labels, palette
        self._lexer, self._sides = lexer_for(path), (shown.old, shown.new)
        self._layouts: dict[bool, Layout] = {}
        self._colours: tuple[dict[int, Text], dict[int, Text]] = ({}, {})
        highest = (max(side, default=0) for side in shown.numbers) if shown.numbers else None
        self._digits = len(str(max(highest or map(len, self._sides))))
        # Carriage returns show unless both sides have one on every line.
        self._is_crlf = all(map(_is_crlf, self._sides, shown.unended))

    def use(self, palette: Palette) -> None:
        if palette != self._palette:
            self._palette, self._colours = palette, ({}, {})

    def layout(self, width: int) -> Layout:
        # A file that comes or goes would leave one half empty.
        split = width >= _SPLIT_FROM and all(self._sides)
        if split not in self._layouts:
            self._layouts[split] = self._lay_out(split)
        layout = self._layouts[split]
        room = ((width - 2) // 2 if split else width - 1) - self._digits - 4
        wraps = self.labels is not None and len(layout.rows) <= _WRAP_UP_TO and room > 8
        return self._wrapped(layout, room, width) if wraps else layout

    def uncoloured(self, rows: Iterable[Row]) -> list[tuple[int, int]]:
        lines = ((side, row[1 + side]) for row in rows if row[0] < _GAP for side in (0, 1))
        return [(side, n) for side, n in lines if n != _ABSENT and n not in self._colours[side]]

    def colour(self, lines: Iterable[tuple[int, int]]) -> None:
        """A short file is coloured whole, since a line's colours can depend on earlier lines."""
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
        palette, (kind, old, new, piece) = self._palette, layout.rows[index]
        hunk = layout.hunk_at(index)
        label = (self.labels or {}).get(self.shown.hunks[hunk].id, Label())
        if kind == _GAP:
            return Text(f"  ⋯ {old:,} unchanged", palette.faint)
        if kind == _HEAD:
            return self._heading(hunk, label, width)
        if kind == _NOTE:
            rows = self._note_rows(layout, index, width)
            return rows[min(piece, len(rows) - 1)]
        if kind == _ABOUT:
            style = palette.muted + Style(strike=label.is_out)
            return Text.assemble("  ", plain(self.shown.hunks[hunk].about, style))
        is_changed = kind != _SAME
        code = [self._code(0, old, is_changed), self._code(1, new, is_changed)]
        if kind != _SAME and _ABSENT not in (old, new):
            spans = changed_words(code[0].plain, code[1].plain)
            for side, style in enumerate((palette.removed_word, palette.added_word)):
                for start, end in spans[side]:
                    code[side].stylize(style, start, end)

        def cell(side: int, room: int) -> Text:
            line, text = (old, new)[side], with_matches(code[side], found, palette)
            if line == _ABSENT:
                return Text(" " * room)
            if layout.room:
                cuts = [0, *accumulate(map(len, chop_cells(text.plain, layout.room)))]
                text = text[cuts[piece] : cuts[piece + 1]] if piece + 1 < len(cuts) else Text()
            elif pan:
                text = text[pan:]
            number = 0 if piece else self.shown.number(side, line)
            sign = (side and label.signs.get(line)) or ("  " if kind == _SAME else "-+"[side] + " ")
            return self._cell(side, number, text, sign, label.is_out, room)

        if not layout.split:
            return cell(int(kind != _OLD), width)
        half = (width - 1) // 2
        return Text.assemble(cell(0, half), ("│", palette.faint), cell(1, width - half - 1))

    def _heading(self, index: int, label: Label, width: int) -> Text:
        palette, hunks = self._palette, self.shown.hunks
        name = f"{'hunk' if hunks[index].id else 'edit'} {index + 1} of {len(hunks)}"
        if label.name:
            name = one_line(label.name, max(20, width - len(label.remark) - 6))
        left = Text.assemble(
            f" {label.box}" if label.box else ("──", palette.faint),
            (f" {name} ", palette.secondary),
            (f"{label.remark} " if label.remark else "", palette.warning),
        )
        right = Text(
            f" {hunks[index].id} " if hunks[index].id and not label.name else "", palette.faint
        )
        left.append("─" * (width - left.cell_len - right.cell_len), palette.faint)
        return spread(left, right, width)

    def _line(self, side: int, number: int) -> str:
        lines, encodings = self._sides[side], self.shown.encodings
        line = lines[number]
        has_end = not (self.shown.unended[side] and number == len(lines) - 1)
        if self._is_crlf and has_end:
            line = line.removesuffix("\r")
        if number == 0 and encodings[side] == MARKED and encodings[1 - side] != MARKED:
            line = BYTE_ORDER_MARK + line
        return spelled_out(line)

    def _code(self, side: int, number: int, is_changed: bool) -> Text:
        if number == _ABSENT:
            return Text()
        line, known = self._line(side, number), self._colours[side].get(number)
        code = plain(line[:2000]) if known is None else known.copy()
        point_out(code, line, self._palette, is_changed=is_changed)
        for remark in self._remarks_on(side, number) if is_changed else ():
            code.append(f"  ({remark})", self._palette.warning)
        return code

    def _remarks_on(self, side: int, number: int) -> Iterator[str]:
        """What may have changed about a line, and no character of it shows."""
        lines, encodings = self._sides[side], self.shown.encodings
        if self.shown.unended[side] and number == len(lines) - 1:
            yield "no final newline"
        if encodings[side] == "cp1252" != encodings[1 - side] and not lines[number].isascii():
            yield "not UTF-8"

    def _cell(
        self, side: int, number: int, code: Text, sign: str, is_out: bool, width: int
    ) -> Text:
        palette = self._palette
        ink, paper = palette.good, Style()
        if changed := sign[0] in "-+":
            ink, paper = ((palette.bad, palette.removed), (palette.good, palette.added))[side]
        if is_out:
            ink, paper = palette.muted, Style()
            code = Text(code.plain, palette.muted + Style(strike=changed and side == 1))
        gutter = (f" {number or '':>{self._digits}} ", palette.faint)
        return spread(Text.assemble(gutter, (sign, ink), code, style=paper), Text(), width)

    def note_at(self, layout: Layout, index: int) -> Note | None:
        """The one that a row is part of."""
        kind, number, _, _ = layout.rows[index]
        if kind != _NOTE or not self.labels:
            return None
        return self.labels[self.shown.hunks[layout.hunk_at(index)].id].notes[number]

    def _note_rows(self, layout: Layout, index: int, width: int) -> list[Text]:
        note = self.note_at(layout, index)
        assert note
        return note_rows(note, self._digits + 3, width, self._palette)

    def _wrapped(self, layout: Layout, room: int, width: int) -> Layout:
        def pieces(side: int, number: int, is_changed: bool) -> int:
            line = "" if number == _ABSENT else self._sides[side][number]
            is_inner = 0 < number < len(self._sides[side]) - 1
            if is_inner and line.isascii() and line.isprintable() and len(line) <= room:
                return 1
            return len(chop_cells(self._code(side, number, is_changed).plain, room))

        rows: list[Row] = []
        firsts = []
        for index, (kind, old, new, _) in enumerate(layout.rows):
            firsts.append(len(rows))
            drawn = () if kind >= _GAP else (0, 1) if layout.split else (int(kind != _OLD),)
            count = max([1, *(pieces(side, (old, new)[side], kind != _SAME) for side in drawn)])
            if kind == _NOTE:
                count = len(self._note_rows(layout, index, width))
            rows += [(kind, old, new, piece) for piece in range(count)]
        return Layout(rows, [firsts[start] for start in layout.starts], layout.split, room)

    def _lay_out(self, split: bool) -> Layout:
        shown, has_headings = self.shown, self.labels is not None
        rows: list[Row] = []
        starts: list[int] = []
        at = shift = 0

        def unchanged(end: int) -> None:
            rows.extend((_SAME, n, n + shift, 0) for n in range(at, end))

        def pass_over(end: int) -> None:
            if end - at <= 1:
                unchanged(end)
            elif not has_headings:
                rows.append((_GAP, end - at, 0, 0))

        for index, hunk in enumerate(shown.hunks):
            within = shown.around(index) if hunk.edits else None
            if within and not has_headings:
                pass_over(within.old_start)
            starts.append(len(rows))
            rows += [(_HEAD, 0, 0, 0)] if has_headings else []
            if within is None:
                rows.append((_ABOUT, 0, 0, 0))
                continue
            at, shift = within.old_start, within.new_start - within.old_start
            for old_start, old_end, new_start, new_end in hunk.edits:
                unchanged(old_start)
                olds, news = range(old_start, old_end), range(new_start, new_end)
                pairs = list(zip_longest(olds, news, fillvalue=_ABSENT))
                if split:
                    rows += [(_BOTH, old, new, 0) for old, new in pairs]
                else:
                    rows += [(_OLD, old, new, 0) for old, new in pairs[: len(olds)]]
                    rows += [(_NEW, old, new, 0) for old, new in pairs[: len(news)]]
                at, shift = old_end, new_end - old_end
            unchanged(within.old_end)
            at = within.old_end
        if not has_headings:
            pass_over(len(shown.old))
        return self._with_notes(Layout(rows, starts, split))

    def _with_notes(self, layout: Layout) -> Layout:
        labels = [(self.labels or {}).get(hunk.id, Label()) for hunk in self.shown.hunks]
        if not any(label.notes for label in labels):
            return layout
        rows, starts = list[Row](), list[int]()
        for index, (kind, old, new, piece) in enumerate(layout.rows):
            starts += [len(rows)] * (kind == _HEAD)
            rows.append((kind, old, new, piece))
            if kind == _HEAD or (kind in (_SAME, _BOTH, _NEW) and new != _ABSENT):
                notes, under = labels[layout.hunk_at(index)].notes, -1 if kind == _HEAD else new
                rows += [(_NOTE, at, 0, 0) for at, note in enumerate(notes) if note.line == under]
        return layout._replace(rows=rows, starts=starts)
