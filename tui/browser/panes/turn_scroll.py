"""Scrolls through a whole branch, and reads and lays out only the turns near the view."""

from collections.abc import Callable
from contextlib import suppress

from textual import events
from textual.geometry import Size
from textual.worker import Worker

from turnback.storage.errors import Failure
from turnback.storage.threads import reading
from turnback.tui.browser.panes.pages import Page, Pages
from turnback.tui.browser.panes.sheets import Look, Sheet, Sheets
from turnback.tui.widgets.rows import Rows

_SCREENS_AHEAD = 3  # laid out on each side of the view, while the pane has the focus
_TURNS_KEPT = 8  # on each side of those


class TurnScroll(Rows):
    """Whatever is laid out anew, the cursor stays on its text and on its row of the screen."""

    def __init__(self, turn_reached: Callable[[int], None]) -> None:
        """`turn_reached` is called at once, so that the very next key acts on the new turn."""
        super().__init__(classes="pane")
        self.pages: Pages | None = None
        self._sheets = Sheets()
        self._turn_reached = turn_reached
        self._filler: Worker[None] | None = None
        self._is_placing = False
        self._last_size = Size(60, 20)  # a hidden pane has none

    def look_of(self, number: int) -> Look:
        raise NotImplementedError

    def place_changed(self) -> None:
        """Called when the cursor has moved, or the lines around it have."""

    @property
    def number(self) -> int:
        """The number of the turn that the cursor is in, or 0."""
        return self._sheets.locate(self.cursor)[0] if self.pages else 0

    @property
    def row_in_turn(self) -> int:
        return self._sheets.locate(self.cursor)[1]

    @property
    def sheet(self) -> Sheet | None:
        return self._sheets.laid.get(self.number)

    @property
    def page(self) -> Page | None:
        return self.sheet.page if self.sheet else None

    @property
    def room(self) -> Size:
        """The pane's size, or while it is hidden, the size that it last had."""
        if self.width and self.size.height:
            self._last_size = Size(self.width, self.size.height)
        return self._last_size

    @property
    def shows_end(self) -> bool:
        return self.scroll_offset.y + self.room.height >= self.count - 1  # the last row is blank

    # Laying out

    async def _page(self, pages: Pages, number: int) -> Page:
        """A turn's entries, which are read again only if the branch was."""
        old = self._sheets.laid.get(number)
        return old.page if old and old.source is pages.source(number) else await pages.read(number)

    def _current_sheet(self, pages: Pages, number: int, look: Look) -> Sheet | None:
        """A turn's sheet, if it is laid out from the same reading and with the same look."""
        old = self._sheets.laid.get(number)
        return old if old and old.source is pages.source(number) and old.look == look else None

    async def _lay_out(self, pages: Pages, page: Page, look: Look) -> Sheet:
        """A turn's sheet, which is made in a thread unless the one at hand is up to date."""

        def work() -> Sheet:
            # Late: Markdown and syntax colours are slow to import, and the lists come first.
            from turnback.tui.browser.panes.laying_out import lay_out

            return lay_out(page, pages.source(page.key[1]), look)

        return self._current_sheet(pages, page.key[1], look) or await reading(work)

    def _near(self) -> range:
        """The turns to have laid out: those in view, and some more if the pane has the focus."""
        top, height = self.scroll_offset.y, self.room.height
        margin = _SCREENS_AHEAD * height if self.has_focus else 0
        first, last = min(top - margin, self.cursor), max(top + height - 1 + margin, self.cursor)
        return range(self._sheets.locate(first)[0], self._sheets.locate(last)[0] + 1)

    def _next_due(self) -> int | None:
        """The nearest turn that lacks an up-to-date sheet. Of two as near, it is the later."""
        if (pages := self.pages) is None:
            return None
        due = (n for n in self._near() if not self._current_sheet(pages, n, self.look_of(n)))
        return min(due, key=lambda n: abs(n - self.number - 0.1), default=None)

    def fill(self, *, afresh: bool = False) -> None:
        """Lays out what is missing or out of date near the view. `afresh` drops work under way."""
        if afresh and self._filler:
            self._filler.cancel()
        if (afresh or not self._filler or self._filler.is_finished) and self._next_due():
            self._filler = self.run_worker(self._fill, group="draw")

    async def _fill(self) -> None:
        """Lays out the turns near the view, nearest first, until none is missing."""
        with suppress(Failure, OSError):  # a subagent's file went; the next move tries again
            while (pages := self.pages) and (number := self._next_due()):
                look = self.look_of(number)
                sheet = await self._lay_out(pages, await self._page(pages, number), look)
                now = self.pages
                # A live turn may have grown again meanwhile, but this is its newest sheet.
                is_wanted = number == self._next_due() and look == self.look_of(number)
                if now and now.history is pages.history and is_wanted:
                    self._put(now, number, sheet)
        self._filler = None

    def _put(self, pages: Pages, number: int, sheet: Sheet) -> None:
        """Takes in one sheet and holds the reader's place, or stays at the end of a live turn."""
        sheets = self._sheets
        here, row = sheets.locate(self.cursor) if sheets.rows else (number, 0)
        from_top = self.cursor - self.scroll_offset.y
        follows = (
            here == number == pages.total and self._has_grown(number, sheet) and self.shows_end
        )
        if here == number:
            row = self._row_in_new_sheet(number, sheet, row)
        self.pages = pages
        sheets.set_total(pages.total)
        sheets.put(number, sheet)
        span = sheets.span(min(here, pages.total))
        cursor = span[min(row, len(span) - 1)]
        if follows:
            self._place(sheets.rows - 1, max(cursor - from_top, sheets.rows - self.room.height))
        else:
            self._place(cursor, cursor - from_top)

    def _has_grown(self, number: int, sheet: Sheet) -> bool:
        """Whether a sheet is a later reading of a turn that is, or just was, running."""
        old = self._sheets.laid.get(number)
        if old is None or old.source is sheet.source:
            return False
        return old.page.growing or sheet.page.growing

    def _row_in_new_sheet(self, number: int, sheet: Sheet, row: int) -> int:
        """The row of a turn's new sheet that shows the text which the cursor has on `row` now."""
        old, last = self._sheets.laid.get(number), len(sheet.lines) - 1
        if old is None:
            came_from_below = row > 0 and self.cursor == self._sheets.span(number)[-1]
            return last if came_from_below else row
        if old.look == sheet.look:
            return row
        return last if row == len(old.lines) - 1 else sheet.row_of(old.spot_at(row))

    def _place(self, cursor: int, top: int) -> None:
        """Moves the view on the app's own account, which the turn list does not follow."""
        assert self.pages
        sheets, self._is_placing = self._sheets, True
        self.count, self.cursor = sheets.rows, cursor
        # There is room below the last turn, so that it can stand at the top like any other.
        height = max(sheets.rows, sheets.span(self.pages.total).start + self.room.height)
        self.virtual_size = Size(0, height)
        self.scroll_row_to_top(top)
        self._is_placing = False
        near = self._near()
        sheets.keep(range(near.start - _TURNS_KEPT, near.stop + _TURNS_KEPT))
        self.redraw()
        self.place_changed()

    # Moving

    def move_to(self, index: int) -> None:
        before, self._is_placing = self.number, True
        super().move_to(index)
        self._is_placing = False
        self._moved_from(before)

    def _moved_from(self, turn: int) -> None:
        """Follows up a person's move: selects a new turn, and lays out what is near."""
        if self.number != turn:
            self._turn_reached(self.number)
            self.redraw()  # the rule of the cursor's turn stands out
        self.place_changed()
        self.fill()

    def step(self, rows: int) -> None:
        if self.pages:
            self.move_to(self._sheets.reach(self.cursor, self.cursor + rows))

    def turn_page(self, pages: int) -> None:
        """The text moves by a whole page, wherever on the screen the cursor is."""
        top, start = self.scroll_offset.y, self.cursor
        self.step(pages * max(1, self.room.height - 1))
        if self.pages:
            last_top = max(top, self.count - self.room.height)
            self._place(self.cursor, min(top + self.cursor - start, last_top))
            self.fill()

    def go_to_top(self) -> None:
        """Goes to the start of the cursor's turn, and from there to the start of the branch."""
        if self.pages:
            self.move_to(self.cursor - self.row_in_turn if self.row_in_turn else 0)

    def go_to_bottom(self) -> None:
        """Goes to the end of the cursor's turn, and from there to the end of the branch."""
        if self.pages:
            end = self._sheets.span(self.number)[-1]
            self.move_to(end if self.cursor < end else self.count - 1)

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        """The wheel and the scrollbar take the cursor along, and so the selected turn."""
        super().watch_scroll_y(old_value, new_value)
        if self.pages and self.size.height and not self._is_placing:
            before, top = self.number, round(new_value)
            self.cursor = min(max(self.cursor, top), top + self.size.height - 1, self.count - 1)
            self._moved_from(before)

    def on_resize(self, event: events.Resize) -> None:  # type: ignore[override]
        event.prevent_default()  # a list's own handler would move the text to give a margin
        if self.pages:  # the cursor stays in view as the composer grows
            top = max(self.scroll_offset.y, self.cursor + 1 - self.room.height)
            self._place(self.cursor, min(top, self.cursor))
            self.fill()

    def on_focus(self) -> None:
        self.fill()
