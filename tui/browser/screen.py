"""The main screen. It makes the parts and connects them; none of them knows it."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from textual.app import ComposeResult
from textual.screen import Screen
from textual.widgets import Static

from turnback.engine.recording.first_run import is_first_run
from turnback.engine.sessions.catalog import Catalog
from turnback.tui import keys
from turnback.tui.browser.active_runs import ActiveRuns
from turnback.tui.browser.availability import why_not
from turnback.tui.browser.catalog_sync import CatalogSync
from turnback.tui.browser.context import Context
from turnback.tui.browser.jobs import Jobs
from turnback.tui.browser.keyboard import Keyboard, load_action
from turnback.tui.browser.panes.layout import Panes
from turnback.tui.browser.selection_loader import SelectionLoader
from turnback.tui.widgets.key_bar import KeyBar
from turnback.tui.widgets.rows import Rows

_DEMO = "Demo: the model is scripted. The CLI, its tools and the files are real."
_LAST_WAIT = 10  # seconds


class Browser(Screen[None]):
    BINDINGS = keys.bindings(keys.AT_TIMES, keys.MAIN)

    def __init__(
        self,
        catalog: Catalog,
        start_at: str | None,
        demo: bool,
        clock: Callable[[], float],
        reviews: str | None,
    ) -> None:
        super().__init__()
        self.catalog, self._start_at, self._demo = catalog, start_at, demo
        self._reviews = reviews
        self.panes = panes = Panes(clock, catalog.folders.projects)
        self.key_bar = KeyBar(self._keys_for_bar)
        self.jobs = jobs = Jobs(self, self.key_bar.report)
        self.runs = runs = ActiveRuns()
        self._loader = loader = SelectionLoader(catalog, panes, runs, jobs)
        self._sync = sync = CatalogSync(catalog, panes, loader, runs, jobs, clock)
        self.context = Context(catalog, clock, runs, jobs, panes, sync, loader)
        self.keyboard = Keyboard(self.context, panes, sync, loader, jobs)

    def compose(self) -> ComposeResult:
        if self._demo:
            yield Static(_DEMO, id="banner")
        yield from (self.panes.needs, self.panes, self.key_bar)
        if not self._demo:
            yield self.panes.recording

    async def on_mount(self) -> None:
        self.set_focus(self.panes.sessions)
        self.jobs.background(self.runs.tell_subscribers, "follow")
        self.watch(self.app, "app_focus", self._look_at_needs, init=False)
        await self._sync.start(self._start_at)
        if self._reviews is not None:
            self.jobs.enqueue(partial(self._review, self._reviews), "review")
        elif not self._demo and is_first_run(self.catalog.folders):
            self.jobs.enqueue(self._welcome, "welcome")
        elif not self._demo:
            self.call_after_refresh(self.jobs.background, self._consider_plugin, "plugin")

    async def _review(self, directory: str) -> None:
        from turnback.tui.browser.actions.reviewing import review_and_quit  # late: it is large

        await review_and_quit(self.context, directory)

    async def _consider_plugin(self) -> None:
        if await (await self._sync.chores()).is_plugin_to_be_offered():
            self.jobs.enqueue(self._offer_plugin, "welcome")

    async def _offer_plugin(self) -> None:
        await (await load_action("plugin.offer"))(self.context)

    async def _welcome(self) -> None:
        await (await load_action("recording.offer"))(self.context)

    async def on_unmount(self) -> None:
        self._sync.stop()
        for worker in self.workers:  # the panes are gone, so nothing may draw during the wait
            if worker.node is self and worker.group not in ("run", "action"):
                worker.cancel()
        with suppress(TimeoutError):  # however the app ends, no agent should outlive it
            await asyncio.wait_for(self.runs.stop_all(), _LAST_WAIT)

    def on_panes_branch_selected(self) -> None:
        self._loader.load_branch()
        self._look_at_needs()

    def on_screen_resume(self) -> None:
        self._look_at_needs()

    def note_input(self) -> None:
        self._sync.attention.note_input()

    def _look_at_needs(self) -> None:
        """A session that comes into sight is read."""
        if any(self.panes.selection.is_on(need.branch.id) for need in self.panes.needs.needs):
            self._sync.attention.look_again()

    def on_panes_turn_selected(self) -> None:
        self._loader.load_turn()

    def on_panes_entry_selected(self) -> None:
        self._loader.load_entry()
        self._look_at_needs()

    def on_timeline_list_scrolled(self) -> None:
        self._loader.timeline.fill()

    def on_panes_file_selected(self, event: Panes.FileSelected) -> None:
        self._loader.changes.show_diff(at_last_hunk=event.at_last_hunk)

    @property
    def typing(self) -> bool:
        return self.focused is not None and not isinstance(self.focused, Rows)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action != "do":
            return True
        key = keys.BY_ID[str(parameters[0])]
        # These share their keys, or mean nothing at other times, so they stay silent.
        return not self.typing and not (
            key.needs in ("find", "run", "empty") and why_not(key, self.keyboard.situation)
        )

    async def action_do(self, name: str) -> None:
        await self.keyboard.press(keys.BY_ID[name])

    def _keys_for_bar(self) -> list[keys.Key]:
        if self.typing:
            return self.context.composer_keys
        now = self.keyboard.situation
        shown = (*keys.AT_TIMES, *self.keyboard.keys_of_pane, keys.BY_ID["help"])
        return [key for key in shown if not why_not(key, now)]
