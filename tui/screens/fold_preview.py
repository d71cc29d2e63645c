"""Where each hunk of a fold would go and why, with a key to send one elsewhere."""

from functools import partial

from rich.style import Style
from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.widgets import Static

from turnback.engine.review.folding import Folding, Placement
from turnback.engine.review.rewriting import Rewriting
from turnback.storage.errors import Failure, explain
from turnback.storage.notices import texts
from turnback.storage.strings import count
from turnback.tui import keys
from turnback.tui.dispatch import Handlers
from turnback.tui.drawing import fold_wording
from turnback.tui.drawing.commits import placement_row
from turnback.tui.drawing.lines import plain, wrapped
from turnback.tui.screens.dialogs import Menu
from turnback.tui.screens.files import FilesScreen
from turnback.tui.themes import palette_of
from turnback.tui.widgets.diff_view import Subject
from turnback.tui.widgets.rows import Lines, Rows, run_later


class FoldPreview(FilesScreen[Rewriting]):
    """Dismissed with the plan that it showed."""

    def __init__(self, title: str, folding: Folding) -> None:
        super().__init__("Fold", *keys.FOLD)
        self._title, self._folding = title, folding
        self._planned: Rewriting | None = None
        self._problem = ""
        self._remarks = Lines(id="remarks", has_cursor=False)

    @property
    def _at_cursor(self) -> Placement:
        return self._folding.placements[self.files.cursor]

    def compose(self) -> ComposeResult:
        yield Static(plain(self._title, Style(bold=True)), classes="heading")
        yield self.files
        yield self.diff
        yield self._remarks
        yield self.key_bar

    async def on_mount(self) -> None:
        self.set_focus(self.files)
        await self._plan_again()

    def why_not(self, name: str) -> str:
        return self._problem if name == "apply_fold" else ""

    def labels(self) -> dict[str, str]:
        labels = {"next_file": "", "next_hunk": ""}
        return labels | ({"apply_fold": "reject"} if self._folding.in_files else {})

    def handlers(self) -> Handlers:
        own: Handlers = {"apply_fold": self._apply, "send_elsewhere": self._send_elsewhere}
        return super().handlers() | own

    def _apply(self) -> None:
        if self._planned:  # only a plan that has been shown may be applied
            self.dismiss(self._planned)

    async def _send_elsewhere(self) -> None:
        """Asks which commit the hunk under the cursor should go to, and plans again."""
        at, one, branch = self.files.cursor, self._at_cursor, self._folding.branch
        names = ["", *reversed(branch.by_name)]
        labels = ["Leave it uncommitted"]
        labels += [
            f"{name[:7]} {branch.by_name[name].subject}" + " (pushed)" * (name in branch.pushed)
            for name in names[1:]
        ]

        async def send(chosen: int) -> None:
            self._folding.send(at, names[chosen])
            await self._plan_again()

        place = fold_wording.place_of(self._folding, one)
        menu = Menu(f"Send {place} to", labels, start=names.index(one.to.commit), then=send)
        await self.app.push_screen(menu)

    async def _plan_again(self) -> None:
        folding, palette = self._folding, palette_of(self.app)
        self._planned, self._problem = None, ""
        placements = list(folding.placements)
        self.files.show(lambda w: [placement_row(folding, one, w, palette) for one in placements])
        going = len(placements) - len(folding.left)
        way = "out of" if folding.in_files else "into"
        self.files.border_title = f"{going} of {count(len(placements), 'hunk')} {way} commits"
        self.key_bar.report("planning…")
        await self._show_hunk()
        run_later(self, self._plan, "plan")

    async def _plan(self) -> None:
        try:
            self._planned = await self._folding.plan()
        except (Failure, OSError) as error:
            way = f"{keys.first_of('send_elsewhere')} sends a hunk elsewhere."
            self._problem = f"{explain(error)} {way}"
        self.key_bar.report("")
        self._remarks.show(self._remark_lines)
        self.refresh_bindings()

    @on(Rows.Moved, "#files")
    async def _show_hunk(self) -> None:
        one = self._at_cursor
        self._remarks.show(self._remark_lines)
        await self.diff.load_subject(Subject(one.path, "", lambda: (self._folding.diff(one), None)))

    def _remark_lines(self, width: int) -> list[Text]:
        folding, planned, palette = self._folding, self._planned, palette_of(self.app)
        plainly = partial(wrapped, width=width)
        lines = plainly(fold_wording.fate_of(folding, self._at_cursor))
        warnings = [*fold_wording.side_effects(folding, planned)] if planned else []
        warnings += texts(planned.plan.notices) if planned else []
        lines += [line for text in warnings for line in plainly(text, style=palette.warning)]
        return lines + (plainly(self._problem, style=palette.bad) if self._problem else [])
