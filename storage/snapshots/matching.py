"""Which lines two versions of a text have in common, quickly enough to do it hundreds of times.

Invariant: the runs rise on both sides, and the lines of each are equal on both.

    old   a b c d        runs: (0, 0, 1) for a, and (2, 3, 2) for c d
    new   a x y c d
"""

from collections.abc import Sequence
from itertools import compress, count
from operator import ne
from typing import NamedTuple

from turnback.storage.diffs import diff_lines

_MOST_EDITS = 120  # the search here is quadratic in them; past this, starting git is quicker


class Run(NamedTuple):
    old: int
    new: int
    length: int


def common_runs(old: Sequence[bytes], new: Sequence[bytes]) -> list[Run]:
    head = _same_at_start(old, new)
    tail = _same_at_start(old[head:][::-1], new[head:][::-1])
    old_end, new_end = len(old) - tail, len(new) - tail
    between = _shortest_way(old[head:old_end], new[head:new_end])
    runs = [Run(0, 0, head), *(Run(a + head, b + head, n) for a, b, n in between)]
    return [run for run in (*runs, Run(old_end, new_end, tail)) if run.length]


def _same_at_start(old: Sequence[bytes], new: Sequence[bytes]) -> int:
    return next(compress(count(), map(ne, old, new)), min(len(old), len(new)))


def _shortest_way(old: Sequence[bytes], new: Sequence[bytes]) -> list[Run]:
    """Myers's search: for each number of edits, how far each diagonal reaches."""
    if not old or not new or set(old).isdisjoint(new):
        return []
    # By diagonal, which is old line less new line: how far it got, and the runs on the way there.
    reach: dict[int, tuple[int, tuple[Run, ...]]] = {1: (0, ())}
    for edits in range(_MOST_EDITS):
        for diagonal in range(-edits, edits + 1, 2):
            adds = diagonal == -edits or (
                diagonal != edits and reach[diagonal - 1][0] < reach[diagonal + 1][0]
            )
            start, runs = reach[diagonal + 1 if adds else diagonal - 1]
            at = start = start + (not adds)
            end = min(len(old), len(new) + diagonal)
            if at < end and old[at] == new[at - diagonal]:
                at += _same_at_start(old[at:], new[at - diagonal :])
                runs = (*runs, Run(start, start - diagonal, at - start))
            if at >= len(old) and at - diagonal >= len(new):
                return list(runs)
            reach[diagonal] = (at, runs)
    return _between_edits(old, new)


def _between_edits(old: Sequence[bytes], new: Sequence[bytes]) -> list[Run]:
    runs, old_at, new_at = [], 0, 0
    for edit in diff_lines(old, new):
        runs.append(Run(old_at, new_at, edit.old_start - old_at))
        old_at, new_at = edit.old_end, edit.new_end
    return [*runs, Run(old_at, new_at, len(old) - old_at)]
