"""The different sets of files that a stretch of a branch went through, in order.

Equal trees are one moment, however far apart. When the files come back to an earlier tree, as after
an undo, all that lay between is dropped: none of it can be why they fail later. If git then
brings a dropped tree back, the moments that led to it return with it.

    points    A  A  B  A  C  ?  D        ? is only partly known
    moments   A           C     D        C follows the last A directly; ? lies between C and D

Invariant: the trees differ from one another, and each moment's first point comes after the last
point of the one before, with nothing but partly known points between the two.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple

from turnback.engine.files.branch_files import BranchFiles
from turnback.engine.files.records.authors import Author
from turnback.engine.files.records.record import TurnRecord
from turnback.engine.files.tree import Tree
from turnback.storage.capture.git_state import load_git_state
from turnback.storage.snapshots.state import Change, LeftOut, State, unknown, unknown_reason
from turnback.storage.transcripts.entries import ToolCall


class Point(NamedTuple):
    """A turn's start, its end, or right after something changed."""

    turn: int
    at: Literal["start", "step", "between", "end"]  # "between" follows a change of unknown author
    tree: Tree | None  # None if it is only partly known
    step: int = 0  # the last one that had changed anything
    calls: tuple[tuple[int, ToolCall], ...] = ()  # the steps behind it: several, if they overlapped
    author: Author = "unknown"
    through_git: bool = False  # its step changed the repository too
    stash: str | None = None  # what git's stash held, if that is known

    @property
    def name(self) -> str:
        if self.at in ("start", "end"):
            return f"the {self.at} of turn {self.turn}"
        if self.at == "step" and self.calls:
            return f"step {' or '.join(str(k) for k, _ in self.calls)} of turn {self.turn}"
        if self.step:
            return f"a change after step {self.step} of turn {self.turn}"
        return f"a change early in turn {self.turn}"


@dataclass
class Candidate:
    tree: Tree
    points: list[Point]  # every time that the files were like this
    unknown_before: list[Point]  # the partly known points since the moment before
    previous: "Candidate | None" = None

    @property
    def turns_ended(self) -> list[int]:
        return [point.turn for point in self.points if point.at == "end"]

    @property
    def is_edge(self) -> bool:
        return any(point.at in ("start", "end") for point in self.points)

    @property
    def name(self) -> str:
        first = self.points[0]
        ends = (p for p in self.points if first.at != "start" and p.at == "end")
        return next(ends, first).name


def candidates_of(files: BranchFiles, first: int, last: int) -> tuple[list[Candidate], list[Point]]:
    """From the end of turn `first`, or with 0 from the start. Also the partly known points."""
    points: list[Point] = []
    for turn in files.history.turns[max(0, first - 1) : last]:
        points += _points_of(files.record(turn))[-1 if turn.number == first else 0 :]
    points = _with_shelved_marked(_with_gaps_marked(points))
    moments: list[Candidate] = []
    by_fingerprint: dict[int, Candidate] = {}
    fingerprint, unknown = 0, list[Point]()
    for point in points:
        if point.tree is None:
            unknown.append(point)
            continue
        for change in changes_between(moments[-1].tree, point.tree) if moments else ():
            fingerprint ^= _mark(change.path, change.before) ^ _mark(change.path, change.after)
        known = by_fingerprint.get(fingerprint)
        is_back = known and (point.through_git or any(known is moment for moment in moments))
        if known and is_back and not changes_between(known.tree, point.tree):
            moments = _leading_to(known)
            known.points.append(point)
        else:
            moments.append(
                Candidate(point.tree, [point], unknown, moments[-1] if moments else None)
            )
            by_fingerprint[fingerprint] = moments[-1]
        unknown = []
    return moments, [point for point in points if point.tree is None]


def changes_between(before: Tree, after: Tree) -> list[Change]:
    """Less those that a checkout would not show, such as a cache folder that appears."""
    return [c for c in before.diff(after) if _content_of(c.before) != _content_of(c.after)]


def _points_of(record: TurnRecord) -> list[Point]:
    number, steps = (
        record.turn.number,
        {call.id: (k, call) for k, call in enumerate(record.steps, 1)},
    )
    if record.coverage != "workspace":
        return [Point(number, "end", None)]
    stashes = [
        state.get("stash", "") if state else None for state in (record.git.start, record.git.end)
    ]
    points = [Point(number, "start", tree := record.start, stash=stashes[0])]
    for stretch in record.stretches:
        if not (stretch.after and changes_between(tree, tree := stretch.after)):
            continue
        behind = tuple(steps[name] for name in stretch.calls if name in steps)
        is_by_git = "git" in (stretch.author, points[-1].author)
        if behind and behind == points[-1].calls and not is_by_git:  # such as a formatter's work
            points.pop()
        step = max([points[-1].step, *(k for k, _ in behind)])
        point = Point(
            number, "step" if stretch.calls else "between", tree, step, behind, stretch.author
        )
        old, new = stretch.git
        stash = load_git_state(record.store, new).get("stash", "") if new else points[-1].stash
        points.append(point._replace(through_git=old != new, stash=stash))
    return [*points, Point(number, "end", record.end, points[-1].step, stash=stashes[1])]


def _leading_to(moment: Candidate) -> list[Candidate]:
    moments = [moment]
    while moments[-1].previous:
        moments.append(moments[-1].previous)
    return moments[::-1]


def _with_shelved_marked(points: list[Point]) -> list[Point]:
    """Between a stash and its pop, the files lack work that is only put aside."""
    last_with: dict[str | None, int] = {}
    for at, point in enumerate(points):
        since = last_with.get(point.stash, at) + 1
        is_pop = point.through_git and len(points[at - 1].stash or "") > len(point.stash or "")
        if is_pop and since < at:
            points[since:at] = [shelved._replace(tree=None) for shelved in points[since:at]]
        last_with[point.stash] = at
    return points


def _could_not_be_read(state: State | None) -> bool:
    return unknown_reason(state) in (LeftOut.BUSY, LeftOut.UNREADABLE)


def _content_of(state: State | None) -> State | None:
    """What snapshots leave out on purpose counts as absent. All failures to read look alike."""
    if _could_not_be_read(state):
        return unknown(LeftOut.UNREADABLE)
    return None if unknown_reason(state) else state


def _mark(path: str, state: State | None) -> int:
    return hash((path, _content_of(state)))


def _with_gaps_marked(points: list[Point]) -> list[Point]:
    """A snapshot is partly known if it could not read a file that others did read."""
    unsettled = {
        path
        for earlier, later in pairwise(point.tree for point in points if point.tree)
        for path, before, after in changes_between(earlier, later)
        if before and after and _could_not_be_read(before) != _could_not_be_read(after)
    }
    return [
        point._replace(tree=None)
        if (tree := point.tree) and any(_could_not_be_read(tree.get(path)) for path in unsettled)
        else point
        for point in points
    ]
