"""What the turns of a workspace did to one path."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from turnback.engine.files.deltas.by_snapshots import Snapshots
from turnback.engine.files.deltas.reader import DeltaReader
from turnback.engine.files.versions.texts import VersionStore
from turnback.engine.sessions.history import NumberedTurn
from turnback.storage.notices import Kind, Notice
from turnback.storage.snapshots.objects import LostObject
from turnback.storage.snapshots.one_path import OnePath
from turnback.storage.snapshots.state import Change, State
from turnback.storage.snapshots.turn_log import Observation
from turnback.storage.text import count
from turnback.storage.threads import stop_if_abandoned
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.spelling import fold

_MOST_COMPARED = 200  # deleted files that a new one is compared with, line by line


class OwnedTurn(NamedTuple):
    """A turn, with the branch that ran it rather than a fork that inherited it."""

    turn: NumberedTurn
    reader: DeltaReader

    @property
    def branch(self) -> Branch:
        return self.reader.branch


class Proof(IntEnum):
    """How surely a change is a turn's, should another session have run at the same time."""

    COMMAND = 1  # it happened while one of the turn's commands ran
    EDIT = 2  # an edit tool made it


class TurnEdit(NamedTuple):
    by: OwnedTurn
    change: Change
    since: float  # when the file was last seen without it
    time: float  # when the file was first seen with it
    proof: Proof
    moved_from: Change | None = None  # the deletion, in the same turn, of what this file was


class _Sighting(NamedTuple):
    time: float
    state: State | None
    by_edit_tool: bool


def edits_of(
    store: VersionStore, turns: Sequence[OwnedTurn], path: str
) -> tuple[list[TurnEdit], list[Notice]]:
    """The agents' edits of a path and of the files that were renamed to it."""
    edits, paths, unknown = list[TurnEdit](), [path], set[str]()
    for followed in paths:
        trees = OnePath(store, followed)
        for owned in turns:
            stop_if_abandoned()
            found = _by_snapshots(owned, trees, followed)
            if found is None:
                found = _by_delta(owned, followed)
            if found is None:
                unknown.add(owned.turn.key)
            for edit in found or ():
                source = _moved_from(store, edit) if edit.change.before is None else None
                edits.append(edit._replace(moved_from=source) if source else edit)
                if source and source.path not in paths:
                    paths.append(source.path)
    told = Kind.EDITS_NOT_KNOWN.about(path, turns=count(len(unknown), "turn"))
    return edits, [told] if unknown else []


def _by_snapshots(owned: OwnedTurn, trees: OnePath, path: str) -> list[TurnEdit] | None:
    """None if the turn has no snapshots that can be read."""
    turn, reader = owned
    snapshots = Snapshots(reader, trees, turn)
    if not (observations := snapshots.observations):
        return None
    if observations[0].workspace != reader.workspace.root:  # so the path had another name there
        return _in_whole_turn(owned, path, Proof.COMMAND)
    try:
        sightings = list(_sightings(observations, trees, path))
    except LostObject:
        return None
    if len({sighting.state for sighting in sightings}) < 2:
        return []
    if (timeline := snapshots.timeline) is None:
        return None
    edits, end = [], 0
    for change, by_agent in timeline.changes:
        if change.path == path:
            start, end = _span(sightings, change, end)
            steps = zip(sightings[start:end], sightings[start + 1 : end + 1], strict=True)
            by_tools = all(new.by_edit_tool for old, new in steps if old.state != new.state)
            proof = Proof.EDIT if by_tools else Proof.COMMAND
            if by_agent:
                times = sightings[start].time, sightings[end].time
                edits.append(TurnEdit(owned, change, *times, proof))
    return edits


def _sightings(observations: list[Observation], trees: OnePath, path: str) -> Iterator[_Sighting]:
    for seen in observations:
        if seen.files and path in seen.files:
            yield _Sighting(seen.time, seen.files[path], seen.moment == "close")
        elif seen.tree:
            yield _Sighting(seen.time, trees.lookup(seen.tree, path), False)


def _span(sightings: list[_Sighting], change: Change, first: int) -> tuple[int, int]:
    """The last sighting before a change, and the first after it."""
    rest = range(first, len(sightings))
    end = next((at for at in rest if sightings[at].state == change.after), rest[-1])
    earlier = (at for at in reversed(range(first, end)) if sightings[at].state == change.before)
    return next(earlier, first), end


def _by_delta(owned: OwnedTurn, path: str) -> list[TurnEdit] | None:
    """None if the turn edited the file, and nothing tells how."""
    turn, reader = owned
    name = fold(os.path.basename(path))
    edited = (file.path for file in turn.as_run.files or turn.as_filed.files)
    namesakes = (other for other in edited if fold(os.path.basename(other)) == name)
    if not any(reader.place(other, turn.original) == path for other in namesakes):
        return []
    return _in_whole_turn(owned, path, Proof.EDIT) or None


def _in_whole_turn(owned: OwnedTurn, path: str, proof: Proof) -> list[TurnEdit]:
    turn, reader = owned
    changes = (c for c in reader.delta(turn).by_agent if c.path == path and c.is_recorded)
    return [TurnEdit(owned, change, turn.started, turn.ended, proof) for change in changes]


def _moved_from(store: VersionStore, edit: TurnEdit) -> Change | None:
    """As in git, a deleted file was renamed if it has at least half in common with the new one."""
    new, name = edit.change.after, os.path.basename(edit.change.path)
    if not new or new.kind != "file":
        return None
    changes = edit.by.reader.delta(edit.by.turn).by_agent
    gone = [c for c in changes if c.before and c.before.kind == "file" and c.after is None]
    gone = [change for change in gone if change.path != edit.change.path]
    gone.sort(key=lambda change: os.path.basename(change.path) != name)
    if same := next((c for c in gone if c.before and c.before.blob == new.blob), None):
        return same
    lines = Counter(store.lines(new))

    def likeness(change: Change) -> float:
        old = Counter(store.lines(change.before))
        return _bytes_in(old & lines) / max(1, _bytes_in(old), _bytes_in(lines))

    best = max(gone[:_MOST_COMPARED], key=likeness, default=None)
    return best if best and likeness(best) >= 0.5 else None


def _bytes_in(lines: Counter[bytes]) -> int:
    return sum((len(line) + 1) * times for line, times in lines.items())
