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


@dataclass
class Candidate:
    """One moment of a bisect: a set of files that can be checked."""

    tree: Tree
    points: list[Point]  # every time that the files were like this
    unknown_before: list[Point]  # the partly known points since the moment before
    previous: "Candidate | None" = None

    @property
    def turns_ended(self) -> list[int]:
        """The numbers of the bisected session's turns that ended with these files."""
        ended = (point.turn for point in self.points if point.at == "end")
        return [turn.number for turn in ended if turn and turn.is_own]

    @property
    def is_edge(self) -> bool:
        """Whether the files were ever like this outside the middle of a turn."""
        return any(point.is_edge for point in self.points)

    @property
    def name(self) -> str:
        """What to call the moment: by its first point, or by a turn's end rather than a step."""
        first = self.points[0]
        if first.is_edge:
            return first.name
        return next((point for point in self.points if point.at == "end"), first).name


def candidates_of(points: list[Point]) -> tuple[list[Candidate], list[Point]]:
    """Returns the distinct moments that the points make, and the points only partly known."""
    marked = _with_stashed_marked(_with_gaps_marked(points))
    row = _Row()
    for point in marked:
        row.add(point)
    return row.moments, [point for point in marked if point.tree is None]


class _Row:
    """Builds the row of moments point by point, and goes back when the files do."""

    def __init__(self) -> None:
        self.moments: list[Candidate] = []
        self._by_fingerprint: dict[int, Candidate] = {}  # dropped moments too
        self._fingerprint = 0  # of the last moment's files
        self._unknown: list[Point] = []  # the partly known points since the last moment

    def add(self, point: Point) -> None:
        """Takes the next point: as a new moment, or as a return to an earlier one."""
        if point.tree is None:
            self._unknown.append(point)
            return
        last = self.moments[-1] if self.moments else None
        if last:
            self._fingerprint ^= _fingerprint_of_change(last.tree, point.tree)
        if earlier := self._moment_returned_to(point.tree, through_git=point.through_git):
            self.moments = _leading_to(earlier)
            earlier.points.append(point)
        else:
            moment = Candidate(point.tree, [point], self._unknown, last)
            self.moments.append(moment)
            self._by_fingerprint[self._fingerprint] = moment
        self._unknown = []

    def _moment_returned_to(self, tree: Tree, *, through_git: bool) -> Candidate | None:
        """Returns the earlier moment with these very files. Only git brings a dropped one back."""
        known = self._by_fingerprint.get(self._fingerprint)
        if known is None or not (through_git or any(known is moment for moment in self.moments)):
            return None
        return None if changes_between(known.tree, tree) else known


def _leading_to(moment: Candidate) -> list[Candidate]:
    """Returns the row of moments as it was when `moment` was first reached, ending with it."""
    moments = [moment]
    while moments[-1].previous:
        moments.append(moments[-1].previous)
    return moments[::-1]


def _with_stashed_marked(points: list[Point]) -> list[Point]:
    """Marks the points between a `git stash` and its pop as not known, so that none is checked.

    The files then lack work that is only put aside, and a verdict on them would mislead.
    """
    last_with: dict[str | None, int] = {}  # the last point at which the stash held just that
    for at, point in enumerate(points):
        since = last_with.get(point.stash, at) + 1
        is_pop = point.through_git and len(points[at - 1].stash or "") > len(point.stash or "")
        if is_pop and since < at:
            points[since:at] = [stashed._replace(tree=None) for stashed in points[since:at]]
        last_with[point.stash] = at
    return points


def _fingerprint_of_change(before: Tree, after: Tree) -> int:
    """Returns what to XOR into the fingerprint of one tree to get that of the next.

    A fingerprint is the XOR of a hash for each file, so a tree that recurs gets the same one again.
    """
    fingerprint = 0
    for path, old, new in changes_between(before, after):
        fingerprint ^= hash((path, content_of(old))) ^ hash((path, content_of(new)))
    return fingerprint


def _with_gaps_marked(points: list[Point]) -> list[Point]:
    """Marks a point as not known if its snapshot could not read a file that others did read."""
    paths = _paths_read_only_at_times([point.tree for point in points if point.tree])
    return [point._replace(tree=None) if _lacks_any(point, paths) else point for point in points]


def _paths_read_only_at_times(trees: list[Tree]) -> set[str]:
    """Returns the paths that one snapshot could read and the next could not, or the reverse."""
    return {
        path
        for earlier, later in pairwise(trees)
        for path, before, after in changes_between(earlier, later)
        if before and after and could_not_be_read(before) != could_not_be_read(after)
    }


def _lacks_any(point: Point, paths: set[str]) -> bool:
    """Whether a point's snapshot failed to read any of the paths."""
    tree = point.tree
    return tree is not None and any(could_not_be_read(tree.get(path)) for path in paths)
