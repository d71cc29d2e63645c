"""The app. It only wires things together."""

import sys
import time
from collections.abc import Callable

from textual import events
from textual.app import App
from textual.screen import Screen

from turnback.engine.sessions.catalog import Catalog
from turnback.storage.config import save_setting
from turnback.storage.threads import writing
from turnback.tui import dispatch, keys
from turnback.tui.browser.actions.viewing import leave
from turnback.tui.browser.screen import Browser
from turnback.tui.preferences import Preferences
from turnback.tui.screens.held_keys import is_held
from turnback.tui.terminal import end_with_terminal
from turnback.tui.themes import THEMES

_SIGNS_OF_A_PERSON = (
    events.Key,
    events.MouseDown,
    events.MouseScrollDown,
    events.MouseScrollUp,
    events.AppFocus,
)


class Turnback(App[object]):
    TITLE = "turnback"
    CSS_PATH = "turnback.tcss"
    ENABLE_COMMAND_PALETTE = False  # the menu of keys is the palette
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (130, "-wide")]

    def __init__(
        self,
        catalog: Catalog,
        *,
        start_at: str | None = None,
        reviews: str | None = None,  # a directory, in whose review it starts
        demo: bool = False,
        clock: Callable[[], float] = time.time,
    ) -> None:
        super().__init__()
        sys.setswitchinterval(0.001)  # a key should not wait 5 ms for each turn of a worker thread
        self.browser = Browser(catalog, start_at, demo, clock, reviews)
        preferences = Preferences(catalog.config)
        self._mistakes = preferences.mistakes + catalog.config_mistakes
        keys.custom = preferences.keys
        for theme in THEMES:
            self.register_theme(theme)
        self.theme = preferences.theme

    def get_default_screen(self) -> Screen[None]:
        return self.browser

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, _SIGNS_OF_A_PERSON):
            self.browser.note_input()
        if not isinstance(event, events.Key) or event.is_forwarded:
            await super().on_event(event)
        elif not is_held(self, event):
            await dispatch.deliver(self, event)

    def on_mount(self) -> None:
        if not self.is_headless:
            end_with_terminal()
        self.watch(self, "theme", self._keep_theme, init=False)
        if self._mistakes:
            self.browser.jobs.say(*self._mistakes, severity="warning")

    def _keep_theme(self, theme: str) -> None:
        folder = self.browser.catalog.folders.config
        self.browser.jobs.background(lambda: writing(save_setting, folder, "theme", theme), "theme")

    def action_help_quit(self) -> None:
        """Ctrl+C quits from the main screen, and backs out of anything else."""
        if self.screen is self.browser and not self.browser.typing:
            self.call_later(self.action_quit)
        else:
            self.simulate_key("escape")

    async def action_quit(self) -> None:
        """Ctrl+Q quits from anywhere, and asks first if an agent is running."""
        await leave(self.browser.context)
