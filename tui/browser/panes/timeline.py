"""A project's timeline, which takes the place of Turns while the project's own row is selected."""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from operator import attrgetter
from typing import TYPE_CHECKING

from rich.text import Text
from textual.content import Content
from textual.message import Message

from turnback.storage.strings import one_line
from turnback.tui.browser.panes.list_pane import ListPane
from turnback.tui.drawing.timeline import Counted, timeline_row

if TYPE_CHECKING:
    from turnback.engine.files.timeline.entries import Entry

_AROUND = 12  # rows on each side of the view that are counted too


class TimelineList(ListPane):
    class Scrolled(Message):
        """Other rows have come into view."""

    def __init__(self, clock: Callable[[], float]) -> None:
        super().__init__("Timeline")
        self._clock = clock
        self.project = ""
        self.is_loaded = False
        self.entries: Sequence[Entry] = ()  # oldest first
        self.marked: Entry | None = None  # the one that a span of changes reaches to
        self._counts: Mapping[str, Counted] = {}  # by key

    @property
    def entry(self) -> "Entry | None":
        """The entry under the cursor."""
        return self.entries[self.cursor] if self.entries else None

    @property
    def near_view(self) -> "Sequence[Entry]":
        top = self._top
        return self.entries[max(0, top - _AROUND) : top + self.size.height + _AROUND]

    @property
    def _top(self) -> int:
        """The first row in view. A hidden list has not scrolled, so there it is the cursor."""
        return self.scroll_offset.y if self.size.height else self.cursor

    def index_of(self, entry: "Entry") -> int:
        """An entry's row, or if it is not listed, the row at which its time falls."""
        return _index_in(self.entries, entry)

    def await_project(self, project: str, name: str) -> None:
        """Empties the list while another project's timeline is being read."""
        self.project, self.is_loaded = project, False
        self.entries, self.marked, self._counts = (), None, {}
        self.border_title = Content(f"Timeline · {one_line(name)}")
        self.reset(0)

    def show(self, entries: "Sequence[Entry]", *, follow: bool) -> None:
        """Lists entries, keeping the cursor on its own. With `follow`, it stays on the last row."""
        was, height = self.entry, self.scrollable_content_region.height
        from_top, showed_end = self.cursor - self._top, self._top + height >= self.count
        goes_to_end = was is None or (follow and self.cursor == self.count - 1)
        cursor = _index_in(entries, was) if was and not goes_to_end else max(0, len(entries) - 1)
        self.entries, self.is_loaded = entries, True
        self.reset(len(entries), cursor)
        if goes_to_end or showed_end:
            self.scroll_row_to_top(min(len(entries) - height, cursor))
        else:
            self.scroll_row_to_top(cursor - from_top)

    def show_counts(self, counts: Mapping[str, Counted]) -> None:
        self._counts = counts
        self.redraw()

    def go_to_turn(self, key: str) -> None:
        """Moves the cursor to a turn's row. It stays if that turn ran in another project."""
        found = (index for index, entry in enumerate(self.entries) if entry.key == key)
        self.move_to(next(found, self.cursor))

    def toggle_mark(self) -> None:
        is_marked = self.marked and self.entry and self.marked.key == self.entry.key
        self.marked = None if is_marked else self.entry
        self.redraw()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self.post_message(self.Scrolled())

    def on_resize(self) -> None:
        self.post_message(self.Scrolled())

    def draw(self, index: int, width: int) -> Text:
        entry = self.entries[index]
        before = self.entries[index - 1].time if index else self._clock()
        is_marked = self.marked is not None and self.marked.key == entry.key
        counted = self._counts.get(entry.key)
        return timeline_row(entry, counted, before, width, self.palette, is_marked=is_marked)


def _index_in(entries: "Sequence[Entry]", entry: "Entry") -> int:
    """An entry's index, or if it is not among these, the index at which its time falls."""
    by_time = min(bisect_left(entries, entry.time, key=attrgetter("time")), len(entries) - 1)
    if entries and entries[by_time].key == entry.key:
        return by_time
    return next((at for at, other in enumerate(entries) if other.key == entry.key), max(0, by_time))
