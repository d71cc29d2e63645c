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
    """Make it and ask it in a thread. What happens afterwards takes a new one."""

    def __init__(self, project: ProjectHistory, arrivals: Sequence[Arrival]) -> None:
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
        self._snapshot: str | None = None  # of the files now, once one was needed
        self.entries = self._recorded  # oldest first, with those of your edits that were sought

    def newest_first(self, since: float = -math.inf) -> Iterator[Entry]:
        """All entries from that time on. The first come without the rest having been read."""
        until, rows = math.inf, _FIRST_BATCH
        while until > since:
            start = max(since, self._recorded[-rows].time) if rows < len(self._recorded) else since
            self.seek_edits(start, until)
            yield from (entry for entry in reversed(self.entries) if start <= entry.time < until)
            until, rows = start, rows * 2

    def seek_edits(self, since: float, until: float = math.inf) -> None:
        """Adds to `entries` your edits in that span of time, and maybe some beside it."""
        with self._seeking:
            self._seek_edits(since, until)

    def _seek_edits(self, since: float, until: float) -> None:
        following = self._times.next_with_looks(until)
        witnesses = [*self._times.around(since, until), *filter(None, [following])]
        edits = self._edits.union(*map(self._yours.seen_by, witnesses))
        if following is None and self._snapshot is None:
            snapshot = self._snapshot_now()
            edits.update(self._yours.up_to(snapshot))
            self._snapshot = snapshot
        if edits != self._edits:
            self._edits = edits
            self.entries = sorted([*self._recorded, *self._gathered(edits)], key=by_time)

    def files_have_changed(self) -> bool:
        """Since your latest edits were sought."""
        return self._snapshot is not None and self._snapshot != self._snapshot_now()

    def _snapshot_now(self) -> str:
        try:
            return self._yours.snapshot()
        except Failure as error:
            self.gap = f"Your edits since the last turn are not known. {explain(error)}"
            return ""

    def _gathered(self, edits: Iterable[Edit]) -> Iterator[YourEntry]:
        """One entry for all the edits that no other entry comes between."""
        groups = defaultdict[int, list[Edit]](list)
        for edit in sorted(_once_each(edits), key=by_time):
            groups[bisect_right(self._recorded, edit.time, key=by_time)].append(edit)
        for place, group in groups.items():
            if changes := net_of(edit.change for edit in group):
                key = f"you after {self._recorded[place - 1].key}"
                is_sure = all(edit.is_sure for edit in group)
                yield YourEntry(key, group[-1].time, tuple(changes), is_sure)


def net_of(changes: Iterable[Change]) -> list[Change]:
    """Takes changes oldest first, and gives for each path what they come to, if anything."""
    net: dict[str, Change] = {}
    for change in changes:
        net[change.path] = net.get(change.path, change)._replace(after=change.after)
    return [net[path] for path in sorted(net) if not same(net[path].before, net[path].after)]


def _once_each(edits: Iterable[Edit]) -> Iterator[Edit]:
    """Turns that run side by side each see the same edit. The first to see it tells."""
    last_seen: dict[object, float] = {}
    for edit in sorted(edits, key=by_time):
        result = edit.change.path, edit.change.after
        if edit.since >= last_seen.get(result, -math.inf):
            last_seen[result] = edit.time
            yield edit
