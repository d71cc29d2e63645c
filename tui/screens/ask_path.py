"""Asking for a file, with the paths that match what is typed so far."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from heapq import nsmallest

from rich.text import Text
from textual.app import ComposeResult
from textual.widgets import Input

from turnback.storage.errors import Failure, explain
from turnback.storage.threads import reading
from turnback.tui.dispatch import Handlers
from turnback.tui.drawing.lines import plain
from turnback.tui.screens.dialogs import Dialog
from turnback.tui.themes import palette_of
from turnback.tui.widgets.rows import Lines, Rows, run_later

_SHOWN = 12
Paths = dict[str, str]  # each with a remark; of two that match as well, the earlier comes first


class AskPath(Dialog[str]):
    """Asks for a path, offering those from each of `sources`. Any other can be typed too."""

    DEFAULT_CSS = f"AskPath #matches {{ min-height: {_SHOWN}; }}"

    def __init__(self, title: str, sources: Sequence[Callable[[], Awaitable[Paths]]]) -> None:
        super().__init__(title, (), "↑ ↓ choose · tab completes · enter opens · esc cancels")
        self._sources, self._paths = sources, Paths()
        self._matches: list[str] = []
        self._matched: str | None = None
        self.input, self.rows = (
            Input(placeholder="Type any parts of the file's path"),
            Lines(id="matches"),
        )
        self.input.cursor_blink = self.rows.can_focus = False

    def compose(self) -> ComposeResult:
        with self.box:
            yield self.input
            yield self.rows

    def on_mount(self) -> None:
        run_later(self, self._gather, "gather")

    def on_input_changed(self) -> None:
        run_later(self, self._match, "match")

    async def _accept(self) -> None:
        if self._matched != self.input.value:
            await self._match()
        if self.is_active:
            self.dismiss(self._matches[self.rows.cursor] if self._matches else self.input.value)

    def on_rows_chosen(self, event: Rows.Chosen) -> None:
        if self._matches:
            self.dismiss(self._matches[event.index])

    def fixed_keys(self) -> Handlers:
        down, up = partial(self.rows.step, 1), partial(self.rows.step, -1)
        moves: Handlers = {"down": down, "ctrl+n": down, "up": up}
        return super().fixed_keys() | moves | {"tab": self._complete, "enter": self._accept}

    async def _complete(self) -> None:
        if self._matched != self.input.value:
            await self._match()
        if self._matches:
            self.input.value = self._matches[self.rows.cursor]
            self.input.action_end()

    async def _gather(self) -> None:
        for source in self._sources:
            try:
                self._paths = self._paths | await source()
            except (Failure, OSError) as error:
                self.notify(explain(error), severity="warning", markup=False)
            await self._match()

    async def _match(self) -> None:
        """Lists the paths that match the typed text. If that is the same, so is the cursor."""
        typed, paths, muted = self.input.value, self._paths, palette_of(self.app).muted
        matches = await reading(best_matches, list(paths), typed)
        if typed != self.input.value or paths is not self._paths:
            return
        chosen = self._matches[self.rows.cursor :][:1] if typed == self._matched else []
        cursor = matches.index(chosen[0]) if chosen and chosen[0] in matches else 0
        self._matches, self._matched = matches, typed
        rows = [Text.assemble(" ", plain(path), (f"  {paths[path]}", muted)) for path in matches]
        nothing = [Text(" No path matches. Enter takes it as typed.", muted)] if typed else []
        self.rows.show(lambda _: rows or nothing, cursor)


def best_matches(paths: list[str], typed: str) -> list[str]:
    """The best paths that hold every typed word, in any case. A file's own name counts most."""
    words = typed.lower().split()
    matching = (path for path in paths if all(map(path.lower().__contains__, words)))
    return nsmallest(_SHOWN, matching, key=partial(_rank, typed, words[-1] if words else ""))


def _rank(typed: str, word: str, path: str) -> tuple[bool, ...]:
    """The sort key of a path: typed in full, then named by the last word, or by its start."""
    name = path.rpartition("/")[2].lower()
    return path != typed, name != word, not name.startswith(word), word not in name
