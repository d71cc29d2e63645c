"""The sessions that need the person, above all else and whatever the list shows."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from rich.text import Text
from textual.geometry import Size
from textual.widget import Widget

from turnback.storage.strings import one_line
from turnback.tui import dispatch, keys, wording
from turnback.tui.drawing.lines import folded, plain, spread
from turnback.tui.themes import palette_of

if TYPE_CHECKING:
    from turnback.engine.sessions.needs import Need

_MOST_NEEDS = 3
_SPARE_ROWS = 4  # shared by the requests that do not fit beside their titles
_INDENT = " " * 7  # up to the project's name


class NeedsStrip(Widget):
    ALLOW_SELECT = False

    def __init__(self, clock: Callable[[], float]) -> None:
        super().__init__()
        self._clock, self.display = clock, False
        self.needs: Sequence[Need] = ()
        self._projects: Sequence[str] = ()
        self._visited: Need | None = None
        self._spare_rows = _SPARE_ROWS

    def show(self, needs: "Sequence[Need]", projects: Sequence[str], *, brief: bool) -> None:
        """Lists these needs, each with its name in `projects`. With `brief`, each gets one row."""
        spare_rows = 0 if brief else _SPARE_ROWS
        if (needs, projects, spare_rows) != (self.needs, self._projects, self._spare_rows):
            if {need.key for need in needs} - {need.key for need in self.needs}:
                self._visited = None  # a newcomer may be the most urgent
            self.needs, self._projects, self.display = needs, projects, bool(needs)
            self._spare_rows = spare_rows
            self.refresh(layout=True)
            self.refresh_bindings()

    def visit_next(self) -> "Need | None":
        """The need to go to now. Each call gives the one after, and then the first again."""
        self._visited = self.needs[self._next] if self.needs else None
        self.refresh(layout=True)
        return self._visited

    @property
    def _next(self) -> int:
        """The index of the need that the key goes to next."""
        listed = [need.key for need in self.needs]
        if self._visited is None or self._visited.key not in listed:
            return 0
        return (listed.index(self._visited.key) + 1) % len(listed)

    async def on_click(self) -> None:
        await dispatch.run(self.screen, "answer")

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self._rows(width))

    def render(self) -> Text:
        return Text("\n", no_wrap=True).join(self._rows(self.size.width))

    def _rows(self, width: int) -> list[Text]:
        rows, spare = list[Text](), self._spare_rows
        for at in range(min(len(self.needs), _MOST_NEEDS)):
            first, *more = self._rows_of(at, width, spare)
            rows += [first, *more]
            spare -= len(more)
        return rows

    def _rows_of(self, at: int, width: int, spare: int) -> list[Text]:
        """Draws one need in a row. A long request gets up to `spare` more rows below the title."""
        need, palette = self.needs[at], palette_of(self.app)
        ink = palette.warning if need.waits else palette.good
        title = Text.assemble(
            (f" {wording.symbol_of(need.branch) if not need.waits else '◉'} ", ink),
            (f"{wording.age(self._clock() - need.since):>3} ", palette.muted),
            plain(f"{one_line(self._projects[at], width // 8)} · ", palette.muted),
            plain(f"{one_line(need.branch.title, width // 4)} "),
        )
        hint = Text(f" {self._hint(at)} ", palette.primary)
        wish = wording.wish(need)[: width * (_SPARE_ROWS + 1)]
        kind, colon, request = wish.partition(": ")
        whole = title + plain(wish, ink)
        fits = whole.cell_len + hint.cell_len <= width
        if self.screen.has_class("-composing") and at == self._next:
            hint = Text()  # the key would be typed
        if fits or not (need.waits and request and spare):
            return [spread(whole, hint, width)]
        below = _cut_to(plain(request, ink), width - len(_INDENT) - 1, spare)
        first = spread(title + plain(kind + colon, ink), hint, width)
        return [first, *(Text(_INDENT) + row for row in below)]

    def _hint(self, at: int) -> str:
        """The text at the end of a need's row: the key that goes there, or how many are hidden."""
        if at == self._next:
            return f"{keys.way_to('answer')} goes there"
        hidden = len(self.needs) - _MOST_NEEDS
        return f"{hidden} more" if hidden > 0 and at == _MOST_NEEDS - 1 else ""


def _cut_to(text: Text, width: int, most: int) -> list[Text]:
    """Wraps a text into at most so many rows. The last ends in an ellipsis if there was more."""
    rows = list(folded(text, width))
    if len(rows) > most:
        rows[most - 1] = spread(rows[most - 1], Text("…", text.style), width)
    return rows[:most]
