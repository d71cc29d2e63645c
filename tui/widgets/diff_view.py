"""A diff of one file: side by side where there is room, else unified."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from rich.text import Text
from textual.content import Content

from turnback.storage.errors import Failure
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.state import Change, State, same
from turnback.storage.strings import one_line
from turnback.storage.text.diff import Diff, diff_of
from turnback.storage.text.hunks import Hunk
from turnback.storage.text.picked_lines import Line
from turnback.storage.threads import reading
from turnback.tui.drawing.diff_layout import Layout
from turnback.tui.drawing.lines import plain
from turnback.tui.themes import Palette
from turnback.tui.widgets.rows import Rows, run_later

if TYPE_CHECKING:
    from turnback.tui.drawing.diffs import DiffDrawing, Label


class Subject(NamedTuple):
    """What to show. With labels, its hunks have headings, and a cursor chooses among them."""

    path: str
    subtitle: str
    make: "Callable[[], tuple[Diff, Mapping[str, Label] | None] | str]"  # called in a thread
    key: Hashable = None  # the cursor keeps its place while this is the same
    at_last_hunk: bool = False


class LinesAtCursor(NamedTuple):
    """The lines on the cursor's row, or in the selection."""

    span: frozenset[Line] = frozenset()  # all of them
    changed: frozenset[Line] = frozenset()  # those that were added or removed


