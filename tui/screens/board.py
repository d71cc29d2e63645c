"""Siblings in a live table, best first."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Literal, NamedTuple, Protocol

from rich.style import Style
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import Screen
from textual.widget import Widget
from textual.widgets import Static

from turnback.engine.files.compare import compare
from turnback.engine.trials import winner
from turnback.engine.trials.memory import remember_command, remembered_command
from turnback.storage.errors import Failure, Refusal, explain
from turnback.storage.strings import count, harmless, some
from turnback.storage.threads import reading, writing
from turnback.storage.transcripts.model import Branch
from turnback.tui import keys, wording
from turnback.tui.drawing.lines import plain
from turnback.tui.screens.board_state import BoardState
from turnback.tui.screens.board_view import BoardView
from turnback.tui.screens.compare import Compare
from turnback.tui.screens.dialogs import Ask, Menu
from turnback.tui.screens.help import help_screen
from turnback.tui.themes import palette_of
from turnback.tui.widgets.key_bar import KeyBar
from turnback.tui.widgets.rows import Rows, run_later

_TICK = 0.25  # seconds
_HELP = keys.BY_ID["help"]._replace(does="")


class Chosen(NamedTuple):
    to: Literal["pick", "read"]
    branch: Branch


class Runs(Protocol):
    """The app's own runs, as far as the board needs them."""

    @property
    def panel(self) -> Widget:
        """Where their requests are answered."""

    async def show_requests(self) -> None: ...
    def focus_request(self) -> None: ...
    def answer(self, index: int) -> None: ...
    def stop(self, branch_id: str) -> None: ...


