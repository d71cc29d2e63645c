"""Which new line of an edit takes the place of which old one.

Lines that are alike are partners, as long as both sides keep their order. Those that lie between
such pairs are paired by position, and any that are left over stand alone.

                        +  # sizes
    -  w = 1            +  w = 10
    -  area = w * 2     +  area = w * 20
"""

from collections.abc import Iterator
from itertools import pairwise, zip_longest
from typing import NamedTuple

from turnback.storage.text.line_diff import Edit, Lines

_LEAST_LIKENESS = 0.4
_MOST_COMPARED = 10_000  # pairs of lines at once; a larger edit is cut in two first
_TRIED_AT_A_CUT = 8  # old lines
_READ_OF_A_LINE = 200  # bytes

_Letters = frozenset[tuple[int, int]]  # each two bytes that stand side by side in a line


class Pair(NamedTuple):
    """A line's index in the old text and in the new one, or None in the one that lacks it."""

    old: int | None
    new: int | None


class _Match(NamedTuple):
    old: int
    new: int


class _Line(NamedTuple):
    at: int
    letters: _Letters


def paired(old: Lines, new: Lines, edit: Edit) -> Iterator[Pair]:
    """Every line of the edit once, with its partner if it has one, and both sides in order."""
    olds = [_Line(at, _letters(old[at])) for at in range(edit.old_start, edit.old_end)]
    news = [_Line(at, _letters(new[at])) for at in range(edit.new_start, edit.new_end)]
    starts = [_Match(edit.old_start, edit.new_start), *_matches(olds, news)]
    for start, end in pairwise([*starts, _Match(edit.old_end, edit.new_end)]):
        by_position = zip_longest(range(start.old, end.old), range(start.new, end.new))
        yield from map(Pair._make, by_position)


def _letters(line: bytes) -> _Letters:
    words = line[:_READ_OF_A_LINE].lower().split()
    return frozenset(pairwise(b"\n" + b" ".join(words) + b"\n"))


def _likeness(one: _Line, other: _Line) -> float:
    """From 0, for lines that share too little to be versions of each other, to 1."""
    share = 2 * len(one.letters & other.letters) / (len(one.letters) + len(other.letters))
    return share if share >= _LEAST_LIKENESS else 0


def _matches(olds: list[_Line], news: list[_Line]) -> Iterator[_Match]:
    if len(olds) <= 2 * _TRIED_AT_A_CUT or len(olds) * len(news) <= _MOST_COMPARED:
        yield from _likest_matches(olds, news)
        return
    cut = _cut(olds, news)
    yield from _matches(olds[: cut.old], news[: cut.new])
    yield from _matches(olds[cut.old :], news[cut.new :])


def _cut(olds: list[_Line], news: list[_Line]) -> _Match:
    """The places in the two lists of the surest pair near the middle of the old lines."""

    def sureness(match: _Match) -> tuple[float, float]:
        line = olds[match.old]
        weight = len(line.letters) * _likeness(line, news[match.new]) ** 4  # `}` proves little
        return weight, -abs(match.old / len(olds) - match.new / len(news))

    tried = range(len(olds) // 2, len(olds) // 2 + _TRIED_AT_A_CUT)
    return max((_Match(was, now) for was in tried for now in range(len(news))), key=sureness)


def _likest_matches(olds: list[_Line], news: list[_Line]) -> Iterator[_Match]:
    """The rising pairs with the most likeness in all. Of equal choices, the earliest."""
    # best[was][now] is the most that the lines from those two onwards can reach.
    best = [[0.0] * (len(news) + 1) for _ in range(len(olds) + 1)]
    for was in reversed(range(len(olds))):
        row, below = best[was], best[was + 1]
        for now in reversed(range(len(news))):
            together = _likeness(olds[was], news[now]) + below[now + 1]
            row[now] = max(together, below[now], row[now + 1])

    was = now = 0
    while best[was][now]:
        likeness = _likeness(olds[was], news[now])
        if likeness and best[was][now] == likeness + best[was + 1][now + 1]:
            yield _Match(olds[was].at, news[now].at)
            was, now = was + 1, now + 1
        elif best[was][now] == best[was][now + 1]:
            now += 1
        else:
            was += 1
