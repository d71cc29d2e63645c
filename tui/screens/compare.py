"""Two branches side by side: conversation, files, figures and a check."""

import asyncio
from itertools import zip_longest

from rich.style import Style
from rich.text import Text
from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.widgets import Static

from turnback.engine.catalog import Catalog
from turnback.engine.check import Checked, check
from turnback.engine.compare import Comparison, Side
from turnback.engine.history import NumberedTurn
from turnback.storage.errors import Failure, explain
from turnback.storage.text import count
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.objects import ObjectStore
from turnback.tui import keys, wording
from turnback.tui.drawing.lines import change_counts, plain, side_by_side, spread, wrapped
from turnback.tui.drawing.turns import TurnDrawing
from turnback.tui.screens.dialogs import Ask, Menu
from turnback.tui.screens.files import FilesScreen
from turnback.tui.themes import Palette, palette_of
from turnback.tui.widgets.columns import Columns
from turnback.tui.widgets.rows import Lines, Rows

_TABS = ("Conversation", "Files", "Figures", "Check")
_FILES, _CHECK = 1, 3
_VERSUS = ("- A  + B", "- fork point  + A", "- fork point  + B")
_WHERE = {"a": "only A", "b": "only B", "both": "both"}
_MOST_TURNS = 200
_BOLD = Style(bold=True)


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
        self.command = ""
        self.checked: list[Checked | str] = ["", ""]
        self.names, self.tabs = Lines(id="names", has_cursor=False), Static(classes="heading")
        self.names.can_focus = False
        self.conversation, self.check = Columns(), Columns()
        self.figures = Lines(self._figures, classes="pane", has_cursor=False)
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
        self.names.show(self._names)
        self.files.show(self._file_rows)
        self.files.border_title = count(len(self.comparison.files), "file")
        if any(side.files.gaps for side in self.sides):
            self.files.border_subtitle = "only partly known: see Figures"
        self.conversation.show(
            self._turn_pairs, f"{count(self.comparison.shared_turns, 'shared turn')}, folded"
        )
        self._show_check()
        self._show_diff()
        self.action_tab(0)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self.tab == _FILES or action not in ("versus", *(key.id for key in keys.FILES))

    def action_tab(self, index: int) -> None:
        self.tab = index
        for number, page in enumerate(
            (self.conversation, self.files_tab, self.figures, self.check)
        ):
            page.display = number == index
        self.set_focus((self.conversation, self.diff, self.figures, self.check)[index])
        chosen = self.palette.cursor + _BOLD
        self.tabs.update(
            Text.assemble(
                *(
                    (
                        f"[{n + 1} {name}] " if n == index else f" {n + 1} {name}  ",
                        chosen if n == index else self.palette.muted,
                    )
                    for n, name in enumerate(_TABS)
                )
            )
        )
        self.refresh_bindings()

    def action_next_tab(self) -> None:
        self.action_tab((self.tab + 1) % len(_TABS))

    def action_previous_tab(self) -> None:
        self.action_tab((self.tab - 1) % len(_TABS))

    def action_versus(self) -> None:
        self.versus = (self.versus + 1) % len(_VERSUS)
        self._show_diff()

    def action_check(self) -> None:
        told = ["It runs in a throwaway copy of each side's files, one side after the other."]
        self.app.push_screen(
            Ask("Command to run on both sides", self.command, told), self._start_check
        )

    def action_adopt_side(self) -> None:
        def chosen(index: int | None) -> None:
            if index is not None:
                self.dismiss(self.sides[index].history.branch)

        labels = [
            f"{name}  {side.history.branch.title}"
            for name, side in zip("AB", self.sides, strict=True)
        ]
        self.app.push_screen(Menu("Adopt which side?", labels), chosen)

    def action_close(self) -> None:
        if self.key_bar.activity:
            self.workers.cancel_group(self, "check")
        else:
            super().action_close()

    def _names(self, width: int) -> list[Text]:
        def name(letter: str, side: Side) -> Text:
            title = Text.assemble(
                (f"  {letter} ", self.palette.fork + _BOLD), plain(side.history.branch.title, _BOLD)
            )
            counts = change_counts(side.figures.added, side.figures.removed, self.palette)
            return spread(title, Text.assemble(counts, " "), (width - 2) // 2)

        return [
            side_by_side(
                name("A", self.sides[0]), name("B", self.sides[1]), width - 1, self.palette
            )
        ]

    def _turn_pairs(self, width: int) -> list[tuple[Text, Text]]:
        palette = self.palette

        def drawn(turn: NumberedTurn | None, side: Side) -> list[Text]:
            if turn is None:
                return []
            head = f"── turn {turn.number} {wording.STATUS[turn.status][1]} ".replace("  ", " ")
            lines = TurnDrawing(width, palette, side.history.homes).lines(turn.entries())
            return [
                Text(head.ljust(width, "─"), palette.faint),
                *(line.text for line in lines),
                Text(),
            ]

        pairs: list[tuple[Text, Text]] = []
        for a, b in zip_longest(*(side.turns[:_MOST_TURNS] for side in self.sides)):
            pairs += zip_longest(drawn(a, self.sides[0]), drawn(b, self.sides[1]), fillvalue=Text())
        ends = [
            "No turns since the fork."
            if not side.turns
            else f"{count(len(side.turns) - _MOST_TURNS, 'more turn')}, not shown"
            if len(side.turns) > _MOST_TURNS
            else ""
            for side in self.sides
        ]
        return [*pairs, (Text(ends[0], palette.muted), Text(ends[1], palette.muted))]

    def _file_rows(self, width: int) -> list[Text]:
        return [
            Text.assemble(
                (f" {_WHERE[file.changed_in]:8}", self.palette.fork),
                plain(file.path),
                (
                    "  not recorded" if not file.known else "" if file.differs else "  alike",
                    self.palette.muted,
                ),
            )
            for file in self.comparison.files
        ]

    @on(Rows.Moved, "#files")
    def _show_diff(self) -> None:
        if not self.comparison.files:
            self.diff.show_summary("Neither side changed a file.")
            return
        file = self.comparison.files[self.files.cursor]
        old, new = ((file.a, file.b), (file.base_a, file.a), (file.base_b, file.b))[self.versus]
        self.diff.show(
            ObjectStore(self.catalog.folders.data), file.path, old, new, _VERSUS[self.versus]
        )

    def _figures(self, width: int) -> list[Text]:
        rows = wording.figure_rows(self.sides[0].figures, self.sides[1].figures)
        lines = [Text(f"  {'since the fork':16}{'A':>14}{'B':>14}", _BOLD)]
        lines += [
            Text.assemble((f"  {name:16}", self.palette.muted), f"{a:>14}{b:>14}")
            for name, a, b in rows
        ]
        for name, side in zip("AB", self.sides, strict=True):
            for gap in side.files.gaps:
                lines += [
                    Text(),
                    *wrapped(
                        f"{name} is only partly known. {gap}", width - 2, self.palette.warning, "  "
                    ),
                ]
        return lines

    def _start_check(self, command: str | None) -> None:
        if command:
            self.command = command
            self.action_tab(_CHECK)
            self._run_check()

    @work(group="check", exclusive=True)
    async def _run_check(self) -> None:
        self.checked = ["Waiting…", "Waiting…"]
        try:
            for index, side in enumerate(self.sides):
                self.checked[index] = "Running…"
                self.key_bar.report(f"checking {'AB'[index]} · esc cancels")
                self._show_check()
                try:
                    self.checked[index] = await check(self.catalog, side, self.command)
                except (Failure, OSError) as error:
                    self.checked[index] = explain(error)
        except asyncio.CancelledError:
            self.checked = [
                "Cancelled." if isinstance(done, str) else done for done in self.checked
            ]
            raise
        finally:
            if self.is_attached:
                self.key_bar.report("")
                self._show_check()

    def _show_check(self) -> None:
        palette, checked = self.palette, list(self.checked)

        def column(result: Checked | str, width: int) -> list[Text]:
            if isinstance(result, str):
                return wrapped(result, width, palette.muted)
            mark, style = ("✗", palette.bad) if result.exit_code else ("✓", palette.good)
            verdict = Text(
                f"{mark} exit {result.exit_code} in {result.seconds:.1f} s", style + _BOLD
            )
            return [verdict, Text(), *wrapped(result.output.rstrip(), width)]

        def pairs(width: int) -> list[tuple[Text, Text]]:
            left, right = (column(result, width) for result in checked)
            return list(zip_longest(left, right, fillvalue=Text()))

        self.check.show(
            pairs,
            f"$ {self.command}"
            if self.command
            else "t runs a command, such as pytest -q, on both sides",
        )
