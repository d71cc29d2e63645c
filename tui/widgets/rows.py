"""Lists drawn through the Line API: only the rows on screen are ever rendered."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any

from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual import events
from textual.cache import LRUCache
from textual.dom import DOMNode
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from turnback.tui.dispatch import Handlers, TakesKeys
from turnback.tui.themes import Palette, palette_of

_MARGIN = 2  # rows kept in view around the cursor


def run_later(
    node: DOMNode, work: Callable[[], Awaitable[None]], group: str, *, alone: bool = True
) -> None:
    """Starts work in a worker. With `alone`, earlier work of the same group is cancelled.

    It takes a function, since a coroutine that is cancelled before it starts prints a warning.
    """
    untyped: Any = work  # Textual's annotation admits only functions that never return
    if node.app.is_running:  # else its work is cancelled already, and the widgets are going
        # With no description, Textual takes the `repr` of the work, which can hold a whole branch.
        node.run_worker(untyped, group=group, description=group, exclusive=alone)


def stepping_keys(step: Callable[[int], None]) -> Handlers:
    """The keys that move through a list while a text field beside it has the focus."""
    rows_by_key = {"down": 1, "up": -1, "pagedown": 10, "pageup": -10}
    return {key: partial(step, rows) for key, rows in rows_by_key.items()}


def paging_keys(rows: "Rows") -> Handlers:
    """The keys that scroll a text while the choices under it have the focus."""
    return {"pagedown": partial(rows.turn_page, 1), "pageup": partial(rows.turn_page, -1)}


def number_keys(pick: Callable[[int], None]) -> Handlers:
    """The keys 1 to 9, which pick the choices of a numbered list. `pick` counts from 0."""
    return {str(index + 1): partial(pick, index) for index in range(9)}


class Rows(ScrollView, TakesKeys, can_focus=True):
    ALLOW_SELECT = False

    class Moved(Message):
        def __init__(self, rows: "Rows") -> None:
            super().__init__()
            self.rows = rows

        @property
        def control(self) -> "Rows":
            return self.rows

    class Chosen(Message):
        def __init__(self, rows: "Rows") -> None:
            super().__init__()
            self.rows, self.index = rows, rows.cursor

        @property
        def control(self) -> "Rows":
            return self.rows

    def __init__(
        self, *, id: str | None = None, classes: str | None = None, has_cursor: bool = True
    ) -> None:
        super().__init__(id=id, classes=classes)
        self.has_cursor = has_cursor  # without one, the keys scroll
        self.cursor = 0
        self.count = 0
        self._paper = Style()
        self._announced_size = Size(0, 0)
        self._strips: LRUCache[tuple[int, int], Strip] = LRUCache(512)

    @property
    def palette(self) -> Palette:
        return palette_of(self.app)

    @property
    def width(self) -> int:
        return self.scrollable_content_region.width

    @property
    def shows_cursor(self) -> bool:
        return self.has_cursor

    def draw(self, index: int, width: int) -> Text:
        raise NotImplementedError

    def reset(self, count: int, cursor: int | None = None) -> None:
        """Takes note that the rows have changed, and moves the cursor if one is given."""
        resized, self.count = count != self.count, count
        self.virtual_size = Size(0, count)
        if resized and self.styles.height and self.styles.height.is_auto:
            self.refresh(layout=True)
        self.cursor = min(self.cursor if cursor is None else cursor, max(0, count - 1))
        self.redraw()

    def redraw(self) -> None:
        self._strips.clear()
        self.refresh()

    def move_to(self, index: int) -> None:
        index = max(0, min(index, self.count - 1))
        moved = index != self.cursor
        self.refresh_line(self.cursor)
        self.refresh_line(index)
        self.cursor = index
        self.reveal_cursor()
        if moved:
            self.post_message(self.Moved(self))

    def reveal_cursor(self) -> None:
        """Scrolls just enough to show the cursor, with a margin where there is room."""
        height = self.scrollable_content_region.height
        margin = _MARGIN if height > 3 * _MARGIN else 0
        if height:
            self.scroll_row_to_top(
                max(
                    min(self.scroll_offset.y, self.cursor - margin),
                    self.cursor + margin + 1 - height,
                )
            )

    def scroll_row_to_top(self, row: int) -> None:
        self.scroll_to(y=max(0, row), animate=False, immediate=True, force=True)

    def step(self, rows: int) -> None:
        """Moves the cursor by this many rows, or scrolls a list that has no cursor."""
        if self.has_cursor:
            self.move_to(self.cursor + rows)
        else:
            self.scroll_row_to_top(self.scroll_offset.y + rows)

    def render_lines(self, crop: Region) -> list[Strip]:
        self._paper = self.rich_style  # slow to work out, so once a frame and not once a line
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        index, width = self.scroll_offset.y + y, self.width
        if index >= self.count:
            return Strip.blank(width, self._paper)
        if (strip := self._strips.get((index, width))) is None:
            text = self.draw(index, width)
            strip = Strip(text.render(self.app.console)).apply_style(
                self._paper + self.app.console.get_style(text.style)
            )
            strip = self._strips[index, width] = strip.adjust_cell_length(width, self._paper)
        if index != self.cursor or not self.shows_cursor:
            return strip
        style = self.palette.cursor if self.has_focus else self.palette.resting_cursor
        return Strip(Segment.apply_style(strip, post_style=style), width)

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._strips.clear()

    def on_mount(self) -> None:
        signal = self.screen.screen_layout_refresh_signal
        signal.subscribe(self, self._announce_size, immediate=True)

    def _announce_size(self, _screen: object) -> None:
        """Posts the Resize that Textual leaves out if it comes in one frame with a scroll."""
        if self.outer_size != self._announced_size:
            self._announced_size = self.outer_size
            self.post_message(events.Resize(self.outer_size, self.virtual_size))

    def on_resize(self) -> None:
        if self.shows_cursor:
            self.reveal_cursor()

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if self.has_cursor and offset and (index := self.scroll_offset.y + offset.y) < self.count:
            again = index == self.cursor
            self.move_to(index)
            if again or self.chosen_by_one_click(index):
                self.choose()

    def chosen_by_one_click(self, index: int) -> bool:
        """Whether one click opens this row. Otherwise it takes a click on the selected row."""
        return False

    def handlers(self) -> Handlers:
        return {
            "down": partial(self.step, 1),
            "up": partial(self.step, -1),
            "page_down": partial(self.turn_page, 1),
            "page_up": partial(self.turn_page, -1),
            "top": self.go_to_top,
            "bottom": self.go_to_bottom,
            "choose": self.choose,
        }

    def turn_page(self, pages: int) -> None:
        self.step(pages * max(1, self.size.height - 1))

    def go_to_top(self) -> None:
        self.step(-self.count)

    def go_to_bottom(self) -> None:
        self.step(self.count)

    def choose(self) -> None:
        if 0 <= self.cursor < self.count:
            self.post_message(self.Chosen(self))


class Lines(Rows):
    """Rows that a function makes for a given width."""

    def __init__(
        self,
        make: Callable[[int], Sequence[Text]] = lambda _: (),
        *,
        id: str | None = None,
        classes: str | None = None,
        has_cursor: bool = True,
    ) -> None:
        super().__init__(id=id, classes=classes, has_cursor=has_cursor)
        self._make = make
        self._lines: Sequence[Text] = ()
        self._made_for = -1

    def show(self, make: Callable[[int], Sequence[Text]], cursor: int | None = None) -> None:
        self._make, self._made_for = make, self.width
        self._lines = make(self.width or 60)
        self.reset(len(self._lines), cursor)

    def on_mount(self) -> None:
        self.show(self._make)

    def on_resize(self) -> None:
        if self.width != self._made_for:
            self.show(self._make)

    def draw(self, index: int, width: int) -> Text:
        return self._lines[index]
