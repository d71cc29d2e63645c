"""Small questions: a line of text, or one of a few choices."""

from collections.abc import Awaitable, Callable, Container, Sequence
from functools import partial
from string import digits
from typing import TypeVar

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Input

from turnback.storage.strings import one_line
from turnback.tui.dispatch import Handlers, TakesKeys
from turnback.tui.drawing.lines import plain, spread, wrapped
from turnback.tui.themes import palette_of
from turnback.tui.widgets.rows import Lines, Rows, paging_keys

T = TypeVar("T")
_MENU_HINT = "enter or its key chooses · esc cancels"
_SHORTCUTS = "123456789abcdef"


class Dialog(ModalScreen[T | None], TakesKeys):
    """A box over a screen, with its keys on its border. Backing out dismisses it with None."""

    def __init__(self, title: str, told: Sequence[str], hint: str) -> None:
        super().__init__()
        self.box = Vertical(classes="box")
        self.box.border_title, self.box.border_subtitle = Content(one_line(title)), hint
        self.told = Lines(
            lambda width: wrapped("\n".join(told), width), id="told", has_cursor=False
        )
        self.told.display, self.told.can_focus = bool(told), False

    def handlers(self) -> Handlers:
        return {"close": self.close}

    def fixed_keys(self) -> Handlers:
        """The border promises that esc backs out, so it does wherever the config puts `close`."""
        return {"escape": self.close, "ctrl+c": self.close}

    def close(self) -> None:
        self.dismiss(None)


class Ask(Dialog[str]):
    def __init__(self, title: str, value: str = "", told: Sequence[str] = ()) -> None:
        super().__init__(title, told, "enter ok · esc cancel")
        self.input = Input(value)
        self.input.cursor_blink = False

    def compose(self) -> ComposeResult:
        with self.box:
            yield self.told
            yield self.input

    def fixed_keys(self) -> Handlers:
        return super().fixed_keys() | {"enter": lambda: self.dismiss(self.input.value.strip())}


class Menu(Dialog[int]):
    def __init__(
        self,
        title: str,
        choices: Sequence[str],
        told: Sequence[str] = (),
        start: int = 0,
        idle: Container[int] = (),
        shortcuts: str = _SHORTCUTS,
        destructive: int | None = None,
        then: Callable[[int], Awaitable[object]] | None = None,
    ) -> None:
        """`idle` are the choices that cannot act now. `then` is done before the next key is read.

        The `destructive` one is x in every dialog. The cursor then starts on the first other
        choice, which must be the one that leaves things as they are, and that is n.
        """
        if destructive is not None:
            start = int(destructive == 0)
            named = {destructive: "x", start: "n"}
            shortcuts = "".join(named.get(index, key) for index, key in enumerate(shortcuts))
        super().__init__(title, told, _MENU_HINT if shortcuts else "enter chooses · esc cancels")
        self.told.add_class("-with-choices")
        self.labels, self.start, self.idle = choices, start, idle
        self.destructive, self._then = destructive, then
        self.shortcuts = shortcuts[: len(choices)]
        # A choice's number works too, where a letter is shown in its place.
        self._by_key = {
            key: index
            for names in (digits[1:][: len(self.shortcuts)], self.shortcuts)
            for index, key in enumerate(names)
        }
        self.choices = Lines()

    def compose(self) -> ComposeResult:
        with self.box:
            yield self.told
            yield self.choices

    def on_mount(self) -> None:
        palette, rows = palette_of(self.app), []
        for index, label in enumerate(self.labels):
            shortcut = (f"{self.shortcuts[index : index + 1]:2}", palette.primary)
            idle = index in self.idle
            ink = palette.bad if index == self.destructive else ""
            text = plain(f"({label})", palette.faint) if idle else plain(label, ink)
            rows.append(Text.assemble(shortcut, text))
        self.choices.show(lambda width: [spread(row, Text(), width) for row in rows], self.start)

    def on_screen_resume(self) -> None:
        self.call_after_refresh(self._offer_scrolling)

    def _offer_scrolling(self) -> None:
        if self.told.display and self.told.max_scroll_y:
            self.box.border_subtitle = f"pgup pgdn scroll · {_MENU_HINT}"

    def on_rows_chosen(self, event: Rows.Chosen) -> None:
        self.app.call_later(self._pick, event.index)

    def handlers(self) -> Handlers:
        return super().handlers() | {"choose": partial(self._pick, self.choices.cursor)}

    def fixed_keys(self) -> Handlers:
        shortcuts: Handlers = {key: partial(self._pick, at) for key, at in self._by_key.items()}
        shortcuts["enter"] = partial(self._pick, self.choices.cursor)
        paging = paging_keys(self.told if self.told.display else self.choices)
        return super().fixed_keys() | shortcuts | paging

    async def _pick(self, index: int) -> None:
        if self.is_active:
            self.dismiss(index)
            if self._then:
                await self._then(index)


class Reading(Dialog[None]):
    def __init__(self, title: str, make: Callable[[int], Sequence[Text]]) -> None:
        super().__init__(title, (), "j k scroll · esc closes")
        self.lines = Lines(make, has_cursor=False)

    def compose(self) -> ComposeResult:
        with self.box:
            yield self.lines
