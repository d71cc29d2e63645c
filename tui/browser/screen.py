"""The main screen. It makes the parts and connects them; none of them knows it."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from textual.app import ComposeResult
from textual.widgets import Static

from turnback.engine.recording.first_run import is_first_run
from turnback.engine.sessions.catalog import Catalog
from turnback.tui import keys
from turnback.tui.browser.active_runs import ActiveRuns
from turnback.tui.browser.catalog_sync import CatalogSync
from turnback.tui.browser.context import Context
from turnback.tui.browser.jobs import Jobs
from turnback.tui.browser.keyboard import Keyboard, load_actions
from turnback.tui.browser.panes.layout import Panes
from turnback.tui.browser.selection_loader import SelectionLoader
from turnback.tui.dispatch import Handlers
from turnback.tui.screens.key_menu import Sections
from turnback.tui.screens.keyed import KeyedScreen
from turnback.tui.widgets.rows import Rows

_DEMO = "Demo: the model is scripted. The CLI, its tools and the files are real."
_LAST_WAIT = 10  # seconds


class Browser(KeyedScreen[None]):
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
        await load_actions()
        from turnback.tui.browser.actions import reviewing

        await reviewing.review_and_quit(self.context, directory)

    async def _consider_plugin(self) -> None:
        """Queues the offer of the plugin, for someone who has not had it yet."""
        if await (await self._sync.chores()).is_plugin_to_be_offered():
            self.jobs.enqueue(self._offer_plugin, "welcome")

    async def _offer_plugin(self) -> None:
        await load_actions()
        from turnback.tui.browser.actions import plugin

        await plugin.offer(self.context)

    async def _welcome(self) -> None:
        await load_actions()
        from turnback.tui.browser.actions import recording

        await recording.offer(self.context)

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
        """Looks at the needs again if the selected session has one, which may now count as read."""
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
        """Whether the composer has the focus. Of this screen's keys, only the menu's works then."""
        return self.focused is not None and not isinstance(self.focused, Rows)

    def handlers(self) -> Handlers:
        if self.typing:
            return super().handlers()
        return self.keyboard.handlers | super().handlers()

    def why_not(self, name: str) -> str:
        return "" if self.typing else self.keyboard.why_not(name)

    def menu_sections(self) -> Sections:
        return {"Composer": keys.COMPOSER} if self.typing else self.keyboard.menu_sections()

    def footer_keys(self) -> list[keys.Key]:
        if self.typing:
            return self.context.composer_keys
        return [*keys.AT_TIMES, *self.keyboard.keys_of_pane]
