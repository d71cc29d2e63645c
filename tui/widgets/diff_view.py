"""A diff of one file: side by side where there is room, else unified."""

from bisect import bisect_left, bisect_right
from functools import partial
from itertools import zip_longest
from typing import NamedTuple

from pygments.lexer import Lexer
from rich.style import Style
from rich.text import Text
from textual.content import Content

from turnback.engine.files.contents import diff_states
from turnback.storage.diffs import Diff
from turnback.storage.errors import Failure
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.state import State
from turnback.storage.text import one_line
from turnback.storage.threads import reading
from turnback.tui.drawing.code import changed_words, coloured, lexer_for
from turnback.tui.drawing.lines import plain, spread
from turnback.tui.themes import Palette
from turnback.tui.widgets.rows import Rows, run_later

_CONTEXT = 3
_SPLIT_FROM = 110  # columns
_COLOUR_WHOLE = 1500  # lines; in a longer file each line is coloured alone, as it comes into view
_ABSENT = -1
_SAME, _BOTH, _OLD, _NEW, _GAP = range(5)
_Row = tuple[int, int, int]  # what it shows, and the line on each side; for a gap, its length


class _Layout(NamedTuple):
    rows: list[_Row]
    hunks: list[int]


class _Shown(NamedTuple):
    diff: Diff
    lexer: Lexer | None
    colours: tuple[dict[int, Text], dict[int, Text]]  # each side's lines, as they are needed
    layouts: dict[bool, _Layout]  # side by side or not; the second is made if it is ever needed


_ONE_LINE = _Layout([(_GAP, 0, 0)], [])


class DiffView(Rows):
    def __init__(self) -> None:
        super().__init__(classes="pane", has_cursor=False)
        self._shown: _Shown | None = None
        self._summary = ""
        self._pan = 0
        self._opening = False
        self._is_split, self._layout = False, _ONE_LINE

    def show(
        self, store: ObjectStore, path: str, old: State | None, new: State | None, sides: str
    ) -> None:
        run_later(self, partial(self.load, store, path, old, new, sides), "diff")

    async def load(
        self, store: ObjectStore, path: str, old: State | None, new: State | None, sides: str
    ) -> None:
        shown = await reading(
            _prepare, store, path, old, new, self.palette, self.size.width >= _SPLIT_FROM
        )
        self.border_title, self.border_subtitle = Content(one_line(path)), Content(sides)
        self._shown, self._summary = (None, shown) if isinstance(shown, str) else (shown, "")
        self._pan, self._opening = 0, True
        self._fit()
        self.scroll_row_to_top(0)
        run_later(self, self._colour_ahead, "colour")

    def show_summary(self, summary: str) -> None:
        self.workers.cancel_group(self, "diff")
        self.border_title = self.border_subtitle = None
        self._shown, self._summary = None, summary
        self._fit()

    def go_to_hunk(self, step: int) -> bool:
        hunks, top = self._layout.hunks, self.scroll_offset.y
        at = bisect_right(hunks, top) if step > 0 else bisect_left(hunks, top) - 1
        if not 0 <= at < len(hunks) or (step > 0 and top >= self.max_scroll_y):
            return False
        self.scroll_row_to_top(hunks[at])
        return True

    def pan(self, columns: int) -> None:
        self._pan = max(0, self._pan + columns)
        self.redraw()

    def on_resize(self) -> None:
        self._fit()

    def draw(self, index: int, width: int) -> Text:
        palette = self.palette
        if self._shown is None:
            return plain(f" {self._summary}", palette.muted)
        kind, old, new = self._layout.rows[index]
        if kind == _GAP:
            return Text(f"  ⋯ {old:,} unchanged", palette.faint)
        code = [self._code(1, new)] * 2
        if kind != _SAME:
            code[0] = self._code(0, old)
        if kind != _SAME and _ABSENT not in (old, new):
            spans = changed_words(code[0].plain, code[1].plain)
            for side, style in enumerate((palette.removed_word, palette.added_word)):
                for start, end in spans[side]:
                    code[side].stylize(style, start, end)
        if not self._is_split:
            side = int(kind != _OLD)
            return self._cell(side, (old, new)[side], code[side], kind != _SAME, width)
        half = (width - 1) // 2
        left = self._cell(0, old, code[0], kind != _SAME, half)
        right = self._cell(1, new, code[1], kind != _SAME, width - half - 1)
        return Text.assemble(left, ("│", palette.faint), right)

    def _fit(self) -> None:
        self._is_split = self.size.width >= _SPLIT_FROM
        shown, split = self._shown, self._is_split
        if shown and split not in shown.layouts:
            shown.layouts[split] = _lay_out(shown.diff, split=split)
        self._layout = shown.layouts[split] if shown else _ONE_LINE
        self.reset(len(self._layout.rows))

    def _code(self, side: int, number: int) -> Text:
        assert self._shown
        if number == _ABSENT:
            return Text()
        if self._opening and number not in self._shown.colours[side]:
            return plain(
                (self._shown.diff.old, self._shown.diff.new)[side][number][:2000]
            )  # colour follows in a moment
        return _coloured_line(self._shown, side, number, self.palette).copy()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        run_later(self, self._colour_ahead, "colour")

    async def _colour_ahead(self) -> None:
        shown, palette, top, page = (
            self._shown,
            self.palette,
            self.scroll_offset.y,
            self.size.height,
        )
        rows = self._layout.rows[top : top + 3 * page] + self._layout.rows[max(0, top - page) : top]
        lines = [(side, row[1 + side]) for row in rows if row[0] != _GAP for side in (0, 1)]
        if shown and (
            wanted := [(s, n) for s, n in lines if n != _ABSENT and n not in shown.colours[s]]
        ):
            await self.wait_for_refresh()
            await reading(lambda: [_coloured_line(shown, *line, palette) for line in wanted])
        if self._opening:
            self._opening = False
            self.redraw()

    def _cell(self, side: int, number: int, code: Text, changed: bool, width: int) -> Text:
        assert self._shown
        if number == _ABSENT:
            return Text(" " * width)
        palette, diff = self.palette, self._shown.diff
        digits = len(str(max(len(diff.old), len(diff.new))))
        sign, ink, paper = (
            (("-", palette.bad, palette.removed), ("+", palette.good, palette.added))[side]
            if changed
            else (" ", Style(), Style())
        )
        cell = Text.assemble(
            (f" {number + 1:>{digits}} ", palette.faint),
            (f"{sign} ", ink),
            code[self._pan :] if self._pan else code,
            style=paper,
        )
        return spread(cell, Text(), width)


