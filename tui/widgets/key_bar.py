"""The bottom line: the keys that apply now, and any work in progress."""

from collections.abc import Callable, Iterable

from rich.text import Text
from textual import events
from textual.widget import Widget

from turnback.tui import dispatch, keys
from turnback.tui.drawing.lines import plain, spread
from turnback.tui.themes import palette_of

_ALWAYS = ("close", "help")  # these keep their place however narrow the screen is


class KeyBar(Widget):
    ALLOW_SELECT = False

    def __init__(self, applicable: Callable[[], Iterable[keys.Key]]) -> None:
        super().__init__()
        self.applicable = applicable
        self.activity = ""

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())

    def report(self, activity: str) -> None:
        """Shows what is in progress at the right of the footer. An empty text clears it."""
        self.activity = activity
        self.refresh()

    def on_click(self, event: events.Click) -> None:
        if name := event.style.meta.get("key"):
            self.app.simulate_key(dispatch.key_for(self.screen, name))

    def render(self) -> Text:
        """Draws as many keys as fit, in their order, and always those for closing and the menu."""
        palette = palette_of(self.app)
        shown: dict[str, keys.Key] = {}
        for key in self.applicable():
            pressed = keys.written(dispatch.key_for(self.screen, key.id))
            shown.setdefault(pressed, key)  # of two on one key, the first acts
        hints = {
            key.id: Text.assemble(
                (f" {name} ", palette.primary),
                (f"{key.label} ", palette.muted),
                meta={"key": key.id},
            )
            for name, key in shown.items()
            if name and key.label
        }
        activity = plain(f" {self.activity} " if self.activity else "", palette.warning)
        left, right = Text(), Text.assemble(activity, *(hints.pop(name, "") for name in _ALWAYS))
        for hint in hints.values():
            if left.cell_len + hint.cell_len + right.cell_len > self.size.width:
                break
            left.append_text(hint)
        return spread(left, right, self.size.width)
