"""What the main screen does unasked, once it has been painted: badges, warnings and archiving."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress

from turnback.engine.files.ledger.adopts import adopted_branches
from turnback.engine.recording.install_hooks import note_hooks_offered, should_offer_hooks
from turnback.engine.sessions.archive import archive_automatically, expiring, kept_versions
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.archive.database import UnusableArchive
from turnback.storage.errors import Failure
from turnback.storage.git.repository import git_folder
from turnback.storage.git.users_git import differing_paths
from turnback.storage.threads import reading, writing
from turnback.tui.browser.jobs import Jobs
from turnback.tui.browser.panes.sessions import SessionTree
from turnback.tui.keys import BY_ID, reached_by

_MOST_COUNTED = 5  # of the latest projects; each costs a `git status`
_COUNT_LASTS = 5  # seconds
_HOOKS_OFFER = "Undo can cover shell commands in plain claude too. For that, press {key}."


class Chores:
    def __init__(
        self, catalog: Catalog, sessions: SessionTree, jobs: Jobs, clock: Callable[[], float]
    ) -> None:
        self._catalog, self._sessions, self._jobs, self._clock = catalog, sessions, jobs, clock
        self._warned: set[str] = set()
        self._counted_at = 0.0

    async def once_started(self) -> None:
        catalog = self._catalog
        unasked = await reading(should_offer_hooks, catalog.folders)
        if unasked and catalog.branches:
            await writing(note_hooks_offered, catalog.folders)
            offer = _HOOKS_OFFER.format(key=reached_by(BY_ID["hooks"]))
            self._sessions.notify(offer, markup=False, timeout=12)
        await self._show_adopted()
        self._count_to_review()
        if catalog.config.archive.auto or catalog.folders.archive.exists():
            self._jobs.background(self._archive, "archive")

    async def after_rescan(self) -> None:
        self._warn_once(self._catalog.problems)
        if time.monotonic() - self._counted_at > _COUNT_LASTS:  # a run rescans all the time
            self._count_to_review()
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
        counts = {}
        for project in self._sessions.listing.projects[:_MOST_COUNTED]:
            with suppress(Failure, OSError):  # the review itself says what is wrong
                if await reading(git_folder, project.path):
                    counts[project.path] = len(await reading(differing_paths, project.path))
        self._sessions.show_to_review(counts)

    async def _show_adopted(self) -> None:
        self._sessions.show_adopted(await reading(adopted_branches, self._catalog))

    async def _show_archived(self) -> None:
        with suppress(UnusableArchive):  # the rescan has named it
            expiry = await reading(expiring, self._catalog, self._clock())
            self._sessions.show_archived(await reading(kept_versions, self._catalog), expiry)

    def _warn_once(self, problems: Iterable[str]) -> None:
        if news := [problem for problem in problems if problem not in self._warned]:
            self._warned.update(news)
            self._jobs.say(*news[:3], severity="warning")
