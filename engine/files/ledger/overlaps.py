"""Putting turns that ran at once, and wrote the same file, one after the other.

The ledger takes a turn's change to come in whole, with its last write. What others saw before that
held a part of it, which is taken out of what they saw:

    as it ran    abc  →A→  Abc  →B→  ABc  →A→  ABC
    as played    abc  →B→  aBc  →A→  ABC
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable

from turnback.engine.files.ledger.file_ledger import Event
from turnback.storage.snapshots.scratch import Scratch
from turnback.storage.snapshots.state import Change, State
from turnback.storage.text.merge import merge


def in_sequence(scratch: Scratch, events: Iterable[Event]) -> list[Event]:
    """Orders the events of one file for the ledger, as if no two had run at once.

    A turn takes its place at its last write. Its earlier writes are taken out of what the events in
    between saw.
    """
    ordered = sorted(events, key=lambda event: event.began)
    times = [event.began for event in ordered]
    for turn in list(ordered):
        earlier_writes = turn.runs[:-1]
        for run in reversed(earlier_writes):
            in_between = range(bisect_right(times, run.since), bisect_left(times, turn.began))
            for index in in_between:
                ordered[index] = _as_if_without(scratch, ordered[index], run.change)
    return ordered


def _as_if_without(scratch: Scratch, event: Event, write: Change) -> Event:
    """Rewrites what an event saw of a file as if another turn had not yet made one write.

    The ledger plays that turn later, as one whole change, so no earlier event may show a part of
    it.
    """

    def without(state: State | None) -> State | None:
        """A state of the file with the other turn's write taken out, where nothing clashes."""
        if write.before is None:  # the file itself is yet to come
            return None
        return merge(scratch, state, write.after, write.before, "current").state

    if not (seen := event.seen):
        return event
    return event._replace(seen=Change(seen.path, without(seen.before), without(seen.after)))
