"""The files that a turn, a span of turns or a whole branch changed."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from rich.cells import cell_len
from rich.style import Style
from rich.text import Text
from textual.content import Content

from turnback.storage.notices import by_urgency
from turnback.storage.strings import from_home
from turnback.tui import wording
from turnback.tui.browser.panes.list_pane import ListPane
from turnback.tui.drawing.caveats import ink_of
from turnback.tui.drawing.lines import change_counts, path_or_move, plain, spread
from turnback.tui.keys import first_of

if TYPE_CHECKING:
    from turnback.engine.files.diff import FileDiff
    from turnback.storage.notices import Notice

_UNDONE = {"no": "", "partly": "part undone", "yes": "undone"}


class Scope(NamedTuple):
    """Whose changes are listed."""

    branch_id: str
    turns: tuple[int, int] | None  # the first and the last, or None for the whole branch

    @property
    def name(self) -> str:
        if self.turns is None:
            return "whole session"
        first, last = self.turns
        return f"turn {first}" if first == last else f"turns {first} to {last}"


class RowScope(NamedTuple):
    """The rows of a timeline whose changes are listed, unless that is one turn."""

    first: str  # their keys
    last: str
    name: str


class Listed(NamedTuple):
    """A row of Changes: a file, and its numbers of lines."""

    diff: "FileDiff"
    added: int
    removed: int


class ChangeList(ListPane):
    def __init__(self) -> None:
        super().__init__("Changes")
        self.scope: Scope | RowScope | None = None
        self.files: Sequence[Listed] = ()
        self.is_loaded = False
        self.notices: Sequence[Notice] = ()
        self._remarks: list[Text] = []  # the rows below the files
        self._last_path = ""

    @property
    def file(self) -> "FileDiff | None":
        """The file under the cursor. None on a remark, or in an empty list."""
        return self.files[self.cursor].diff if self.cursor < len(self.files) else None

    @property
    def path(self) -> str | None:
        """The path under the cursor: relative to the workspace, or absolute if outside it."""
        return self.file.path if self.file else None

    @property
    def shows_cursor(self) -> bool:
        return self.has_focus or (bool(self.files) and self.has_class("-grown"))

    def await_scope(self, scope: Scope | RowScope | None) -> None:
        """Empties the list while the changes of another scope are being read."""
        if scope != self.scope:
            self.scope, self.is_loaded = scope, False
            self._put((), (), 0)

    def show(self, files: Sequence[Listed], notices: "Sequence[Notice]") -> None:
        """Lists these files. The cursor stays on its file, even from one turn to the next."""
        self.is_loaded, wanted = True, self.path or self._last_path
        paths = [listed.diff.path for listed in files]
        if self.cursor < len(paths) and paths[self.cursor] == wanted:  # a path may have two rows
            cursor = self.cursor
        else:
            cursor = paths.index(wanted) if wanted in paths else 0
        self._put(files, notices, cursor)

    def _put(self, files: Sequence[Listed], notices: "Sequence[Notice]", cursor: int) -> None:
        """Replaces the rows, and titles the list with its scope and whether that is undone."""
        if self.has_class("-grown"):
            self._last_path = self.path or self._last_path
        self.files, self.notices = files, notices
        states = {listed.diff.undone for listed in files if listed.diff.by_agent}
        undone = _UNDONE["partly" if len(states) > 1 else next(iter(states), "no")]
        parts = ("Changes", self.scope and self.scope.name, undone)
        self.border_title = Content(" · ".join(filter(None, parts)))
        self._fit(cursor)
        self.reveal_cursor()

    def _fit(self, cursor: int) -> None:
        """Makes the remarks under the files for the pane's width, and sets the rows."""
        palette, notices, self._remarks = self.palette, self.notices, []
        if self.is_loaded and not self.files:
            nothing = " No change is known" if notices else " No file changed"
            self._remarks.append(Text(nothing, palette.faint))
        if notices:
            first = plain(f" ! {by_urgency(notices)[0].text}", ink_of(notices, palette))
            self._remarks.append(
                spread(first, Text(f" {first_of('facts')} ", palette.primary), self.width)
            )
        self.reset(len(self.files) + len(self._remarks), cursor)

    def on_resize(self) -> None:
        self._fit(self.cursor)

    def draw(self, index: int, width: int) -> Text:
        if index >= len(self.files):
            return self._remarks[index - len(self.files)]
        palette, (diff, added, removed) = self.palette, self.files[index]
        inks = {"added": palette.good, "deleted": palette.bad}
        letter, ink = diff.verb[0].upper(), inks.get(diff.verb, palette.primary)
        right = Text(" " + _UNDONE[diff.undone] if diff.undone != "no" else "", palette.warning)
        if author := wording.author_of(diff):
            ink = ink if diff.by_agent else palette.muted
            right = right or Text(f" {author}", palette.warning)
        if diff.undone == "no":
            about = ("" if diff.change.is_recorded else " ≈", palette.muted)
            right = Text.assemble(right, about, change_counts(added, removed, palette))
        right.append(" ")
        room = width - right.cell_len - 3
        path = _tail(plain(path_or_move(from_home(diff.path), diff.moved_from, room)).plain, room)
        folder, slash, name = path.rpartition("/")
        left = Text.assemble(" ", (letter, ink), " ", (folder + slash, palette.muted), name)
        if diff.undone == "yes":
            left.stylize(palette.muted + Style(strike=True), 1)
        return spread(left, right, width)


def _tail(path: str, width: int) -> str:
    """Cuts a path to a width from the left, since the file's name says the most."""
    if cell_len(path) <= width:
        return path
    path = path[-max(1, width) :]
    while path and cell_len(path) >= width:
        path = path[1:]
    return f"…{path}"
