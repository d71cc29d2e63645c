"""What the main screen does unasked, once it has been painted: badges, warnings and archiving."""

import math
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

from turnback.engine.files.ledger.adopts import adopted_branches
from turnback.engine.plugin.installing import keep_plugin_current, plugin_status
from turnback.engine.plugin.offering import is_plugin_to_be_offered
from turnback.engine.recording.install_hooks import recording_problem
from turnback.engine.sessions.archive import archive_automatically, expiring, kept_versions
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.archive.database import UnusableArchive
from turnback.storage.errors import Failure
from turnback.storage.git.repository import git_folder
from turnback.storage.git.status import differing_paths
from turnback.storage.threads import reading, writing
from turnback.tui.browser.deliveries import DeliveriesStrip
from turnback.tui.browser.jobs import Jobs
from turnback.tui.browser.panes.layout import Panes

_MOST_COUNTED = 5  # of the latest projects; each costs a `git status`
_COUNT_LASTS = 5  # seconds


class Chores:
    def __init__(
        self, catalog: Catalog, panes: Panes, jobs: Jobs, clock: Callable[[], float]
    ) -> None:
        self._catalog, self._sessions, self._jobs, self._clock = (
            catalog,
            panes.sessions,
            jobs,
            clock,
        )
        self._panes = panes
        self._warned: set[str] = set()
        self._counted_at = -math.inf

    async def once_started(self) -> None:
        """Does the chores of a start, after the first listing is on screen."""
        await self._panes.screen.mount(DeliveriesStrip(self._catalog), after=self._panes.needs)
        await self._show_adopted()
        self.archive_in_background()
        self._jobs.background(self._check_plugin, "plugin")

    async def is_plugin_to_be_offered(self) -> bool:
        return await reading(is_plugin_to_be_offered, self._catalog.folders, is_first_run=False)

    async def _check_plugin(self) -> None:
        """Updates an installed plugin to this version, and warns if it cannot work."""
        await writing(keep_plugin_current, self._catalog.folders)
        status = await reading(plugin_status, self._catalog.folders)
        self._warn_once(filter(None, [status.problem]))

    def archive_in_background(self) -> None:
        if self._catalog.config.archive.auto or self._catalog.folders.archive.exists():
            self._jobs.background(self._archive, "archive")

    async def check_recording(self) -> None:
        self._panes.show_recording(await reading(recording_problem, self._catalog.folders))

    async def after_rescan(self) -> None:
        """Shows new problems, and renews the badges that a change on disk may have outdated."""
        self._warn_once(self._catalog.problems)
        if time.monotonic() - self._counted_at > _COUNT_LASTS:  # a run rescans all the time
            self._count_to_review()
            await self.check_recording()
        await self._show_archived()

    async def show_badges(self) -> None:
        self._count_to_review()
        await self._show_adopted()
        await self._show_archived()

    async def _archive(self) -> None:
        self._warn_once(await archive_automatically(self._catalog))
        await self._show_archived()

    def _count_to_review(self) -> None:
        self._counted_at = time.monotonic()
        self._jobs.background(self._show_to_review, "to review", alone=True)

    async def _show_to_review(self) -> None:
        """Counts the uncommitted files of the latest projects, for their rows in Sessions."""
        counts = {}
        for project in self._sessions.listing.projects[:_MOST_COUNTED]:
            with suppress(Failure, OSError):  # the review itself says what is wrong
                if await reading(git_folder, project.path):
                    counts[project.path] = len(await reading(differing_paths, project.path))
        self._sessions.show_to_review(counts)

    async def _show_adopted(self) -> None:
        self._sessions.show_adopted(await reading(adopted_branches, self._catalog))

    async def _show_archived(self) -> None:
        """Marks the sessions that the archive has, and those that Claude will soon delete."""
        with suppress(UnusableArchive):  # the rescan has named it
            expiry = await reading(expiring, self._catalog, self._clock())
            is_auto = self._catalog.config.archive.auto  # then the mark would be on every row
            kept = {} if is_auto else await reading(kept_versions, self._catalog)
            self._sessions.show_archived(kept, expiry)

    def _warn_once(self, problems: Iterable[str]) -> None:
        if news := [problem for problem in problems if problem not in self._warned]:
            self._warned.update(news)
            self._jobs.say(*news[:3], severity="warning")
