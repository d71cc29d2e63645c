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
    """An old line and a new line that are versions of each other."""

    old: int
    new: int


class _Line(NamedTuple):
    """A line's index in its text, and the letters by which it is compared."""

    at: int
    letters: _Letters


def paired(old: Lines, new: Lines, edit: Edit) -> Iterator[Pair]:
    """Yield every line of an edit once, beside its partner on the other side if it has one.

    Both sides keep their order. The pairs tell which old line a new one is a version of, and so
    where a picked new line goes among the old ones.
    """
    olds = [_Line(at, _letters(old[at])) for at in range(edit.old_start, edit.old_end)]
    news = [_Line(at, _letters(new[at])) for at in range(edit.new_start, edit.new_end)]
    starts = [_Match(edit.old_start, edit.new_start), *_matches(olds, news)]
    for start, end in pairwise([*starts, _Match(edit.old_end, edit.new_end)]):
        by_position = zip_longest(range(start.old, end.old), range(start.new, end.new))
        yield from map(Pair._make, by_position)


def _letters(line: bytes) -> _Letters:
    """Collect the pairs of neighbouring bytes in a line, ignoring case and the width of spaces.

    Lines that share many such pairs are likely to be versions of each other.
    """
    words = line[:_READ_OF_A_LINE].lower().split()
    return frozenset(pairwise(b"\n" + b" ".join(words) + b"\n"))


def _likeness(one: _Line, other: _Line) -> float:
    """The share of their letter pairs that two lines have in common, or 0 if it is too small."""
    share = 2 * len(one.letters & other.letters) / (len(one.letters) + len(other.letters))
    return share if share >= _LEAST_LIKENESS else 0


def _matches(olds: list[_Line], news: list[_Line]) -> Iterator[_Match]:
    """Match old lines with the new lines that are like them, keeping the order of both.

    The exact method compares every two lines, so a large edit is first cut in two at a sure match.
    """
    if len(olds) <= 2 * _TRIED_AT_A_CUT or len(olds) * len(news) <= _MOST_COMPARED:
        yield from _best_matches(olds, news)
        return
    cut = _cut(olds, news)
    yield from _matches(olds[: cut.old], news[: cut.new])
    yield from _matches(olds[cut.old :], news[cut.new :])


def _cut(olds: list[_Line], news: list[_Line]) -> _Match:
    """Choose where to cut a large edit in two: at the surest match near its middle old line.

    Returns positions in the two lists, not indexes in the texts.
    """

    def sureness(match: _Match) -> tuple[float, float]:
        """Rank long and nearly equal lines first, and then those at a like depth in both lists."""
        line = olds[match.old]
        weight = len(line.letters) * _likeness(line, news[match.new]) ** 4  # `}` proves little
        return weight, -abs(match.old / len(olds) - match.new / len(news))

    tried = range(len(olds) // 2, len(olds) // 2 + _TRIED_AT_A_CUT)
    return max(
        (_Match(old_at, new_at) for old_at in tried for new_at in range(len(news))), key=sureness
    )


def _best_matches(olds: list[_Line], news: list[_Line]) -> Iterator[_Match]:
    """Find the matches that keep the order of both sides and have the most likeness in all.

    This is the table of a longest common subsequence, with likeness in place of equality. It is
    filled from the last lines back, and then followed from the first, so the earliest of equal
    choices wins.
    """
    # best[old_at][new_at] is the most that the lines from those two onwards can reach.
    best = [[0.0] * (len(news) + 1) for _ in range(len(olds) + 1)]
    for old_at in reversed(range(len(olds))):
        row, below = best[old_at], best[old_at + 1]
        for new_at in reversed(range(len(news))):
            together = _likeness(olds[old_at], news[new_at]) + below[new_at + 1]
            row[new_at] = max(together, below[new_at], row[new_at + 1])

    old_at = new_at = 0
    while best[old_at][new_at]:
        likeness = _likeness(olds[old_at], news[new_at])
        if likeness and best[old_at][new_at] == likeness + best[old_at + 1][new_at + 1]:
            yield _Match(olds[old_at].at, news[new_at].at)
            old_at, new_at = old_at + 1, new_at + 1
        elif best[old_at][new_at] == best[old_at][new_at + 1]:
            new_at += 1
        else:
            old_at += 1
