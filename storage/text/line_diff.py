"""The one line diff. It makes the choices that `git diff` makes, so its hunks lie where git's do.

Invariant: the edits rise on both sides, and the lines between two edits are equal on both.

    old   a b c d        edits: (1, 2, 1, 3), for b became x y
    new   a x y c d
"""

from bisect import bisect
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, count, islice
from operator import ne
from typing import NamedTuple

from turnback.storage.strings import split_lines
from turnback.storage.text.sliding import Run, slid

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
    edits = _edits(old, new)
    removed = {e.old_start - gone: Run(*e[:2]) for e, gone in _totals(edits) if e[0] < e[1]}
    added = {e.old_start - gone: Run(*e[2:]) for e, gone in _totals(edits) if e[2] < e[3]}
    removed = slid(old, removed.values(), added)
    added = slid(new, added.values(), removed)
    edits, old_shift, new_shift = [], 0, 0
    for place in sorted({*removed, *added}):
        was = removed.get(place, Run(place + old_shift, place + old_shift))
        now = added.get(place, Run(place + new_shift, place + new_shift))
        edits.append(Edit(*was, *now))
        old_shift, new_shift = was.end - place, now.end - place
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


def _totals(edits: list[Edit]) -> Iterator[tuple[Edit, int]]:
    """Each edit, and how many lines were removed before it."""
    gone = 0
    for edit in edits:
        yield edit, gone
        gone += edit.old_end - edit.old_start


def _edits(old: Lines, new: Lines) -> list[Edit]:
    head = _alike(old, new, min(len(old), len(new)))
    tail = _alike(reversed(old), reversed(new), min(len(old), len(new)) - head)
    old_end, new_end = len(old) - tail, len(new) - tail
    pairs: list[_Pair] = []
    if not set(old[head:old_end]).isdisjoint(new[head:new_end]):
        olds = _worth_matching(old, range(head, old_end), Counter(new))
        news = _worth_matching(new, range(head, new_end), Counter(old))
        found = _common([old[at] for at in olds], [new[at] for at in news])
        pairs = [(olds[a], news[b]) for a, b in found]
    edits, was, now = [], head, head
    for a, b in (*pairs, (old_end, new_end)):
        if (a, b) != (was, now):
            edits.append(Edit(was, a, now, b))
        was, now = a + 1, b + 1
    return edits


def _alike(old: Iterable[bytes], new: Iterable[bytes], most: int) -> int:
    return next(compress(count(), islice(map(ne, old, new), most)), most)


def _worth_matching(lines: Lines, middle: range, others: Counter[bytes]) -> list[int]:
    """Not a line that the other side lacks, nor a common one, such as a blank, among such lines."""
    often = min(1024, 2 ** ((len(lines).bit_length() + 1) // 2))
    matches = [others.get(lines[at], 0) for at in middle]

    def run_from(places: range) -> tuple[int, int]:
        lacking, common = 0, 1
        for at in places[:_NEARBY]:
            if 0 < matches[at] < often:
                break
            lacking, common = lacking + (not matches[at]), common + bool(matches[at])
        return lacking, common

    def is_stray(at: int) -> bool:
        above, below = run_from(range(at - 1, -1, -1)), run_from(range(at + 1, len(matches)))
        return bool(above[0] and below[0]) and 3 * (above[1] + below[1]) < above[0] + below[0]

    may_stray = 0 in matches
    return [
        middle[at]
        for at, found in enumerate(matches)
        if found and not (may_stray and found >= often and is_stray(at))
    ]


def _common(old: Lines, new: Lines) -> list[_Pair]:
    """Myers's search from both ends, which halves the problem where the two meet."""
    pairs: list[_Pair] = []
    ahead = [(0, len(old), 0, len(new))]
    while ahead:
        left, right, top, bottom = ahead.pop()
        while left < right and top < bottom and old[left] == new[top]:
            pairs.append((left, top))
            left, top = left + 1, top + 1
        while left < right and top < bottom and old[right - 1] == new[bottom - 1]:
            right, bottom = right - 1, bottom - 1
            pairs.append((right, bottom))
        if left == right or top == bottom:
            continue
        was, now = old[left:right], new[top:bottom]
        if middle := _meeting(was, now):
            a, b = middle
            ahead += [(left, left + a, top, top + b), (left + a, right, top + b, bottom)]
        else:
            pairs += [(left + a, top + b) for a, b in _by_landmarks(was, now)]
    return sorted(pairs)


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


def _by_landmarks(old: Lines, new: Lines) -> Iterator[_Pair]:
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
    yield from marks
    right, bottom = len(old), len(new)
    for a, b in (*marks, (-1, -1)) if marks else ():
        for was, now, length in unchanged(old[a + 1 : right], new[b + 1 : bottom]):
            yield from ((a + 1 + was + n, b + 1 + now + n) for n in range(length))
        right, bottom = a, b
