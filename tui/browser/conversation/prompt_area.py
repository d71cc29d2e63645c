"""The bottom of the main screen: the composer, and the requests of running agents."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from msgspec.structs import replace
from textual.app import ComposeResult
from textual.containers import Vertical

from turnback.engine.runs.resume import with_mode
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.config import PermissionMode, RunSettings
from turnback.storage.threads import reading
from turnback.tui.browser.active_runs import ActiveRuns
from turnback.tui.browser.conversation.composer import Composer
from turnback.tui.browser.conversation.request_panel import RequestPanel
from turnback.tui.browser.jobs import Jobs
from turnback.tui.browser.panes.layout import Panes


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


class PromptArea(Vertical):
    def __init__(self, catalog: Catalog, runs: ActiveRuns, jobs: Jobs, panes: Panes) -> None:
        super().__init__()
        self._catalog, self._runs, self._jobs, self._panes = catalog, runs, jobs, panes
        self._composer, self._requests = Composer(), RequestPanel()
        self._intent: Intent | None = None
        self._shown_mode: PermissionMode | None = None
        self._drafts: dict[tuple[str, ...], str] = {}

    def compose(self) -> ComposeResult:
        yield self._requests
        yield self._composer

    def on_mount(self) -> None:
        self._runs.subscribe(self._show_requests)

    @property
    def is_composing(self) -> bool:
        return self._intent is not None

    async def arm(self, intent: Intent) -> None:
        if self._intent:
            self._drafts[self._intent.draft] = self._composer.text
        settings = await reading(with_mode, self._catalog, intent.cwd, intent.settings)
        details = [settings.model] if settings.model else []
        if settings.max_turns:
            details.append(f"up to {settings.max_turns} turns")
        if settings.max_budget_usd:
            details.append(f"up to ${settings.max_budget_usd}")
        details.append(f"in {intent.place or intent.cwd.rpartition('/')[2]}")
        text = self._drafts.pop(intent.draft, "") or intent.text
        self._intent, self._shown_mode = intent, settings.permission_mode
        self._composer.arm(
            intent.title,
            " · ".join(details),
            text or intent.suggestion,
            settings.permission_mode or "default",
            replaceable=not text,
            may_be_empty=intent.may_be_empty,
        )
        self.screen.add_class("-composing")
        self.screen.set_focus(self._composer)

    async def give_back(self, intent: Intent, text: str) -> None:
        """A prompt that could not be used returns to the composer, or waits there as a draft."""
        self._drafts[intent.draft] = text
        if self._intent is None:
            await self.arm(intent)

    def focus_request(self) -> None:
        self._requests.take_focus()

    async def _show_requests(self) -> None:
        panel, waiting = self._requests, self._runs.waiting
        if waiting:
            first, is_new = waiting[0], waiting[0] is not panel.waiting
            await panel.show(first, len(waiting) - 1)
            is_watched = self._panes.selection.is_on(first.run.branch.id)
            if is_new and is_watched and not self._composer.has_focus:
                panel.take_focus()
            if is_new:
                self.app.clear_notifications()
        elif panel.display:
            if panel.has_focus_within:
                self._panes.focus_pane()
            panel.hide()
        self.refresh_bindings()

    def on_composer_closed(self, closed: Composer.Closed) -> None:
        intent, self._intent, text = self._intent, None, closed.text
        self._panes.focus_pane()
        self._composer.hide()
        self.screen.remove_class("-composing")
        if intent is None:
            return
        if not closed.sent:
            self._drafts[intent.draft] = "" if text == intent.suggestion else text
            return
        chosen = intent
        if closed.mode != self._shown_mode:  # unless a person names a mode, Claude chooses it
            chosen = intent._replace(settings=replace(intent.settings, permission_mode=closed.mode))

        async def send() -> None:
            used = False
            try:
                used = await chosen.send(text, chosen.settings)
            finally:
                if not used and self.is_running:
                    await self.give_back(chosen, text)

        self._jobs.enqueue(send)
