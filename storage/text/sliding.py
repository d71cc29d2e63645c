"""Where a run of changed lines goes, if equal lines at its ends let it slide.

A new function can be shown from its `def` to its last line, or from the `return` of the function
before. The weights are those that git uses to prefer the first.
"""

from collections.abc import Container, Iterable, Sequence
from typing import NamedTuple

_FARTHEST = 100  # lines
_MOST_BLANKS = 20
_BLANK = -1


class Run(NamedTuple):
    start: int
    end: int


def slid(lines: Sequence[bytes], runs: Iterable[Run], others: Container[int]) -> dict[int, Run]:
    """A run joins those that it can reach, and goes opposite one of the others if it can."""
    done: list[Run] = []
    ahead, changed = list(runs)[::-1], 0
    while ahead:
        (start, end), size = ahead.pop(), 0
        while size != end - start:
            size = end - start
            while start and lines[start - 1] == lines[end - 1]:
                start, end = start - 1, end - 1
                if done and done[-1].end == start:
                    changed -= start - done[-1].start
                    start = done.pop().start
            highest, opposite = end, end if start - changed in others else 0
            while end < len(lines) and lines[start] == lines[end]:
                start, end = start + 1, end + 1
                if ahead and ahead[-1].start == end:
                    end = ahead.pop().end
                opposite = end if start - changed in others else opposite
        if end != highest:
            ends = range(max(highest, end - size - 1, end - _FARTHEST), end + 1)
            end = opposite or _best_end(lines, ends, size)
        done.append(Run(end - size, end))
        changed += size
    return by_place(done)


def by_place(runs: Iterable[Run]) -> dict[int, Run]:
    """A run's place is the number of unchanged lines before it."""
    placed, changed = {}, 0
    for run in runs:
        placed[run.start - changed] = run
        changed += run.end - run.start
    return placed


def _best_end(lines: Sequence[bytes], ends: range, size: int) -> int:
    best, least = 0, (0, 0)
    for end in ends:
        indent, penalty = map(sum, zip(_cut(lines, end), _cut(lines, end - size), strict=True))
        if not best or 60 * ((indent > least[0]) - (indent < least[0])) + penalty <= least[1]:
            best, least = end, (indent, penalty)
    return best


def _cut(lines: Sequence[bytes], at: int) -> tuple[int, int]:
    """Of a cut above a line: how deep it lies, and how bad it looks."""
    own = _indent(lines[at]) if at < len(lines) else _BLANK
    blanks_above, above = _next_indent(lines, range(at - 1, -1, -1))
    blanks_below, below = _next_indent(lines, range(at + 1, len(lines)))
    indent, blanks_below = (below, blanks_below + 1) if own == _BLANK else (own, 0)
    blanks = blanks_above + blanks_below
    penalty = (at == 0) + 21 * (at >= len(lines)) - 30 * blanks + 6 * blanks_below
    if _BLANK not in (indent, above) and indent > above:
        penalty += 10 if blanks else -4
    elif _BLANK not in (indent, above) and indent < above:
        penalty += 17 if blanks else 24 if below > indent else 23
    return indent, penalty


def _next_indent(lines: Sequence[bytes], places: range) -> tuple[int, int]:
    """How many blank lines come first, and the indent of the line after them."""
    for blanks, at in enumerate(places[:_MOST_BLANKS]):
        if (indent := _indent(lines[at])) != _BLANK:
            return blanks, indent
    return (len(places), _BLANK) if len(places) < _MOST_BLANKS else (_MOST_BLANKS, 0)


def _indent(line: bytes) -> int:
    text = line.lstrip()
    return min(200, len(line[: -len(text)].expandtabs())) if text else _BLANK
