"""How much of each turn belongs in a branch's result: all of it, less what the person rejected.

People undo one fork in order to try the next, so to take a whole change out rejects nothing yet. It
does once the branch has gone on without it. To pick out a part is a rejection at once. What an
adopt took out was never the person's verdict on it.

    turn 1   abc → Abc      the result has    turn 1
    undo     Abc → abc                        turn 1, still
    turn 2   abc → aBc                        turn 2 alone
"""

from bisect import bisect
from collections.abc import Container, Sequence
from enum import Enum, auto

from turnback.engine.files.ledger.file_ledger import FileLedger, RestMoved, Rests
from turnback.storage.snapshots.state import Change, State
from turnback.storage.text.merge import merge
from turnback.storage.workspace.journal import Journal


class _Counts(Enum):
    """When the coming or going of a change counts as the person's verdict on it."""

    NEVER = auto()
    ONCE_THE_BRANCH_GOES_ON = auto()
    AT_ONCE = auto()


def wanted_rests(
    file: FileLedger, journal: Journal, own: Container[str], starts: Sequence[float]
) -> Rests:
    """Works out how much of each turn's change to one file belongs in a branch's result.

    The turns whose keys are in `own` count in full, less what the person rejected, and the others
    not at all. `starts` are the sorted times at which the branch's turns began: a change that was
    out at one of those is rejected.
    """

    def with_move(move: RestMoved, rest: State | None) -> State | None:
        """Makes the same move in the branch's result as was made in the file on disk.

        A move took some of a turn's change out, or put it back. `rest` is the file as that turn
        left it, less what of its change the result lacks.
        """
        return merge(file.scratch, rest, move.was, move.now).state

    wanted = {key: c.after if key in own else c.before for key, c in file.changes.items()}
    pending: Rests = {}  # what will be wanted once the branch runs again
    turns_begun = 0  # by the time of the last move
    for move in file.moves:
        if move.key not in own:
            continue
        begun_by_now = bisect(starts, move.time)
        if begun_by_now != turns_begun:
            wanted |= pending
        turns_begun = begun_by_now
        counts = _when_it_counts(move, file.changes[move.key], journal)
        if counts is not _Counts.NEVER:
            pending[move.key] = with_move(move, pending.get(move.key, wanted[move.key]))
        if counts is _Counts.AT_ONCE:
            wanted[move.key] = with_move(move, wanted[move.key])
    has_gone_on = turns_begun < len(starts)
    return wanted | pending if has_gone_on else wanted


def _when_it_counts(move: RestMoved, change: Change, journal: Journal) -> _Counts:
    """Decides when it counts for a branch's result that some of a turn's change came or went.

    To take a whole change out counts once the branch goes on without it. To pick a part counts at
    once, as does any edit of the file that leaves some of the change in. An operation that was
    reversed never counts, nor does what an adopt took out.
    """
    operation, mark = move.operation, move.mark
    is_picked = operation is not None and operation.picked
    if operation is None or mark is None:
        is_all_out = move.now == change.before
        return _Counts.ONCE_THE_BRANCH_GOES_ON if is_all_out and not is_picked else _Counts.AT_ONCE
    if not journal.stands(operation, mark):
        return _Counts.NEVER
    if not operation.traits.marks_are_verdicts:
        return _Counts.NEVER if mark.undone else _Counts.ONCE_THE_BRANCH_GOES_ON
    return _Counts.AT_ONCE if is_picked else _Counts.ONCE_THE_BRANCH_GOES_ON
