"""Two columns of text that scroll together."""

from collections.abc import Callable

from rich.text import Text
from textual.content import Content

from turnback.storage.strings import one_line
from turnback.storage.threads import reading
from turnback.tui.drawing.lines import plain, side_by_side
from turnback.tui.widgets.rows import Rows, run_later

Pairs = list[tuple[Text, Text]]


class Columns(Rows):
    DEFAULT_CSS = "Columns { scrollbar-gutter: stable; }"

    def __init__(self) -> None:
        super().__init__(classes="pane", has_cursor=False)
        self._make: Callable[[int], Pairs] = lambda _: []
        self._pairs: Pairs = []
        self._made_for = 0

    def show(self, make: Callable[[int], Pairs], title: str) -> None:
        """`make` is given a column's width, and runs in a thread."""
        self.border_title = Content(one_line(title))
        self._make, self._made_for = make, 0
        self.on_resize()

    def on_resize(self) -> None:
        if self.width and self.width != self._made_for:
            self._made_for = self.width
            run_later(self, self._fill, "fill")

    def draw(self, index: int, width: int) -> Text:
        left, right = (Text.assemble(" ", text) for text in self._pairs[index])
        return side_by_side(left, right, width, self.palette)

    async def _fill(self) -> None:
        try:
            self._pairs = await reading(self._make, (self.width - 1) // 2 - 2)
        except OSError as error:
            self._pairs = [(plain(str(error)), Text())]
        self.reset(len(self._pairs))
