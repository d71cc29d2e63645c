"""The bottom of the main screen: the composer, and the requests of running agents."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from msgspec.structs import replace

from turnback.engine.runs.resume import with_mode
from turnback.storage.config import PermissionMode, RunSettings
from turnback.tui.browser.conversation.composer import Composer
from turnback.tui.browser.conversation.request_panel import RequestPanel
from turnback.tui.browser.screen import Browser


class Intent(NamedTuple):
    """What the composer is armed to do."""

    title: str
    cwd: str
    settings: RunSettings
    send: Callable[[str, RunSettings], Awaitable[bool]]  # returns whether the prompt was used
    draft: tuple[str, ...]  # under which name unsent text is kept
    text: str = ""
    suggestion: str = ""  # text that typing replaces
    may_be_empty: bool = False
    place: str = ""  # where it runs, if not in `cwd`


class Desk:
    def __init__(self, browser: Browser) -> None:
        self.browser = browser
        self.composer = Composer(self._closed)
        self.requests = RequestPanel()
        self.composer.display = self.requests.display = False
        self.intent: Intent | None = None
        self._shown_mode: PermissionMode | None = None
        self.drafts: dict[tuple[str, ...], str] = {}

    async def arm(self, intent: Intent) -> None:
        if self.intent:
            self.drafts[self.intent.draft] = self.composer.text
        settings = await asyncio.to_thread(
            with_mode, self.browser.catalog, intent.cwd, intent.settings
        )
        details = [settings.model] if settings.model else []
        if settings.max_turns:
            details.append(f"up to {settings.max_turns} turns")
        if settings.max_budget_usd:
            details.append(f"up to ${settings.max_budget_usd}")
        details.append(f"in {intent.place or intent.cwd.rpartition('/')[2]}")
        text = self.drafts.pop(intent.draft, "") or intent.text
        self.intent, self._shown_mode = intent, settings.permission_mode
        self.composer.arm(
            intent.title,
            " · ".join(details),
            text or intent.suggestion,
            settings.permission_mode or "default",
            replaceable=not text,
            may_be_empty=intent.may_be_empty,
        )
        self.browser.add_class("-composing")
        self.browser.set_focus(self.composer)

    async def give_back(self, intent: Intent, text: str) -> None:
        """A prompt that could not be used returns to the composer, or waits there as a draft."""
        self.drafts[intent.draft] = text
        if self.intent is None:
            await self.arm(intent)

    async def show_requests(self) -> None:
        browser, panel, waiting = self.browser, self.requests, self.browser.runs.waiting
        if waiting:
            first, is_new = waiting[0], waiting[0] is not panel.waiting
            await panel.show(first, len(waiting) - 1)
            panel.display = True
            watching = browser.sessions.branch and browser.sessions.branch.id == first.run.branch.id
            if is_new and watching and not browser.typing:
                browser.set_focus(panel.choices)
            if is_new:
                browser.app.clear_notifications()
        elif panel.display:
            if panel.has_focus_within:
                browser.focus_pane()
            panel.display, panel.waiting = False, None
        browser.key_bar.refresh()

    def _closed(self, text: str, mode: PermissionMode, sent: bool) -> None:
        intent, self.intent = self.intent, None
        self.browser.focus_pane()
        self.composer.display = False
        self.browser.remove_class("-composing")
        if intent is None:
            return
        if not sent:
            self.drafts[intent.draft] = "" if text == intent.suggestion else text
            return
        chosen = intent
        if mode != self._shown_mode:  # unless a person names a mode, Claude chooses it
            chosen = intent._replace(settings=replace(intent.settings, permission_mode=mode))

        async def send() -> None:
            used = False
            try:
                used = await chosen.send(text, chosen.settings)
            finally:
                if not used and self.browser.is_running:
                    await self.give_back(chosen, text)

        self.browser.start(send)


async def arm(browser: Browser, intent: Intent) -> None:
    await (await desk_of(browser)).arm(intent)


async def desk_of(browser: Browser) -> Desk:
    """Made on first use, since the text editor is slow to import."""
    if browser.desk is None:
        desk = browser.desk = Desk(browser)
        await browser.mount(desk.requests, desk.composer)
    return browser.desk
