"""The sessions that need the person, above all else and whatever the list shows."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from rich.text import Text
from textual.widget import Widget

from turnback.storage.strings import one_line
from turnback.tui import keys, wording
from turnback.tui.drawing.lines import plain, spread
from turnback.tui.themes import palette_of

if TYPE_CHECKING:
    from turnback.engine.sessions.needs import Need

_MOST_ROWS = 3


class NeedsStrip(Widget):
    ALLOW_SELECT = False

    def __init__(self, clock: Callable[[], float]) -> None:
        super().__init__()
        self._clock, self.display = clock, False
        self.needs: Sequence[Need] = ()
        self._projects: Sequence[str] = ()

    def show(self, needs: "Sequence[Need]", projects: Sequence[str]) -> None:
        """`projects` has a name for each."""
        if (needs, projects) != (self.needs, self._projects):
            self.needs, self._projects = needs, projects
            self.display, self.styles.height = bool(needs), min(len(needs), _MOST_ROWS)
            self.refresh()
            self.refresh_bindings()

    async def on_click(self) -> None:
        await self.screen.run_action(keys.action_of(keys.BY_ID["answer"]))

    def render(self) -> Text:
        palette, width, rows = palette_of(self.app), self.size.width, list[Text]()
        hidden = len(self.needs[_MOST_ROWS:])
        is_typing = self.screen.has_class("-composing")
        hints = [
            "" if is_typing else f"{keys.way_to('answer')} goes there",
            "",
            f"{hidden} more" * bool(hidden),
        ]
        for need, project, hint in zip(self.needs, self._projects, hints, strict=False):
            ink = palette.warning if need.waits else palette.good
            left = Text.assemble(
                (f" {wording.symbol_of(need.branch) if not need.waits else '◉'} ", ink),
                (f"{wording.age(self._clock() - need.since):>3} ", palette.muted),
                plain(f"{one_line(project, width // 8)} · ", palette.muted),
                plain(one_line(need.branch.title, width // 4)),
                plain(f" {wording.wish(need)}", ink),
            )
            rows.append(spread(left, Text(f" {hint} ", palette.primary), width))
        return Text("\n", no_wrap=True).join(rows)
