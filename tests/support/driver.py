"""Presses keys in the app, and reads its screen."""

import asyncio
import os
from contextlib import asynccontextmanager

from textual import events
from textual.widgets import Input, TextArea

from turnback.engine.recording.install_hooks import note_hooks_offered
from turnback.engine.sessions.catalog import Catalog
from turnback.tui.app import Turnback

PATIENCE = 60  # seconds


class Driver:
    def __init__(self, pilot):
        self.pilot, self.app, self.browser = pilot, pilot.app, pilot.app.browser

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    @property
    def told(self):
        return "\n".join(notification.message for notification in self.app._notifications)

    @property
    def branch(self):
        return self.browser.panes.sessions.branch

    @property
    def draft(self):
        return self.browser.query_one("Composer").text

    async def until(self, condition):
        try:
            async with asyncio.timeout(PATIENCE):
                while not condition():
                    assert not self.app._exception, "The app crashed."
                    await self.pilot.pause()
        except TimeoutError:
            raise AssertionError(f"Still waiting, with:\n{self.screen}\n{self.told}") from None

    async def see(self, *texts):
        await self.until(lambda: all(text in self.screen + self.told for text in texts))

    async def press(self, *keys, see=""):
        for key in keys:
            if len(key) == 1 and isinstance(self.app.focused, Input | TextArea):
                self.app.post_message(events.Key(key, key))  # text needs no pause between keys
            else:
                await self.pilot.pause(0)
                await self.pilot.press(key)
        await self.pilot.pause(0)
        await self.see(see)

    async def send(self, text, see=""):
        await self.press(*text, "enter", see=see)

    async def settle(self, but=""):
        """Wait for every action, run and load to end, but for one group of workers."""

        def quiet():
            busy = [
                w for w in self.app.workers if w.group not in ("follow", but) and not w.is_finished
            ]
            return not busy and not self.browser.runs.by_branch

        await self.pilot.pause()
        await self.until(quiet)

    async def more(self, label, see=""):
        await self.settle()
        await self.press("m", see="More")
        index = next(n for n, text in enumerate(self.app.screen.labels) if text.startswith(label))
        await self.press(self.app.screen.shortcuts[index], see=see)


@asynccontextmanager
async def running(size=(160, 40), *, offer_hooks=False, **options):
    catalog = Catalog()
    if not offer_hooks:
        note_hooks_offered(catalog.folders)
    async with Turnback(catalog, **options).run_test(size=size) as pilot:
        driver = Driver(pilot)
        await driver.until(
            lambda: (
                driver.browser.panes.transcript.page or "No Claude Code sessions" in driver.screen
            )
        )
        try:
            yield driver
        finally:
            pilot.app.workers.cancel_all()  # as a real exit does first, and `run_test` does not


def program(lab, name, body):
    """Puts a shell script on the PATH."""
    path = lab.root / "bin" / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    os.environ["PATH"] = f"{path.parent}:{lab.path}"
