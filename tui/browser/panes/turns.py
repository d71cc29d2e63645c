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
    from turnback.engine.files.line_counts import Summary

_ROOMY = 50  # columns, from which the number of files shows too


class TurnList(ListPane):
    def __init__(self, clock: Callable[[], float]) -> None:
        super().__init__("Turns")
        self._clock = clock
        self.history: History | None = None
        self.summaries: dict[int, Summary] = {}
        self.marked: int | None = None  # the turn that a span of changes reaches to
        self._bisected = ""  # the branch that `_verdicts` are about
        self._verdicts: Mapping[int, str] = {}  # by turn
        self._leaving: Counter[int] = Counter()  # how many forks leave after each turn
        self._starting = ""

    @property
    def branch(self) -> Branch | None:
        return self.history.branch if self.history else None

    @property
    def number(self) -> int:
        """The number of the turn under the cursor, or 0 if there is none."""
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
        """Lists a branch's turns, and puts the cursor on turn `number`.

        With no number, the cursor stays if the branch is the same, and else goes to its last turn.
        `starting` is a running prompt that is not in the file yet.
        """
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
        """Adds a row for a prompt just sent. With `follow`, a cursor at the end moves to it."""
        moves = follow and self.number == self.count
        self.show(self.history, self._leaving, prompt, self.count + 1 if moves else None)

    def toggle_mark(self) -> None:
        self.marked = None if self.marked == self.number else self.number
        self.redraw()

    def show_summaries(self, summaries: "dict[int, Summary]") -> None:
        self.summaries = summaries
        self.redraw()

    def show_verdicts(self, branch_id: str, marks: Mapping[int, str]) -> None:
        """Shows a bisect's mark on each turn that it checked, whenever that branch is listed."""
        self._bisected, self._verdicts = branch_id, marks
        self.redraw()

    def draw(self, index: int, width: int) -> Text:
        assert self.history
        turns, palette = self.history.turns, self.palette
        left = self._number_and_verdict(index + 1)
        if index >= len(turns):  # the prompt that is not in the file yet
            left.append(one_line(self._starting))
            return spread(left, Text(" ▶ ", palette.good), width)
        turn, summary = turns[index], self.summaries.get(index + 1)
        coverage = wording.COVERAGE[summary.coverage] if summary else " "
        earlier = turns[index - 1].started if index else self._clock()
        right = Text.assemble(
            " ",
            self._events(turn),
            self._status(turn, width),
            self._changes(turn, summary, width),
            (f" {coverage}", palette.faint if coverage == "·" else palette.secondary),
            (f" {turn_time(turn.started, earlier):>6} ", palette.muted),
        )
        return spread(Text.assemble(left, self._prompt(turn, summary)), right, width)

    def _number_and_verdict(self, number: int) -> Text:
        """The start of a row: the span's mark, the turn's number, and a bisect's verdict on it."""
        assert self.history
        palette, digits = self.palette, len(str(self.count))
        mark = "»" if number == self.marked else " "
        text = Text.assemble((mark, palette.fork), (f"{number:>{digits}} ", palette.muted))
        if self._verdicts and self._bisected == self.history.branch.id:
            verdict = self._verdicts.get(number, " ")
            ink = {"✓": palette.good, "✗": palette.bad}.get(verdict, palette.warning)
            text.append(f"{verdict} ", ink)
        return text

    def _prompt(self, turn: NumberedTurn, summary: "Summary | None") -> Text:
        """A turn's prompt, after its sender if that is no person, and struck out if undone."""
        is_undone = summary is not None and summary.undone == "yes"
        ink = self.palette.muted if turn.inherited or is_undone else Style()
        sender = "" if turn.as_filed.sender == "person" else f"{turn.as_filed.sender}: "
        return Text.assemble(
            (sender, self.palette.fork), (turn.prompt, ink + Style(strike=is_undone))
        )

    def _events(self, turn: NumberedTurn) -> Text:
        """The symbols for a turn's compactions, subagents and commits, and the forks after it."""
        filed = turn.as_filed
        events = {"≡": filed.compactions, "⇉": filed.subagents, "⊙": filed.commits}
        symbols = "".join(symbol for symbol, happened in events.items() if happened)
        text = Text.assemble((symbols, self.palette.secondary))
        if forks := self._leaving[turn.number]:
            text.append(f"↳{forks}", self.palette.fork)
        return text

    def _status(self, turn: NumberedTurn, width: int) -> Text:
        """How a turn ended, or that it is running. It is empty for one that simply finished."""
        symbol, word = wording.STATUS[turn.status]
        if not word:
            return Text()
        ink = {"▶": self.palette.good, "✗": self.palette.bad}.get(symbol, self.palette.warning)
        return Text.assemble((f" {symbol} {word}" if width >= _ROOMY else f" {symbol}", ink))

    def _changes(self, turn: NumberedTurn, summary: "Summary | None", width: int) -> Text:
        """How many files and lines a turn changed, or that it is undone."""
        palette, text = self.palette, Text()
        files = summary.files if summary else turn.as_filed.files
        if summary and summary.undone != "no":
            text.append(" undone" if summary.undone == "yes" else " part undone", palette.warning)
        elif files:
            if width >= _ROOMY or len(files) > 1:
                text.append(f" {len(files)}f", palette.muted)
            text.append_text(change_counts(*wording.lines_changed(files), palette))
        return text
