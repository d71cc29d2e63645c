"""The main screen: three panes that follow each other, and the way from a key to its action."""

import asyncio
import importlib
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from textual import events, on
from textual.app import ComposeResult
from textual.containers import Container, Horizontal
from textual.notifications import SeverityLevel
from textual.screen import Screen
from textual.widgets import Static
from textual.worker import Worker, get_current_worker

from turnback.engine.sessions.catalog import Catalog
from turnback.storage.errors import Failure, Refusal, explain
from turnback.storage.text import harmless
from turnback.storage.transcripts.model import Branch
from turnback.tui import keys
from turnback.tui.browser.active_runs import LiveRun
from turnback.tui.browser.availability import why_not
from turnback.tui.browser.catalog_sync import Follower
from turnback.tui.browser.panes.sessions import SessionTree
from turnback.tui.browser.panes.transcript import Transcript
from turnback.tui.browser.panes.turns import TurnList
from turnback.tui.browser.panes.welcome import welcome
from turnback.tui.browser.selection_loader import Loader
from turnback.tui.browser.stray_typing import GUARDED, StrayTyping
from turnback.tui.widgets.key_bar import KeyBar
from turnback.tui.widgets.rows import Rows, run_later

if TYPE_CHECKING:
    from turnback.tui.browser.conversation.prompt_area import Desk
    from turnback.tui.screens.search import Found

T = TypeVar("T")
_DEMO = "Demo: the model is scripted. The CLI, its tools and the files are real."
_REPEATABLE = ("undo", "redo", "next_match", "previous_match")
_LAST_WAIT = 10  # seconds
_ONE_PANE_BELOW, _READER_ALONE_BELOW = 60, 100


