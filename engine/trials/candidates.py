"""The different sets of files that a stretch of a branch went through, in order.

Equal trees are one moment, however far apart. When the files come back to an earlier tree, as after
an undo, all that lay between is dropped: none of it can be why they fail later.

    trail     A  A  B  A  C  ?  D        ? is only partly known
    moments   A           C     D        C follows the last A directly; ? lies between C and D

Invariant: the trees differ from one another, and each moment's first point comes after the last
point of the one before, with nothing but partly known points between the two.
"""

from dataclasses import dataclass
from itertools import pairwise

from turnback.engine.files.branch_files import BranchFiles
from turnback.engine.files.trail import (
    Point,
    changes_between,
    content_of,
    could_not_be_read,
    trail_of,
)
from turnback.engine.files.tree import Tree
from turnback.storage.snapshots.state import State
from turnback.storage.threads import stop_if_abandoned


@dataclass
class Candidate:
    tree: Tree
    points: list[Point]  # every time that the files were like this
    unknown_before: list[Point]  # the partly known points since the moment before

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
    trail: list[Point] = []
    for turn in files.history.turns[max(0, first - 1) : last]:
        stop_if_abandoned()
        trail += trail_of(files, turn)[-1 if turn.number == first else 0 :]
    trail = _with_gaps_marked(trail)
    moments: list[Candidate] = []
    index_of: dict[int, int] = {}  # by the fingerprint of a moment's tree
    fingerprint, unknown = 0, list[Point]()
    for point in trail:
        if point.tree is None:
            unknown.append(point)
            continue
        for change in changes_between(moments[-1].tree, point.tree) if moments else ():
            fingerprint ^= _mark(change.path, change.before) ^ _mark(change.path, change.after)
        index = index_of.get(fingerprint, len(moments))
        if index < len(moments) and not changes_between(moments[index].tree, point.tree):
            del moments[index + 1 :]
            moments[index].points.append(point)
        else:
            index_of[fingerprint] = len(moments)
            moments.append(Candidate(point.tree, [point], unknown))
        unknown = []
    return moments, [point for point in trail if point.tree is None]


def _mark(path: str, state: State | None) -> int:
    return hash((path, content_of(state)))


def _with_gaps_marked(trail: list[Point]) -> list[Point]:
    """A snapshot is partly known if it could not read a file that others did read."""
    unsettled = {
        path
        for earlier, later in pairwise(point.tree for point in trail if point.tree)
        for path, before, after, _ in changes_between(earlier, later)
        if before and after and could_not_be_read(before) != could_not_be_read(after)
    }
    return [
        point._replace(tree=None)
        if (tree := point.tree) and any(could_not_be_read(tree.get(path)) for path in unsettled)
        else point
        for point in trail
    ]
