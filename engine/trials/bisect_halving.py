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
    """How many checks it may make between the two ends: log2(moments) + 2, rounded down."""
    return moments.bit_length() + 1


def halvings(span: int) -> int:
    """How many it takes to get from so many moments to one."""
    return max(0, span - 1).bit_length()


def next_to_check(
    good: int, bad: int, edges: Container[int], skipped: Container[int], left: int
) -> int | None:
    """None once only skipped moments lie between the two."""
    runs = [
        list(run)
        for is_skipped, run in groupby(range(good + 1, bad), lambda at: at in skipped)
        if not is_skipped
    ]
    if not runs:
        return None
    # What cannot be tested tends to come in stretches, so keep away from the known ones.
    longest = max(runs, key=len)
    middle = (longest[0] + longest[-1]) / 2
    room = 2 ** max(0, left - 1) if len(longest) == bad - good - 1 and left > 0 else bad - good
    affordable = [at for at in longest if at in edges and max(at - good, bad - at) <= room]
    return min(affordable or longest, key=lambda at: abs(at - middle))
