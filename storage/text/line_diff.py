"""The one line diff. It makes the choices that `git diff` makes, so its hunks lie where git's do.

Invariant: the edits rise on both sides, and the lines between two edits are equal on both.

    old   a b c d        edits: (1, 2, 1, 3), for b became x y
    new   a x y c d
"""

from bisect import bisect
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import compress, count, filterfalse, islice, pairwise
from operator import ne, not_
from typing import NamedTuple

from turnback.storage.strings import split_lines
from turnback.storage.text.sliding import Run, by_place, slid

Lines = Sequence[bytes]
_Pair = tuple[int, int]  # an old line and a new one
_MOST_EDITS = 256  # from each end; the search is quadratic in them
_NEARBY = 100  # lines


class Edit(NamedTuple):
    """Old lines [old_start, old_end) became new lines [new_start, new_end)."""

    old_start: int
    old_end: int
    new_start: int
    new_end: int


def diff_lines(old: Lines, new: Lines) -> list[Edit]:
    removed, added = map(_runs, _changed(old, new))
    was = slid(old, removed, by_place(added))
    now = slid(new, added, was)
    edits, old_shift, new_shift = [], 0, 0
    for place in sorted({*was, *now}):
        gone = was.get(place, Run(place + old_shift, place + old_shift))
        come = now.get(place, Run(place + new_shift, place + new_shift))
        edits.append(Edit(*gone, *come))
        old_shift, new_shift = gone.end - place, come.end - place
    return edits


def counts(edits: Sequence[Edit]) -> tuple[int, int]:
    """Lines added and removed."""
    added = sum(edit.new_end - edit.new_start for edit in edits)
    return added, sum(edit.old_end - edit.old_start for edit in edits)


def unchanged(old: Lines, new: Lines) -> Iterator[tuple[int, int, int]]:
    """The runs that both have: where each begins in the old and the new, and its length."""
    was = now = 0
    for edit in (*diff_lines(old, new), Edit(len(old), 0, len(new), 0)):
        if edit.old_start > was:
            yield was, now, edit.old_start - was
        was, now = edit.old_end, edit.new_end


def signs(edits: Sequence[Edit], within: Edit) -> Iterator[tuple[str, int, int]]:
    """The lines of a unified diff: each one's sign, its side (0 is the old) and its index there."""
    at = within.old_start
    for edit in edits:
        yield from ((" ", 0, index) for index in range(at, edit.old_start))
        yield from (("-", 0, index) for index in range(edit.old_start, edit.old_end))
        yield from (("+", 1, index) for index in range(edit.new_start, edit.new_end))
        at = edit.old_end
    yield from ((" ", 0, index) for index in range(at, within.old_end))


def signed_lines(old: str, new: str) -> list[str]:
    """All the lines of two short texts, each after its sign."""
    sides = split_lines(old), split_lines(new)
    edits = diff_lines(*([line.encode(errors="replace") for line in side] for side in sides))
    whole = Edit(0, len(sides[0]), 0, len(sides[1]))
    return [sign + sides[side][index] for sign, side, index in signs(edits, whole)]


def _runs(lines: Iterable[int]) -> list[Run]:
    runs: list[Run] = []
    for line in sorted(lines):
        start = runs.pop().start if runs and runs[-1].end == line else line
        runs.append(Run(start, line + 1))
    return runs


def _changed(old: Lines, new: Lines) -> tuple[Iterable[int], Iterable[int]]:
    """The lines that go, and those that come."""
    head = _alike(old, new, min(len(old), len(new)))
    tail = _alike(reversed(old), reversed(new), min(len(old), len(new)) - head)
    olds, news = range(head, len(old) - tail), range(head, len(new) - tail)
    if set(old[head : olds.stop]).isdisjoint(new[head : news.stop]):
        return olds, news
    gone, come = _not_worth_matching(old, olds, new), _not_worth_matching(new, news, old)
    was, now = (
        list(filterfalse(gone.__contains__, olds)),
        list(filterfalse(come.__contains__, news)),
    )
    for a, b, c, d in _shortest(list(map(old.__getitem__, was)), list(map(new.__getitem__, now))):
        gone.update(was[a:b])
        come.update(now[c:d])
    return gone, come


def _alike(old: Iterable[bytes], new: Iterable[bytes], most: int) -> int:
    return next(compress(count(), islice(map(ne, old, new), most)), most)


