"""A ranking's table, with more about the row under the cursor."""

import time
from functools import partial

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.containers import Container, Vertical
from textual.widgets import Static

from turnback.engine.files.ledger.adopts import adopted_branches
from turnback.engine.trials.ranking import FORK_POINT, Ranking, Standing
from turnback.engine.trials.siblings import attempt_of
from turnback.storage.strings import count
from turnback.storage.threads import reading
from turnback.tui.drawing import ranking as drawing
from turnback.tui.drawing.lines import wrapped
from turnback.tui.drawing.standings import Cells, cells_of, duration
from turnback.tui.drawing.verdicts import verdict
from turnback.tui.themes import palette_of
from turnback.tui.widgets.background_lines import BackgroundLines
from turnback.tui.widgets.rows import Lines, Rows


class RankingTab(Vertical):
    def __init__(self, ranking: Ranking) -> None:
        super().__init__()
        self.ranking = ranking
        self.headings, self.table = Static(id="ranking-headings"), Lines(id="ranking-rows")
        self.about = BackgroundLines(id="ranking-about")
        self.output = BackgroundLines(id="ranking-output", opens_at_end=True)
        self.rows: list[Standing] = []
        self.marked: str | None = None
        self._adopted: dict[str, float] = {}
        self._on: str | None = None  # the cursor stays on the best row until it is moved
        self._shown: object = None
        self._drawn: object = None
        self._placed_at = 0

    def compose(self) -> ComposeResult:
        with Vertical(id="ranking-table") as table:
            table.border_title = _title(self.ranking)
            yield self.headings
            yield self.table
        with Container(id="ranking-details"):
            yield self.about
            yield self.output

    async def on_mount(self) -> None:
        self._adopted = await reading(adopted_branches, self.ranking.catalog)

    @property
    def row(self) -> Standing | None:
        """The standing under the cursor. None on the fork point's line."""
        return self.rows[self.table.cursor] if self.table.cursor < len(self.rows) else None

    @property
    def pair(self) -> set[str]:
        """The ids of two to compare: the cursor's, and the marked or else the best that differs."""

        def distance(other: Standing) -> tuple[bool, bool, bool]:
            row = self.row or self.rows[0]
            return other is not row, other.branch.id != self.marked, other.outcome == row.outcome

        return {row.branch.id for row in sorted(self.rows, key=distance)[:2]}

    def show(self) -> None:
        """Redraws the table and the details, each only if it would look different."""
        ranking, start, palette = self.ranking, self.ranking.fork_point, palette_of(self.app)
        if self.table.cursor != self._placed_at:  # the person has moved it
            self._on = self.row.branch.id if self.row else FORK_POINT
        self.rows = ranking.standings
        rows, names = list(map(self._line, self.rows)), [row.branch.id for row in self.rows]
        if start:
            told = "…" if ranking.checking == FORK_POINT else verdict(start.check)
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
        if (shown := (self.row, start and (start.check, start.error), palette)) != self._shown:
            self._shown = shown
            self._show_details(start)

    def _line(self, row: Standing) -> drawing.Row:
        """A standing's row of the table, with the live status and time of one that is running."""
        branch, cells = row.branch, cells_of(row)
        if activity := self.ranking.running.get(branch.id):
            cells = cells._replace(status=activity[:12])
        if branch.status == "running" and row.side and row.side.turns:
            cells = cells._replace(time=duration(time.time() - row.side.turns[0].started))
        if self.ranking.checking == branch.id:
            cells = cells._replace(check="…")
        mark = "★" if branch.id in self._adopted else ""
        if branch.id == self.marked:
            mark = "»"
        return drawing.Row(branch.title, cells, mark, row.same_as is not None, branch.discarded)

    def _show_details(self, start: Standing | None) -> None:
        """Shows the cursor's row in full, and its check's output. `start` is the fork point."""
        row, palette = self.row, palette_of(self.app)
        if row:
            self.about.show(partial(drawing.details, row, palette), row.branch.title)
        elif start:
            told = "The files that the forks started from. What fails here is not their fault."
            self.about.show(partial(wrapped, start.problem or told, indent=" "), FORK_POINT)
        before = start.check if start else None
        check = row.check if row else before
        self.output.display = check is not None
        if check:
            output = partial(drawing.check_output, check, before, palette)
            self.output.show(output, f"$ {self.ranking.command}")

    @on(Rows.Moved, "#ranking-rows")
    def _moved(self) -> None:
        self.about.scroll_row_to_top(0)
        self.show()


def _title(ranking: Ranking) -> str:
    are_attempts = all(attempt_of(ranking.catalog, branch) for branch in ranking.branches)
    since = f"after turn {ranking.shared_turns}" if ranking.shared_turns else "from the start"
    return f"{count(len(ranking.ids), 'attempt' if are_attempts else 'way')} {since}, best first"
