"""The change that takes files from holding some turns to holding others.

A turn's record of a file includes whatever its relatives had put there, so turns cannot simply be
reversed and made again in another order. Instead the file's history is played twice, from the first
turn that either side lacks: once with the turns that are held, and once with those that are wanted.
What happened between the turns, such as a person's edits, is played both times.

Invariant: the two outcomes differ only by the turns that come and go. So merging their difference
into any version of the file leaves everyone else's changes alone.

    history   abc  →A→  Abc  →person→  AbC  →B→  ABC
    held      A and B:  ABC
    wanted    only B:   aBC     so the shift is ABC → aBC
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import dropwhile
from typing import NamedTuple

from turnback.engine.files.branch_files import BranchFiles
from turnback.engine.files.holding import Holding
from turnback.engine.sessions.history import NumberedTurn
from turnback.storage.snapshots.carry import carry
from turnback.storage.snapshots.state import Change, State, same
from turnback.storage.threads import stop_if_abandoned
from turnback.storage.workspace.undone import Mark


class Move(NamedTuple):
    """How much of one turn's change to one path is in the file, and how much should be."""

    turn: NumberedTurn
    change: Change
    have: State | None
    want: State | None

    @property
    def is_whole(self) -> bool:
        return {self.have, self.want} == {self.change.before, self.change.after}

    @property
    def mark(self) -> Mark:
        undone = self.have != self.change.before and self.want != self.change.after
        part = None if self.is_whole else (self.have, self.want)
        return Mark(self.turn.key, self.change.path, undone, part=part)


class Shift(NamedTuple):
    change: Change
    moves: list[Move]
    wrote_over: bool = False  # whether a wanted turn changed lines of one that is not


class _Event(NamedTuple):
    """A path was seen to change: by a turn, or by an operation that moved turns."""

    time: float
    change: Change
    move: Move | None


def shifts_between(
    files: BranchFiles, have: Holding, want: Holding, time: float = float("inf")
) -> dict[str, Shift]:
    """For the files as they were at `time`. Later edits by others play no part."""
    events: defaultdict[str, list[_Event]] = defaultdict(list)
    for turn in dropwhile(lambda t: have.has_all_of(t) and want.has_all_of(t), files.turns):
        for path, change in files.changes(turn).items():
            move = Move(turn, change, *(side.rest(files, turn, change) for side in (have, want)))
            if path in events or not move.have == move.want == change.after:
                events[path].append(_Event(turn.started, change, move))
    keys = {turn.key for turn in files.turns}
    for operation in files.reader.journal.operations:
        for step in operation.steps if keys & {mark.turn for mark in operation.marks} else ():
            if step.path in events and operation.time > events[step.path][0].time:
                change = Change(step.path, step.before, step.after)
                events[step.path].append(_Event(operation.time, change, None))
    shifts = {}
    for path, history in sorted(events.items()):
        if moves := [e.move for e in history if e.move and e.move.have != e.move.want]:
            stop_if_abandoned()
            shifts[path] = _play(files, sorted(history, key=lambda event: event.time), moves, time)
    return shifts


def _play(files: BranchFiles, history: list[_Event], moves: list[Move], time: float) -> Shift:
    store, first = files.store, history[0].change
    source = target = first.before
    wrote_over, variants = False, first.after_variants
    for between, move in _with_gaps(history, time):
        if between:
            sides = [carry(store, s, between.before, between.after) for s in (source, target)]
            # An edit of the very lines that come or go is left for the merge with the disk to find.
            if not any(side.met for side in sides):
                source, target = sides[0].state, sides[1].state
        if move:
            source = carry(store, source, move.change.before, move.have).state
            target, met = carry(store, target, move.change.before, move.want)
            wrote_over |= met
            if move.have != move.change.before:
                variants = move.change.after_variants if same(source, move.change.after) else ()
    return Shift(Change(first.path, source, target, variants), moves, wrote_over)


def _with_gaps(history: list[_Event], time: float) -> Iterator[tuple[Change | None, Move | None]]:
    """Each event, with what someone else did to the file since the one before."""
    last = history[0].change.before
    for event in history:
        gap = Change(event.change.path, last, event.change.before)
        is_news = event.time <= time and not same(gap.before, gap.after)
        yield gap if is_news and gap.is_recorded else None, event.move
        last = event.change.after