def _not_worth_matching(lines: Lines, middle: range, others: Lines) -> set[int]:
    """The lines that the other side lacks, and common ones, such as blanks, among those."""
    present = set(others).__contains__
    lacking = set(compress(middle, map(not_, map(present, lines[middle.start : middle.stop]))))
    often = min(1024, 2 ** ((len(lines).bit_length() + 1) // 2))
    times = cache(lambda: Counter(others))

    def run_from(places: range) -> tuple[int, int]:
        unmatched, common = 0, 1
        for at in places[:_NEARBY]:
            if at not in lacking and times()[lines[at]] < often:
                break
            unmatched, common = unmatched + (at in lacking), common + (at not in lacking)
        return unmatched, common

    def is_stray(at: int) -> bool:
        above = run_from(range(at - 1, middle.start - 1, -1))
        below = run_from(range(at + 1, middle.stop))
        return bool(above[0] and below[0]) and 3 * (above[1] + below[1]) < above[0] + below[0]

    # It takes more than three lacking lines for each common one, so only short gaps can be.
    gaps = (range(above + 1, below) for above, below in pairwise(sorted(lacking)))
    between = (at for gap in gaps if 3 * len(gap) < min(len(lacking), 2 * _NEARBY) for at in gap)
    return lacking | {at for at in between if times()[lines[at]] >= often and is_stray(at)}


def _shortest(old: Lines, new: Lines) -> Iterator[Edit]:
    """Myers's search from both ends, which halves the problem where the two meet."""
    ahead = [(0, 0, old, new)]
    while ahead:
        left, top, old, new = ahead.pop()
        head = _alike(old, new, min(len(old), len(new)))
        tail = _alike(reversed(old), reversed(new), min(len(old), len(new)) - head)
        old, new = old[head : len(old) - tail], new[head : len(new) - tail]
        left, top = left + head, top + head
        if not old or not new:
            yield Edit(left, left + len(old), top, top + len(new))
        elif middle := _meeting(old, new):
            a, b = middle
            ahead += [(left, top, old[:a], new[:b]), (left + a, top + b, old[a:], new[b:])]
        else:
            edits = _between_landmarks(old, new)
            yield from (Edit(left + a, left + b, top + c, top + d) for a, b, c, d in edits)


def _meeting(old: Lines, new: Lines) -> _Pair | None:
    """By diagonal, which is old line less new line, how far each end's search has come."""
    width, height = len(old), len(new)
    last = width - height
    forward, backward = {0: 0}, {last: width}
    for cost in range(1, _MOST_EDITS):
        before, forward = forward, {}
        for diagonal in _diagonals(0, cost, width, height):
            removing, adding = before.get(diagonal - 1, -1), before.get(diagonal + 1, -1)
            at = removing + 1 if removing >= adding else adding
            while at < width and at - diagonal < height and old[at] == new[at - diagonal]:
                at += 1
            forward[diagonal] = at
            if diagonal in backward and backward[diagonal] <= at:
                return at, at - diagonal
        before, backward = backward, {}
        for diagonal in _diagonals(last, cost, width, height):
            adding, removing = before.get(diagonal - 1, 2**62), before.get(diagonal + 1, 2**62)
            at = adding if adding < removing else removing - 1
            while at > 0 and at > diagonal and old[at - 1] == new[at - diagonal - 1]:
                at -= 1
            backward[diagonal] = at
            if diagonal in forward and at <= forward[diagonal]:
                return at, at - diagonal
    return None


def _diagonals(start: int, cost: int, width: int, height: int) -> range:
    highest = min(start + cost, width - (width + start + cost) % 2)
    return range(highest, max(start - cost, -height) - 1, -2)


def _between_landmarks(old: Lines, new: Lines) -> Iterator[Edit]:
    """For texts too unlike to search: line them up on lines that each has once, in rising order."""
    in_old, in_new = Counter(old), Counter(new)
    places = {line: at for at, line in enumerate(new) if in_old[line] == in_new[line] == 1}
    ends: list[int] = []  # by length, the lowest new line that a rising chain ends on
    chains: list[tuple[_Pair, int]] = []  # each landmark, and the length of the chain before it
    for a, b in ((at, places[line]) for at, line in enumerate(old) if line in places):
        length = bisect(ends, b)
        ends[length : length + 1] = [b]
        chains.append(((a, b), length))
    wanted, marks = len(ends) - 1, []
    for pair, length in reversed(chains):
        if length == wanted:
            marks.append(pair)
            wanted -= 1
    right, bottom = len(old), len(new)
    for a, b in (*marks, (-1, -1)):
        was, now = old[a + 1 : right], new[b + 1 : bottom]
        for edit in diff_lines(was, now) if marks else [Edit(0, right, 0, bottom)]:
            yield Edit(*(at + a + 1 for at in edit[:2]), *(at + b + 1 for at in edit[2:]))
        right, bottom = a, b
