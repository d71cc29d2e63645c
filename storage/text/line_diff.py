"""The one line diff. It makes the choices that `git diff` makes, so its hunks lie where git's do.

It works in git's steps:

1. Set aside the equal lines at the start and the end.
2. Count as changed, with no search, each line that the other text lacks.
3. Find the fewest removals and additions among the rest, by Myers's search.
4. Slide each run of changed lines to where it reads best (see `sliding`).

Invariant: the edits rise on both sides, and the lines between two edits are equal on both.

    old   a b c d        step 1 sets aside a and c d, and step 2 takes b, x and y
    new   a x y c d      the one edit is (1, 2, 1, 3): b became x y
"""

from bisect import bisect
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain, compress, count, filterfalse, islice, pairwise
from operator import ne, not_
from typing import NamedTuple

from turnback.storage.strings import split_lines
from turnback.storage.text.sliding import Run, by_place, slide_runs

Lines = Sequence[bytes]
_Point = tuple[int, int]  # an index in the old lines and one in the new
_MOST_EDITS = 256  # that the search tries from each end; its time is quadratic in them
_NEARBY = 100  # lines above and below a common line that decide whether it is worth matching
_UNREACHED = 2**62  # past the end of any text


class Edit(NamedTuple):
    """Old lines [old_start, old_end) became new lines [new_start, new_end)."""

    old_start: int
    old_end: int
    new_start: int
    new_end: int

    @property
    def removed(self) -> range:
        """The indexes of the old lines that the edit removes."""
        return range(self.old_start, self.old_end)

    @property
    def added(self) -> range:
        """The indexes of the new lines that the edit adds."""
        return range(self.new_start, self.new_end)

    def shifted(self, old_by: int, new_by: int) -> "Edit":
        """Move an edit that was found in slices of two texts to its place in the whole texts."""
        old_start, old_end, new_start, new_end = self
        return Edit(old_start + old_by, old_end + old_by, new_start + new_by, new_end + new_by)


def diff_lines(old: Lines, new: Lines) -> list[Edit]:
    """Find the edits that turn the old lines into the new ones, from top to bottom.

    A run of removed lines and a run of added lines make one edit if they have the same place,
    which is the number of unchanged lines above a run.
    """
    removed_runs, added_runs = map(_runs, _changed_lines(old, new))
    removed_at = slide_runs(old, removed_runs, by_place(added_runs))
    added_at = slide_runs(new, added_runs, removed_at)
    edits = []
    removed_above = added_above = 0
    for place in sorted({*removed_at, *added_at}):
        old_start, new_start = place + removed_above, place + added_above
        old_end = removed_at[place].end if place in removed_at else old_start
        new_end = added_at[place].end if place in added_at else new_start
        edits.append(Edit(old_start, old_end, new_start, new_end))
        removed_above, added_above = old_end - place, new_end - place
    return edits


def counts(edits: Sequence[Edit]) -> tuple[int, int]:
    """Count the lines that the edits add, and the lines that they remove."""
    added = sum(edit.new_end - edit.new_start for edit in edits)
    removed = sum(edit.old_end - edit.old_start for edit in edits)
    return added, removed


def unchanged(old: Lines, new: Lines) -> Iterator[tuple[int, int, int]]:
    """Yield each run of lines that the diff leaves alone, as its old start, new start and length.

    Callers use the runs to follow a line from one version of a file to the next.
    """
    old_at = new_at = 0
    for edit in diff_lines(old, new):
        if edit.old_start > old_at:
            yield old_at, new_at, edit.old_start - old_at
        old_at, new_at = edit.old_end, edit.new_end
    if len(old) > old_at:
        yield old_at, new_at, len(old) - old_at


def signs(edits: Sequence[Edit], within: Edit) -> Iterator[tuple[str, int, int]]:
    """Lay out the stretch `within` as a unified diff, in which all outside the edits is context.

    Yields each line's sign, the text that has the line (0 is the old, 1 the new) and its index.
    """
    at = within.old_start
    for edit in edits:
        yield from ((" ", 0, index) for index in range(at, edit.old_start))
        yield from (("-", 0, index) for index in edit.removed)
        yield from (("+", 1, index) for index in edit.added)
        at = edit.old_end
    yield from ((" ", 0, index) for index in range(at, within.old_end))


def signed_lines(old: str, new: str) -> list[str]:
    """Diff two short texts, and return all their lines, each after a space, a `-` or a `+`."""
    sides = old_lines, new_lines = split_lines(old), split_lines(new)
    edits = diff_lines(
        [line.encode(errors="replace") for line in old_lines],
        [line.encode(errors="replace") for line in new_lines],
    )
    whole = Edit(0, len(old_lines), 0, len(new_lines))
    return [sign + sides[side][index] for sign, side, index in signs(edits, whole)]


