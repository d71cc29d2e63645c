"""How much of each change one file holds, as time went by.

A change's *rest* is the file as the change left it, less what of the change is out: its `after` if
all is in, and its `before` if nothing is. The journal's marks move a rest. So does whatever else
happened to the file, such as a `git restore`, as far as the file itself shows it.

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

Rests = dict[str, State | None]  # by the key of a turn or an adopt


class Event(NamedTuple):
    time: float  # for a turn, when it started
    seen: Change | None  # what the file itself went through, if it was looked at
    key: str = ""  # of a change that comes in
    change: Change | None = None
    operation: Operation | None = None
    marks: Sequence[Mark] = ()
    runs: Sequence[Authored] = ()  # the writes that make up a turn's change, oldest first

    @property
    def began(self) -> float:
        """When the file was seen before it. For a turn, that is just before its last write."""
        return self.runs[-1].since if self.runs else self.time

    @property
    def ended(self) -> float:
        """When the file was seen after it."""
        return self.runs[-1].time if self.runs else self.time


class RestMoved(NamedTuple):
    """A rest moved."""

    time: float
    key: str
    was: State | None
    now: State | None
    operation: Operation | None = None
    mark: Mark | None = None  # else it was seen in the file


class Happened(NamedTuple):
    time: float
    key: str  # empty for an edit by someone else
    change: Change
    found: State | None  # `change.before`, less the first writes of turns that come later


class FileLedger:
    def __init__(self, scratch: Scratch, events: Iterable[Event], last: Event) -> None:
        """Plays the events in the order given. Then the look `last` has the last say."""
        self.scratch = scratch
        self.changes: dict[str, Change] = {}
        self.rests: Rests = {}
        self.entries: list[RestMoved] = []
        self.story: list[Happened] = []  # without the moves of rests
        self._seen: dict[str, list[tuple[State | None, int, int]]] = {}
        self._lines: dict[Change, list[frozenset[bytes]]] = {}
        self._state: State | None = None  # as the file was last seen
        self._seen_at = float("-inf")
        for event in events:
            stop_if_abandoned()
            self._play(event)
        self._seen_at = last.time
        self._play(last)

    def rests_at(self, time: float) -> Rests:
        """Changes that were still to come count as in."""
        rests = {key: change.after for key, change in self.changes.items()}
        return rests | {entry.key: entry.now for entry in self.entries if entry.time < time}

    def _play(self, event: Event) -> None:
        """What was seen while a command ran is older than what was seen at that command's end."""
        seen = event.seen
        if seen and event.began >= self._seen_at:
            if self._seen and not same(self._state, seen.before):
                self._explain(Change(seen.path, self._state, seen.before), event.time - 1e-6)
            self._note(seen.before)
        self._take_in(event)
        if not seen:
            return
        if event.ended >= self._seen_at:
            self._state, self._seen_at = seen.after, event.ended
        elif event.change:  # it may have been taken out again before that end
            since = Change(seen.path, seen.after, self._state)
            self._take_back(since, event.time, None, coming=False)
        self._note(self._state)

    def _take_in(self, event: Event) -> None:
        seen, change = event.seen, event.change
        if change:
            self.changes[event.key], self.rests[event.key] = change, change.after
            self.story.append(Happened(event.time, event.key, change, (seen or change).before))
        elif seen and not event.marks and not same(seen.before, seen.after):
            self._explain(seen, event.time, event.operation)
        for mark in (mark for mark in event.marks if mark.turn in self.changes):
            self._move(event.time, mark.turn, self._marked(mark), event.operation, mark)

    def _marked(self, mark: Mark) -> State | None:
        if mark.part:
            return merge(self.scratch, self.rests[mark.turn], *mark.part).state
        change = self.changes[mark.turn]
        return change.before if mark.undone else change.after

    def _move(
        self, time: float, key: str, rest: State | None, by: Operation | None, mark: Mark | None
    ) -> None:
        if rest != self.rests[key] or mark:
            self.entries.append(RestMoved(time, key, self.rests[key], rest, by, mark))
            self.rests[key] = rest

    def _note(self, state: State | None) -> None:
        seen = self._seen.setdefault(state.blob if state else "", [])
        seen.append((state, len(self.entries), len(self.changes)))

    def _explain(self, gap: Change, time: float, by: Operation | None = None) -> None:
        """The file changed with no mark. What came or went that way, and what is left over?"""
        if not gap.is_recorded:
            return
        seen = self._seen.get(gap.after.blob if gap.after else "", [])
        if earlier := next((then for then in reversed(seen) if same(then[0], gap.after)), None):
            moved = {entry.key: entry.now for entry in self.entries[: earlier[1]]}
            for number, (key, change) in enumerate(self.changes.items()):
                rest = moved.get(key, change.after) if number < earlier[2] else change.before
                self._move(time, key, rest, by, None)
            return
        left_over = self._take_back(gap, time, by, coming=False)
        left_over = self._take_back(gap._replace(after=left_over), time, by, coming=True)
        self.story.append(Happened(time, "", gap._replace(after=left_over), gap.before))

    def _take_back(
        self, gap: Change, time: float, by: Operation | None, *, coming: bool
    ) -> State | None:
        """Finds the hunks that the gap made go, or come. Returns its end without that.

        A change can lie on another's lines, so each find is taken back before the next is sought.
        """
        state, lines = gap.after, set[bytes]().union(*self._changed_lines(gap))
        for key in list(self.changes)[:: -1 if coming else 1] if lines else ():
            change, rest = self.changes[key], self.rests[key]
            way = Change(gap.path, rest, change.after if coming else change.before)
            if rest == way.after or not any(side <= lines for side in self._changed_lines(way)):
                continue
            made = hunks_made(self.scratch, way, state)
            if made := made and made - hunks_made(self.scratch, way, gap.before):
                self._move(time, key, with_hunks(self.scratch, way, made), by, None)
                state = merge(self.scratch, state, self.rests[key], rest).state
                lines.update(*self._changed_lines(way))
        return state

    def _changed_lines(self, change: Change) -> list[frozenset[bytes]]:
        """Those of each side of each edit. They tell quickly what a gap cannot be about."""
        if change not in self._lines:
            states, sides = change[1:], []
            is_kept = are_files(*states) and all(self.scratch.has(s.blob) for s in states if s)
            if texts := is_kept and Texts.read(self.scratch, *states):
                old, new = texts.lines
                sides = [s for a, b, c, d in diff_lines(old, new) for s in (old[a:b], new[c:d])]
            self._lines[change] = [frozenset(side) for side in sides if side]
        return self._lines[change]
