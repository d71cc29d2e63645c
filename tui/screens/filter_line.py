"""A line at the bottom that filters a list of the screen behind it, as the person types."""

from collections.abc import Awaitable, Callable

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.screen import ModalScreen
from textual.widgets import Input, Static

from turnback.tui.widgets.rows import Rows

_EXAMPLE = "words project:shop branch:fix tag:x status:stopped since:7d"
_KEYS = " enter keep  esc clear "


class FilterLine(ModalScreen[None]):
    DEFAULT_CSS = """
    FilterLine Horizontal { dock: bottom; height: 1; background: $surface; }
    FilterLine Static { width: auto; color: $foreground 62%; }
    FilterLine #label { color: $primary; text-style: bold; }
    FilterLine Input { width: 1fr; }
    """
    BINDINGS = [
        Binding("escape,ctrl+c", "clear", show=False),
        *(
            Binding(key, f"step({rows})", show=False)
            for key, rows in (("down", 1), ("up", -1), ("pagedown", 10), ("pageup", -10))
        ),
    ]

    def __init__(self, text: str, rows: Rows, apply: Callable[[str], Awaitable[None]]) -> None:
        super().__init__()
        self.styles.background = "transparent"  # the app's own rule for screens outranks the above
        self._rows, self._apply, self._applied = rows, apply, text
        self._input = Input(text, placeholder=_EXAMPLE)
        self._input.cursor_blink = False

    def compose(self) -> ComposeResult:
        yield Horizontal(Static(" Filter", id="label"), self._input, Static(_KEYS))

    async def on_input_changed(self) -> None:
        """It takes the text as it is by now, so fast typing skips the states in between."""
        if (text := self._input.value.strip()) != self._applied:
            self._applied = text
            await self._apply(text)

    async def on_input_submitted(self) -> None:
        await self.on_input_changed()
        if self.is_active:
            self.dismiss()

    async def action_clear(self) -> None:
        self._input.value = ""
        await self.on_input_submitted()

    def action_step(self, rows: int) -> None:
        self._rows.step(rows)
