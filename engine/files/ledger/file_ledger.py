"""How much of each change one file holds, as time went by.

A change's *rest* is the file as the change left it, less what of the change is out: its `after` if
all is in, and its `before` if nothing is. The journal's marks move a rest. So does whatever else
happened to the file, such as a `git restore`, as far as the file itself shows it.

The events are played in order. Whenever the file is not as the last one left it, the ledger
explains the gap: as a return to a state seen before, or else hunk by hunk.

    turn 1   abc → Abc                        rests: Abc
    turn 2   Abc → ABc                               Abc  ABc
    undo     ABc → Abc    marked                     Abc  Abc
    git      Abc → ABc    a state seen before        Abc  ABc
    by hand  ABc → aBC    undoes turn 1's hunk       abc  ABc    and c → C is nobody's
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from turnback.engine.files.records.record import Authored
from turnback.storage.snapshots.scratch import Scratch
from turnback.storage.snapshots.state import Change, State, same
from turnback.storage.text.hunks import hunks_made, with_hunks
from turnback.storage.text.line_diff import diff_lines
from turnback.storage.text.lines import Texts, are_files
from turnback.storage.text.merge import merge
from turnback.storage.threads import stop_if_abandoned
from turnback.storage.workspace.journal import Mark, Operation

# How much of each change a file holds, by the key of its turn or adopt: the file as that change
# left it, less what of the change is out.
Rests = dict[str, State | None]
_INSTANT = 1e-6  # seconds, to date one thing just before another


class Event(NamedTuple):
    """One thing that happened to a file: a turn or adopt, another operation, or a mere look."""

    time: float  # for a turn, when it started
    seen: Change | None  # what the file itself went through, if it was looked at
    key: str = ""  # of the turn or adopt that brings `change`
    change: Change | None = None  # a new change for the ledger to follow
    operation: Operation | None = None
    marks: Sequence[Mark] = ()  # which changes the operation says it took out or put back
    runs: Sequence[Authored] = ()  # the writes that make up a turn's change, oldest first

    @property
    def began(self) -> float:
        """When the file was last seen without the event, by which the ledger orders its events.

        A turn counts by its last write to the file. Anything else has only its one time.
        """
        return self.runs[-1].since if self.runs else self.time

    @property
    def ended(self) -> float:
        """When the file was first seen with the whole event done.

        For a turn, that is the look after its last write. Anything else has only its one time.
        """
        return self.runs[-1].time if self.runs else self.time


class RestMoved(NamedTuple):
    """Some of a change went out of the file or came back, so its rest went from `was` to `now`."""

    time: float
    key: str
    was: State | None
    now: State | None
    operation: Operation | None = None
    mark: Mark | None = None  # the journal's word for it; with none, it was seen in the file


class Happened(NamedTuple):
    """One change in a file's story."""

    time: float
    key: str  # of the turn or adopt; empty for an edit by someone else
    change: Change
    found: State | None  # `change.before`, less the first writes of turns that come later


class _Cause(NamedTuple):
    """When a rest moved, and by which operation and mark, if any."""

    time: float
    operation: Operation | None = None
    mark: Mark | None = None


class _Sighting(NamedTuple):
    """A state in which the file was seen, and how far the ledger had got by then."""

    state: State | None
    moves_made: int
    changes_made: int


