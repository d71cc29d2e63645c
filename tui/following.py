"""Keeps the three panes in step with the disk, with the app's own runs, and with each other."""

import asyncio
import os
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from textual.content import Content

from turnback.engine.history import History, NumberedTurn, load_history
from turnback.storage.errors import Failure, explain
from turnback.storage.text import from_home, one_line
from turnback.storage.transcripts.model import STOPPED, Branch
from turnback.storage.transcripts.subagents import read_subagent
from turnback.tui.keys import first_of
from turnback.tui.live import LiveRuns
from turnback.tui.upkeep import after_refresh, once_started, summaries
from turnback.tui.watching import Watcher
from turnback.tui.widgets.session_tree import Project, grow
from turnback.tui.widgets.transcript import Page

if TYPE_CHECKING:
    from turnback.tui.screens.browser import Browser

_SETTLE = 0.04  # seconds; a held key should not load every row it passes
_FRAME = 0.05
_FIRST_FRAME = 0.4
_TICK = 5.0
_SUMMARIZED_AROUND = 60  # turns


class Follower:
    def __init__(self, browser: "Browser", start_at: str | None) -> None:
        self.browser, self.catalog = browser, browser.catalog
        self.runs = LiveRuns(lambda: self._wake(self._runs_changed))
        self.only_stopped = False
        self.can_redo = False
        self._start_at = start_at
        self._landed_on: str | None = None  # until the person moves, the best guess so far
        self._landing = True
        self._wanted: tuple[str, int] | None = None
        self._warned: set[str] = set()
        self._last_move = 0.0
        self._disk_changed, self._runs_changed = asyncio.Event(), asyncio.Event()
        self._watcher = Watcher(self.catalog.folders, lambda: self._wake(self._disk_changed))
        self._has_rows = asyncio.Event()
        self._planting = asyncio.Lock()

    async def start(self) -> None:
        self._loop = asyncio.get_running_loop()
        for loop in (self._follow_disk, self._follow_runs):
            self.browser.run_worker(loop(), group="follow")
        self.browser.set_interval(_TICK, self._tick)
        with suppress(TimeoutError):  # painting an empty frame first would only delay the rows
            await asyncio.wait_for(self._has_rows.wait(), _FIRST_FRAME)

    def stop(self) -> None:
        self._watcher.stop()

    async def refresh(self) -> None:
        await self.catalog.refresh(self._indexing)
        self.browser.sessions.border_subtitle = None
        await self.show_catalog()

    async def show_catalog(self) -> None:
        browser = self.browser
        async with self._planting:
            starting = [
                run.branch
                for run in self.runs.by_branch.values()
                if run.branch.id not in self.catalog.branches
            ]
            projects = await asyncio.to_thread(self._grow, starting)
            moved = browser.sessions.branch and browser.sessions.branch.id != self._landed_on
            self._landing = self._landing and not moved
            browser.sessions.border_title = (
                f"Sessions: stopped only ({first_of('stopped')}: all)"
                if self.only_stopped
                else "Sessions"
            )
            browser.sessions.show(projects)
            if self._landing:
                self._land()
            if projects:
                self._has_rows.set()
        if browser.has_class("-empty") and projects:
            browser.remove_class("-empty")
            if not browser.typing:
                browser.focus_pane()
        self.follow_branch(force=False)

    async def go_to(self, branch_id: str, turn: int | None = None) -> None:
        self._landing = False
        self._wanted = None if turn is None else (branch_id, turn)
        if not self.browser.sessions.select(branch_id):
            self.only_stopped = False
        await self.show_catalog()
        self.browser.sessions.select(branch_id)
        self.follow_branch()

    def follow_branch(self, *, force: bool = True) -> None:
        browser = self.browser
        browser.key_bar.refresh()
        shown = browser.turns.history.branch if browser.turns.history else None
        if force or shown != browser.sessions.branch or shown is None:
            self._soon(self._load_branch, "branch")

    def follow_turn(self) -> None:
        self._soon(self._load_turn, "turn")

    def _soon(self, load: Callable[[], Awaitable[None]], group: str) -> None:
        hurried, self._last_move = (
            time.monotonic() - self._last_move < 3 * _SETTLE,
            time.monotonic(),
        )

        async def settle_then_load() -> None:
            await self.browser.wait_for_refresh()  # the cursor moves first
            await asyncio.sleep(_SETTLE * hurried)
            try:
                await load()
            except (Failure, OSError) as error:
                self.browser.transcript.show_notice(explain(error))

        self.browser.background(settle_then_load, group, alone=True)

    def _wake(self, event: asyncio.Event) -> None:
        with suppress(RuntimeError):  # the app has closed
            self._loop.call_soon_threadsafe(event.set)

    def _tick(self) -> None:
        self.browser.sessions.redraw()
        self.browser.turns.redraw()
        if self.catalog.processes:  # a killed one changes no file
            self._disk_changed.set()

    async def _follow_disk(self) -> None:
        async def first() -> None:
            await self.catalog.load()
            await self.show_catalog()
            if self.catalog.branches:
                await self.browser.wait_for_refresh()
            await self.refresh()

        await self.browser.reporting(first)
        self._has_rows.set()
        self._landing = False
        self._watcher.start()
        await self.browser.reporting(partial(once_started, self.browser))
        while True:
            self.browser.set_class(not self.catalog.branches and not self.runs.by_branch, "-empty")
            self.browser.key_bar.refresh()
            await self.browser.reporting(partial(after_refresh, self.browser, self._warned))
            await self._disk_changed.wait()
            self._disk_changed.clear()
            await self.browser.reporting(self.refresh)

    async def _follow_runs(self) -> None:
        browser = self.browser
        while await self._runs_changed.wait():
            self._runs_changed.clear()
            if browser.sessions.activity != self.runs.activity:
                browser.sessions.activity = self.runs.activity
                browser.sessions.redraw()
                browser.key_bar.refresh()
            if browser.desk:
                await browser.desk.show_requests()
            if page := self._live_page():
                browser.workers.cancel_group(browser, "turn")
                await browser.transcript.show(page)
            await asyncio.sleep(_FRAME)

    async def _indexing(self, share: float, rows_changed: bool) -> None:
        filled = round(share * 10)
        self.browser.sessions.border_subtitle = (
            f"reading {'█' * filled}{'░' * (10 - filled)} {share:.0%}"
        )
        if rows_changed and not self._planting.locked():
            self.browser.background(self._show_partial, "partial")

    async def _show_partial(self) -> None:
        async with self._planting:
            await self.catalog.load()
        await self.show_catalog()

    def _grow(self, starting: list[Branch]) -> list[Project]:
        branches = [*starting, *self.catalog.branches.values()]
        return grow(
            [b for b in branches if not self.only_stopped or b.status in STOPPED],
            self.catalog.project,
        )

    def _land(self) -> None:
        sessions = self.browser.sessions
        latest = self.catalog.latest_for(os.getcwd()) or next(
            iter(self.catalog.branches.values()), None
        )
        if target := self._start_at or (latest and latest.id):
            sessions.select(target)
        self._landed_on = sessions.branch.id if sessions.branch else None

    async def _load_branch(self) -> None:
        browser, branch = self.browser, self.browser.sessions.branch
        if branch is None or branch.unread:
            browser.turns.show(None, Counter(), "", None)
            browser.transcript.border_title, browser.transcript.border_subtitle = "Transcript", None
            nothing = browser.sessions.project or "No run has stopped early." * self.only_stopped
            browser.transcript.show_notice("Reading this session…" if branch else nothing)
            return
        history = await load_history(self.catalog, branch)
        run = self.runs.by_branch.get(branch.id)
        leaving = Counter(child.shared_turns for child in self.catalog.children(branch))
        wanted, self._wanted = self._wanted, None
        number = wanted[1] if wanted and wanted[0] == branch.id else None
        browser.turns.show(
            history, leaving, run.prompt if run and len(history.turns) < run.number else "", number
        )
        browser.turns.border_subtitle = branch.id[:8]
        browser.background(partial(self._load_turn, fresh=True), "turn", alone=True)

    def _live_page(self) -> Page | None:
        history = self.browser.turns.history
        run = self.runs.by_branch.get(history.branch.id) if history else None
        if history is None or run is None or self.browser.turns.cursor + 1 != run.number:
            return None
        self.browser.transcript.border_title = f"Turn {run.number} · running"
        self.browser.transcript.border_subtitle = Content(one_line(from_home(run.cwd)))
        return Page(
            (run.branch.id, run.number), [run.cwd, *history.homes], run.entries, growing=True
        )

    async def _load_turn(self, *, fresh: bool = False) -> None:
        transcript, turns = self.browser.transcript, self.browser.turns
        history, turn = turns.history, turns.turn
        if page := self._live_page():
            await transcript.show(page)
        elif history and turn:
            entries = await asyncio.to_thread(turn.entries)
            subagent = partial(read_subagent, turn.original.file, turn.original.turn)
            await transcript.show(
                Page(
                    (history.branch.id, turn.number),
                    history.homes,
                    entries,
                    subagent,
                    turn.status == "running",
                )
            )
            when = time.strftime(" · %Y-%m-%d %H:%M", time.localtime(turn.turn.started)) * bool(
                turn.turn.started
            )
            head = f"Turn {turn.number} of {len(history.turns)}{when}"
            transcript.border_title = Content(f"{head} · {history.branch.title}")
            transcript.border_subtitle = Content(one_line(from_home(history.branch.cwd)))
        elif history:
            transcript.border_title = "Transcript"
            transcript.show_notice(
                "This branch has no turns yet. Resume it to send its first prompt."
            )
        if history:
            await self._summarize(history, fresh)

    async def _summarize(self, history: History, fresh: bool) -> None:
        turns = self.browser.turns
        near = history.turns[
            max(0, turns.cursor - _SUMMARIZED_AROUND) : turns.cursor + _SUMMARIZED_AROUND
        ]
        wanted: list[NumberedTurn] = [
            turn for turn in near if fresh or turn.number not in turns.summaries
        ]
        if not wanted and not fresh:
            return
        found, can_redo = await asyncio.to_thread(summaries, self.catalog, history.branch, wanted)
        if turns.history is history:
            turns.summaries = found if fresh else turns.summaries | found
            turns.redraw()
            self.can_redo = can_redo
            self.browser.key_bar.refresh()
