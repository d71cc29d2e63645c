"""The Conversation and Files tabs: two rows of a ranking side by side."""

from collections.abc import Sequence
from functools import partial

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.containers import Vertical

from turnback.engine.files.compare import Difference, Side, differences
from turnback.engine.trials.ranking import Standing
from turnback.storage.snapshots.state import Change
from turnback.storage.strings import count
from turnback.storage.threads import reading
from turnback.tui.drawing import sides as drawing
from turnback.tui.drawing.lines import plain, wrapped
from turnback.tui.drawing.standings import difference_cells
from turnback.tui.themes import palette_of
from turnback.tui.widgets.background_lines import BackgroundLines
from turnback.tui.widgets.diff_view import DiffView, plain_subject
from turnback.tui.widgets.rows import Lines, Rows, run_later

_VERSUS = ("- A  + B", "- fork point  + A", "- fork point  + B")


class PairTabs(Vertical):
    def __init__(self, files: Lines, diff: DiffView, shared_turns: int) -> None:
        super().__init__()
        self.files, self.diff = files, diff
        self.names = Lines(id="names", has_cursor=False)
        self.names.can_focus = False
        self.conversation, self.files_tab = BackgroundLines(), Vertical(files, diff, id="files-tab")
        self._folded = f"{count(shared_turns, 'shared turn')}, folded"
        self._pair: Sequence[Standing] = ()
        self._differences: list[Difference] = []
        self._versus = 0
        self._in_diff: object = None

    def compose(self) -> ComposeResult:
        yield self.names
        yield self.conversation
        yield self.files_tab

    def show(self, pair: Sequence[Standing]) -> None:
        """Shows two standings side by side, or why they cannot be shown yet."""
        if pair == self._pair:
            return
        self._pair, palette = pair, palette_of(self.app)
        self.names.show(partial(drawing.names, pair, palette))
        if len(sides := [row.side for row in pair if row.side]) == 2:
            a, b = sides
            self.conversation.show(partial(drawing.conversations, a, b, palette), self._folded)
            run_later(self, partial(self._show_files, a, b), "files")
            return
        told = " ".join(row.problem for row in pair).strip() or "Reading…"
        told = told if len(pair) > 1 else "There is no other fork to compare it with."
        self.conversation.show(partial(wrapped, told, indent=" "), "")
        self.workers.cancel_group(self, "files")
        self._differences, self._in_diff = [], None
        self.files.show(lambda _: ())
        self.diff.show_summary(told)

    def next_versus(self) -> None:
        """Switches the diff from A against B to A's own changes, to B's, and back."""
        self._versus = (self._versus + 1) % len(_VERSUS)
        self._show_diff()

    async def _show_files(self, a: Side, b: Side) -> None:
        self._differences, palette = await reading(differences, a, b), palette_of(self.app)
        rows = [
            Text.assemble((f" {where}", palette.fork), plain(path), (remark, palette.muted))
            for where, path, remark in map(difference_cells, self._differences)
        ]
        self.files.show(lambda _: rows)
        self.files.border_title = f"{count(len(rows), 'file')}, changed in"
        has_gaps = a.result.gaps or b.result.gaps
        self.files.border_subtitle = "only partly known: see Ranking" if has_gaps else None
        if not rows:
            self._in_diff = None
            self.diff.show_summary("Neither side changed a file.")
        self._show_diff()

    @on(Rows.Moved, "#files")
    def _show_diff(self) -> None:
        """Shows the diff of the file under the cursor, between the two states that are chosen."""
        if not self._differences or (side := self._pair[0].side) is None:
            return
        file = self._differences[self.files.cursor]
        old, new = ((file.a, file.b), (file.base_a, file.a), (file.base_b, file.b))[self._versus]
        start, in_a, in_b = file.moved_from, file.path_a, file.path_b
        was, now = ((in_a, in_b), (start, in_a), (start, in_b))[self._versus]
        if self._in_diff != (file, self._versus):  # else a live run would keep scrolling it back
            self._in_diff = file, self._versus
            change = Change(now or file.path, old, new)
            moved_from = was if was != now and old and new else ""
            sides = _VERSUS[self._versus]
            self.diff.show_subject(plain_subject(side.files.store, change, sides, moved_from))
