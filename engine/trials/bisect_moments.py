"""The different sets of files that a span of the history went through, in order.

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

from turnback.engine.files.tree import Tree
from turnback.engine.trials.bisect_sightings import (
    Point,
    changes_between,
    content_of,
    could_not_be_read,
)
from turnback.storage.snapshots.state import State


@dataclass
class Candidate:
    tree: Tree
    points: list[Point]  # every time that the files were like this
    unknown_before: list[Point]  # the partly known points since the moment before
    previous: "Candidate | None" = None

    @property
    def turns_ended(self) -> list[int]:
        """Those of the session that is being bisected."""
        ended = (point.turn for point in self.points if point.at == "end")
        return [turn.number for turn in ended if turn and turn.is_own]

    @property
    def is_edge(self) -> bool:
        return any(point.is_edge for point in self.points)

    @property
    def name(self) -> str:
        first = self.points[0]
        ends = (p for p in self.points if not first.is_edge and p.at == "end")
        return next(ends, first).name


def candidates_of(points: list[Point]) -> tuple[list[Candidate], list[Point]]:
    """The moments that the points make, and the points that are only partly known."""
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


def _mark(path: str, state: State | None) -> int:
    return hash((path, content_of(state)))


def _with_gaps_marked(points: list[Point]) -> list[Point]:
    """A snapshot is partly known if it could not read a file that others did read."""
    unsettled = {
        path
        for earlier, later in pairwise(point.tree for point in points if point.tree)
        for path, before, after in changes_between(earlier, later)
        if before and after and could_not_be_read(before) != could_not_be_read(after)
    }
    return [
        point._replace(tree=None)
        if (tree := point.tree) and any(could_not_be_read(tree.get(path)) for path in unsettled)
        else point
        for point in points
    ]
