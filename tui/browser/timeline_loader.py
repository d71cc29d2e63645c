"""Fills the timeline, and keeps it current while a project's own row is selected.

The newest rows come first, and then all of them. Your edits and the numbers of lines are worked out
only for the rows near the view.
"""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from turnback.engine.sessions.catalog import Catalog
from turnback.storage.errors import Failure, explain
from turnback.storage.strings import from_home
from turnback.storage.threads import reading
from turnback.tui.browser.jobs import Jobs
from turnback.tui.browser.panes.layout import Panes
from turnback.tui.drawing.timeline_wording import account_of, name_of
from turnback.tui.wording import sentence

if TYPE_CHECKING:
    from turnback.engine.files.timeline.entries import Entry
    from turnback.tui.browser.timeline_reading import TimelineReader, TimelineReading

_BATCH = 8  # rows that are counted between two looks at where the view is


class Account(NamedTuple):
    title: str
    text: str


class TimelineLoader:
    def __init__(
        self, catalog: Catalog, panes: Panes, jobs: Jobs, rows_changed: Callable[[], None]
    ) -> None:
        self._catalog, self._panes, self._pane, self._jobs = catalog, panes, panes.timeline, jobs
        self._rows_changed = rows_changed
        self._reader: TimelineReader | None = None
        self.reading: TimelineReading | None = None  # once all of it has been read
        self._problem = ""  # what last kept all of it, or a part, from being read
        self._is_stale = False
        self._work: object | None = None  # stands for the job that is going

    async def prepare(self) -> None:
        """Imports what reads a timeline. That is slow, so call it after the first frame."""
        await reading(import_module, "turnback.tui.browser.timeline_reading")

    def load(self) -> None:
        """Shows the selected project's timeline, or reads it again if that is shown already."""
        project = self._panes.selection.timeline_of
        if project != self._pane.project:
            self._jobs.cancel_group("timeline")
            self._reader, self.reading, self._work, self._problem = None, None, None, ""
            self._pane.await_project(project, self._catalog.projects.name(project))
        self._is_stale = True
        self.fill()

    def fill(self) -> None:
        """Starts the work that the rows near the view still need, unless it is under way."""
        if not self._pane.project or self._work:
            return
        self._work = work = object()

        async def keep_up() -> None:
            try:
                while await self._do_next():
                    pass
            except (Failure, OSError) as error:
                self._warn_once(explain(error))
            finally:
                if self._work is work:
                    self._work = None

        self._jobs.background(keep_up, "timeline")

    async def account_of(self, entry: "Entry | None") -> Account:
        """What the wide pane shows while the cursor is on no turn."""
        if entry is None or self._reader is None:
            nothing = f"No session has run in {from_home(self._pane.project)} itself."
            return Account("", nothing if self.reading else "")
        lines = [*account_of(entry, await self._reader.files_of(entry))]
        return Account(sentence(name_of(entry)), "\n".join(lines))

    async def _do_next(self) -> bool:
        """Does the most urgent piece of work on the timeline. Returns False if none is left."""
        if self._reader is None:
            await self._show_newest()
        elif self._is_stale:
            self._is_stale = False
            await self._read_again(self._reader)
        elif self.reading and self.reading.lacks_edits(self._pane.near_view):
            await self._seek_edits(self.reading)
        elif self.reading and self.reading.timeline.entries is not self._pane.entries:
            self._show(self.reading.timeline.entries)
        elif self.reading and (due := self._uncounted(self.reading)):
            await reading(self.reading.count, due[:_BATCH])
            self._pane.show_counts(self.reading.counts)
        else:
            return False
        return True

    async def _show_newest(self) -> None:
        """Shows the last screenful of rows, before the older sessions are read."""
        await self.prepare()
        from turnback.tui.browser.timeline_reading import TimelineReader

        self._reader = TimelineReader(self._catalog, self._pane.project)
        self._show(await self._reader.newest())
        await self._panes.screen.wait_for_refresh()

    async def _read_again(self, reader: "TimelineReader") -> None:
        """Reads the timeline anew. Rows in view are counted before it shows, against flicker."""
        fresh = await reader.read()
        if fresh is self.reading:
            return
        await self._seek_edits(fresh)
        if self.reading:
            in_view = {entry.key for entry in self._pane.near_view}
            await reading(fresh.count, [e for e in fresh.timeline.entries if e.key in in_view])
        self.reading = fresh
        self._warn_once(fresh.timeline.gap)
        self._pane.show_counts(fresh.counts)
        self._show(fresh.timeline.entries)

    async def _seek_edits(self, found: "TimelineReading") -> None:
        """Looks for the person's edits near the view, and at the cursor, which may be out of it."""
        pane = self._pane
        for entries in filter(None, (pane.near_view, pane.entries[pane.cursor : pane.cursor + 1])):
            await reading(found.seek_edits, entries, to_now=entries[-1] is pane.entries[-1])

    def _uncounted(self, found: "TimelineReading") -> "list[Entry]":
        """The entries near the view whose lines are not counted yet, nearest the cursor first."""
        pane = self._pane
        due = [entry for entry in pane.near_view if entry.key not in found.counts]
        return sorted(due, key=lambda entry: abs(pane.index_of(entry) - pane.cursor))

    def _warn_once(self, problem: str) -> None:
        """Tells of a problem once, though the timeline is read again every few seconds."""
        if problem and problem != self._problem:
            self._jobs.say(problem, severity="warning")
        self._problem = problem

    def _show(self, entries: "Sequence[Entry]") -> None:
        """Shows entries. The cursor follows new rows only while Sessions has the focus."""
        self._pane.show(entries, follow=self._panes.current is self._panes.sessions)
        self._rows_changed()
