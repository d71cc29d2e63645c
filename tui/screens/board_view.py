"""The board's table, with more about the row under the cursor."""

import time
from functools import partial

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.containers import Container, Vertical
from textual.content import Content
from textual.widgets import Static

from turnback.engine.files.ledger.adopts import adopted_branches
from turnback.engine.trials.board import Standing
from turnback.engine.trials.check import Checked
from turnback.storage.errors import Failure, explain
from turnback.storage.strings import one_line
from turnback.storage.threads import reading
from turnback.tui.drawing import board as drawing
from turnback.tui.drawing.lines import wrapped
from turnback.tui.drawing.standings import Cells, cells_of, duration, verdict
from turnback.tui.screens.board_state import FORK_POINT, BoardState
from turnback.tui.themes import palette_of
from turnback.tui.widgets.rows import Lines, Rows, run_later


class BoardView(Vertical):
    def __init__(self, state: BoardState) -> None:
        super().__init__()
        self.state = state
        self.headings, self.table = Static(id="board-headings"), Lines(id="board-rows")
        self.about = Lines(id="board-about", classes="pane", has_cursor=False)
        self.output = Lines(id="board-output", classes="pane", has_cursor=False)
        self.rows: list[Standing] = []
        self.marked: str | None = None
        self._adopted: dict[str, float] = {}
        self._on: str | None = None  # the cursor stays on the best row until it is moved
        self._shown: object = None
        self._drawn: object = None
        self._placed_at = 0

    def compose(self) -> ComposeResult:
        with Vertical(id="board-table"):
            yield self.headings
            yield self.table
        with Container(id="board-details"):
            yield self.about
            yield self.output

    async def on_mount(self) -> None:
        self._adopted = await reading(adopted_branches, self.state.catalog)

    @property
    def row(self) -> Standing | None:
        """None on the fork point's line."""
        return self.rows[self.table.cursor] if self.table.cursor < len(self.rows) else None

    def show(self) -> None:
        state, palette = self.state, palette_of(self.app)
        if self.table.cursor != self._placed_at:  # the person has moved it
            self._on = self.row.branch.id if self.row else FORK_POINT
        self.rows = state.standings
        rows, names = list(map(self._line, self.rows)), [row.branch.id for row in self.rows]
        if state.command:
            told = "…" if state.checking == FORK_POINT else ""
            told = verdict(state.fork_point) if isinstance(state.fork_point, Checked) else told
            rows.append(drawing.Row(FORK_POINT, Cells(check=told), is_dim=True))
            names.append(FORK_POINT)

        def lines(width: int) -> list[Text]:
            headings, *rest = drawing.table(rows, palette, width)
            self.headings.update(headings)
            return rest

        cursor = self._placed_at = names.index(self._on) if self._on in names else 0
        if (drawn := (rows, cursor, palette)) != self._drawn:
            self._drawn = drawn
            self.table.show(lines, cursor)
            self.refresh_bindings()
        if (shown := (self.row, state.fork_point, state.command)) != self._shown:
            self._shown = shown
            run_later(self, self._show_details, "details")

    def _line(self, row: Standing) -> drawing.Row:
        branch, cells = row.branch, cells_of(row)
        if activity := self.state.running.get(branch.id):
            cells = cells._replace(status=activity[:12])
        if branch.status == "running" and row.side and row.side.turns:
            cells = cells._replace(time=duration(time.time() - row.side.turns[0].started))
        if self.state.checking == branch.id:
            cells = cells._replace(check="…")
        mark = "»" if branch.id == self.marked else "★" if branch.id in self._adopted else ""
        return drawing.Row(branch.title, cells, mark, row.same_as is not None, branch.discarded)

    async def _show_details(self) -> None:
        row, state, palette = self.row, self.state, palette_of(self.app)
        self.about.border_title = Content(one_line(row.branch.title if row else FORK_POINT))
        if row:
            try:
                excerpts = await reading(drawing.read_excerpts, row)
            except (Failure, OSError) as error:
                excerpts = drawing.Excerpts(explain(error), {})
            self.about.show(partial(drawing.details, row, excerpts, palette))
        else:
            told = "The files that they all started from. What fails here is no fault of theirs."
            told = state.fork_point if isinstance(state.fork_point, str) else told
            self.about.show(lambda width: wrapped(told, width, indent=" "))
        check = row.check if row else state.fork_point
        self.output.display = isinstance(check, Checked)
        if isinstance(check, Checked):
            self.output.border_title = Content(one_line(f"$ {state.command}"))
            self.output.show(partial(drawing.check_details, check, palette))
            self.output.call_after_refresh(self.output.action_bottom)

    @on(Rows.Moved, "#board-rows")
    def _moved(self) -> None:
        self.about.scroll_row_to_top(0)
        self.show()