class FileLedger:
    """Follows one file through its events, and knows how much of each change it holds."""

    def __init__(self, scratch: Scratch, events: Iterable[Event], last: Event) -> None:
        """Plays a file's events in the order given, to find how much of each change it holds.

        `last` is a look at the file after all of them, which overrules what they led to expect.
        """
        self.scratch = scratch
        self.changes: dict[str, Change] = {}  # by key, oldest first
        self.rests: Rests = {}
        self.moves: list[RestMoved] = []
        self.story: list[Happened] = []  # the changes and others' edits, without the moves
        self._sightings: dict[str, list[_Sighting]] = {}  # by blob
        self._passages: dict[Change, list[frozenset[bytes]]] = {}
        self._state: State | None = None  # as the file was last seen
        self._seen_at = float("-inf")
        for event in events:
            stop_if_abandoned()
            self._play(event)
        self._seen_at = last.time
        self._play(last)

    def rests_at(self, time: float) -> Rests:
        """How much of each change the file held at a past time. Later changes count as all in.

        Each comes as the file that the change left, less what of the change was out by then.
        """
        rests = {key: change.after for key, change in self.changes.items()}
        return rests | {move.key: move.now for move in self.moves if move.time < time}

    def _play(self, event: Event) -> None:
        """Brings the ledger past one event: the file as it was found, the event, the file after.

        Events can overlap, as when an undo is made while a command runs. What an event saw counts
        only if the file has not been seen at a later time already.
        """
        if event.seen and event.began >= self._seen_at:
            self._see_before(event.seen, event.time)
        self._take_in(event)
        if event.seen:
            self._see_after(event.seen, event)

    def _see_before(self, seen: Change, time: float) -> None:
        """Takes in the file as an event found it, and explains any change since it was last seen.

        Such a change is a person's edit or a run of git, and is dated just before the event.
        """
        if self._sightings and not same(self._state, seen.before):
            self._explain(Change(seen.path, self._state, seen.before), _Cause(time - _INSTANT))
        self._remember(seen.before)

    def _see_after(self, seen: Change, event: Event) -> None:
        """Takes in the file as an event left it, unless the file was seen at a later time already.

        In that case the later state stands. The event's change may have been taken out again by
        then, so its hunks are looked for in that state.
        """
        if event.ended >= self._seen_at:
            self._state, self._seen_at = seen.after, event.ended
        elif event.change:
            afterwards = Change(seen.path, seen.after, self._state)
            self._find_moved_hunks(afterwards, _Cause(event.time), coming_back=False)
        self._remember(self._state)

    def _take_in(self, event: Event) -> None:
        """Records what an event itself did to the file.

        A turn or an adopt adds a change, which is all in. An operation's marks say which changes it
        took out or put back. If it wrote the file without marks, the bytes have to tell.
        """
        seen, change = event.seen, event.change
        if change:
            self.changes[event.key], self.rests[event.key] = change, change.after
            self.story.append(Happened(event.time, event.key, change, (seen or change).before))
        elif seen and not event.marks and not same(seen.before, seen.after):
            self._explain(seen, _Cause(event.time, event.operation))
        for mark in event.marks:
            if mark.turn in self.changes:
                cause = _Cause(event.time, event.operation, mark)
                self._move(mark.turn, self._rest_after(mark), cause)

    def _rest_after(self, mark: Mark) -> State | None:
        """The file as a turn left it, less what of its change is out after a mark in the journal.

        A mark takes the whole change out, puts the whole back, or moves only a part of it.
        """
        if mark.part:
            was, now = mark.part
            return merge(self.scratch, self.rests[mark.turn], was, now).state
        change = self.changes[mark.turn]
        return change.before if mark.undone else change.after

    def _move(self, key: str, rest: State | None, cause: _Cause) -> None:
        """Sets how much of one change is in the file, and logs that with its cause.

        `rest` is the file as that change left it, less what of it is out. A mark is logged even if
        it changes nothing, since it still shows what the person wanted.
        """
        was = self.rests[key]
        if rest != was or cause.mark:
            self.moves.append(RestMoved(cause.time, key, was, rest, cause.operation, cause.mark))
            self.rests[key] = rest

    def _remember(self, state: State | None) -> None:
        """Notes that the file was seen in a state, so that the ledger can follow it back there."""
        sighting = _Sighting(state, len(self.moves), len(self.changes))
        self._sightings.setdefault(state.blob if state else "", []).append(sighting)

    def _last_sighting_of(self, state: State | None) -> _Sighting | None:
        """The last time that the file was seen in just this state, or None if it never was."""
        sightings = self._sightings.get(state.blob if state else "", [])
        return next((one for one in reversed(sightings) if same(one.state, state)), None)

    def _explain(self, gap: Change, cause: _Cause) -> None:
        """Works out which changes came or went when the file changed with no mark in the journal.

        If the file is back in a state that it had, as after `git restore`, so is the ledger.
        Otherwise the hunks that went or came back are sought. What is left over is someone's own
        edit, and joins the file's story.
        """
        if not gap.is_recorded:
            return
        if earlier := self._last_sighting_of(gap.after):
            self._return_to(earlier, cause)
            return
        left_over = gap
        for coming_back in (False, True):
            state = self._find_moved_hunks(left_over, cause, coming_back=coming_back)
            left_over = gap._replace(after=state)
        self.story.append(Happened(cause.time, "", left_over, gap.before))

    def _return_to(self, earlier: _Sighting, cause: _Cause) -> None:
        """Sets the ledger back to an earlier sighting, since the file is in that state again.

        Each change that had been made by then is in as far as it was, and each newer one is out.
        """
        rests_then = {move.key: move.now for move in self.moves[: earlier.moves_made]}
        for number, (key, change) in enumerate(self.changes.items()):
            was_made = number < earlier.changes_made
            self._move(key, rests_then.get(key, change.after) if was_made else change.before, cause)

    def _find_moved_hunks(self, gap: Change, cause: _Cause, *, coming_back: bool) -> State | None:
        """Records which hunks of known changes an unexplained edit of the file, `gap`, has moved.

        It seeks those that went out, or with `coming_back` those that returned. The result is the
        file after the edit as it would be had those hunks not moved. A change can lie on another's
        lines, so each find is reversed before the next is sought: oldest first for hunks that went,
        and newest first for those that came back.
        """
        state = gap.after
        lines = set[bytes]().union(*self._changed_passages(gap))
        if not lines:
            return state
        for key in reversed(self.changes) if coming_back else self.changes:
            change, rest = self.changes[key], self.rests[key]
            possible_move = Change(gap.path, rest, change.after if coming_back else change.before)
            if hunks := self._hunks_made(possible_move, gap.before, state, lines):
                self._move(key, with_hunks(self.scratch, possible_move, hunks), cause)
                state = merge(self.scratch, state, self.rests[key], rest).state
                lines.update(*self._changed_passages(possible_move))
        return state

    def _hunks_made(
        self, change: Change, before: State | None, after: State | None, lines: set[bytes]
    ) -> set[str]:
        """The ids of a change's hunks that are made in the file's state `after`, but not `before`.

        `lines` are those in which the two states may differ. If no passage of the change is among
        them, none of its hunks can have been made, and the costly comparison is skipped.
        """
        if change.before == change.after:
            return set()
        if not any(passage <= lines for passage in self._changed_passages(change)):
            return set()
        made = hunks_made(self.scratch, change, after)
        return made - hunks_made(self.scratch, change, before) if made else made

    def _changed_passages(self, change: Change) -> list[frozenset[bytes]]:
        """The set of lines of each passage that a change removes or adds, worked out once.

        They tell quickly which changes an unexplained edit of the file cannot be about.
        """
        if change not in self._passages:
            self._passages[change] = _passages_of(self.scratch, change)
        return self._passages[change]


def _passages_of(scratch: Scratch, change: Change) -> list[frozenset[bytes]]:
    """Diffs a change, and returns the set of lines of each passage that it removes or adds.

    There are none unless both of its sides are texts that are still in the store. The ledger uses
    them to rule out quickly that an edit took this change out or put it back.
    """
    states = (change.before, change.after)
    is_stored = are_files(*states) and all(scratch.has(state.blob) for state in states if state)
    texts = Texts.read(scratch, *states) if is_stored else None
    if texts is None:
        return []
    old, new = texts.lines
    passages = []
    for edit in diff_lines(old, new):
        passages += [old[edit.old_start : edit.old_end], new[edit.new_start : edit.new_end]]
    return [frozenset(passage) for passage in passages if passage]
