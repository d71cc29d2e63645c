"""A workspace's timeline.

Turns, commits and operations are listed at once. Your edits take snapshots to find, so they are
sought only in the spans of time that are asked for.
"""

import math
import threading
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter

from turnback.engine.files.project_history import ProjectHistory
from turnback.engine.files.timeline.commits import commits_and_operations
from turnback.engine.files.timeline.entries import Entry, TurnEntry, YourEntry
from turnback.engine.files.timeline.turn_times import TurnTimes
from turnback.engine.files.timeline.your_edits import Edit, YourEdits
from turnback.storage.errors import Failure, explain
from turnback.storage.git.head_log import Arrival
from turnback.storage.snapshots.state import Change, same
from turnback.storage.workspace.journal import Journal

by_time = attrgetter("time")
_FIRST_BATCH = 32  # entries


class Timeline:
    """All that happened in a workspace, by time. Make it and use it in a thread.

    Whatever happens after it was made needs a new timeline.
    """

    def __init__(self, project: ProjectHistory, arrivals: Sequence[Arrival]) -> None:
        """Lists the turns, commits and operations at once. Your edits are sought later."""
        self.project, self.workspace = project, project.workspace
        self.journal = Journal(self.workspace)
        self.gap = ""  # why your latest edits are not known, if they are not
        self._times = TurnTimes(project)
        others = commits_and_operations(
            arrivals, self.journal, self._times, project.catalog.branches
        )
        turns = (TurnEntry(owned.turn.key, owned.turn.started, owned) for owned in project.turns)
        self._recorded: list[Entry] = sorted([*turns, *others], key=by_time)
        commits = [entry for entry in others if entry.kind == "commit"]
        self._yours = YourEdits(project, self._times, commits, self.journal.operations)
        self._seeking = threading.Lock()
        self._edits: set[Edit] = set()
        self._snapshot: str | None = None  # of today's files, taken when first needed
        self.entries = self._recorded  # oldest first, with those of your edits that were sought

    def newest_first(self, since: float = -math.inf) -> Iterator[Entry]:
        """Yields all entries from the time `since` on, newest first, your edits included.

        Edits are sought in batches that double, so the first entries come before the rest are read.
        """
        until, rows = math.inf, _FIRST_BATCH
        while until > since:
            start = max(since, self._recorded[-rows].time) if rows < len(self._recorded) else since
            self.seek_edits(start, until)
            yield from (entry for entry in reversed(self.entries) if start <= entry.time < until)
            until, rows = start, rows * 2

    def seek_edits(self, since: float, until: float = math.inf) -> None:
        """Adds to `entries` your edits in a span of time, and maybe some just outside it."""
        with self._seeking:
            self._seek_edits(since, until)

    def _seek_edits(self, since: float, until: float) -> None:
        """Adds your edits in a span of time to `entries`. The caller holds the lock.

        Edits are seen by the turns that ran in the span, and by the first one after it. If no
        turn follows, a snapshot of today's files shows what you did since the last.
        """
        following = self._times.next_with_looks(until)
        witnesses = self._times.around(since, until)
        if following:
            witnesses = [*witnesses, following]
        edits = self._edits.union(*map(self._yours.seen_by, witnesses))
        if following is None and self._snapshot is None:
            snapshot = self._snapshot_now()
            edits.update(self._yours.up_to(snapshot))
            self._snapshot = snapshot
        if edits != self._edits:
            self._edits = edits
            self.entries = sorted([*self._recorded, *self._entries_of_edits(edits)], key=by_time)

    def files_have_changed(self) -> bool:
        """Whether the files have changed since this timeline sought your latest edits.

        If so, it is out of date. To tell takes a snapshot.
        """
        return self._snapshot is not None and self._snapshot != self._snapshot_now()

    def _snapshot_now(self) -> str:
        """Takes a snapshot of today's files. If that fails, returns "" and says why in `gap`."""
        try:
            return self._yours.snapshot()
        except Failure as error:
            self.gap = f"Your edits since the last turn are not known. {explain(error)}"
            return ""

    def _entries_of_edits(self, edits: Iterable[Edit]) -> Iterator[YourEntry]:
        """Makes one entry of each run of your edits that no turn, commit or operation interrupts.

        A run whose edits cancel out gets no entry.
        """
        groups = defaultdict[int, list[Edit]](list)
        for edit in sorted(_once_each(edits), key=by_time):
            groups[bisect_right(self._recorded, edit.time, key=by_time)].append(edit)
        for place, group in groups.items():
            if changes := net_of(edit.change for edit in group):
                key = f"you after {self._recorded[place - 1].key}"
                is_sure = all(edit.is_sure for edit in group)
                yield YourEntry(key, group[-1].time, tuple(changes), is_sure)


def net_of(changes: Iterable[Change]) -> list[Change]:
    """Combines changes, given oldest first, into one for each path, less those that cancel out."""
    net: dict[str, Change] = {}
    for change in changes:
        net[change.path] = net.get(change.path, change)._replace(after=change.after)
    return [net[path] for path in sorted(net) if not same(net[path].before, net[path].after)]


def _once_each(edits: Iterable[Edit]) -> Iterator[Edit]:
    """Drops repeats of an edit of yours, which arise since turns that run side by side all see it.

    The earliest sighting is the one that stays. A later edit to the same state is a repeat only if
    its span of time began before that sighting.
    """
    kept_until: dict[object, float] = {}
    for edit in sorted(edits, key=by_time):
        result = edit.change.path, edit.change.after
        if edit.since >= kept_until.get(result, -math.inf):
            kept_until[result] = edit.time
            yield edit