class Browser(Screen[None]):
    BINDINGS = keys.bindings(keys.AT_TIMES, keys.MAIN, keys.MORE)

    def __init__(
        self, catalog: Catalog, start_at: str | None, demo: bool, clock: Callable[[], float]
    ) -> None:
        super().__init__()
        self.catalog, self.demo, self.clock = catalog, demo, clock
        self.sessions, self.turns = SessionTree(clock), TurnList(clock)
        self.transcript = Transcript()
        self.panes: tuple[Rows, ...] = (self.sessions, self.turns, self.transcript)
        self.pane: Rows = self.sessions
        self.lists = Container(self.sessions, self.turns, id="lists")
        self.key_bar = KeyBar(self._applicable_keys)
        self.follower = Follower(self, start_at)
        self.loader, self.runs = Loader(self), self.follower.runs
        self.desk: Desk | None = None
        self.stray_typing = StrayTyping()
        self.zoomed = False
        self.last_found: Found | None = None
        self.cancellable: Worker[Any] | None = None
        self._acting: list[str] = []
        self._one_at_a_time = asyncio.Lock()

    def compose(self) -> ComposeResult:
        if self.demo:
            yield Static(_DEMO, id="banner")
        yield Horizontal(self.lists, self.transcript, id="panes")
        yield welcome(self.catalog.folders.projects)
        yield self.key_bar

    async def on_mount(self) -> None:
        self.set_focus(self.sessions)
        await self.follower.start()
        self.app.theme_changed_signal.subscribe(self, lambda _: self.transcript.refit())

    async def on_unmount(self) -> None:
        self.follower.stop()
        with suppress(TimeoutError):  # however the app ends, no agent should outlive it
            await asyncio.wait_for(self.runs.stop_all(), _LAST_WAIT)

    @property
    def branch(self) -> Branch:
        """The one under the cursor, which an action may count on if its key `needs` one."""
        branch = self.sessions.branch
        assert branch
        return self.catalog.branches.get(branch.id, branch)

    @property
    def turn_number(self) -> int:
        history, branch = self.turns.history, self.branch
        shown = history is not None and history.branch.id == branch.id
        return min(self.turns.cursor + 1, branch.turns) if shown else branch.turns

    @property
    def typing(self) -> bool:
        return self.focused is not None and not isinstance(self.focused, Rows)

    @property
    def run_at_hand(self) -> LiveRun | None:
        """The run whose request has the focus, else the one under the cursor."""
        runs, branch = self.runs, self.sessions.branch
        if runs.waiting and self.focused not in self.panes:
            return runs.waiting[0].run
        return runs.by_branch.get(branch.id) if branch else None

    def say(self, *lines: str, severity: SeverityLevel = "information") -> None:
        text = harmless("\n".join(lines))
        self.app.clear_notifications()
        self.app.notify(text, severity=severity, timeout=4 + len(text) / 25, markup=False)

    async def ask(self, screen: Screen[T]) -> T:
        self.app.clear_notifications()
        return await self.app.push_screen_wait(screen)

    @contextmanager
    def busy(
        self, activity: str, *, cancellable: bool = True
    ) -> Iterator[Callable[[int, int], None]]:
        """Shows work in progress. Yields a progress function, which a thread may call."""
        worker, loop, over = get_current_worker(), asyncio.get_running_loop(), False
        hint = f" · {keys.first_of('escape')} cancels" if cancellable else ""

        def report(text: str) -> None:
            if not over:
                self.key_bar.report(text)

        def progress(done: int, total: int) -> None:
            if over:
                raise Refusal("It was cancelled.")
            if done % max(1, total // 100) == 0:
                loop.call_soon_threadsafe(report, f"{activity} {done / total:.0%}{hint}")

        self.cancellable = worker if cancellable else None
        self.key_bar.report(f"{activity}…{hint}")
        try:
            yield progress
        finally:
            over, self.cancellable = True, None
            self.key_bar.report("")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action != "do":
            return True
        key = keys.BY_ID[str(parameters[0])]
        # These share their keys, or mean nothing at other times, so they stay silent.
        return not self.typing and not (
            key.needs in ("find", "run", "empty") and why_not(self, key)
        )

    async def action_do(self, name: str) -> None:
        key = keys.BY_ID[name]
        if reason := why_not(self, key):
            self.say(reason, severity="warning")
            return
        if name in GUARDED:
            self.stray_typing.watch_key()
        act = partial(self.perform, key)
        if key.instant:
            await self.reporting(act)
        elif not self._acting or (name in _REPEATABLE and set(self._acting) <= set(_REPEATABLE)):
            self.start(act, name)
        else:
            self.say("Still working on the last key.", severity="warning")

    async def perform(self, key: keys.Key) -> None:
        if key.id in GUARDED:
            await self.stray_typing.require_none()
        module, _, function = f"turnback.tui.browser.actions.{key.does}".rpartition(".")
        if not hasattr(sys.modules.get(module), function):
            await asyncio.to_thread(importlib.import_module, module)
        if not why_not(self, key):  # the cursor may have moved while this waited
            await getattr(sys.modules[module], function)(self)

    def start(self, act: Callable[[], Awaitable[None]], name: str = "") -> None:
        """Run an action in the background, after those that were started before it."""

        async def queued() -> None:
            try:
                async with self._one_at_a_time:
                    await self.reporting(act)
            finally:
                self._acting.remove(name)

        self._acting.append(name)
        self.run_worker(queued(), group="action")

    def background(
        self, act: Callable[[], Awaitable[None]], group: str, *, alone: bool = False
    ) -> None:
        """With `alone`, earlier work of the same group is cancelled."""
        run_later(self, partial(self.reporting, act), group, alone=alone)

    async def reporting(self, act: Callable[[], Awaitable[None]]) -> None:
        try:
            await act()
        except (Failure, OSError) as error:
            self.say(explain(error), severity="warning" if isinstance(error, Refusal) else "error")

    def focus_pane(self, pane: Rows | None = None) -> None:
        self.pane = pane or self.pane
        self.fit_panes()
        self.set_focus(self.pane)

    def fit_panes(self) -> None:
        width = self.app.size.width
        reading = self.pane is self.transcript and width < _READER_ALONE_BELOW
        alone = self.zoomed or reading or width < _ONE_PANE_BELOW
        self.set_class(alone, "-alone")
        for pane in self.panes:
            pane.display = pane is self.pane or not alone
        self.lists.display = self.sessions.display or self.turns.display

    def on_resize(self) -> None:
        self.fit_panes()

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if isinstance(event.widget, Rows) and event.widget in self.panes and event.widget.has_focus:
            self.pane = event.widget
            self.fit_panes()

    @on(Rows.Moved, "SessionTree")
    def _branch_moved(self) -> None:
        self.loader.show_branch()

    @on(Rows.Moved, "TurnList")
    def _turn_moved(self) -> None:
        self.loader.show_turn()

    @on(Rows.Chosen, "SessionTree, TurnList")
    def _go_deeper(self, event: Rows.Chosen) -> None:
        self.focus_pane(self.panes[self.panes.index(event.rows) + 1])

    def on_transcript_past_edge(self, event: Transcript.PastEdge) -> None:
        if 0 <= self.turns.cursor + event.step < self.turns.count:
            self.transcript.enter_from_below = event.step < 0
            self.turns.step(event.step)

    def _applicable_keys(self) -> list[keys.Key]:
        if self.typing:
            return list(keys.COMPOSER)
        pointless = {"redo": not self.loader.redoable, "answer": self.focused not in self.panes}
        labels = {"redo": "un-adopt"} if self.loader.redoable == "adopt" else {}
        return [
            key._replace(label=labels.get(key.id, key.label))
            for key in (*keys.AT_TIMES, *keys.MAIN)
            if not why_not(self, key) and not pointless.get(key.id)
        ]
