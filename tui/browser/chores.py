"""Chores of the main screen that can wait until it has been painted.

What they import is left until then too, and is imported in a thread.
"""

import asyncio
import importlib
from contextlib import suppress
from typing import TYPE_CHECKING

from turnback.tui.keys import BY_ID, reached_by

if TYPE_CHECKING:
    from turnback.tui.browser.screen import Browser

_HOOKS_OFFER = "Undo can cover shell commands in plain claude too. For that, press {key}."


async def once_started(browser: "Browser") -> None:
    for module in ("recording.installing", "sessions.archive", "operations.adopt"):
        await asyncio.to_thread(importlib.import_module, f"turnback.engine.{module}")
    from turnback.engine.recording.installing import note_hooks_offered, should_offer_hooks
    from turnback.engine.sessions.archive import archive_automatically

    catalog = browser.catalog
    unasked = await asyncio.to_thread(should_offer_hooks, catalog.folders)
    if unasked and catalog.branches:
        note_hooks_offered(catalog.folders)
        browser.app.notify(
            _HOOKS_OFFER.format(key=reached_by(BY_ID["hooks"])), markup=False, timeout=12
        )

    async def archive() -> None:
        if warnings := await archive_automatically(catalog):
            browser.say(*warnings, severity="warning")
        await after_refresh(browser, set(catalog.problems))

    await show_adopted(browser)
    if catalog.config.archive.auto or catalog.folders.archive.exists():
        browser.background(archive, "archive")


async def after_refresh(browser: "Browser", warned: set[str]) -> None:
    from turnback.engine.sessions.archive import expiring, kept_versions
    from turnback.storage.archive.database import UnusableArchive

    catalog = browser.catalog
    if news := [problem for problem in catalog.problems if problem not in warned]:
        warned.update(news)
        browser.say(*news[:3], severity="warning")
    with suppress(UnusableArchive):  # the refresh has named it
        browser.sessions.expiry = await asyncio.to_thread(expiring, catalog, browser.clock())
        browser.sessions.kept = await asyncio.to_thread(kept_versions, catalog)
        browser.sessions.redraw()


async def show_adopted(browser: "Browser") -> None:
    from turnback.engine.operations.adopt import adopted_branches

    browser.sessions.adopted = await asyncio.to_thread(adopted_branches, browser.catalog)
    browser.sessions.redraw()
