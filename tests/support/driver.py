"""Presses keys in the app, and reads its screen."""

import asyncio
import os
import re
from contextlib import asynccontextmanager, nullcontext
from functools import cache
from unittest.mock import patch

from textual import events
from textual._compositor import Compositor
from textual._context import visible_screen_stack
from textual.widgets import Input, TextArea

from turnback.engine.recording.first_run import note_welcomed
from turnback.engine.sessions.catalog import Catalog
from turnback.tui import dispatch
from turnback.tui.app import Turnback

PATIENCE = float(os.environ.get("PYTEST_PATIENCE", 60))  # seconds
ALL_FRAMES = bool(os.environ.get("ALL_FRAMES"))


class Driver:
    def __init__(self, pilot):
        self.pilot, self.app, self.browser = pilot, pilot.app, pilot.app.browser

    @property
    def screen(self):
        visible_screen_stack.set(self.app._background_screens)  # what shows around a dialog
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

    def note_dialogs(self):
        """Returns a list that gains the class name of each dialog or screen opened from now on."""
        opened, push = [], self.app.push_screen

        def noting(screen, *more, **options):
            opened.append(type(screen).__name__)
            return push(screen, *more, **options)

        self.app.push_screen = noting
        return opened

    async def until(self, condition):
        try:
            async with asyncio.timeout(PATIENCE):
                while not condition():
                    assert not self.app._exception, "The app crashed."
                    await self.pilot.pause()
        except TimeoutError:
            raise AssertionError(f"Still waiting, with:\n{self.screen}\n{self.told}") from None

    async def see(self, *texts):
        drawn = cache(lambda: self.screen)  # until the next frame
        self.app.post_display_hook = drawn.cache_clear

        def shown():
            everything = drawn() + self.told
            return all(text in everything for text in texts)

        await self.until(shown)

    async def press(self, *keys, see=""):
        for key in keys:
            if len(key) == 1 and isinstance(self.app.focused, Input | TextArea):
                self.app.post_message(events.Key(key, key))  # text needs no pause between keys
            else:
                await self.pilot.pause(0)
                await self.pilot.press(key)
        await self.pilot.pause(0)
        await self.see(see)

    def type_ahead(self, *keys):
        """All come before the first has been handled."""
        for key in keys:
            self.app.post_message(events.Key(key, key if len(key) == 1 else None))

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
        await self.see()

    async def do(self, name, see=""):
        """Runs an action of the main screen that only the menu has."""
        await self.pilot.pause(0)
        self.browser.call_later(dispatch.run, self.browser, name)
        await self.pilot.pause()
        await self.see(see)

    async def more(self, label, see=""):
        await self.settle()
        await self.press("m", see="Manage")
        index = next(n for n, text in enumerate(self.app.screen.labels) if text.startswith(label))
        await self.press(self.app.screen.shortcuts[index], see=see)


def _fewer_frames():
    """Paint only for a screenshot, after each `press` and `settle`, and all through `see`.

    Every frame is still laid out. Painting those in between takes a quarter of a test's time, and
    `ALL_FRAMES=1 pytest` does that too.
    """
    paint = Compositor.render_update

    def skip(compositor, full=False, **more):
        return paint(compositor, full, **more) if full else compositor._dirty_regions.clear()

    return nullcontext() if ALL_FRAMES else patch.object(Compositor, "render_update", skip)


@asynccontextmanager
async def running(size=(160, 40), *, first_run=False, toasts=False, **options):
    catalog = Catalog()
    if not first_run:
        note_welcomed(catalog.folders)
    with _fewer_frames():
        async with Turnback(catalog, **options).run_test(size=size, notifications=toasts) as pilot:
            driver = Driver(pilot)
            await driver.until(
                lambda: (
                    driver.browser.panes.transcript.page
                    or re.search("No (Claude Code sessions|session has been)", driver.screen)
                )
            )
            try:
                yield driver
            finally:
                pilot.app.workers.cancel_all()  # as a real exit does first, unlike `run_test`


def program(lab, name, body):
    """Puts a shell script on the PATH."""
    path = lab.root / "bin" / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    os.environ["PATH"] = f"{path.parent}:{lab.path}"
