"""A branch's turns."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from rich.style import Style
from rich.text import Text
from textual.content import Content

from turnback.engine.sessions.history import History, NumberedTurn
from turnback.storage.strings import one_line
from turnback.storage.transcripts.model import Branch
from turnback.tui import wording
from turnback.tui.browser.panes.list_pane import ListPane
from turnback.tui.drawing.headings import turn_time
from turnback.tui.drawing.lines import change_counts, spread

if TYPE_CHECKING:
    from turnback.engine.files.diff import Summary

_ROOMY = 50  # columns, from which the number of files shows too


class TurnList(ListPane):
    def __init__(self, clock: Callable[[], float]) -> None:
        super().__init__("Turns")
        self._clock = clock
        self.history: History | None = None
        self.summaries: dict[int, Summary] = {}
        self.marked: int | None = None  # the turn that a span of changes reaches to
        self._verdicts: tuple[str, Mapping[int, str]] = ("", {})
        self._leaving: Counter[int] = Counter()
        self._starting = ""

    @property
    def branch(self) -> Branch | None:
        return self.history.branch if self.history else None

    @property
    def number(self) -> int:
        """Of the turn under the cursor, or 0 if there is none."""
        return min(self.cursor + 1, self.count)

    @property
    def turn(self) -> NumberedTurn | None:
        turns = self.history.turns if self.history else ()
        return turns[self.cursor] if self.cursor < len(turns) else None

    @property
    def has_forks(self) -> bool:
        return bool(self._leaving)

    @property
    def undo_would_pass_over(self) -> bool:
        """Whether the selected turn has changes that are applied, and so has a later one."""
        applied = [n for n, turn in self.summaries.items() if turn.files and turn.undone != "yes"]
        return self.cursor + 1 in applied and self.cursor + 1 < max(applied)

    def show(
        self, history: History | None, leaving: Counter[int], starting: str, number: int | None
    ) -> None:
        """`starting` is a prompt that is not in the file yet. The cursor goes to turn `number`."""
        same = bool(history and self.history and history.branch.id == self.history.branch.id)
        self.history, self._leaving, self._starting = history, leaving, starting
        total = len(history.turns) + bool(starting) if history else 0
        self.border_title = Content(
            f"Turns · {one_line(history.branch.id[:8])}" if history else "Turns"
        )
        if not same:
            self.summaries, self.marked = {}, None
        if same and number is None:
            self.reset(total)
        else:
            self.reset(total, max(0, (total if number is None else number) - 1))
            self.reveal_cursor()

    def add_starting(self, prompt: str, *, follow: bool) -> None:
        """With `follow`, a cursor on the last turn goes on to the new one."""
        moves = follow and self.number == self.count
        self.show(self.history, self._leaving, prompt, self.count + 1 if moves else None)

    def toggle_mark(self) -> None:
        self.marked = None if self.marked == self.number else self.number
        self.redraw()

    def show_summaries(self, summaries: "dict[int, Summary]") -> None:
        self.summaries = summaries
        self.redraw()

    def show_verdicts(self, branch_id: str, marks: Mapping[int, str]) -> None:
        """A bisect's mark for each turn that it checked. They show while that branch does."""
        self._verdicts = branch_id, marks
        self.redraw()

    def draw(self, index: int, width: int) -> Text:
        assert self.history
        palette, digits = self.palette, len(str(self.count))
        mark = ("»" if index + 1 == self.marked else " ", palette.fork)
        number = Text.assemble(mark, (f"{index + 1:>{digits}} ", palette.muted))
        bisected, verdicts = self._verdicts
        if verdicts and bisected == self.history.branch.id:
            verdict = verdicts.get(index + 1, " ")
            ink = {"✓": palette.good, "✗": palette.bad}.get(verdict, palette.warning)
            number.append(f"{verdict} ", ink)
        if index >= len(self.history.turns):
            return spread(
                Text.assemble(number, one_line(self._starting)), Text(" ▶ ", palette.good), width
            )
        turn, summary = self.history.turns[index], self.summaries.get(index + 1)
        undone = summary.undone if summary else "no"
        style = palette.muted if turn.inherited or undone == "yes" else Style()
        filed = turn.as_filed
        sender = ("" if filed.sender == "person" else f"{filed.sender}: ", palette.fork)
        left = Text.assemble(number, sender, (turn.prompt, style + Style(strike=undone == "yes")))
        files = summary.files if summary else turn.as_filed.files
        right = Text(" ")
        events = {"≡": filed.compactions, "⇉": filed.subagents, "⊙": filed.commits}
        right.append("".join(mark for mark, there in events.items() if there), palette.secondary)
        if leaving := self._leaving[turn.number]:
            right.append(f"↳{leaving}", palette.fork)
        symbol, word = wording.STATUS[turn.status]
        if word:
            right.append(
                f" {symbol} {word}" if width >= _ROOMY else f" {symbol}",
                {"▶": palette.good, "✗": palette.bad}.get(symbol, palette.warning),
            )
        if undone != "no":
            right.append(" undone" if undone == "yes" else " part undone", palette.warning)
        elif files:
            if width >= _ROOMY or len(files) > 1:
                right.append(f" {len(files)}f", palette.muted)
            right.append_text(change_counts(*wording.lines_changed(files), palette))
        coverage = wording.COVERAGE[summary.coverage] if summary else " "
        right.append(f" {coverage}", palette.faint if coverage == "·" else palette.secondary)
        before = self.history.turns[index - 1].started if index else self._clock()
        right.append(f" {turn_time(turn.started, before):>6} ", palette.muted)
        return spread(left, right, width)
