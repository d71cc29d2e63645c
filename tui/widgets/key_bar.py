"""The bottom line: the keys that apply now, and any work in progress."""

from collections.abc import Callable

from rich.text import Text
from textual.widget import Widget

from turnback.tui import keys
from turnback.tui.drawing.lines import plain, spread
from turnback.tui.themes import palette_of


class KeyBar(Widget):
    def __init__(self, applies: Callable[[str], bool] = lambda _: True) -> None:
        super().__init__()
        self.applies = applies
        self.activity = ""

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())

    def report(self, activity: str) -> None:
        self.activity = activity
        self.refresh()

    def render(self) -> Text:
        palette = palette_of(self.app)

        def hint(key: str, label: str) -> Text:
            return Text.assemble(
                (f" {keys.spelled(key)} ", palette.primary), (f"{label} ", palette.muted)
            )

        active: dict[str, Text] = {}
        for _, binding, *_ in self.screen.active_bindings.values():
            if (
                binding.id in keys.BY_ID
                and (binding.show or binding.id == "help")
                and self.applies(binding.id)
            ):
                active.setdefault(binding.id, hint(binding.key, binding.description or "help"))
        right = active.pop("help", Text())
        if self.activity:
            right = Text.assemble(plain(f" {self.activity} ", palette.warning), right)
        left = Text()
        for name in filter(active.__contains__, keys.BY_ID):
            if left.cell_len + active[name].cell_len + right.cell_len <= self.size.width:
                left.append_text(active[name])
            else:
                break
        return spread(left, right, self.size.width)