def _runs(indexes: Iterable[int]) -> list[Run]:
    """Group the indexes of changed lines into runs of neighbours, from top to bottom."""
    runs: list[Run] = []
    for index in sorted(indexes):
        start = runs.pop().start if runs and runs[-1].end == index else index
        runs.append(Run(start, index + 1))
    return runs


def _changed_lines(old: Lines, new: Lines) -> tuple[Iterable[int], Iterable[int]]:
    """Find the indexes of the old lines that are removed, and of the new lines that are added.

    The search is slow, so it gets only the lines that the quick tests leave undecided.
    """
    head, tail = _equal_ends(old, new)
    old_middle, new_middle = range(head, len(old) - tail), range(head, len(new) - tail)
    if set(old[head : old_middle.stop]).isdisjoint(new[head : new_middle.stop]):
        return old_middle, new_middle
    removed = _not_worth_matching(old, old_middle, new)
    added = _not_worth_matching(new, new_middle, old)
    old_undecided = list(filterfalse(removed.__contains__, old_middle))
    new_undecided = list(filterfalse(added.__contains__, new_middle))
    edits = _fewest_edits([old[at] for at in old_undecided], [new[at] for at in new_undecided])
    for old_start, old_end, new_start, new_end in edits:
        removed.update(old_undecided[old_start:old_end])
        added.update(new_undecided[new_start:new_end])
    return removed, added


def _equal_ends(old: Lines, new: Lines) -> tuple[int, int]:
    """Count the lines that two texts share at their start, and of the rest at their end."""
    shorter = min(len(old), len(new))
    head = _count_equal(old, new, shorter)
    return head, _count_equal(reversed(old), reversed(new), shorter - head)


def _count_equal(old: Iterable[bytes], new: Iterable[bytes], most: int) -> int:
    """Count the equal lines before the first pair that differs, up to `most`.

    It is built from iterators so that no Python runs for each line.
    """
    differs = islice(map(ne, old, new), most)
    return next(compress(count(), differs), most)


