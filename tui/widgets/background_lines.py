"""Text that is slow to lay out, in one column or in two that scroll together."""

from collections.abc import Callable, Sequence

from rich.text import Text
from textual.content import Content

from turnback.storage.errors import Failure, explain
from turnback.storage.strings import one_line
from turnback.storage.threads import reading
from turnback.tui.drawing.lines import side_by_side, wrapped
from turnback.tui.widgets.rows import Rows, run_later

Made = Sequence[Text | tuple[Text, Text]]


class BackgroundLines(Rows):
    DEFAULT_CSS = "BackgroundLines { scrollbar-gutter: stable; }"

    def __init__(self, *, id: str | None = None, opens_at_end: bool = False) -> None:
        super().__init__(id=id, classes="pane", has_cursor=False)
        self._opens_at_end = opens_at_end
        self._make: Callable[[int], Made] = lambda _: []
        self._lines: Made = []
        self._made_for = 0

    def show(self, make: Callable[[int], Made], title: str) -> None:
        """Shows the lines that `make` gives for a width. It runs in a thread, once on screen."""
        self.border_title = Content(one_line(title))
        self._make, self._made_for = make, 0
        self.on_resize()

    def on_resize(self) -> None:
        if self.width and self.width != self._made_for:
            self._made_for = self.width
            run_later(self, self._fill, "fill")

    def draw(self, index: int, width: int) -> Text:
        if isinstance(line := self._lines[index], Text):
            return line
        left, right = (Text.assemble(" ", text) for text in line)
        return side_by_side(left, right, width, self.palette)

    async def _fill(self) -> None:
        try:
            self._lines = await reading(self._make, self._made_for)
        except (Failure, OSError) as error:
            self._lines = wrapped(explain(error), self._made_for, indent=" ")
        self.reset(len(self._lines))
        if self._opens_at_end:
            self.call_after_refresh(self.go_to_bottom)
