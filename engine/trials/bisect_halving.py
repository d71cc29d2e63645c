"""Which moment a bisect checks next. Moments are numbered, and nothing here knows of files.

The files are often broken for a step or two in the middle of a turn, and a bisect that looked there
first could blame a slip that the agent mended at once. So it looks at the edges of turns until one
turn is left. That halves less well, and may waste one check more than plain halving would need.

Invariant, while nothing is skipped: `bad - good <= 2 ** left`, where `left` is the checks that
remain of `allowance`. An edge is taken only if both of its outcomes keep that true.

    moments   0   1 2 3   4 5 6 7 8 9 10 11   12      edges: 0, 3, 11, 12; the break is at 9
    checked   3 passes, 11 fails; and then inside that turn, 7 passes, 9 fails, 8 passes
"""

from collections.abc import Container
from itertools import groupby


def allowance(moments: int) -> int:
    """Returns how many checks a bisect may make between its ends: floor(log2(moments)) + 2."""
    return moments.bit_length() + 1


def halvings(span: int) -> int:
    """Returns how many halvings it takes to get from `span` moments to one."""
    return max(0, span - 1).bit_length()


def next_to_check(
    good: int, bad: int, edges: Container[int], skipped: Container[int], left: int
) -> int | None:
    """Returns the moment to check between a pass and a failure, or None if all there are skipped.

    It is the edge of a turn nearest the middle, if the `left` checks can finish the search from
    there whichever way it goes. Otherwise it is the middle itself.
    """
    # What cannot be tested tends to come in stretches, so keep away from the known ones.
    run = _longest_run(range(good + 1, bad), skipped)
    if not run:
        return None
    is_none_skipped = len(run) == bad - good - 1
    widest_half = 2 ** (left - 1) if is_none_skipped and left > 0 else bad - good
    affordable = [at for at in run if at in edges and max(at - good, bad - at) <= widest_half]
    middle = (run[0] + run[-1]) / 2
    return min(affordable or run, key=lambda at: abs(at - middle))


def _longest_run(moments: range, skipped: Container[int]) -> list[int]:
    """Returns the longest unbroken stretch of moments that were not skipped."""
    groups = groupby(moments, lambda at: at in skipped)
    runs = (list(run) for is_skipped, run in groups if not is_skipped)
    return max(runs, key=len, default=[])
