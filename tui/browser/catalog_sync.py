"""Keeps the main screen in step with the disk, and with the app's own runs."""

import asyncio
import os
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from turnback.storage.transcripts.model import STOPPED, Branch
from turnback.tui.browser.active_runs import LiveRuns
from turnback.tui.browser.chores import after_refresh, once_started
from turnback.tui.browser.file_watcher import Watcher
from turnback.tui.browser.panes.sessions import Project, grow
from turnback.tui.keys import first_of

if TYPE_CHECKING:
    from turnback.tui.browser.screen import Browser

_FRAME, _FIRST_FRAME, _TICK = 0.05, 0.4, 5.0  # seconds


class Follower:
    def __init__(self, browser: "Browser", start_at: str | None) -> None:
        self.browser, self.catalog = browser, browser.catalog
        self.runs = LiveRuns(lambda: self._wake(self._runs_changed))
        self.only_stopped = False
        self._start_at = start_at
        self._landed_on: str | None = None  # until the person moves, the best guess so far
        self._landing = True
        self._last_seen = ""
        self._warned: set[str] = set()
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
        browser.loader.show_branch(only_if_changed=True)

    async def toggle_only_stopped(self) -> None:
        """If no run has stopped, the way back leads to where the cursor was."""
        sessions = self.browser.sessions
        self._last_seen = sessions.branch.id if sessions.branch else self._last_seen
        self.only_stopped = not self.only_stopped
        await self.show_catalog()
        if not sessions.select(self._last_seen) and not sessions.branch:
            sessions.step(1)  # off the project's heading

    async def go_to(self, branch_id: str, turn: int | None = None) -> None:
        self._landing = False
        self.browser.loader.wanted = None if turn is None else (branch_id, turn)
        if not self.browser.sessions.select(branch_id):
            self.only_stopped = False
        await self.show_catalog()
        self.browser.sessions.select(branch_id)
        self.browser.loader.show_branch()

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
            if page := browser.loader.live_page():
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
        newest = next(iter(self.catalog.branches.values()), None)
        latest = self.catalog.latest_for(os.getcwd()) or newest
        if target := self._start_at or (latest and latest.id):
            sessions.select(target)
        self._landed_on = sessions.branch.id if sessions.branch else None
