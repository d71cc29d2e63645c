"""What the timeline's pane, and Changes beside it, read of one project."""

import asyncio
import math
from collections.abc import Sequence
from contextlib import suppress
from operator import attrgetter
from typing import NamedTuple

from turnback.engine.files.branch_files import BranchFiles
from turnback.engine.files.diff import FileDiff
from turnback.engine.files.index.logs import LogIndex
from turnback.engine.files.line_counts import counted, summary_with_moves
from turnback.engine.files.moved_files import with_moves
from turnback.engine.files.now import catch_up
from turnback.engine.files.project_history import ProjectHistory
from turnback.engine.files.records.path_mapper import branches_in, workspace_at
from turnback.engine.files.timeline.changes import changes_of, files_of
from turnback.engine.files.timeline.entries import Entry
from turnback.engine.files.timeline.reading import Timeline
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.history import History, load_history
from turnback.storage.errors import Failure
from turnback.storage.git.head_log import Arrival, arrivals
from turnback.storage.text.diff import Diff
from turnback.storage.threads import reading, writing
from turnback.storage.transcripts.model import Branch, FileChange
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.journal import Journal
from turnback.tui.browser.panes.changes import Listed
from turnback.tui.drawing.diffs import Label
from turnback.tui.drawing.timeline import Counted

_FIRST_ROWS = 30  # that are shown before the older sessions are read


class _Sources(NamedTuple):
    """What a timeline is made from. While these and the files stay the same, so does it."""

    branches: list[Branch]  # the most recently active first
    arrivals: list[Arrival]
    operations: int


class TimelineReading:
    """One state of a timeline. It remembers what it has counted, and blocks on the disk."""

    def __init__(self, timeline: Timeline) -> None:
        self.timeline = timeline
        self.counts: dict[str, Counted] = {}  # by key
        self.can_redo = any(not op.traits.is_reversal for op in timeline.journal.in_force)
        self._sought: set[str] = set()  # the entries around which your edits were sought

    def lacks_edits(self, entries: Sequence[Entry]) -> bool:
        """Whether the person's own edits have yet to be looked for around any of these entries."""
        return any(entry.kind != "you" and entry.key not in self._sought for entry in entries)

    def seek_edits(self, entries: Sequence[Entry], *, to_now: bool) -> None:
        """Looks for the person's own edits among these consecutive entries, and adds their rows."""
        known = self.timeline.entries
        self.timeline.seek_edits(entries[0].time, math.inf if to_now else entries[-1].time)
        self._sought |= {entry.key for entry in entries}
        if self.timeline.entries is not known:  # a row of yours may have gained files
            unchanged = {entry.key for entry in known if entry.kind != "you"}
            self.counts = {key: self.counts[key] for key in self.counts.keys() & unchanged}

    def changes(self, first: Entry, last: Entry) -> "RowsReading":
        """Reads the changes of two entries and of all between them, the person's edits included."""
        if first.key == last.key:
            return RowsReading(self.timeline.workspace, [first])
        self.timeline.seek_edits(first.time, last.time)
        between = (
            entry for entry in self.timeline.entries if first.time <= entry.time <= last.time
        )
        return RowsReading(self.timeline.workspace, list(between))

    def count(self, entries: Sequence[Entry]) -> None:
        """Counts the files and lines of these entries, for their rows."""
        self.counts = self.counts | {entry.key: self._counted(entry) for entry in entries}

    def _counted(self, entry: Entry) -> Counted:
        with suppress(Failure, OSError):  # Changes says what went wrong
            if entry.kind == "turn":
                summary = summary_with_moves(entry.owned.files, entry.owned.turn)
                return Counted(summary.files, summary.coverage, summary.undone)
            if entry.kind == "you":
                return Counted(files_of(self.timeline.workspace, entry))
        return Counted(())


class RowsReading:
    """What Changes and its diff read of some rows."""

    def __init__(self, workspace: Workspace, entries: Sequence[Entry]) -> None:
        self._store, diffs, self.notices = changes_of(workspace, entries)
        diffs = with_moves(self._store, diffs)
        lines = counted(self._store, diffs)
        self.files = [Listed(d, n.added, n.removed) for d, n in zip(diffs, lines, strict=True)]

    def labelled(self, file: FileDiff) -> tuple[Diff, dict[str, Label]]:
        return file.diff(self._store), {}


class TimelineReader:
    """Reads one project's timeline again and again, and each session only when it has changed."""

    def __init__(self, catalog: Catalog, project: str) -> None:
        self._catalog, self._project = catalog, project
        self._logs = LogIndex(catalog)
        self._histories: dict[str, History] = {}
        self._sources: _Sources | None = None
        self._last: TimelineReading | None = None

    async def newest(self) -> Sequence[Entry]:
        """A screenful of the last entries, without your edits. It reads few sessions."""
        workspace = await reading(workspace_at, self._catalog, self._project)
        moves = asyncio.ensure_future(reading(arrivals, workspace.root, _FIRST_ROWS))
        try:
            branches = await reading(self._branches_in, workspace)
            sessions, since = await self._newest_sessions(branches)
            recent = await moves
        finally:
            moves.cancel()
        timeline = await reading(self._timeline, workspace, sessions, recent)
        return [entry for entry in timeline.entries if entry.time >= since][-_FIRST_ROWS + 1 :]

    async def read(self) -> TimelineReading:
        """Reads the whole timeline. If nothing has happened since, it returns the same object."""
        workspace = await reading(workspace_at, self._catalog, self._project)
        await writing(catch_up, self._catalog, workspace)
        sources = await reading(self._read_sources, workspace)
        last = self._last if sources == self._sources else None
        if last and not await reading(last.timeline.files_have_changed):
            return last
        sessions = [await self._history(branch) for branch in sources.branches]
        timeline = await reading(self._timeline, workspace, sessions, sources.arrivals)
        self._sources, self._last = sources, await reading(TimelineReading, timeline)
        return self._last

    async def files_of(self, entry: Entry) -> list[FileChange]:
        workspace = await reading(workspace_at, self._catalog, self._project)
        return await reading(files_of, workspace, entry)

    async def _newest_sessions(self, branches: Sequence[Branch]) -> tuple[list[History], float]:
        """Reads enough sessions for the first rows. No other has a turn after the time returned."""
        sessions: list[History] = []
        for branch in branches:
            newer = (t for session in sessions for t in session.own[-_FIRST_ROWS:])
            if sum(turn.started > branch.updated for turn in newer) >= _FIRST_ROWS:
                return sessions, branch.updated
            sessions.append(await self._history(branch))
        return sessions, -math.inf

    async def _history(self, branch: Branch) -> History:
        known = self._histories.get(branch.id)
        if known is None or known.branch != branch:
            known = self._histories[branch.id] = await load_history(self._catalog, branch)
        return known

    def _branches_in(self, workspace: Workspace) -> list[Branch]:
        read = (branch for branch in branches_in(self._catalog, workspace) if not branch.unread)
        return sorted(read, key=attrgetter("updated"), reverse=True)

    def _read_sources(self, workspace: Workspace) -> _Sources:
        moves = arrivals(workspace.root)
        return _Sources(self._branches_in(workspace), moves, Journal(workspace).length)

    def _timeline(
        self, workspace: Workspace, sessions: Sequence[History], moves: Sequence[Arrival]
    ) -> Timeline:
        files = [BranchFiles(self._catalog, session, (), self._logs) for session in sessions]
        return Timeline(ProjectHistory(self._catalog, workspace, files, self._logs), moves)
