"""Your edits: the changes between two looks at a workspace that no record explains.

A file's recorded changes are laid end to end between the two looks. Wherever one does not begin
with the state that the one before it left, you edited the file. A to E are a file's states:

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
    """A change of yours to one file, made at some time between `since` and `time`."""

    change: Change
    since: float
    time: float
    is_sure: bool  # false if an unrecorded command may have made it instead


class _Sighting(NamedTuple):
    """What differed between two looks at the workspace, taken at `since` and at `time`."""

    changes: list[Change]
    since: float
    time: float


class _Cause(NamedTuple):
    """A recorded change by a turn, an operation or git, which explains part of a sighting."""

    change: Change
    time: float
    by_git: bool = False


class YourEdits:
    """Finds your edits for a timeline. It reads the disk, and remembers what each turn saw."""

    def __init__(
        self,
        project: ProjectHistory,
        times: TurnTimes,
        commits: Sequence[CommitEntry],
        operations: Sequence[Operation],
    ) -> None:
        """Takes what can explain a change: the project's turns, commits and operations."""
        self._catalog, self._workspace, self._times = project.catalog, project.workspace, times
        self._commits, self._operations = commits, operations
        self._trees, self._scratch = Trees(self._workspace.store), Scratch(self._workspace.data)
        self._changed_between = cache(partial(between, self._workspace.root))
        self._seen_by: dict[str, list[Edit]] = {}

    def seen_by(self, owned: OwnedTurn) -> list[Edit]:
        """Returns the edits of yours that a turn found as it began, and those made while it ran."""
        if owned.turn.key not in self._seen_by:
            edits = []
            with suppress(Failure):  # a snapshot is lost, which the turn's own diff reports
                for sighting in (*self._sighting_before(owned), *self._sightings_during(owned)):
                    edits += self._unexplained(sighting)
            self._seen_by[owned.turn.key] = edits
        return self._seen_by[owned.turn.key]

    def snapshot(self) -> str:
        """Takes a snapshot of today's files, or returns "" if there is none to compare it with."""
        has_looks = self._times.last_look(math.inf) is not None
        return snapshot_now(self._catalog, self._workspace) if has_looks else ""

    def up_to(self, snapshot: str) -> list[Edit]:
        """Returns your edits between the last look of any turn and a snapshot of today's files."""
        if not (snapshot and (last := self._times.last_look(math.inf))):
            return []
        return self._unexplained(self._sighting_between(last.tree, snapshot, last.time, math.inf))

    def _dated_by_file(self, edit: Edit) -> Edit:
        """Moves an edit's time back to when its file last changed on disk, if that is earlier.

        A look only tells by when the edit was made. The file's own time is exact until its next
        change.
        """
        saved = last_changed(self._workspace, edit.change.path)
        return edit._replace(time=min(edit.time, max(saved, edit.since + MOMENT)))

    def _sighting_before(self, owned: OwnedTurn) -> Iterator[_Sighting]:
        """Yields what changed between the last look of earlier turns and this turn's first.

        It yields nothing if another turn was still running, since that turn saw the changes.
        """
        looks = self._times.looks(owned)
        last = self._times.last_look(owned.turn.started) if looks else None
        if last and last.time < looks[0].time:
            began = min(looks[0].time, owned.turn.started)
            yield self._sighting_between(last.tree, looks[0].tree, last.time, began - MOMENT)

    def _sightings_during(self, owned: OwnedTurn) -> Iterator[_Sighting]:
        """Yields the changes made while a turn ran that its record gives to no author.

        Files that the turn's first or last snapshot left out, such as ignored ones, do not count.
        """
        if not (looks := self._times.looks(owned)):
            return

        def is_in_snapshots(change: Change) -> bool:
            """Whether neither the turn's first snapshot nor its last left the file out."""
            states = (self._trees.lookup(look.tree, change.path) for look in (looks[0], looks[-1]))
            return not any(map(unknown_reason, states))

        for stretch in owned.files.record(owned.turn).stretches:
            if stretch.author == "unknown":
                yield _Sighting(
                    list(filter(is_in_snapshots, stretch.changes)), stretch.since, stretch.time
                )

    def _sighting_between(self, old: str, new: str, since: float, time: float) -> _Sighting:
        """Returns what differs between two snapshots, taken at `since` and at `time`.

        A path that an operation wrote meanwhile is included even if it does not differ, since the
        operation may have taken out an edit of yours.
        """
        changes = {change.path: change for change in self._trees.diff(old, new)}
        for path in {cause.change.path for cause in self._causes_by_operations(since, time)}:
            if not path.startswith("/"):
                changes[path] = Change(path, *(self._trees.lookup(t, path) for t in (old, new)))
        return _Sighting(list(changes.values()), since, time)

    def _unexplained(self, sighting: _Sighting) -> list[Edit]:
        """Returns your edits between two looks at the files: the changes that no record explains.

        There are none yet while a command that may have made them still runs.
        """
        changes = [change for change in sighting.changes if change.is_recorded]
        if not changes:
            return []
        turns = self._times.around(sighting.since, sighting.time)
        if self._has_open_command(turns, sighting):
            return []
        causes = self._causes_by_path(sighting, turns)
        in_doubt = {path for owned in turns for path in _paths_in_doubt(owned, sighting)}
        is_sure = not any(_ran_unrecorded_command(owned, sighting) for owned in turns)
        edits: list[Edit] = []
        for change in changes:
            if change.path not in in_doubt:
                yours = self._edits_between_causes(change, causes[change.path], sighting)
                edits += self._dated(yours, is_sure=is_sure)
        return edits

    def _has_open_command(self, turns: Iterable[OwnedTurn], sighting: _Sighting) -> bool:
        """Whether a command that still runs may have made the changes seen between two looks.

        Whose they are is known only once the command has ended.
        """
        return any(self._times.open_command_since(owned) < sighting.time for owned in turns)

    def _causes_by_path(
        self, sighting: _Sighting, turns: Iterable[OwnedTurn]
    ) -> defaultdict[str, list[_Cause]]:
        """Groups by path what turns, operations and git changed between two looks, oldest first.

        Whatever these leave unexplained is your edit.
        """
        causes = defaultdict[str, list[_Cause]](list)
        for cause in sorted(self._causes(sighting, turns), key=attrgetter("time")):
            causes[cause.change.path].append(cause)
        return causes

    def _dated(self, edits: Iterable[Edit], *, is_sure: bool) -> Iterator[Edit]:
        """Yields those of your edits that are of recorded files, each dated as closely as can be.

        `is_sure` is false if a command that nothing recorded may have made them instead.
        """
        for edit in edits:
            if edit.change.is_of_a_file and edit.change.is_recorded:
                yield self._dated_by_file(self._dated_by_commit(edit._replace(is_sure=is_sure)))

    def _edits_between_causes(
        self, whole: Change, causes: Sequence[_Cause], sighting: _Sighting
    ) -> Iterator[Edit]:
        """Yields your edits of one file: the parts of its change that no recorded change explains.

        `whole` is its change between two looks, and `causes` are the recorded ones, oldest first.
        Wherever one began with another state than the one before it left, you edited.
        """
        state, since = whole.before, sighting.since
        found_next = [*(cause.change.before for cause in causes), whole.after][1:]
        for cause, following in zip(causes, found_next, strict=True):
            if cause.by_git and self._was_carried(state, cause.change, following):
                state = following
                continue
            if not same(state, cause.change.before):
                yours = Change(whole.path, state, cause.change.before)
                yield Edit(yours, since, cause.time - MOMENT, is_sure=True)
            state, since = cause.change.after, cause.time
        if not same(state, whole.after):
            yield Edit(whole._replace(before=state), since, sighting.time, is_sure=True)

    def _was_carried(self, state: State | None, by_git: Change, following: State | None) -> bool:
        """Whether git kept the uncommitted work in a file, as a pull with --autostash does.

        It did if merging git's change into the file's `state` gives the `following` state, in which
        the file was next found. You then made no edit.
        """
        merged = merge(self._scratch, state, by_git.before, by_git.after)
        return not merged.conflict and same(merged.state, following)

    def _causes(self, sighting: _Sighting, turns: Iterable[OwnedTurn]) -> Iterator[_Cause]:
        """Yields what turns, operations and checkouts are recorded to change between two looks."""
        since, time = sighting.since, sighting.time
        for owned in turns:
            for stretch in owned.files.record(owned.turn).stretches:
                if stretch.author != "unknown" and since <= stretch.since and stretch.time <= time:
                    yield from (_Cause(change, stretch.time) for change in stretch.changes)
        yield from self._causes_by_operations(since, time)
        for entry in self._commits_in(since, time):
            if entry.arrival.brings_files:
                source, target = entry.arrival.source, entry.arrival.commit
                brought = checked_out(self._workspace, sighting.changes, source, target)
                yield from (_Cause(change, entry.time, by_git=True) for change in brought)

    def _causes_by_operations(self, since: float, time: float) -> Iterator[_Cause]:
        """Yields each write that turnback's operations, such as an undo, made in a span of time."""
        for operation in (op for op in self._operations if since < op.time <= time):
            for step in operation.steps:
                yield _Cause(step.change, operation.time)

    def _commits_in(self, since: float, time: float) -> list[CommitEntry]:
        """Returns the moves of git's HEAD in a span of time."""
        return [entry for entry in self._commits if since < entry.time <= time]

    def _dated_by_commit(self, edit: Edit) -> Edit:
        """Moves an edit to just before the commit that holds its result, if there is such a commit.

        Otherwise the timeline could list a commit ahead of the edit that it committed.
        """
        path, after = edit.change.path, edit.change.after
        for entry in self._commits_in(edit.since, edit.time):
            made = self._changed_between(entry.arrival.source, entry.arrival.commit).get(path)
            if made and (after.blob in made.new if after else not made.new):
                return edit._replace(time=entry.time - MOMENT)
        return edit


