"""A line at the bottom that filters or searches the screen behind it, as the person types."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.screen import ModalScreen
from textual.widgets import Input, Static

from turnback.tui.dispatch import Handlers, TakesKeys
from turnback.tui.widgets.rows import stepping_keys


class Wording(NamedTuple):
    label: str = "Filter"
    example: str = "words project:shop branch:fix model:opus tag:x status:stopped since:7d"
    keys: str = "enter keep  esc clear"


class FilterLine(ModalScreen[None], TakesKeys):
    DEFAULT_CSS = """
    FilterLine Horizontal { dock: bottom; height: 1; background: $surface; }
    FilterLine Static { width: auto; color: $foreground 62%; }
    FilterLine #label { color: $primary; text-style: bold; }
    FilterLine Input { width: 1fr; }
    """

    def __init__(
        self,
        text: str,
        step: Callable[[int], None],
        apply: Callable[[str], Awaitable[None]],
        wording: Wording,
    ) -> None:
        super().__init__()
        self.styles.background = "transparent"  # the app's own rule for screens outranks the above
        self._step, self._apply, self._applied, self._wording = step, apply, text, wording
        self._input = Input(text, placeholder=wording.example)
        self._input.cursor_blink = False

    def compose(self) -> ComposeResult:
        label, _, keys = self._wording
        yield Horizontal(Static(f" {label}", id="label"), self._input, Static(f" {keys} "))

    async def on_input_changed(self) -> None:
        """Applies the text as it is by now, so that fast typing skips the states in between."""
        if (text := self._input.value.strip()) != self._applied:
            self._applied = text
            await self._apply(text)

    async def _keep(self) -> None:
        """Closes the line, and leaves the filter or the find on."""
        await self.on_input_changed()
        if self.is_active:
            self.dismiss()

    def fixed_keys(self) -> Handlers:
        closing: Handlers = {"enter": self._keep, "escape": self._clear, "ctrl+c": self._clear}
        return stepping_keys(self._step) | closing

    async def _clear(self) -> None:
        """Ends the filter or the find, and closes the line."""
        self._input.value = ""
        await self._keep()
