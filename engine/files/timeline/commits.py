"""A timeline's commits and operations."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from turnback.engine.files.branch_files import OwnedTurn
from turnback.engine.files.timeline.entries import CommitEntry, OperationEntry
from turnback.engine.files.timeline.turn_times import TurnTimes
from turnback.storage.git.head_log import Arrival
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.journal import Journal, Operation

MOMENT = 1e-5  # seconds, to put one thing just before another


def commits_and_operations(
    arrivals: Sequence[Arrival], journal: Journal, times: TurnTimes, branches: Mapping[str, Branch]
) -> list[CommitEntry | OperationEntry]:
    """Makes a timeline's entries for the moves of git's HEAD and for turnback's operations.

    Nothing is listed twice: an operation that made commits is shown by those commits.
    """
    commits = list(_commit_entries(arrivals, journal, times))
    shown = {entry.operation.number for entry in commits if entry.operation}
    others = [operation for operation in journal.operations if operation.number not in shown]
    return [*commits, *(_operation_entry(operation, journal, branches) for operation in others)]


def _commit_entries(
    arrivals: Sequence[Arrival], journal: Journal, times: TurnTimes
) -> Iterator[CommitEntry]:
    """Yields an entry for each move of HEAD, with its operation if turnback made the commit.

    turnback's other moves of HEAD are left out, since their operations have entries.
    """
    made_by = {made.commit: op for op in journal.operations for made in op.commits}
    for arrival, time in _with_finer_times(arrivals, times):
        key = f"commit {arrival.source} {arrival.commit} {arrival.move.time}"
        if arrival.move.is_commit and (operation := made_by.get(arrival.commit)):
            is_reversed = not journal.is_in_force(operation)
            turn = _asking_turn(operation, times)
            yield CommitEntry(key, operation.time, arrival, operation, is_reversed, turn)
        elif not arrival.move.message.startswith("turnback:"):
            yield CommitEntry(key, time, arrival)


def _operation_entry(
    operation: Operation, journal: Journal, branches: Mapping[str, Branch]
) -> OperationEntry:
    """Makes the timeline's entry for an operation, naming the first session that it was for."""
    return OperationEntry(
        key=f"operation {operation.number}",
        time=operation.time,
        operation=operation,
        heading=journal.heading(operation),
        branch=branches.get(operation.branches[0]) if operation.branches else None,
        is_reversed=not journal.is_in_force(operation),
    )


def _asking_turn(operation: Operation, times: TurnTimes) -> OwnedTurn | None:
    """Finds the turn whose agent asked for an operation, as with `turnback commit --mine`.

    None if no session asked for it.
    """
    if not operation.asked_by:
        return None
    near = reversed(times.around(operation.time, operation.time))
    begun = (owned for owned in near if owned.turn.started <= operation.time)
    return next((one for one in begun if one.turn.original.session == operation.asked_by), None)


def _with_finer_times(
    arrivals: Sequence[Arrival], times: TurnTimes
) -> Iterator[tuple[Arrival, float]]:
    """Gives each move of HEAD a time that is fine enough to sort it among turns.

    git counts whole seconds. A move goes at the end of its second, unless a turn's look saw HEAD
    there earlier. Moves within one second keep their order, two `MOMENT`s apart, which leaves room
    to put an edit just before each.
    """
    for second, group in groupby(arrivals, key=lambda arrival: arrival.move.time):
        together = list(group)
        heads = _heads_seen(times, second)
        for index, arrival in enumerate(together):
            from_here_on = {later.commit for later in together[index:]} - {together[0].source}
            seen = (time for time, commit in heads.items() if commit in from_here_on)
            yield arrival, min(seen, default=second + 1) - MOMENT * 2 * (len(together) - index)


def _heads_seen(times: TurnTimes, second: int) -> dict[float, str]:
    """Returns the commit that HEAD was at, by time, as turns' looks saw it within one second.

    git dates its moves only to the second, and these times are finer. A turn's first look counts
    from the start of the turn.
    """
    heads = {}
    for owned in times.around(second, second + 1):
        if second not in (int(owned.turn.started), int(owned.turn.ended)):
            continue
        for seen in times.looks(owned):
            time = min(seen.time, owned.turn.started) if seen.moment == "start" else seen.time
            if seen.head and int(time) == second:
                heads[time] = seen.head.commit
    return heads
