"""Menus made of keys: all of a screen's, under `?`, and the choices under one key."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from rich.style import Style
from rich.text import Text
from textual.app import ComposeResult
from textual.screen import Screen
from textual.widgets import Input, Static

from turnback.tui import dispatch, keys
from turnback.tui.dispatch import Handlers
from turnback.tui.drawing.lines import plain, spread
from turnback.tui.screens.dialogs import Dialog, Menu
from turnback.tui.symbols import SYMBOLS
from turnback.tui.themes import palette_of
from turnback.tui.widgets.rows import Lines, stepping_keys

Sections = Mapping[str, Sequence[keys.Key]]  # by their headings
WhyNot = Callable[[str], str]  # as `TakesKeys.why_not`
_KEYS_WIDTH = 11


class _Row(NamedTuple):
    """A row of the menu: a key, a symbol with its meaning, or a section's heading."""

    section: str
    pressed: str = ""  # the keys to press, or the symbol
    text: str = ""  # empty for a heading
    key: keys.Key | None = None  # None for a heading or a symbol
    refusal: str = ""  # why the key cannot act now

    @property
    def can_run(self) -> bool:
        return self.key is not None and not self.refusal


class KeyMenu(Dialog[keys.Key]):
    """A screen's keys, narrowed by what is typed. It is dismissed with the key to run."""

    def __init__(self, sections: Sections, why_not: WhyNot) -> None:
        """A key that several sections have is listed in the first."""
        super().__init__("Keys", (), "↑ ↓ choose · enter runs it · esc closes")
        rows: dict[str, _Row] = {}
        for title, section in sections.items():
            for key in section:
                if key.id not in rows:
                    rows[key.id] = _Row(title, keys.reached_by(key), key.help, key, why_not(key.id))
        self._all = [*rows.values(), *(_Row("Symbols", *symbol) for symbol in SYMBOLS.items())]
        self._shown: list[_Row] = []
        self._typed: str | None = None
        self.input, self.rows = Input(placeholder="Type what you want to do"), Lines(id="keys")
        self.input.cursor_blink = self.rows.can_focus = False
        self._reason = Static(id="reason")

    @property
    def _at_cursor(self) -> _Row | None:
        return self._shown[self.rows.cursor] if self._shown else None

    def compose(self) -> ComposeResult:
        with self.box:
            yield from (self.input, self.rows, self._reason)

    def fixed_keys(self) -> Handlers:
        as_in_a_shell: Handlers = {
            "ctrl+n": partial(self._step, 1),
            "ctrl+p": partial(self._step, -1),
        }
        moves = stepping_keys(self._step) | as_in_a_shell
        return super().fixed_keys() | moves | {"enter": self._choose}

    def on_mount(self) -> None:
        self.on_input_changed()

    def on_input_changed(self) -> None:
        if (typed := self.input.value.strip()) == self._typed:
            return
        self._typed, self._shown = typed, _with_headings(_matching(self._all, typed))
        self.rows.show(self._draw, _likeliest(self._shown, typed))
        self.rows.scroll_row_to_top(0)
        self.rows.reveal_cursor()
        self.on_rows_moved()

    def on_rows_moved(self) -> None:
        row = self._at_cursor
        self._reason.update(plain(row.refusal if row else "Nothing matches."), layout=False)

    def _choose(self) -> None:
        self.on_input_changed()  # enter can outrun the message about the last letter
        self.on_rows_chosen()

    def on_rows_chosen(self) -> None:
        row = self._at_cursor
        if row and row.can_run and self.is_active:
            self.dismiss(row.key)

    def _step(self, rows: int) -> None:
        """Moves the cursor, and one row further if it would land on a heading."""
        self.on_input_changed()  # an arrow can outrun the message about the last letter
        at = max(1, min(self.rows.cursor + rows, len(self._shown) - 1))
        if self._shown and not self._shown[at].text:
            at += 1 if rows > 0 else -1
        self.rows.move_to(at)

    def _draw(self, width: int) -> list[Text]:
        return [spread(self._draw_row(row), Text(), width) for row in self._shown]

    def _draw_row(self, row: _Row) -> Text:
        if not row.text:
            return Text(row.section, Style(bold=True))
        palette, pressed = palette_of(self.app), f" {row.pressed:{_KEYS_WIDTH}} "
        if row.refusal:
            return Text.assemble((pressed, palette.faint), (row.text, palette.faint))
        return Text.assemble((pressed, palette.primary), row.text)


def _matching(rows: list[_Row], typed: str) -> list[_Row]:
    """The rows that hold every typed word. If none does, their headings count too, as "talk"."""

    def holds(*texts: str) -> bool:
        return all(word in " ".join(texts).lower() for word in typed.lower().split())

    own = [row for row in rows if holds(row.pressed, row.text, row.key.id if row.key else "")]
    return own or [row for row in rows if holds(row.section, row.text)]


def _with_headings(rows: list[_Row]) -> list[_Row]:
    """The rows, with a heading before the first of each section."""
    shown: list[_Row] = []
    for row in rows:
        if not shown or shown[-1].section != row.section:
            shown.append(_Row(row.section))
        shown.append(row)
    return shown


def _likeliest(rows: list[_Row], typed: str) -> int:
    """The row to put the cursor on: one that can run, and if possible one that `typed` names."""
    able = [at for at, row in enumerate(rows) if row.can_run]
    named = [at for at, row in enumerate(rows) if _is_named(row, typed)]
    best = [at for at in named if at in able] or able or named
    return best[0] if best else 1  # the row under the first heading


def _is_named(row: _Row, typed: str) -> bool:
    """Whether what was typed is the row's key, or the start of its text."""
    starts_so = len(typed) > 1 and row.text.lower().startswith(typed.lower())
    return starts_so or (bool(typed) and row.pressed == typed)


def choices_under(name: str, title: str, screen: Screen[Any], why_not: WhyNot) -> Menu:
    """The menu that an action such as `f` opens, which runs the chosen action on `screen`.

    A choice that cannot act now is listed too, so that each keeps its place.
    """
    choices = [key for key in keys.BY_ID.values() if key.under == name]
    idle = {index for index, key in enumerate(choices) if why_not(key.id)}
    return Menu(
        title,
        [key.help for key in choices],
        start=min(set(range(len(choices))) - idle, default=0),
        idle=idle,
        shortcuts="".join(key.letter for key in choices),
        then=lambda index: dispatch.run(screen, choices[index].id),
    )
