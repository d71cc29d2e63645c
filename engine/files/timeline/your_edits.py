"""Your edits: what is left of the changes between two looks once every record has had its part.

A file's recorded changes are laid end to end between the two looks. Where they do not meet, you
wrote.

    look   A
                     you: A to B
    undo   B to C
    pull   C to D
                     you: D to E
    look   E
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from operator import attrgetter
from typing import NamedTuple

from turnback.engine.files.branch_files import OwnedTurn
from turnback.engine.files.now import snapshot_now
from turnback.engine.files.project_history import ProjectHistory
from turnback.engine.files.records.calls import may_have_written
from turnback.engine.files.timeline.commits import MOMENT
from turnback.engine.files.timeline.entries import CommitEntry
from turnback.engine.files.timeline.turn_times import TurnTimes
from turnback.engine.recording.looks import last_changed
from turnback.engine.recording.through_git import checked_out
from turnback.storage.errors import Failure
from turnback.storage.git.entries import between
from turnback.storage.snapshots.scratch import Scratch
from turnback.storage.snapshots.state import Change, State, same, unknown_reason
from turnback.storage.snapshots.trees import Trees
from turnback.storage.text.merge import merge
from turnback.storage.transcripts.tool_names import EDITING
from turnback.storage.workspace.journal import Operation


class Edit(NamedTuple):
    change: Change
    since: float  # it was made between these two times
    time: float
    is_sure: bool


class _Sighting(NamedTuple):
    """What differed between two looks."""

    changes: list[Change]
    since: float
    time: float


class _Cause(NamedTuple):
    """A recorded change."""

    change: Change
    time: float
    by_git: bool = False


class YourEdits:
    """Its methods read the disk, once for each turn."""

    def __init__(
        self,
        project: ProjectHistory,
        times: TurnTimes,
        commits: Sequence[CommitEntry],
        operations: Sequence[Operation],
    ) -> None:
        self._catalog, self._workspace, self._times = project.catalog, project.workspace, times
        self._commits, self._operations = commits, operations
        self._trees, self._scratch = Trees(self._workspace.store), Scratch(self._workspace.data)
        self._committed = cache(partial(between, self._workspace.root))
        self._seen_by: dict[str, list[Edit]] = {}

    def seen_by(self, owned: OwnedTurn) -> list[Edit]:
        """Those that a turn found as it began, and those made while it ran."""
        if owned.turn.key not in self._seen_by:
            edits = []
            with suppress(Failure):  # a snapshot is lost, which the turn's own changes tell
                for sighting in (*self._before(owned), *self._during(owned)):
                    edits += self._unexplained(sighting)
            self._seen_by[owned.turn.key] = edits
        return self._seen_by[owned.turn.key]

    def snapshot(self) -> str:
        """Of the files as they are now. Empty if there is no earlier look to compare it with."""
        has_looks = self._times.last_look(math.inf) is not None
        return snapshot_now(self._catalog, self._workspace) if has_looks else ""

    def up_to(self, snapshot: str) -> list[Edit]:
        """Those since the last look of any turn."""
        if not (snapshot and (last := self._times.last_look(math.inf))):
            return []
        return self._unexplained(self._between(last.tree, snapshot, last.time, math.inf))

    def _as_saved(self, edit: Edit) -> Edit:
        """It is no later than its file's last change, which is exact until the next."""
        saved = last_changed(self._workspace, edit.change.path)
        return edit._replace(time=min(edit.time, max(saved, edit.since + MOMENT)))

    def _before(self, owned: OwnedTurn) -> Iterator[_Sighting]:
        """Nothing if another turn was still running, since that one saw it."""
        looks = self._times.looks(owned)
        last = self._times.last_look(owned.turn.started) if looks else None
        if last and last.time < looks[0].time:
            began = min(looks[0].time, owned.turn.started)
            yield self._between(last.tree, looks[0].tree, last.time, began - MOMENT)

    def _during(self, owned: OwnedTurn) -> Iterator[_Sighting]:
        if not (looks := self._times.looks(owned)):
            return

        def is_work(change: Change) -> bool:
            states = (self._trees.lookup(look.tree, change.path) for look in (looks[0], looks[-1]))
            return not any(map(unknown_reason, states))

        for stretch in owned.mapper.record(owned.turn).stretches:
            if stretch.author == "unknown":
                yield _Sighting(list(filter(is_work, stretch.changes)), stretch.since, stretch.time)

    def _between(self, old: str, new: str, since: float, time: float) -> _Sighting:
        """It includes what an operation wrote, since that may have put back an edit."""
        changes = {change.path: change for change in self._trees.diff(old, new)}
        for path in {cause.change.path for cause in self._by_operations(since, time)}:
            if not path.startswith("/"):
                changes[path] = Change(path, *(self._trees.lookup(t, path) for t in (old, new)))
        return _Sighting(list(changes.values()), since, time)

    def _unexplained(self, sighting: _Sighting) -> list[Edit]:
        changes = [change for change in sighting.changes if change.is_recorded]
        turns = self._times.around(sighting.since, sighting.time) if changes else []
        if not changes or any(self._times.open_command_since(t) < sighting.time for t in turns):
            return []  # whose those are is known once the command has ended
        causes = defaultdict[str, list[_Cause]](list)
        for cause in sorted(self._causes(sighting, turns), key=attrgetter("time")):
            causes[cause.change.path].append(cause)
        theirs = {path for owned in turns for path in _unplaced_paths(owned, sighting)}
        is_sure = not any(_ran_unrecorded_command(owned, sighting) for owned in turns)
        return [
            self._as_saved(self._before_its_commit(edit._replace(is_sure=is_sure)))
            for change in changes
            if change.path not in theirs
            for edit in self._gaps(change, causes[change.path], sighting)
            if edit.change.is_of_a_file and edit.change.is_recorded
        ]

    def _gaps(self, whole: Change, causes: Sequence[_Cause], sighting: _Sighting) -> Iterator[Edit]:
        """The parts of one file's change that lie before, between and after its causes."""
        state, since = whole.before, sighting.since
        found_next = [*(cause.change.before for cause in causes), whole.after][1:]
        for cause, following in zip(causes, found_next, strict=True):
            if cause.by_git and self._was_carried(state, cause.change, following):
                state = following
                continue
            if not same(state, cause.change.before):
                yours = Change(whole.path, state, cause.change.before)
                yield Edit(yours, since, cause.time - MOMENT, True)
            state, since = cause.change.after, cause.time
        if not same(state, whole.after):
            yield Edit(whole._replace(before=state), since, sighting.time, True)

    def _was_carried(self, state: State | None, gits: Change, following: State | None) -> bool:
        """Whether git kept what was uncommitted in a file, as a pull with --autostash does."""
        merged = merge(self._scratch, state, gits.before, gits.after)
        return not merged.conflict and same(merged.state, following)

    def _causes(self, sighting: _Sighting, turns: Iterable[OwnedTurn]) -> Iterator[_Cause]:
        since, time = sighting.since, sighting.time
        for owned in turns:
            for stretch in owned.mapper.record(owned.turn).stretches:
                if stretch.author != "unknown" and since <= stretch.since and stretch.time <= time:
                    yield from (_Cause(change, stretch.time) for change in stretch.changes)
        yield from self._by_operations(since, time)
        for entry in self._commits_in(since, time):
            if entry.arrival.brings_files:
                source, target = entry.arrival.source, entry.arrival.commit
                brought = checked_out(self._workspace, sighting.changes, source, target)
                yield from (_Cause(change, entry.time, by_git=True) for change in brought)

    def _by_operations(self, since: float, time: float) -> Iterator[_Cause]:
        for operation in (op for op in self._operations if since < op.time <= time):
            for step in operation.steps:
                yield _Cause(Change(step.path, step.before, step.after), operation.time)

    def _commits_in(self, since: float, time: float) -> list[CommitEntry]:
        return [entry for entry in self._commits if since < entry.time <= time]

    def _before_its_commit(self, edit: Edit) -> Edit:
        """A commit that has the file as an edit left it tells that the edit came first."""
        path, after = edit.change.path, edit.change.after
        for entry in self._commits_in(edit.since, edit.time):
            made = self._committed(entry.arrival.source, entry.arrival.commit).get(path)
            if made and (after.blob in made.new if after else not made.new):
                return edit._replace(time=entry.time - MOMENT)
        return edit


def _unplaced_paths(owned: OwnedTurn, sighting: _Sighting) -> Iterator[str]:
    """The paths that a turn may have written between two looks, though nothing says just how."""
    record, since, time = owned.mapper.record(owned.turn), sighting.since, sighting.time
    for stretch in record.stretches:
        overlaps = stretch.since < time and since < stretch.time
        is_inside = since <= stretch.since and stretch.time <= time
        if stretch.author != "unknown" and overlaps:
            yield from (c.path for c in stretch.changes if not (is_inside and c.is_recorded))
    if _ran_during(owned, sighting):
        yield from record.inexact


def _ran_unrecorded_command(owned: OwnedTurn, sighting: _Sighting) -> bool:
    record = owned.mapper.record(owned.turn)
    if record.coverage == "workspace" or not _ran_during(owned, sighting):
        return False
    return any(c.name not in EDITING and may_have_written(c, owned.turn) for c in record.steps)


def _ran_during(owned: OwnedTurn, sighting: _Sighting) -> bool:
    turn = owned.turn
    return turn.started <= sighting.time and (turn.is_live or turn.ended >= sighting.since)