def _paths_in_doubt(owned: OwnedTurn, sighting: _Sighting) -> Iterator[str]:
    """Yields the paths that a turn may have written between two looks, with no exact record of how.

    That is so if its change reaches over one of the looks, or if the bytes are not known. Changes
    to these paths cannot be told apart from the turn's, so they are not called yours.
    """
    record, since, time = owned.files.record(owned.turn), sighting.since, sighting.time
    for stretch in record.stretches:
        overlaps = stretch.since < time and since < stretch.time
        is_inside = since <= stretch.since and stretch.time <= time
        if stretch.author != "unknown" and overlaps:
            yield from (c.path for c in stretch.changes if not (is_inside and c.is_recorded))
    if _ran_during(owned, sighting):
        yield from record.inexact


def _ran_unrecorded_command(owned: OwnedTurn, sighting: _Sighting) -> bool:
    """Whether a turn without snapshots may have written files by a command between two looks.

    Edit tools do not count, since the transcript has their changes. After any other call that can
    write, what looks like your edit may be the agent's.
    """
    record = owned.files.record(owned.turn)
    if record.coverage == "workspace" or not _ran_during(owned, sighting):
        return False
    return any(c.name not in EDITING and may_have_written(c, owned.turn) for c in record.steps)


def _ran_during(owned: OwnedTurn, sighting: _Sighting) -> bool:
    """Whether a turn was running at any time between a sighting's two looks."""
    turn = owned.turn
    return turn.started <= sighting.time and (turn.is_live or turn.ended >= sighting.since)
