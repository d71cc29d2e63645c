"""What one turn or one operation saw of a project's files, and when."""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from turnback.engine.files.branch_files import OwnedTurn
from turnback.engine.files.records.authors import Author
from turnback.engine.files.records.from_snapshots import SnapshotRecord
from turnback.engine.files.records.record import TurnRecord
from turnback.engine.files.records.stretches import Stretch
from turnback.engine.files.tree import Tree
from turnback.storage.capture.git_state import load_git_state
from turnback.storage.git.state import GitState
from turnback.storage.snapshots.state import Change, LeftOut, State, unknown, unknown_reason
from turnback.storage.strings import one_line
from turnback.storage.transcripts.entries import ToolCall
from turnback.storage.workspace.journal import Operation
from turnback.storage.workspace.titles import heading_of

Cause = Author | Literal["operation"]
TODAY = "today's files"


class NamedTurn(NamedTuple):
    """A turn of any session, which can name itself in a bisect's messages."""

    owned: OwnedTurn
    is_own: bool = False  # whether it is of the session that is being bisected

    @property
    def number(self) -> int:
        return self.owned.turn.number

    @property
    def name(self) -> str:
        """What a bisect calls the turn. One of another session gets that session's title."""
        title = one_line(self.owned.branch.title, 30)
        return f"turn {self.number}" if self.is_own else f"turn {self.number} of “{title}”"

    @property
    def record(self) -> TurnRecord:
        return self.owned.files.record(self.owned.turn)


class Point(NamedTuple):
    """A time in a project's history, with the files then and what caused their last change.

    It is a turn's start or end, the time right after a change, or now.
    """

    at: Literal["start", "step", "between", "end", "operation", "today"]
    time: float
    tree: Tree | None  # None if it is only partly known
    turn: NamedTurn | None = None
    operation: Operation | None = None  # that made the change, or that found it made
    step: int = 0  # the turn's last step so far that changed anything
    calls: tuple[tuple[int, ToolCall], ...] = ()  # the steps behind it: several, if they overlapped
    cause: Cause = "unknown"
    through_git: bool = False  # its step changed the repository too
    stash: str | None = None  # what git's stash held, if that is known

    @property
    def is_edge(self) -> bool:
        """Whether the point lies outside the middle of a turn, where files are often half done."""
        return self.at not in ("step", "between")

    @property
    def name(self) -> str:
        """What a bisect calls the point in its messages, such as "step 2 of turn 5"."""
        if self.operation:
            named = f"the operation “{one_line(heading_of(self.operation.title), 50)}”"
            return named if self.at == "operation" else f"a change before {named}"
        if self.turn is None:
            return TODAY
        if self.is_edge:
            return f"the {self.at} of {self.turn.name}"
        if self.calls:
            return f"step {' or '.join(str(k) for k, _ in self.calls)} of {self.turn.name}"
        if self.step:
            return f"a change after step {self.step} of {self.turn.name}"
        return f"a change early in {self.turn.name}"


class Sighting(NamedTuple):
    """A point as its own record has it, which knows nothing of what ran beside it."""

    point: Point
    changed: Mapping[str, State | None] = {}  # the paths that it found changed, as they were then
    since: float = 0  # when it last saw them unchanged
    is_exact: bool = False  # whether its cause is known to write just those paths

    @property
    def saw_all(self) -> bool:
        """Whether the sighting's tree is one whole snapshot, which an edit tool's is not."""
        return self.point.tree is not None and not self.point.tree.overlay


def start_of(turn: NamedTurn) -> Point | None:
    """Returns the point at which a turn started, or None for a turn without snapshots."""
    record = turn.record
    if not isinstance(record, SnapshotRecord):
        return None
    time = record.observations[0].time
    return Point("start", time, record.start, turn, stash=_stash_in(record.git.start))


def sightings_in_turn(turn: NamedTurn) -> list[Sighting]:
    """Returns a turn's start, each change of the files during it, and its end, oldest first.

    A turn without snapshots has only an end, whose files are not known.
    """
    record, start = turn.record, start_of(turn)
    if start is None or not isinstance(record, SnapshotRecord):
        return [Sighting(Point("end", record.turn.ended, None, turn))]
    sightings, tree = [Sighting(start)], record.start
    for stretch in record.stretches:
        if stretch.after is None:
            continue
        changed = {change.path: change.after for change in changes_between(tree, stretch.after)}
        tree = stretch.after
        if changed:
            point = _point_after(stretch, turn, sightings[-1].point.step)
            sightings.append(Sighting(point, changed, stretch.since, stretch.by_edit_tool))
    time, step = record.observations[-1].time, sightings[-1].point.step
    end = Point("end", time, record.end, turn, step=step, stash=_stash_in(record.git.end))
    return [*sightings, Sighting(end)]


def sightings_in_operation(operation: Operation) -> Iterator[Sighting]:
    """Yields two sightings of the files that an operation wrote: as found, and as left."""
    if not operation.steps:
        return
    found = Point("between", operation.time, None, operation=operation)
    yield Sighting(found, {write.path: write.before for write in operation.steps})
    left = found._replace(at="operation", cause="operation")
    written = {write.path: write.after for write in operation.steps}
    yield Sighting(left, written, operation.time, is_exact=True)


def changes_between(before: Tree, after: Tree) -> list[Change]:
    """Returns the changes between two trees that a check could notice.

    A path that snapshots leave out on purpose, such as a cache folder that appears, is no change.
    """
    return [c for c in before.diff(after) if content_of(c.before) != content_of(c.after)]


def could_not_be_read(state: State | None) -> bool:
    return unknown_reason(state) in (LeftOut.BUSY, LeftOut.UNREADABLE)


def content_of(state: State | None) -> State | None:
    """Returns a path's state in the form in which a bisect compares it.

    What snapshots leave out on purpose counts as absent, and all failures to read look alike.
    """
    if could_not_be_read(state):
        return unknown(LeftOut.UNREADABLE)
    return None if unknown_reason(state) else state


def _point_after(stretch: Stretch, turn: NamedTurn, last_step: int) -> Point:
    """Returns the point right after one stretch of a turn, with the steps that ran in it."""
    record = turn.record
    calls = tuple((k, call) for k, call in enumerate(record.steps, 1) if call.id in stretch.calls)
    git_before, git_after = stretch.git
    return Point(
        "step" if stretch.calls else "between",
        stretch.time,
        stretch.after,
        turn,
        step=max([last_step, *(number for number, _ in calls)]),
        calls=calls,
        cause=stretch.author,
        through_git=git_before != git_after,
        stash=_stash_in(load_git_state(record.store, git_after)) if git_after else None,
    )


def _stash_in(state: GitState | None) -> str | None:
    """Returns the stash's entries as one text, or None if git's state was not recorded."""
    return state.get("stash", "") if state else None
