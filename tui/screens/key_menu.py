"""Menus made of keys: all of a screen's, under `?`, and the choices under one key."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, NamedTuple

from rich.style import Style
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import Screen
from textual.widgets import Input, Static

from turnback.tui import keys
from turnback.tui.drawing.lines import plain, spread
from turnback.tui.screens.dialogs import Dialog, Menu
from turnback.tui.symbols import SYMBOLS
from turnback.tui.themes import palette_of
from turnback.tui.widgets.rows import Lines

WhyNot = Callable[[keys.Key], str]  # empty if the key can act now
_KEYS_WIDTH = 11


class _Row(NamedTuple):
    section: str
    pressed: str = ""
    text: str = ""  # a heading has none
    key: keys.Key | None = None  # nor has a symbol


class KeyMenu(Dialog[keys.Key]):
    BINDINGS = [
        Binding(key, f"step({rows})", show=False, priority=True)
        for key, rows in (("down,ctrl+n", 1), ("up,ctrl+p", -1), ("pagedown", 10), ("pageup", -10))
    ]

    def __init__(self, sections: Mapping[str, Sequence[keys.Key]], why_not: WhyNot) -> None:
        """A key that several sections have is listed in the first."""
        super().__init__("Keys", (), "↑ ↓ choose · enter runs it · esc closes")
        rows: dict[str, _Row] = {}
        for title, section in sections.items():
            for key in section:
                rows.setdefault(key.id, _Row(title, keys.reached_by(key), key.help, key))
        self._all = [*rows.values(), *(_Row("Symbols", *symbol) for symbol in SYMBOLS.items())]
        self._reasons = {row.key: why_not(row.key) for row in self._all if row.key}
        self._shown: list[_Row] = []
        self._typed: str | None = None
        self.input, self.rows = Input(placeholder="Type what you want to do"), Lines(id="keys")
        self.input.cursor_blink = self.rows.can_focus = False
        self._reason = Static(id="reason")

    @property
    def _key(self) -> keys.Key | None:
        return self._shown[self.rows.cursor].key if self._shown else None

    def compose(self) -> ComposeResult:
        with self.box:
            yield from (self.input, self.rows, self._reason)

    def on_mount(self) -> None:
        self.on_input_changed()

    def on_input_changed(self) -> None:
        if (typed := self.input.value.strip()) == self._typed:
            return
        self._typed, self._shown = typed, []
        for row in _matching(self._all, typed):
            if not self._shown or self._shown[-1].section != row.section:
                self._shown.append(_Row(row.section))
            self._shown.append(row)
        able = [at for at, row in enumerate(self._shown) if row.key and not self._reasons[row.key]]
        named = [at for at, row in enumerate(self._shown) if _is_named(row, typed)]
        self.rows.show(self._draw, ([at for at in named if at in able] or able or named or [1])[0])
        self.rows.scroll_row_to_top(0)
        self.rows.reveal_cursor()
        self.on_rows_moved()

    def on_rows_moved(self) -> None:
        reason = self._reasons[self._key] if self._key else ""
        self._reason.update(plain(reason if self._shown else "Nothing matches."), layout=False)

    def action_step(self, rows: int) -> None:
        at = max(1, min(self.rows.cursor + rows, len(self._shown) - 1))
        is_heading = self._shown and not self._shown[at].text
        self.rows.move_to(at + (1 if rows > 0 else -1) if is_heading else at)

    def on_input_submitted(self) -> None:
        self.on_input_changed()  # enter can outrun the message about the last letter
        self.on_rows_chosen()

    def on_rows_chosen(self) -> None:
        if self._key and not self._reasons[self._key] and self.is_active:
            self.dismiss(self._key)

    def _draw(self, width: int) -> list[Text]:
        palette, lines = palette_of(self.app), []
        for row in self._shown:
            is_idle = row.key and self._reasons[row.key]
            pressed = (
                f" {row.pressed:{_KEYS_WIDTH}} ",
                palette.faint if is_idle else palette.primary,
            )
            line = Text.assemble(pressed, (row.text, palette.faint if is_idle else ""))
            lines.append(
                spread(line if row.text else Text(row.section, Style(bold=True)), Text(), width)
            )
        return lines


def _matching(rows: list[_Row], typed: str) -> list[_Row]:
    """By their own words, else by their section's too, as "talk" or "symbols"."""

    def holds(*texts: str) -> bool:
        return all(word in " ".join(texts).lower() for word in typed.lower().split())

    own = [r for r in rows if holds(r.pressed, r.text, r.key.id if r.key else "")]
    return own or [row for row in rows if holds(row.section, row.text)]


def _is_named(row: _Row, typed: str) -> bool:
    starts_so = len(typed) > 1 and row.text.lower().startswith(typed.lower())
    return starts_so or (bool(typed) and row.pressed == typed)


async def show_keys(
    screen: Screen[Any], sections: Mapping[str, Sequence[keys.Key]], why_not: WhyNot
) -> None:
    focused = screen.focused

    async def run(key: keys.Key | None) -> None:
        if key:
            owner = focused if focused and hasattr(focused, f"action_{key.id}") else screen
            await screen.app.run_action(keys.action_of(key), screen if key.does else owner)

    screen.app.clear_notifications()
    await screen.app.push_screen(KeyMenu(sections, why_not), run)


def choices_under(
    name: str, title: str, why_not: WhyNot, press: Callable[[keys.Key], Awaitable[object]]
) -> Menu:
    """All are listed, so that each keeps its place."""
    choices = [key for key in keys.BY_ID.values() if key.under == name]
    idle = {index for index, key in enumerate(choices) if why_not(key)}
    return Menu(
        title,
        [key.help for key in choices],
        start=min(set(range(len(choices))) - idle, default=0),
        idle=idle,
        shortcuts="".join(key.letter for key in choices),
        then=lambda index: press(choices[index]),
    )
