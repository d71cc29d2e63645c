"""The app. It only wires things together."""

import sys
import time
from collections.abc import Callable

from textual.app import App
from textual.screen import Screen

from turnback.engine.catalog import Catalog
from turnback.tui import keys
from turnback.tui.palette import Actions
from turnback.tui.screens.browser import Browser
from turnback.tui.themes import THEMES


class Turnback(App[object]):
    TITLE = "turnback"
    CSS_PATH = "turnback.tcss"
    COMMANDS = {Actions}
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (130, "-wide")]

    def __init__(
        self,
        catalog: Catalog,
        *,
        start_at: str | None = None,
        demo: bool = False,
        clock: Callable[[], float] = time.time,
    ) -> None:
        super().__init__()
        sys.setswitchinterval(0.001)  # a key should not wait 5 ms for each turn of a worker thread
        self.browser = Browser(catalog, start_at, demo, clock)
        self._mistakes = keys.customize(catalog.config.keys) + catalog.config_mistakes
        for theme in THEMES:
            self.register_theme(theme)
        known = catalog.config.theme in self.available_themes
        self.theme = catalog.config.theme if known else THEMES[0].name
        if not known:
            self._mistakes.append(
                f"theme = {catalog.config.theme!r} in the config is no theme. ctrl+p lists them."
            )

    def get_default_screen(self) -> Screen[None]:
        return self.browser

    def on_mount(self) -> None:
        self.set_keymap(keys.custom)
        if self._mistakes:
            self.browser.say(*self._mistakes, severity="warning")

    async def action_quit(self) -> None:
        await self.browser.action_do("quit")