def _prepare(
    store: ObjectStore,
    path: str,
    old: State | None,
    new: State | None,
    palette: Palette,
    split: bool,
) -> _Shown | str:
    try:
        diff = diff_states(store, old, new)
    except (Failure, OSError) as error:
        return str(error)
    if isinstance(diff, str):
        return diff
    shown = _Shown(diff, lexer_for(path), ({}, {}), {split: _lay_out(diff, split=split)})
    if len(diff.old) + len(diff.new) <= _COLOUR_WHOLE:
        for side, lines in enumerate((diff.old, diff.new)):
            shown.colours[side].update(enumerate(coloured(lines, shown.lexer, palette)))
    return shown


def _coloured_line(shown: _Shown, side: int, number: int, palette: Palette) -> Text:
    if number not in shown.colours[side]:
        line = (shown.diff.old, shown.diff.new)[side][number]
        shown.colours[side][number] = coloured([line], shown.lexer, palette)[0]
    return shown.colours[side][number]


def _lay_out(diff: Diff, *, split: bool) -> _Layout:
    rows: list[_Row] = []
    hunks: list[int] = []
    at = shift = 0

    def unchanged(end: int, lead: int, trail: int) -> None:
        hidden = end - at - lead - trail
        rows.extend((_SAME, n, n + shift) for n in range(at, at + lead if hidden > 1 else end))
        if hidden > 1:
            rows.append((_GAP, hidden, 0))
            rows.extend((_SAME, n, n + shift) for n in range(end - trail, end))

    for old_start, old_end, new_start, new_end in diff.edits:
        unchanged(old_start, _CONTEXT if hunks else 0, _CONTEXT)
        hunks.append(max(0, len(rows) - _CONTEXT))
        pairs = list(
            zip_longest(range(old_start, old_end), range(new_start, new_end), fillvalue=_ABSENT)
        )
        if split:
            rows += [(_BOTH, old, new) for old, new in pairs]
        else:
            rows += [(_OLD, old, new) for old, new in pairs[: old_end - old_start]]
            rows += [(_NEW, old, new) for old, new in pairs[: new_end - new_start]]
        at, shift = old_end, new_end - old_end
    unchanged(len(diff.old), _CONTEXT, 0)
    return _Layout(rows, hunks)
