"""Two or more branches: a live table, best first, and any two of them side by side."""

from functools import partial
from typing import Literal, NamedTuple

from rich.style import Style
from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.widget import Widget
from textual.widgets import Static

from turnback.engine.trials import winner
from turnback.engine.trials.check_command import offered_command
from turnback.engine.trials.ranking import Ranking, Standing
from turnback.storage.errors import Refusal
from turnback.storage.strings import count, some
from turnback.storage.threads import reading
from turnback.storage.transcripts.model import Branch
from turnback.tui import keys, wording
from turnback.tui.browser.active_runs import ActiveRuns
from turnback.tui.browser.conversation.request_panel import RequestPanel
from turnback.tui.browser.jobs import Jobs
from turnback.tui.dispatch import Handlers
from turnback.tui.screens.dialogs import Ask, Menu
from turnback.tui.screens.files import FilesScreen
from turnback.tui.themes import palette_of
from turnback.tui.widgets.pair_tabs import PairTabs
from turnback.tui.widgets.ranking_tab import RankingTab
from turnback.tui.widgets.rows import Rows, number_keys

_TICK = 0.25  # seconds
_TABS = ("Ranking", "Conversation", "Files")
RANKING, CONVERSATION, FILES = range(3)
_ONLY_ON = {key.id: RANKING for key in keys.RANKING_TAB}
_ONLY_ON |= {key.id: FILES for key in (*keys.FILES_TAB, *keys.FILES)}


class Chosen(NamedTuple):
    """What the ranking is left for: to adopt a fork, or to read its transcript."""

    to: Literal["pick", "read"]
    branch: Branch


