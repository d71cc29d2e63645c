"""Two branches side by side: conversation, files, figures and a check."""

from functools import partial

from rich.style import Style
from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.widgets import Static

from turnback.engine.files.compare import Comparison
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.strings import count
from turnback.storage.transcripts.model import Branch
from turnback.tui import keys, wording
from turnback.tui.drawing import sides
from turnback.tui.drawing.lines import plain
from turnback.tui.screens.dialogs import Ask, Menu
from turnback.tui.screens.files import FilesScreen
from turnback.tui.themes import Palette, palette_of
from turnback.tui.widgets.check_view import CheckView
from turnback.tui.widgets.columns import Columns
from turnback.tui.widgets.rows import Lines, Rows

_TABS = ("Conversation", "Files", "Figures", "Check")
_FILES, _CHECK = 1, 3
_VERSUS = ("- A  + B", "- fork point  + A", "- fork point  + B")


class Compare(FilesScreen[Branch]):
    """Dismissed with the branch to adopt, if one is chosen."""

    BINDINGS = [
        *keys.bindings(keys.COMPARE),
        *(Binding(str(n + 1), f"tab({n})", show=False, priority=True) for n in range(len(_TABS))),
    ]

    def __init__(self, catalog: Catalog, comparison: Comparison) -> None:
        super().__init__(keys.COMPARE)
        self.catalog, self.comparison = catalog, comparison
        self.sides = (comparison.a, comparison.b)
        self.tab = self.versus = 0
        self.names, self.tabs = Lines(id="names", has_cursor=False), Static(classes="heading")
        self.names.can_focus = False
        self.conversation = Columns()
        self.check = CheckView(catalog, self.sides, self.key_bar.report)
        self.figures = Lines(classes="pane", has_cursor=False)
        self.files_tab = Vertical(id="files-tab")

    @property
    def palette(self) -> Palette:
        return palette_of(self.app)

    def compose(self) -> ComposeResult:
        yield self.tabs
        yield self.names
        yield self.conversation
        with self.files_tab:
            yield self.files
            yield self.diff
        yield self.figures
        yield self.check
        yield self.key_bar

    def on_mount(self) -> None:
        self.names.show(partial(sides.names, *self.sides, self.palette))
        self.figures.show(partial(sides.figures, *self.sides, self.palette))
        self.files.show(self._file_rows)
        self.files.border_title = f"{count(len(self.comparison.files), 'file')}, changed in"
        if any(side.result.gaps for side in self.sides):
            self.files.border_subtitle = "only partly known: see Figures"
        shared = f"{count(self.comparison.shared_turns, 'shared turn')}, folded"
        self.conversation.show(partial(sides.conversations, *self.sides, self.palette), shared)
        self._show_diff()
        self.action_tab(0)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self.tab == _FILES or action not in ("versus", *(key.id for key in keys.FILES))

    def action_tab(self, index: int) -> None:
        self.tab = index
        self.unzoom()
        pages = (self.conversation, self.files_tab, self.figures, self.check)
        tabs = Text()
        for number, (name, page) in enumerate(zip(_TABS, pages, strict=True)):
            page.display = number == index
            if page.display:
                tabs.append(f"[{number + 1} {name}] ", self.palette.cursor + Style(bold=True))
            else:
                tabs.append(f" {number + 1} {name}  ", self.palette.muted)
        self.tabs.update(tabs)
        self.set_focus(self.diff if index == _FILES else pages[index])
        self.refresh_bindings()

    def action_next_tab(self) -> None:
        self.action_tab((self.tab + 1) % len(_TABS))

    def action_previous_tab(self) -> None:
        self.action_tab((self.tab - 1) % len(_TABS))

    def action_versus(self) -> None:
        self.versus = (self.versus + 1) % len(_VERSUS)
        self._show_diff()

    def action_check(self) -> None:
        told = [
            "It runs on each side and on the fork point, in a copy with the project's "
            "dependencies. Results are remembered; give the same command again for new ones."
        ]
        self.app.push_screen(
            Ask("Command to run on both sides", self.check.command, told), self._start_check
        )

    def action_adopt_side(self) -> None:
        def chosen(index: int | None) -> None:
            if index is not None:
                self.dismiss(self.sides[index].history.branch)

        labels = [side.history.branch.title for side in self.sides]
        self.app.push_screen(Menu("Adopt which side?", labels, shortcuts="ab"), chosen)

    def action_close(self) -> None:
        if self.key_bar.activity:
            self.check.cancel()
        else:
            super().action_close()

    def _file_rows(self, width: int) -> list[Text]:
        rows = []
        for file in self.comparison.files:
            where = (f" {wording.CHANGED_IN[file.changed_in]:8}", self.palette.fork)
            remark = (
                "  not recorded"
                if not file.known
                else ""
                if file.differs
                else "  the other side has it too"
            )
            rows.append(Text.assemble(where, plain(file.path), (remark, self.palette.muted)))
        return rows

    @on(Rows.Moved, "#files")
    def _show_diff(self) -> None:
        if not self.comparison.files:
            self.diff.show_summary("Neither side changed a file.")
            return
        file = self.comparison.files[self.files.cursor]
        old, new = ((file.a, file.b), (file.base_a, file.a), (file.base_b, file.b))[self.versus]
        self.diff.show(self.comparison.a.files.store, file.path, old, new, _VERSUS[self.versus])

    def _start_check(self, command: str | None) -> None:
        if command:
            self.action_tab(_CHECK)
            self.check.start(command)
