"""Fills Turns, Changes and the transcript with what is selected."""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.facts import load_facts
from turnback.engine.sessions.history import History, load_history
from turnback.storage.errors import Failure, explain
from turnback.storage.threads import reading
from turnback.tui.browser.active_runs import ActiveRuns
from turnback.tui.browser.changes_loader import ChangesLoader
from turnback.tui.browser.jobs import Jobs
from turnback.tui.browser.panes.layout import Panes
from turnback.tui.browser.panes.pages import Page, Pages
from turnback.tui.browser.timeline_loader import TimelineLoader
from turnback.tui.drawing.headings import short_facts

_SETTLE = 0.04  # seconds; a held key should not load every row it passes
_SUMMARIZED_AROUND = 60  # turns
_COUNTED_UNASKED = 2**24  # bytes; the tokens of a longer session are counted only on request
_COUNTING_PAUSE = 0.5  # seconds, at that length; passing over a session should not read all of it


class SelectionLoader:
    def __init__(self, catalog: Catalog, panes: Panes, runs: ActiveRuns, jobs: Jobs) -> None:
        self._catalog, self._panes, self._runs, self._jobs = catalog, panes, runs, jobs
        self.timeline = TimelineLoader(catalog, panes, jobs, self.load_entry)
        self.changes = ChangesLoader(catalog, panes, jobs, self.timeline)
        self._redoable = False  # whether the branch has an operation that redo would reverse
        self._wanted: dict[str, int] = {}  # the turn to open on, for at most one branch
        self._is_branch_due = False  # Turns is about to be filled anew
        self._last_move = 0.0
        self._has_facts = ""  # the branch whose facts the border shows
        runs.subscribe(self._show_running_turn)

    @property
    def can_redo(self) -> bool:
        if self._panes.selection.timeline_of:
            return self.timeline.reading is not None and self.timeline.reading.can_redo
        return self._redoable

    def open_at(self, branch_id: str, turn: int | None) -> None:
        """Notes the turn to put the cursor on when that branch is loaded next."""
        self._wanted = {} if turn is None else {branch_id: turn}

    def load_branch(self, *, only_if_changed: bool = False) -> None:
        """Fills the panes with the session or project that is selected in Sessions."""
        self._panes.show_turn_list()
        self.timeline.load()
        self._panes.refresh_bindings()
        shown = self._panes.turns.branch
        if not only_if_changed or shown is None or shown != self._panes.selection.branch:
            self._load_branch_soon()

    def load_entry(self) -> None:
        """Fills the panes for the timeline's selected row, after its cursor or its rows changed."""
        selection, turns = self._panes.selection, self._panes.turns
        if selection.branch and selection.branch == turns.branch and not self._is_branch_due:
            turns.move_to(selection.turn - 1)
            self.load_turn()  # a span of changes may differ, even if the turn is the same
        else:
            self._load_branch_soon()

    def _load_branch_soon(self) -> None:
        self._is_branch_due = True
        self._soon(self._load_branch, "branch")

    def load_turn(self) -> None:
        self._soon(self._load_turn, "turn")

    def _soon(self, load: Callable[[], Awaitable[None]], group: str) -> None:
        """Starts a load after the next frame, and after a pause if a key is being held down."""
        now = time.monotonic()
        pause, self._last_move = _SETTLE if now - self._last_move < 3 * _SETTLE else 0, now

        async def settle_then_load() -> None:
            await self._panes.screen.wait_for_refresh()  # the cursor moves first
            await asyncio.sleep(pause)
            try:
                await load()
            except (Failure, OSError) as error:
                self._panes.transcript.show_notice(explain(error))

        self._jobs.background(settle_then_load, group, alone=True)

    async def _load_branch(self) -> None:
        panes, branch = self._panes, self._panes.selection.branch
        if branch is None or branch.unread:
            await self._load_without_session()
            return
        history = await load_history(self._catalog, branch)
        run = self._runs.by_branch.get(branch.id)
        starting = run.prompt if run and len(history.turns) < run.number else ""
        leaving = Counter(child.shared_turns for child in self._catalog.children(branch))
        panes.turns.show(history, leaving, starting, self._turn_to_show(history))
        self._is_branch_due = False
        self._jobs.background(partial(self._load_turn, fresh=True), "turn", alone=True)
        if not (run and self._has_facts == branch.id):  # a run is counted once it has ended
            self._jobs.background(partial(self._load_facts, history), "facts", alone=True)

    def _turn_to_show(self, history: History) -> int | None:
        """The turn for the cursor in a branch that was just read. None leaves that to the list."""
        selection, wanted, self._wanted = self._panes.selection, self._wanted, {}
        if selection.timeline_of:
            return selection.turn
        if history.branch.id in wanted:
            return wanted[history.branch.id]
        return len(history.turns) if self._follows_into_new_turn(history) else None

    async def _load_without_session(self) -> None:
        """Empties Turns, and shows in the wide pane a timeline's row or why there is no session."""
        panes, selection = self._panes, self._panes.selection
        self._jobs.cancel_group("turn")
        panes.turns.show(None, Counter(), "", None)
        self.changes.load()
        if selection.timeline_of:
            title, text = await self.timeline.account_of(selection.entry)
            panes.transcript.show_notice(text, title)
        elif selection.branch:
            panes.transcript.show_notice("Reading this session…")
        else:
            panes.transcript.show_notice(
                panes.sessions.listing.hint or panes.sessions.view.why_empty
            )

    async def _load_facts(self, history: History) -> None:
        """Puts a session's facts on the transcript's border: first the quick ones, then tokens."""
        branch, transcript = history.branch, self._panes.transcript
        is_counted = branch.length <= _COUNTED_UNASKED
        with suppress(Failure, OSError):  # the transcript says what went wrong
            if self._has_facts != branch.id:  # else those with tokens stay until the new count
                facts = await load_facts(self._catalog, history, tokens=False)
                transcript.show_facts(branch.id, short_facts(facts))
                self._has_facts = branch.id if is_counted else ""
            if is_counted:
                await asyncio.sleep(_COUNTING_PAUSE * branch.length / _COUNTED_UNASKED)
                facts = await load_facts(self._catalog, history)
                transcript.show_facts(branch.id, short_facts(facts))

    def _follows_into_new_turn(self, history: History) -> bool:
        """Whether the branch has grown, and the person was at its end and not amid a turn."""
        panes, turns, transcript = self._panes, self._panes.turns, self._panes.transcript
        is_same = turns.branch is not None and turns.branch.id == history.branch.id
        if not (is_same and turns.number == turns.count < len(history.turns)) or panes.in_changes:
            return False
        return transcript.shows_end or not (transcript.row_in_turn or transcript.has_focus)

    async def _load_turn(self, *, fresh: bool = False) -> None:
        """Shows the selected turn in Changes and the transcript. `fresh` renews all summaries."""
        transcript, turns = self._panes.transcript, self._panes.turns
        if (history := turns.history) is None:
            return
        self.changes.load()
        pages = self._pages(history)
        if not pages.total:
            transcript.show_notice("This fork has no turns yet. Resume it to send the first.")
        elif turns.number <= pages.total:  # else its run has just ended, and the file is being read
            await transcript.show(pages, turns.number)
        if self._panes.turn_list is turns:
            await self._summarize(history, fresh)

    async def _summarize(self, history: History, fresh: bool) -> None:
        """Counts the changes of the turns near the cursor. With `fresh`, the known ones too."""
        turns = self._panes.turns
        first = max(0, turns.cursor - _SUMMARIZED_AROUND)
        near = history.turns[first : turns.cursor + _SUMMARIZED_AROUND]
        wanted = [turn for turn in near if fresh or turn.number not in turns.summaries]
        if not wanted and not fresh:
            return
        found, redoable = await reading((await self.changes.reading_of(history)).summaries, wanted)
        if turns.history is history:
            turns.show_summaries(found if fresh else turns.summaries | found)
            self._redoable = redoable
            self._panes.refresh_bindings()

    async def _show_running_turn(self) -> None:
        """Shows the streaming reply, if this app is running the branch that is on screen."""
        turns = self._panes.turns
        run = self._runs.by_branch.get(turns.branch.id) if turns.branch else None
        if run and run.prompt and turns.count == run.number - 1:  # no need to wait for the file
            follow = self._panes.turn_list is turns and not self._panes.in_changes
            turns.add_starting(run.prompt, follow=follow)
            self.changes.load()
        if turns.history and (pages := self._pages(turns.history)).running:
            await self._panes.transcript.show(pages, min(turns.number, pages.total))

    def _pages(self, history: History) -> Pages:
        """A branch's turns for the transcript, with the one that this app is running."""
        run, running = self._runs.by_branch.get(history.branch.id), None
        if run and run.number <= min(self._panes.turns.count, len(history.turns) + 1):
            homes = [run.cwd, *history.homes]
            running = Page((history.branch.id, run.number), homes, run.entries, growing=True)
        return Pages(history, running, self.changes.with_shell_changes)