class RankingScreen(FilesScreen[Chosen]):
    """A request does not take the focus here, or keys meant for a row would answer it."""

    def __init__(self, ranking: Ranking, runs: ActiveRuns, tab: int) -> None:
        super().__init__("Ranking", *keys.RANKING, *keys.RANKING_TAB, *keys.FILES_TAB)
        self.ranking, self.runs, self.tab, self.catalog = ranking, runs, tab, ranking.catalog
        self.tabs, self.ranking_tab = Static(classes="heading"), RankingTab(ranking)
        self.pair_tabs = PairTabs(self.files, self.diff, ranking.shared_turns)
        self.requests = RequestPanel()  # the main screen's is hidden
        self.jobs = Jobs(self, self.key_bar.report)
        self._pair_ids = set(ranking.ids[:2])

    def compose(self) -> ComposeResult:
        yield self.tabs
        yield self.ranking_tab
        yield self.pair_tabs
        yield self.requests
        yield self.key_bar

    async def on_mount(self) -> None:
        self._open(self.tab)
        self.set_interval(_TICK, self._tick)
        await self._tick()

    def why_not(self, name: str) -> str:
        if name == "answer_here" and not self.requests.display:
            return "No agent is waiting for an answer."
        if _ONLY_ON.get(name, self.tab) != self.tab:
            return f"That works on the {_TABS[_ONLY_ON[name]]} tab."
        if name in ("pick", "side_by_side", "mark_row", "discard"):
            if self.requests.has_focus_within:
                return "Answer the request first."
            if self.tab == RANKING and self.ranking_tab.row is None:
                return "Put the cursor on a fork first."
        return ""

    @property
    def _pair(self) -> list[Standing]:
        """The two rows that are side by side, in an order that no check changes, so A stays A."""
        rows = (row for row in self.ranking_tab.rows if row.branch.id in self._pair_ids)
        return sorted(rows, key=lambda row: self.ranking.ids.index(row.branch.id))

    @property
    def _home(self) -> Widget:
        """The widget that has the focus on the open tab."""
        return (self.ranking_tab.table, self.pair_tabs.conversation, self.diff)[self.tab]

    @property
    def _working(self) -> set[str]:
        """The groups of this screen's workers that are under way."""
        return {worker.group for worker in self.workers if worker.node is self}

    async def _tick(self) -> None:
        """Starts any loading and checking that is due, shows a waiting request, and redraws."""
        if self.ranking.stale and "load" not in self._working:
            self.jobs.background(self._load, "load")
        if self.ranking.due and not self._working & {"due check", "asked check"}:
            self.jobs.background(self._check_due, "due check")
        had_request = self.requests.display
        if waiting := self.runs.waiting:
            await self.requests.show(waiting[0], len(waiting) - 1)
        else:
            self.requests.hide()
        if self.requests.display != had_request:
            self.refresh_bindings()
        if not self.focused or not all(w.display for w in self.focused.ancestors_with_self):
            self.set_focus(self._home)
        self._show()

    async def _load(self) -> None:
        await self.ranking.load()
        self._show()

    def _show(self) -> None:
        self.ranking_tab.show()
        if self.tab != RANKING:
            self.pair_tabs.show(self._pair)
        palette, tabs = palette_of(self.app), Text()
        for index, name in enumerate(_TABS):
            label = name if self.runs.by_branch else f"{index + 1} {name}"
            if index == self.tab:
                tabs.append(f"[{label}] ", palette.cursor + Style(bold=True))
            else:
                tabs.append(f" {label}  ", palette.muted)
        self.tabs.update(tabs, layout=False)

    def _open(self, tab: int) -> None:
        """Switches to a tab."""
        if self.tab == RANKING:  # the two then stay, however the order changes
            self._pair_ids = self.ranking_tab.pair
        self.tab = tab
        self.unzoom()
        self.ranking_tab.display, self.pair_tabs.display = tab == RANKING, tab != RANKING
        self.pair_tabs.conversation.display = tab == CONVERSATION
        self.pair_tabs.files_tab.display = tab == FILES
        self.set_focus(self._home)
        self.refresh_bindings()
        self._show()

    def handlers(self) -> Handlers:
        return super().handlers() | {
            "answer_here": self.requests.take_focus,
            "next_tab": partial(self._step_tab, 1),
            "previous_tab": partial(self._step_tab, -1),
            "pick": self._adopt,
            "check": self._ask_for_check,
            "side_by_side": partial(self._open, CONVERSATION),
            "discard": self._stop_discard_or_restore,
            "mark_row": self._toggle_mark,
            "pane_right": partial(self.focus_next, "RankingTab Rows"),
            "pane_left": partial(self.focus_previous, "RankingTab Rows"),
            "versus": self.pair_tabs.next_versus,
        }

    def fixed_keys(self) -> Handlers:
        return number_keys(self._answer_or_open_tab)

    def _step_tab(self, step: int) -> None:
        self._open((self.tab + step) % len(_TABS))

    def _answer_or_open_tab(self, index: int) -> None:
        """Handles a number. No number opens a tab during a run, lest it allow a new request."""
        if self.requests.display:
            self.requests.pick(index)
        elif index < len(_TABS) and not self.runs.by_branch:
            self._open(index)

    @on(Rows.Chosen, "#ranking-rows")
    def _read(self) -> None:
        if row := self.ranking_tab.row:
            self.dismiss(Chosen("read", row.branch))

    def _toggle_mark(self) -> None:
        tab = self.ranking_tab
        assert tab.row
        tab.marked = None if tab.marked == tab.row.branch.id else tab.row.branch.id
        tab.show()

    def _adopt(self) -> None:
        """Picks the row under the cursor, or on the other tabs asks which side to pick."""
        if self.tab == RANKING:
            assert self.ranking_tab.row
            self._pick(self.ranking_tab.row.branch)
        elif sides := [row.branch for row in self._pair]:
            which = Menu("Adopt which side?", [side.title for side in sides], shortcuts="ab")
            self.app.push_screen(which, lambda n: None if n is None else self._pick(sides[n]))

    def _pick(self, branch: Branch) -> None:
        if branch.id in self.ranking.running:
            self.jobs.say(f"It is still running. Wait, or stop it with {keys.first_of('discard')}.")
        else:
            self.dismiss(Chosen("pick", branch))

    def _ask_for_check(self) -> None:
        async def ask() -> None:
            last = self.ranking.command or await reading(offered_command, self.catalog, branches[0])
            told = [
                "Such as pytest -q. It runs on a copy of each fork's files, and of the fork point.",
                "Results are remembered; give the same command again for new ones.",
            ]
            command = await self.app.push_screen_wait(Ask("Command to rank them by", last, told))
            if command is not None:
                self._open(RANKING)
                self.jobs.cancel_group("due check")
                self.jobs.background(partial(self._check_with, command), "asked check", alone=True)

        if branches := self.ranking.branches:
            self.jobs.background(ask, "action")

    async def _check_with(self, command: str) -> None:
        """Ranks by this command. The same command as before is run anew, and not remembered."""
        self.ranking.check_with(command, again=command == self.ranking.command)
        await self.ranking.load(afresh=True)
        await self._check_due(f" · {keys.first_of('close')} cancels")

    async def _check_due(self, hint: str = "") -> None:
        with self.jobs.busy("Checking", cancellable=False):
            await self.ranking.check_due(lambda doing: self.key_bar.report(doing.text + hint))

    def _stop_discard_or_restore(self) -> None:
        """Stops the row under the cursor if it runs, else discards it, or brings it back."""
        assert self.ranking_tab.row
        branch = self.ranking_tab.row.branch
        if run := self.runs.by_branch.get(branch.id):
            run.interrupt()
        else:
            change = self._restore if branch.discarded else self._discard
            self.jobs.background(partial(change, branch), "action", alone=True)

    async def _restore(self, branch: Branch) -> None:
        with self.jobs.busy("Restoring", cancellable=False):
            await winner.restore(self.catalog, branch)

    async def _discard(self, branch: Branch) -> None:
        """Discards a fork, asking first if that deletes files that no snapshot holds."""
        if reason := winner.why_kept(self.catalog, branch):
            raise Refusal(reason)
        if lost := await winner.lost_by_discarding(self.catalog, [branch]):
            told = [f"No snapshot holds these files, so they will be lost: {some(lost, 12)}"]
            question = Menu("Discard it?", ["Keep it", "Discard it"], told, destructive=1)
            if await self.app.push_screen_wait(question) != 1:
                return
        with self.jobs.busy("Discarding", cancellable=False):
            kept = await winner.discard(self.catalog, branch, lost)
        back = f"Discarded. {keys.first_of('discard')} brings it back."
        self.jobs.say(back, *wording.commits_kept(kept))

    def close(self) -> None:
        """Cancels a check that the person asked for, or closes, asking first if attempts run."""

        def chosen(index: int | None) -> None:
            if index == 1:
                for name in self.ranking.running:
                    self.runs.by_branch[name].interrupt()
            elif index == 0:
                self.dismiss(None)

        if "asked check" in self._working:  # one that began by itself just ends with the screen
            self.ranking.is_cancelled = True
            self.jobs.cancel_group("asked check")
            self.jobs.say("The check was cancelled.")
        elif self.ranking.are_siblings and (running := self.ranking.running):
            choices = ["Let them run, and close the ranking", "Stop them"]
            title = f"{count(len(running), 'attempt')} still going"
            self.app.push_screen(Menu(title, choices, destructive=1), chosen)
        else:
            self.dismiss(None)