class DiffView(Rows):
    def __init__(self) -> None:
        super().__init__(classes="pane", has_cursor=False)
        self.subject: Subject | None = None  # once it is on screen
        self._drawing: DiffDrawing | None = None
        self._summary = ""
        self.selected_from: int | None = None  # the row at which a selection of lines began
        self.found: Sequence[re.Pattern[str]] = ()  # what a find highlights
        self._pan = 0
        self._is_pale = False  # whether rows on screen were drawn before their colours were known
        self._layout: Layout | None = None

    @property
    def hunk(self) -> Hunk | None:
        """The hunk that the cursor is in. None if the diff has no cursor."""
        if not (self._drawing and self._layout and self.has_cursor):
            return None
        return self._drawing.shown.hunks[self._layout.hunk_at(self.cursor)]

    @property
    def lines_at_cursor(self) -> LinesAtCursor:
        if not self._layout:
            return LinesAtCursor()
        return LinesAtCursor(*self._layout.lines_in(self._selected))

    @property
    def note_at_cursor(self) -> str:
        """The key of the note that the cursor is on, if it is on one."""
        if not (self._drawing and self._layout and self.has_cursor):
            return ""
        note = self._drawing.note_at(self._layout, self.cursor)
        return note.key if note else ""

    @property
    def line_at_cursor(self) -> int:
        """The cursor's line number in the new text, or else its hunk's first line. 0 for none."""
        if not (self._drawing and (hunk := self.hunk)):
            return 0
        shown = self._drawing.shown
        lines = (shown.number(1, at) for side, at in sorted(self.lines_at_cursor.span) if side)
        return next(lines, shown.first_line(hunk))

    @property
    def _selected(self) -> range:
        """The selected rows, cut to the cursor's hunk. With no selection, the cursor's row."""
        if self.selected_from is None or not self._layout:
            return range(self.cursor, self.cursor + 1)
        edges = [*self._starts, self.count][self._layout.hunk_at(self.cursor) :]
        first, last = sorted((self.selected_from, self.cursor))
        return range(max(first, edges[0]), min(last + 1, edges[1]))

    @property
    def _start_of_hunk(self) -> int:
        return (
            self._starts[self._layout.hunk_at(self.cursor)] if self._layout and self._starts else 0
        )

    def toggle_selection(self) -> None:
        self.refresh_bindings()
        self.selected_from = self.cursor if self.selected_from is None and self.has_cursor else None
        self.redraw()

    def move_to(self, index: int) -> None:
        super().move_to(index)
        if self.selected_from is not None:
            self.redraw()

    def go_to_id(self, name: str) -> None:
        """Goes to the hunk with this id, if it is shown."""
        for start in self._starts_of(name):
            self._go_to(start)

    def _starts_of(self, name: str) -> list[int]:
        """The first rows of the hunks with this id."""
        hunks = self._drawing.shown.hunks if self._drawing else ()
        return [start for start, hunk in zip(self._starts, hunks, strict=True) if hunk.id == name]

    def rows_with(self, lines: Collection[Line]) -> list[int]:
        return self._layout.rows_with(lines) if self._layout else []

    def centre_on(self, row: int) -> None:
        self.move_to(row)
        self.scroll_row_to_top(row - self.size.height // 2)

    @property
    def _starts(self) -> list[int]:
        """The first row of each hunk."""
        return self._layout.starts if self._layout else []

    def show(
        self, store: ObjectStore, path: str, old: State | None, new: State | None, sides: str
    ) -> None:
        run_later(self, partial(self.load, store, path, old, new, sides), "diff")

    async def load(
        self, store: ObjectStore, path: str, old: State | None, new: State | None, sides: str
    ) -> None:
        await self.load_subject(plain_subject(store, Change(path, old, new), sides))

    def show_subject(self, subject: Subject) -> None:
        run_later(self, partial(self.load_subject, subject), "diff")

    async def load_subject(self, subject: Subject) -> None:
        """Makes a diff in a thread and shows it. In the same subject, the cursor keeps its hunk."""
        drawing = await reading(_drawing_of, subject, self.palette, self.size.width)
        is_same = subject.key is not None and self.subject and self.subject.key == subject.key
        self.border_title = Content(one_line(subject.path))
        self.border_subtitle = Content(subject.subtitle)
        hunk, offset = self.hunk, self.cursor - self._start_of_hunk
        self._put(subject, drawing)
        if not is_same:
            self._pan, self.selected_from = 0, None
            self._go_to(self._starts[-1] if subject.at_last_hunk and self._starts else 0)
        elif hunk:
            for start in self._starts_of(hunk.id):
                self.move_to(start + offset)

    def show_summary(self, summary: str) -> None:
        self.workers.cancel_group(self, "diff")
        self.border_title = self.border_subtitle = None
        self._put(None, summary)

    def go_to_hunk(self, step: int) -> bool:
        """Goes to the next hunk, or with -1 the one before. Returns False if there is none."""
        starts, row = self._starts, self.cursor if self.has_cursor else self.scroll_offset.y
        stops = list(map(self._landing, starts))
        at = bisect_right(stops, row) if step > 0 else bisect_left(stops, row) - 1
        is_at_end = step > 0 and not self.has_cursor and row >= self.max_scroll_y
        if not 0 <= at < len(starts) or is_at_end:
            return False
        self._go_to(starts[at])
        return True

    def pan(self, columns: int) -> None:
        self._pan = max(0, self._pan + columns)
        self.redraw()

    def on_resize(self) -> None:
        was = self._layout
        hunk = was.hunk_at(self.cursor) if was else 0
        self._fit()
        if self.has_cursor and was and was.starts != self._starts:
            self._go_to(self._starts[hunk])

    def notify_style_update(self) -> None:
        super().notify_style_update()
        if self._drawing:
            self._drawing.use(self.palette)
            run_later(self, self._colour_ahead, "colour")

    def draw(self, index: int, width: int) -> Text:
        if self._drawing and self._layout:
            row = self._drawing.row(
                self._layout, index, pan=self._pan, width=width, found=self.found
            )
            if self.selected_from is not None and index in self._selected:
                return Text.assemble(("▌", self.palette.primary), row[1:], style=row.style)
            return row
        return plain(f" {self._summary}", self.palette.muted)

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        run_later(self, self._colour_ahead, "colour")

    def _put(self, subject: Subject | None, shown: "DiffDrawing | str") -> None:
        """Puts a diff on screen, or a sentence in its place."""
        self.subject = subject
        self._drawing, self._summary = (None, shown) if isinstance(shown, str) else (shown, "")
        self.has_cursor = self._drawing is not None and self._drawing.labels is not None
        self._fit()
        self.refresh_bindings()

    def _go_to(self, start: int) -> None:
        """Goes to the hunk that starts on this row, so that its change is on screen."""
        if (row := self._landing(start)) == start:
            self.move_to(row)
            self.scroll_row_to_top(row)
        else:
            self.centre_on(row)

    def _landing(self, start: int) -> int:
        """The row that the cursor lands on in the hunk that starts on this row."""
        return self._layout.landing(start) if self._layout and self.has_cursor else start

    def _fit(self) -> None:
        """Lays the diff out for the pane's width."""
        self._layout = self._drawing.layout(self.size.width) if self._drawing else None
        self.reset(len(self._layout.rows) if self._layout else 1)
        if self._layout:
            run_later(self, self._colour_ahead, "colour")

    async def _colour_ahead(self) -> None:
        """Works out the syntax colours of the rows near the view, which are first drawn plain."""
        drawing, top, page = self._drawing, self.scroll_offset.y, self.size.height
        every = self._layout.rows if self._layout else []
        rows = every[top : top + 3 * page] + every[max(0, top - page) : top]
        if drawing and (wanted := drawing.uncoloured(rows)):
            self._is_pale |= bool(drawing.uncoloured(rows[:page]))
            await self.wait_for_refresh()
            await reading(drawing.colour, wanted)
        if self._is_pale:
            self._is_pale = False
            self.redraw()


def _drawing_of(subject: Subject, palette: Palette, width: int) -> "DiffDrawing | str":
    """Makes and lays out a subject's diff, or returns the sentence to show instead. It blocks."""
    # Late: syntax colours are slow to import, and the main screen starts without them.
    from turnback.tui.drawing.diffs import DiffDrawing

    try:
        made = subject.make()
    except (Failure, OSError) as error:
        return str(error)
    if isinstance(made, str):
        return made
    diff, labels = made
    if not diff.hunks:
        return "The same on both sides"
    drawing = DiffDrawing(diff, subject.path, palette, labels)
    drawing.layout(width)
    return drawing


def plain_subject(store: ObjectStore, change: Change, sides: str, moved_from: str = "") -> Subject:
    """The subject for one file's change, with no headings and no cursor."""

    def make() -> tuple[Diff, None] | str:
        if change.is_recorded and same(change.before, change.after) and not moved_from:
            return "The same on both sides"
        diff = diff_of(store, change, moved_from)
        # Either side may be the one that moved it, so this only names the two paths.
        paths = f"path {moved_from} → {change.path}"
        hunks = [hunk._replace(about=paths) if hunk.is_move else hunk for hunk in diff.hunks]
        return diff._replace(hunks=hunks), None

    return Subject(change.path, sides, make)
