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
    """Nothing is there twice: a commit stands for the operation that made it, and any other
    operation for what it did to HEAD."""
    made_by = {made.commit: op for op in journal.operations for made in op.commits}
    entries: list[CommitEntry | OperationEntry] = []
    for arrival, time in _timed(arrivals, times):
        key = f"commit {arrival.source} {arrival.commit} {arrival.move.time}"
        if arrival.move.is_commit and (operation := made_by.get(arrival.commit)):
            is_reversed = not journal.is_in_force(operation)
            turn = _asking_turn(operation, times)
            entries.append(CommitEntry(key, operation.time, arrival, operation, is_reversed, turn))
        elif not arrival.move.message.startswith("turnback:"):
            entries.append(CommitEntry(key, time, arrival))

    shown = {entry.operation.number for entry in entries if entry.operation}
    for operation in (op for op in journal.operations if op.number not in shown):
        key, heading = f"operation {operation.number}", journal.heading(operation)
        is_reversed = not journal.is_in_force(operation)
        branch = branches.get(operation.branches[0]) if operation.branches else None
        entries.append(OperationEntry(key, operation.time, operation, heading, branch, is_reversed))
    return entries


def _asking_turn(operation: Operation, times: TurnTimes) -> OwnedTurn | None:
    if not operation.asked_by:
        return None
    near = reversed(times.around(operation.time, operation.time))
    begun = (owned for owned in near if owned.turn.started <= operation.time)
    return next((one for one in begun if one.turn.original.session == operation.asked_by), None)


def _timed(arrivals: Sequence[Arrival], times: TurnTimes) -> Iterator[tuple[Arrival, float]]:
    """git counts whole seconds. Each goes to the end of its own, unless a look saw it earlier."""
    for second, group in groupby(arrivals, key=lambda arrival: arrival.move.time):
        together = list(group)
        heads = _heads_seen(times, second)
        for index, arrival in enumerate(together):
            from_here_on = {later.commit for later in together[index:]} - {together[0].source}
            seen = (time for time, commit in heads.items() if commit in from_here_on)
            yield arrival, min(seen, default=second + 1) - MOMENT * 2 * (len(together) - index)


def _heads_seen(times: TurnTimes, second: int) -> dict[float, str]:
    """Where HEAD was at some times in one second. A turn's first look counts from its start."""
    heads = {}
    for owned in times.around(second, second + 1):
        if second not in (int(owned.turn.started), int(owned.turn.ended)):
            continue
        for seen in times.looks(owned):
            time = min(seen.time, owned.turn.started) if seen.moment == "start" else seen.time
            if seen.head and int(time) == second:
                heads[time] = seen.head.commit
    return heads
