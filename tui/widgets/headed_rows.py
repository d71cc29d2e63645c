"""A list with headings, of which the current one stays in view."""

from bisect import bisect_right

from textual import events
from textual.strip import Strip

from turnback.tui.widgets.rows import Rows


class HeadedRows(Rows):
    """A heading that has scrolled away covers the top row, unless the cursor is there."""

    def __init__(self, *, classes: str | None = None) -> None:
        super().__init__(classes=classes)
        self.headings: list[int] = []  # their rows, in order

    def heading_of(self, row: int) -> int | None:
        """The row of the heading that a row is under, or is. None above the first heading."""
        above = bisect_right(self.headings, row)
        return self.headings[above - 1] if above else None

    @property
    def _pinned(self) -> int | None:
        """The heading to draw over the top row, if that row's own has scrolled away."""
        top = self.scroll_offset.y
        heading = self.heading_of(top)
        return None if top in (heading, self.cursor) else heading

    def render_line(self, y: int) -> Strip:
        pinned = self._pinned if y == 0 else None
        return super().render_line(y if pinned is None else pinned - self.scroll_offset.y)

    def reveal_cursor(self) -> None:
        super().reveal_cursor()
        has_room = self.scrollable_content_region.height > 1
        if has_room and self.headings and self.cursor == self.scroll_offset.y:
            self.scroll_row_to_top(self.cursor - 1)

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is not None and offset.y == 0 and (pinned := self._pinned) is not None:
            event.prevent_default()
            self.move_to(pinned)