class Board(Screen[Chosen | None]):
    # A request does not take the focus, or keys meant for a row would answer it. Its numbers work.
    BINDINGS = [
        *keys.bindings(keys.BOARD, keys.CLOSE, (_HELP,)),
        *(Binding(str(n), f"answer({n - 1})", show=False, priority=True) for n in range(1, 10)),
    ]

    def __init__(self, state: BoardState, runs: Runs, title: str) -> None:
        super().__init__()
        self.state, self.runs, self.heading = state, runs, title
        self.catalog = state.catalog
        self.key_bar = KeyBar(
            lambda: [k for k in (*keys.BOARD, *keys.CLOSE, _HELP) if self.check_action(k.id, ())]
        )
        self.view = BoardView(state)

    def compose(self) -> ComposeResult:
        yield Static(plain(self.heading, Style(bold=True)), classes="heading")
        yield self.view
        yield self.runs.panel
        yield self.key_bar

    async def on_mount(self) -> None:
        self.set_focus(self.view.table)
        self.set_interval(_TICK, self._tick)
        await self._tick()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("answer", "answer_here"):
            return self.runs.panel.display
        is_of_a_row = action in ("pick", "side_by_side", "mark_row", "discard")
        return not is_of_a_row or (
            self.view.row is not None and not self.runs.panel.has_focus_within
        )

    async def _tick(self) -> None:
        state, working = self.state, {w.group for w in self.workers if w.node is self}
        if state.stale and "load" not in working:
            self._work(state.load, "load")
        if state.has_checks_due and "check" not in working:
            self._work(self._check_all, "check")
        had_request = self.runs.panel.display
        await self.runs.show_requests()
        if self.runs.panel.display != had_request:
            self.refresh_bindings()
        if not self.runs.panel.display and not self.view.has_focus_within:
            self.set_focus(self.view.table)
        self.view.show()

    async def _check_all(self) -> None:
        while self.state.has_checks_due:
            await self.state.check_next()

    def _work(self, job: Callable[[], Awaitable[None]], group: str, activity: str = "") -> None:
        async def work() -> None:
            try:
                if activity:
                    self.key_bar.report(activity)
                await job()
            except (Failure, OSError) as error:
                self._say(explain(error))
            finally:
                if activity and self.is_attached:
                    self.key_bar.report("")
            self.view.show()

        run_later(self, work, group)

    def _say(self, *lines: str) -> None:
        self.app.clear_notifications()
        self.notify(harmless("\n".join(lines)), markup=False)

    @on(Rows.Chosen, "#board-rows")
    def _read(self) -> None:
        if self.view.row:
            self.dismiss(Chosen("read", self.view.row.branch))

    def action_pick(self) -> None:
        assert self.view.row
        self._pick(self.view.row.branch)

    def _pick(self, branch: Branch | None) -> None:
        if branch and branch.id in self.state.running:
            self._say(f"It is still running. Wait, or stop it with {keys.first_of('discard')}.")
        elif branch:
            self.dismiss(Chosen("pick", branch))

    def action_mark_row(self) -> None:
        assert self.view.row
        self.view.marked = (
            None if self.view.marked == self.view.row.branch.id else self.view.row.branch.id
        )
        self.view.show()

    def action_side_by_side(self) -> None:
        """With the marked row, else with the best one that differs from this."""
        row = self.view.row
        assert row
        others = [other for other in self.view.rows if other.branch.id != row.branch.id]
        others.sort(key=lambda o: (o.branch.id != self.view.marked, o.outcome == row.outcome))

        async def open_both() -> None:
            if not others:
                raise Refusal("There is no other to put beside it.")
            first, second = sorted((row, others[0]), key=self.view.rows.index)
            comparison = await compare(self.catalog, first.branch, second.branch)
            self.call_later(
                self._pick, await self.app.push_screen_wait(Compare(self.catalog, comparison))
            )

        self._work(open_both, "action", "Comparing…")

    def action_check_all(self) -> None:
        async def ask() -> None:
            branch = self.view.rows[0].branch
            last = self.state.command or await reading(remembered_command, self.catalog, branch)
            told = [
                "It runs on a copy of each one's files, and of the fork point. Such as: pytest -q"
            ]
            command = await self.app.push_screen_wait(Ask("Command to rank them by", last, told))
            if command is not None:
                self.workers.cancel_group(self, "check")
                self.state.check_with(command)
            if command:
                await writing(remember_command, self.catalog, branch, command)

        if self.view.rows:
            self._work(ask, "action")

    def action_discard(self) -> None:
        assert self.view.row
        branch = self.view.row.branch
        if branch.id in self.state.running:
            self.runs.stop(branch.id)
        elif branch.discarded:
            self._work(partial(winner.restore, self.catalog, branch), "action", "Restoring…")
        else:
            self._work(partial(self._discard, branch), "action", "Discarding…")

    async def _discard(self, branch: Branch) -> None:
        if reason := winner.why_kept(self.catalog, branch):
            raise Refusal(reason)
        if lost := await winner.lost_by_discarding(self.catalog, [branch]):
            told = [f"No snapshot holds these, so they go for good: {some(lost, 12)}"]
            question = Menu("Discard it?", ["Keep it", "Discard it"], told, destructive=1)
            if await self.app.push_screen_wait(question) != 1:
                return
        kept = await winner.discard(self.catalog, branch, lost)
        back = f"Discarded. {keys.first_of('discard')} brings it back."
        self._say(back, *wording.commits_kept(kept))

    def action_answer_here(self) -> None:
        self.runs.focus_request()

    def action_answer(self, index: int) -> None:
        self.runs.answer(index)

    def action_help(self) -> None:
        self.app.push_screen(help_screen(palette_of(self.app), (keys.BOARD,)))

    def action_close(self) -> None:
        def chosen(index: int | None) -> None:
            if index == 1:
                for name in self.state.running:
                    self.runs.stop(name)
            elif index == 0:
                self.dismiss(None)

        if running := self.state.running:
            choices = ["Let them run, and close the board", "Stop them"]
            title = f"{count(len(running), 'attempt')} still going"
            self.app.push_screen(Menu(title, choices, destructive=1), chosen)
        else:
            self.dismiss(None)
