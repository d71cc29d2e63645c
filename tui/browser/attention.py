"""Keeps the strip of sessions that need the person current, and tells them of each new one."""

from collections.abc import Callable, Hashable, Iterable
from typing import TYPE_CHECKING

from msgspec.structs import replace

from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.needs import Need, Needs
from turnback.storage import tmux
from turnback.storage.strings import one_line
from turnback.storage.threads import reading, writing
from turnback.tui import wording
from turnback.tui.browser.active_runs import ActiveRuns
from turnback.tui.browser.jobs import Jobs
from turnback.tui.browser.panes.layout import Panes
from turnback.tui.terminal import notify_desktop

if TYPE_CHECKING:
    from turnback.storage.transcripts.model import Branch

_GLANCE = 1  # seconds


class _Presence:
    """Whether the person has been at the app since something happened.

    A terminal tells when it loses the focus, but tmux by default does not. So tmux is asked, once
    for each thing that happens. If nobody was looking then, the next key tells that they are back.
    """

    def __init__(self) -> None:
        self._was_here: dict[Hashable, bool] = {}

    async def was_here_for(self, event: Hashable) -> bool:
        """Whether anybody was looking at the app when this event came up, or has since."""
        if not tmux.is_inside():
            return True
        if event not in self._was_here:
            is_unwatched = await reading(tmux.is_unwatched)
            self._was_here.setdefault(event, not is_unwatched)  # a key may have come meanwhile
        return self._was_here[event]

    def note_input(self, events: Iterable[Hashable]) -> bool:
        """Notes that the person has seen these events. Returns whether they had missed any."""
        had_missed = not all(self._was_here.values())
        self._was_here = dict.fromkeys(events, True)
        return had_missed


class Attention:
    def __init__(
        self,
        catalog: Catalog,
        panes: Panes,
        runs: ActiveRuns,
        jobs: Jobs,
        clock: Callable[[], float],
    ) -> None:
        self._catalog, self._panes, self._runs = catalog, panes, runs
        self._jobs, self._clock, self._needs = jobs, clock, Needs(catalog)
        self._elsewhere: list[Need] = []  # all but the requests of this app's own runs
        self._told: set[tuple[str, float]] | None = None  # what was there at the start is no news
        self._presence = _Presence()
        runs.subscribe(self._show_requests)

    def look_again(self) -> None:
        self._jobs.background(self._look, "attention", alone=True)

    async def note_read(self, branches: "list[Branch]") -> None:
        await writing(self._needs.note_read, branches, self._clock())

    def note_input(self) -> None:
        """Notes a key or a click. The selected session then counts as read, after a moment."""
        if self._presence.note_input(need.key for need in self._panes.needs.needs):
            # Not at once: their key is meant for the strip as they saw it.
            self._panes.screen.set_timer(_GLANCE, self.look_again)

    async def _is_in_sight(self, need: Need) -> bool:
        """Whether the person is looking at the session of this need."""
        panes, app = self._panes, self._panes.app
        is_shown = app.screen is panes.screen and panes.selection.is_on(need.branch.id)
        return is_shown and app.app_focus and await self._presence.was_here_for(need.key)

    async def _look(self) -> None:
        """Finds the sessions that need the person, and marks as read a finished one in sight."""
        found = await self._needs.find(self._clock(), self._runs.conversations)
        read = [need for need in found if not need.waits and await self._is_in_sight(need)]
        self._elsewhere = [need for need in found if need not in read]
        if self._told is None:
            self._told = {need.key for need in found}
        await self._show_requests()
        if read:
            await self.note_read([need.branch for need in read])

    async def _show_requests(self) -> None:
        """Fills the strip: this app's own requests first, then the needs from elsewhere."""
        runs, catalog = self._runs, self._catalog
        self._elsewhere = [need for need in self._elsewhere if need.branch.id not in runs.by_branch]
        needs = [
            Need(replace(w.run.branch, title=w.run.title), w.since, True, w.request.call)
            for w in runs.waiting
        ]
        needs += self._elsewhere
        projects = [catalog.projects.name(catalog.project(need.branch)) for need in needs]
        # A request of our own has a panel, which shows all of it and needs the room.
        self._panes.needs.show(needs, projects, brief=bool(runs.waiting))
        for need in needs:
            await self._tell_once(need)

    async def _tell_once(self, need: Need) -> None:
        """Sends a desktop notification for a need, unless it was told before or is in sight."""
        if self._told is None or need.key in self._told:
            return
        is_in_sight = await self._is_in_sight(need)
        is_told = need.key in self._told  # by another look, while tmux was asked
        self._told.add(need.key)
        if not (is_in_sight or is_told):
            told = f"“{one_line(need.branch.title, 40)}” {wording.wish(need)}"
            notify_desktop(self._panes.app, told)
