"""One file through time: its versions, and the turn behind each line."""

from functools import partial
from typing import Literal, NamedTuple

from rich.style import Style
from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.containers import Container
from textual.content import Content
from textual.widgets import Static

from turnback.engine.files.branch_files import OwnedTurn
from turnback.engine.files.versions.reading import FileVersions
from turnback.engine.files.versions.version import Version
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.strings import from_home, one_line
from turnback.tui import keys
from turnback.tui.dispatch import Handlers
from turnback.tui.drawing.lines import plain
from turnback.tui.drawing.versions import NO_AUTHOR, cause_of, whose
from turnback.tui.screens.keyed import MOVING_AROUND, Subscreen
from turnback.tui.themes import palette_of
from turnback.tui.widgets.blame_view import BlameView
from turnback.tui.widgets.diff_view import DiffView
from turnback.tui.widgets.rows import Rows
from turnback.tui.widgets.version_list import VersionList

_PAN = 20


class Position(NamedTuple):
    version: int  # from the oldest, which is 0
    line: int = 0


class Wish(NamedTuple):
    """What only the main screen can do with a version, and where to come back to."""

    to: Literal["edit", "restore"]
    version: Version
    position: Position


class Versions(Subscreen[OwnedTurn | Wish]):
    """Dismissed with a turn to go to, or a wish."""

    DEFAULT_CSS = """
    Versions #panes { layout: horizontal; }
    Versions VersionList { width: 30%; min-width: 38; max-width: 56; }
    Versions BlameView { width: 1fr; }
    Versions.-narrow #panes { layout: vertical; }
    Versions.-narrow VersionList { width: 100%; max-width: 100%; height: auto; max-height: 30%; }
    Versions.-zoomed VersionList { display: none; }
    Versions #told { height: auto; padding: 0 1; }
    """

    def __init__(
        self, catalog: Catalog, file: FileVersions, home: str, now: float, start: Position
    ) -> None:
        """`home` is the branch that the main screen is on."""
        super().__init__({"Versions": keys.VERSIONS, **MOVING_AROUND})
        self._catalog, self._file, self._now = catalog, file, now
        self.versions = VersionList(file, catalog.branches, home, now)
        self.versions.cursor = max(0, len(file.versions) - 1 - start.version)
        self.text, self.diff = BlameView(file.store, home, start.line), DiffView()
        self.diff.display = False
        self._author = Static(classes="heading")

    @property
    def _wide_pane(self) -> BlameView | DiffView:
        return self.diff if self.diff.display else self.text

    def compose(self) -> ComposeResult:
        palette, file = palette_of(self.app), self._file
        place = plain(f"  in {from_home(file.workspace.root)}", palette.muted)
        yield Static(Text.assemble(plain(file.path, Style(bold=True)), place), classes="heading")
        for notice in file.notices:
            yield Static(plain(notice.text, palette.warning), id="told")
        with Container(id="panes"):
            yield self.versions
            yield self.text
            yield self.diff
        yield self._author
        yield self.key_bar

    def on_mount(self) -> None:
        self.set_focus(self.text)
        self._show_version()

    def why_not(self, name: str) -> str:
        version = self.versions.version
        if name == "restore_version" and version is self._file.now:
            return (
                f"This is the file as it is now. {keys.first_of('older')} goes to an older version."
            )
        if name == "open_version" and not (version.state and version.state.kind == "file"):
            return "There is no file to open in this version."
        return ""

    def labels(self) -> dict[str, str]:
        return {"version_diff": "file"} if self.diff.display else {}

    def handlers(self) -> Handlers:
        return super().handlers() | {
            "older": partial(self._step, 1),
            "newer": partial(self._step, -1),
            "go_to_turn": self._go_to_turn,
            "version_diff": self._toggle_diff,
            "restore_version": partial(self._wish, "restore"),
            "open_version": partial(self._wish, "edit"),
            "next_change": partial(self._go_to_change, 1),
            "previous_change": partial(self._go_to_change, -1),
            "other_pane": self._focus_other_pane,
            "zoom_file": self._toggle_zoom,
            "file_right": partial(self._wide_pane.pan, _PAN),
            "file_left": partial(self._wide_pane.pan, -_PAN),
        }

    def _go_to_turn(self) -> None:
        if turn := self._turn_at_hand():
            self.dismiss(turn)
        else:
            is_line = self.focused is self.text and self.text.line
            self.warn(NO_AUTHOR if is_line else "No turn made this version.")

    def _toggle_diff(self) -> None:
        had_focus = self._wide_pane.has_focus
        self.text.display, self.diff.display = self.diff.display, self.text.display
        if had_focus:
            self.set_focus(self._wide_pane)
        self._show_version()
        self.refresh_bindings()

    def _focus_other_pane(self) -> None:
        self.remove_class("-zoomed")
        self.set_focus(self._wide_pane if self.versions.has_focus else self.versions)

    def _toggle_zoom(self) -> None:
        self.toggle_class("-zoomed")
        self.set_focus(self._wide_pane)

    def on_rows_chosen(self) -> None:
        self._go_to_turn()

    def on_descendant_focus(self) -> None:
        self._show_author()

    @on(Rows.Moved)
    def _follow(self, event: Rows.Moved) -> None:
        if event.rows is self.versions:
            self._show_version()
        self._show_author()

    def _step(self, rows: int) -> None:
        """Shows an older or newer version at once, since the next key may outrun a message."""
        with self.versions.prevent(Rows.Moved):
            self.versions.step(rows)
        self._show_version()

    def _show_version(self) -> None:
        version, total = self.versions.version, len(self._file.versions)
        self.versions.border_subtitle = f"{total - self.versions.cursor} of {total}"
        cause = version.cause
        when = (
            "as it is now"
            if version is self._file.now
            else f"after turn {cause.turn.number}"
            if isinstance(cause, OwnedTurn)
            else f"version {total - self.versions.cursor}"
        )
        self.text.border_title = Content(f"{one_line(version.path)} · {when}")
        self.text.show(version)
        self.refresh_bindings()
        if not self.diff.display:
            return
        if previous := version.previous:
            sides = f"- the version before  + {when}"
            self.diff.show(self._file.store, version.path, previous.state, version.state, sides)
        else:
            self.diff.show_summary("Nothing is recorded of the file before this version.")

    def _show_author(self) -> None:
        """Says under the file who wrote the line, or made the version, that the cursor is on."""
        if turn := self._turn_at_hand():
            told = whose(turn, self._now)
        elif self.focused is self.text and self.text.line:
            told = NO_AUTHOR
        else:
            told = cause_of(self.versions.version, self._catalog.branches)
        self._author.update(plain(told), layout=False)

    def _turn_at_hand(self) -> OwnedTurn | None:
        """The turn that wrote the line under the cursor, or that made the selected version."""
        if self.focused is self.text and self.text.line:
            return self.text.line.by
        cause = self.versions.version.cause
        return cause if isinstance(cause, OwnedTurn) else None

    def _go_to_change(self, step: int) -> None:
        if self.diff.display:
            self.diff.go_to_hunk(step)
        elif not self.text.go_to_change(step):
            self.warn("This version changed no line.")

    def _wish(self, to: Literal["edit", "restore"]) -> None:
        """Closes the screen, asking the main one to edit or to restore the selected version."""
        index = len(self._file.versions) - 1 - self.versions.cursor
        self.dismiss(Wish(to, self.versions.version, Position(index, self.text.cursor)))