def _not_worth_matching(lines: Lines, middle: range, others: Lines) -> set[int]:
    """Find the indexes in `middle` of the lines that count as changed with no search.

    They are the lines that the other text lacks, and common lines, such as blanks, that stray
    among many of those. Matching a stray line would cut a rewritten passage to pieces.
    """
    is_present = map(set(others).__contains__, lines[middle.start : middle.stop])
    lacking = set(compress(middle, map(not_, is_present)))
    often = min(1024, 2 ** ((len(lines).bit_length() + 1) // 2))  # about the square root
    times_in_others = cache(lambda: Counter(others))

    def count_along(indexes: range) -> tuple[int, int]:
        """Count the lacking and the common lines up to the first line that is neither."""
        lacking_lines, common_lines = 0, 1  # the line in question is a common one
        for at in indexes[:_NEARBY]:
            if at in lacking:
                lacking_lines += 1
            elif times_in_others()[lines[at]] >= often:
                common_lines += 1
            else:
                break
        return lacking_lines, common_lines

    def is_stray(at: int) -> bool:
        """Whether lacking lines lie on both sides, and outnumber the common ones three to one."""
        lacking_above, common_above = count_along(range(at - 1, middle.start - 1, -1))
        lacking_below, common_below = count_along(range(at + 1, middle.stop))
        if not (lacking_above and lacking_below):
            return False
        return 3 * (common_above + common_below) < lacking_above + lacking_below

    # By that ratio, only a short gap between two lacking lines can hold a stray one.
    gaps = (range(above + 1, below) for above, below in pairwise(sorted(lacking)))
    most_lacking = min(len(lacking), 2 * _NEARBY)
    between = chain.from_iterable(gap for gap in gaps if 3 * len(gap) < most_lacking)
    common = (at for at in between if times_in_others()[lines[at]] >= often)
    return lacking.union(filter(is_stray, common))


def _fewest_edits(old: Lines, new: Lines) -> Iterator[Edit]:
    """Yield the fewest removals and additions that turn `old` into `new`, in no order.

    `_Search` finds a point halfway along the best alignment. Both texts are cut there, and each
    half is treated alike until one of its sides is empty.
    """
    waiting = [(0, 0, old, new)]
    while waiting:
        old_at, new_at, old, new = waiting.pop()
        head, tail = _equal_ends(old, new)
        old, new = old[head : len(old) - tail], new[head : len(new) - tail]
        old_at, new_at = old_at + head, new_at + head
        if not old or not new:
            yield Edit(old_at, old_at + len(old), new_at, new_at + len(new))
        elif halfway := _Search(old, new).halfway():
            old_cut, new_cut = halfway
            waiting.append((old_at, new_at, old[:old_cut], new[:new_cut]))
            waiting.append((old_at + old_cut, new_at + new_cut, old[old_cut:], new[new_cut:]))
        else:
            for edit in _edits_between_landmarks(old, new):
                yield edit.shifted(old_at, new_at)


class _Search:
    """Myers's search for the best alignment of two texts, from both of their ends at once.

    A point (x, y) says that x old lines and y new lines are dealt with, and lies on diagonal
    x - y. Removing or adding a line costs 1 and steps to the next diagonal. Passing a line that
    both have is free and keeps to the diagonal. So each search needs to know only the farthest x
    that it has reached on each diagonal, and the first point where the two meet is on a cheapest
    path.

        old   a b c        forward, cost 1: remove a and pass b c, to (3, 2)
        new   b c a        backward, cost 1: take back the added a and pass c b, to (1, 0)

    Both are then on diagonal 1 and have passed each other, so (1, 0) is halfway.
    """

    __slots__ = ("backward", "forward", "new", "old")

    def __init__(self, old: Lines, new: Lines) -> None:
        self.old, self.new = old, new
        self.forward = {0: 0}  # the highest x reached from the start, by diagonal
        self.backward = {len(old) - len(new): len(old)}  # the lowest x reached from the end

    def halfway(self) -> _Point | None:
        """Find the point where the two searches meet. None if the texts are too unlike to try."""
        for cost in range(1, _MOST_EDITS):
            if met := self._step_forward(cost) or self._step_backward(cost):
                return met
        return None

    def _step_forward(self, cost: int) -> _Point | None:
        """Take the search from the start one edit further, and say where it meets the other."""
        old, new, before, backward = self.old, self.new, self.forward, self.backward
        width, height = len(old), len(new)
        self.forward = reached = {}
        for diagonal in _diagonals(0, cost, width, height):
            removing, adding = before.get(diagonal - 1, -1), before.get(diagonal + 1, -1)
            x = removing + 1 if removing >= adding else adding
            while x < width and x - diagonal < height and old[x] == new[x - diagonal]:
                x += 1
            reached[diagonal] = x
            if diagonal in backward and backward[diagonal] <= x:
                return x, x - diagonal
        return None

    def _step_backward(self, cost: int) -> _Point | None:
        """Take the search from the end one edit further, and say where it meets the other."""
        old, new, before, forward = self.old, self.new, self.backward, self.forward
        width, height = len(old), len(new)
        self.backward = reached = {}
        for diagonal in _diagonals(width - height, cost, width, height):
            adding = before.get(diagonal - 1, _UNREACHED)
            removing = before.get(diagonal + 1, _UNREACHED)
            x = adding if adding < removing else removing - 1
            while x > 0 and x > diagonal and old[x - 1] == new[x - diagonal - 1]:
                x -= 1
            reached[diagonal] = x
            if diagonal in forward and x <= forward[diagonal]:
                return x, x - diagonal
        return None


def _diagonals(start: int, cost: int, width: int, height: int) -> range:
    """List the diagonals that a search from diagonal `start` can be on after `cost` edits.

    Each edit steps one diagonal up or down, so they are every second one. They stay within texts of
    `width` old and `height` new lines, and the highest comes first, as in git.
    """
    highest = min(start + cost, width - (width + start + cost) % 2)
    return range(highest, max(start - cost, -height) - 1, -2)


def _edits_between_landmarks(old: Lines, new: Lines) -> Iterator[Edit]:
    """Diff texts that are too unlike to search: match their landmarks, and diff what lies between.

    With no landmark, the whole of one text replaces the other.
    """
    landmarks = _landmarks(old, new)
    if not landmarks:
        yield Edit(0, len(old), 0, len(new))
        return
    old_start = new_start = 0
    for old_end, new_end in (*landmarks, (len(old), len(new))):
        for edit in diff_lines(old[old_start:old_end], new[new_start:new_end]):
            yield edit.shifted(old_start, new_start)
        old_start, new_start = old_end + 1, new_end + 1


def _landmarks(old: Lines, new: Lines) -> list[_Point]:
    """Match the lines that each text has exactly once, as many as keep their order in both."""
    in_old, in_new = Counter(old), Counter(new)
    new_index = {line: at for at, line in enumerate(new) if in_old[line] == in_new[line] == 1}
    matches = [(at, new_index[line]) for at, line in enumerate(old) if line in new_index]
    return _longest_rising(matches)


def _longest_rising(points: list[_Point]) -> list[_Point]:
    """Of points in the order of their old lines, keep the longest chain whose new lines rise too.

    This is patience sorting. Of points whose new lines are 2 0 3 1 4, it keeps 0 1 4.
    """
    lowest_ends: list[int] = []  # by length, the lowest new line that a chain ends on
    lengths_before = []  # for each point, the length of the longest chain that it can follow
    for _, new_at in points:
        length = bisect(lowest_ends, new_at)
        lowest_ends[length : length + 1] = [new_at]
        lengths_before.append(length)
    kept, wanted = [], len(lowest_ends) - 1
    for point, length in zip(reversed(points), reversed(lengths_before), strict=True):
        if length == wanted:
            kept.append(point)
            wanted -= 1
    return kept[::-1]
