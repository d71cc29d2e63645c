"""Keeps the Sessions list in step with the disk, and with the app's own runs."""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.latest import latest_in_project
from turnback.storage.progress import Doing
from turnback.storage.threads import reading
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.directory import is_worktree, workspace_root
from turnback.tui.browser.active_runs import ActiveRuns
from turnback.tui.browser.attention import Attention
from turnback.tui.browser.file_watcher import FileWatcher
from turnback.tui.browser.jobs import Jobs
from turnback.tui.browser.panes.layout import Panes
from turnback.tui.browser.selection_loader import SelectionLoader
from turnback.tui.browser.tree_view import Listing, View, listing_of

if TYPE_CHECKING:
    from turnback.tui.browser.chores import Chores

_FIRST_FRAME, _TICK = 0.4, 5.0  # seconds


class CatalogSync:
    def __init__(
        self,
        catalog: Catalog,
        panes: Panes,
        loader: SelectionLoader,
        runs: ActiveRuns,
        jobs: Jobs,
        clock: Callable[[], float],
    ) -> None:
        self._catalog, self._panes, self._sessions = catalog, panes, panes.sessions
        self._loader, self._runs, self._jobs, self._clock = loader, runs, jobs, clock
        # While the list first fills, the cursor follows the best place to start, until it is moved.
        self._may_place = True
        self._has_scanned = False  # until then, no rows does not mean no sessions
        self._start_at: str | None = None
        self._sought: str | None = None  # a discarded fork that is listed all the same
        self._placed_on: str | None = None
        self.view = View()
        self.attention = Attention(catalog, panes, runs, jobs, clock)
        self._listed_ids: set[str] = set()
        self._chores: Chores | None = None
        self._watcher: FileWatcher | None = None
        self._disk_changed, self._has_rows = asyncio.Event(), asyncio.Event()
        self._listing = asyncio.Lock()
        runs.subscribe(self._show_activity)

    @property
    def _is_placing(self) -> bool:
        """Whether the app may still choose where the cursor starts, as nobody has moved it."""
        branch = self._sessions.branch
        return self._may_place and (branch is None or branch.id == self._placed_on)

    async def start(self, start_at: str | None) -> None:
        self._start_at = start_at
        self._jobs.background(self._follow_disk, "follow")
        self._panes.screen.set_interval(_TICK, self._tick)
        with suppress(TimeoutError):  # painting an empty frame first would only delay the rows
            await asyncio.wait_for(self._has_rows.wait(), _FIRST_FRAME)

    def stop(self) -> None:
        if self._watcher:
            self._watcher.stop()

    async def rescan(self) -> None:
        await self._catalog.refresh(self._show_indexing, self._show_new_rows)
        await self._catalog.projects.locate()
        self._has_scanned = True
        self._sessions.show_progress(None)
        await self.show_catalog()

    async def show_catalog(self) -> None:
        """Brings Sessions, and what depends on its cursor, up to date with the catalog."""
        async with self._listing:
            listing = await self._list_sessions()
        if listing.projects:
            self._has_rows.set()
            self._panes.set_welcome(False)
        self._loader.load_branch(only_if_changed=True)
        if self._has_scanned:
            self.attention.look_again()

    async def _list_sessions(self) -> Listing:
        """Fills Sessions. Until the person moves its cursor, that goes to the place to start."""
        sessions, known = self._sessions, self._catalog.branches
        branches = [*self._running_unfiled(known), *self._listed(known)]
        start, view = await reading(self._start) if self._is_placing else (None, self.view)
        listing = await reading(listing_of, self._catalog, branches, view)
        if self._is_placing:
            self.view = view
        else:  # from now on, the cursor is the person's
            self._may_place, start = False, None
        sessions.show(listing)
        if start:
            sessions.select(start.id)
            self._placed_on = sessions.branch.id if sessions.branch else None
        if self._has_scanned and self._listed_ids:
            sessions.welcome(known.keys() - self._listed_ids)
        self._listed_ids = set(known) if self._has_scanned else set()
        return listing

    def _running_unfiled(self, known: dict[str, Branch]) -> list[Branch]:
        """The sessions that this app has begun, whose transcripts the catalog has not seen yet."""
        running = (run.branch for run in self._runs.by_branch.values())
        return [branch for branch in running if branch.id not in known]

    def _listed(self, known: dict[str, Branch]) -> list[Branch]:
        """The branches to list. A discarded fork is one only if it has forks or is sought."""
        needed = {self._start_at, self._sought, *(branch.parent for branch in known.values())}
        return [branch for branch in known.values() if not branch.discarded or branch.id in needed]

    async def show_view(self, view: View) -> None:
        if view != self.view:
            self.view, self._may_place = view, False
            await self.show_catalog()

    async def go_to(self, branch_id: str, turn: int | None = None) -> None:
        """Selects a session and a turn, taking off the views that would hide that session."""
        self._may_place = False
        target = self._catalog.branches.get(branch_id)
        self._sought = branch_id if target and target.discarded else None
        self._loader.open_at(branch_id, turn)
        if branch_id in self._runs.by_branch:  # a run that starts is no longer stopped
            self.view = self.view._replace(only_stopped=False)
        self._sessions.select(branch_id)
        await self.show_catalog()
        for wider in (View(project=self.view.project), View()):
            if not self._sessions.select(branch_id):
                await self.show_view(wider._replace(is_flat=self.view.is_flat))
        self._sessions.select(branch_id)
        self._loader.load_branch()

    async def _follow_disk(self) -> None:
        """Makes the first listing, and lists again whenever the disk changes. It never ends."""
        await self._jobs.run(self._first_listing)
        self._has_rows.set()
        self._may_place = False
        self._watch()
        self._welcome_if_empty()
        chores = await self.chores()
        await self._jobs.run(chores.once_started)
        await self._loader.timeline.prepare()
        while True:
            await self._jobs.run(chores.after_rescan)
            await self._disk_changed.wait()
            self._disk_changed.clear()
            await self._jobs.run(self.rescan)
            self._welcome_if_empty()

    async def _first_listing(self) -> None:
        """Paints the cached sessions, and only then compares them with the disk."""
        await self._catalog.load()
        await self.show_catalog()
        if self._catalog.branches:
            await self._panes.screen.wait_for_refresh()
        await self.rescan()

    def _watch(self) -> None:
        loop = asyncio.get_running_loop()

        def wake() -> None:
            with suppress(RuntimeError):  # the app has closed
                loop.call_soon_threadsafe(self._disk_changed.set)

        self._watcher = FileWatcher(self._catalog.folders, wake)
        self._watcher.start()

    def _welcome_if_empty(self) -> None:
        is_empty = not self._catalog.branches and not self._runs.by_branch
        self._panes.set_welcome(is_empty and self._has_scanned)

    async def chores(self) -> "Chores":
        """The background chores, whose module is imported in a thread on first use."""

        def make() -> "Chores":
            from turnback.tui.browser.chores import Chores  # late: it brings most of the engine

            return Chores(self._catalog, self._panes, self._jobs, self._clock)

        if self._chores is None:
            made = await reading(make)
            self._chores = self._chores or made
        return self._chores

    def _tick(self) -> None:
        """Refreshes, every few seconds, what can change with no transcript being written."""
        self._sessions.redraw()  # ages grow
        self._panes.turns.redraw()
        self._panes.needs.refresh()
        self._loader.timeline.load()  # no transcript tells of your edits and commits
        if self._catalog.processes:  # a killed one changes no file
            self._disk_changed.set()

    async def _show_activity(self) -> None:
        self._sessions.show_activity(self._runs.activity)

    def _show_indexing(self, doing: Doing) -> None:
        self._sessions.show_progress(doing.share)

    def _show_new_rows(self) -> None:
        if not self._listing.locked():
            self._jobs.background(self._show_indexed_so_far, "partial")

    async def _show_indexed_so_far(self) -> None:
        async with self._listing:
            await self._catalog.load()
        await self.show_catalog()

    def _start(self) -> tuple[Branch | None, View]:
        """The session and the view to open on. Inside a project, the list shows that one alone."""
        catalog = self._catalog
        here = latest_in_project(catalog, os.getcwd())
        start = catalog.branches.get(self._start_at or "") or here
        project = self._project_to_show(start, here)
        if project and project != os.path.realpath(os.path.expanduser("~")):
            return start, View(project=project)
        return start or next(iter(catalog.branches.values()), None), View()

    def _project_to_show(self, start: Branch | None, here: Branch | None) -> str:
        """The project to list alone at the start, or an empty string for all.

        `here` is the latest session of the current directory's project.
        """
        catalog = self._catalog
        if start is None:  # an empty list, or else `u` would meet a session of some other project
            root = workspace_root(os.getcwd())
            return root if os.path.exists(f"{root}/.git") and not is_worktree(root) else ""
        if here and catalog.project(start) == catalog.project(here):
            return workspace_root(catalog.project(start))
        return ""
