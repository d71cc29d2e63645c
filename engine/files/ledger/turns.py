"""How much of each turn is in a workspace's files, and how much belongs in a branch's result."""

import os
from bisect import bisect
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from operator import itemgetter
from typing import Literal

from turnback.engine.files.index.by_path import TurnsByPath
from turnback.engine.files.ledger.file_ledger import Event, FileLedger, RestMoved, Rests
from turnback.engine.files.ledger.overlaps import in_sequence
from turnback.engine.sessions.history import NumberedTurn
from turnback.storage.snapshots.scratch import Scratch
from turnback.storage.snapshots.state import Change, LeftOut, State, same, unknown
from turnback.storage.text.lines import MAX_TEXT_BYTES
from turnback.storage.text.merge import merge
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.journal import Journal

Undone = Literal["no", "partly", "yes"]
_MOST_LOOKED_AT = 200  # files, for the label of one turn


class Ledger:
    """`turns` are those of the family in this workspace, in order. `own` are the branch's."""

    def __init__(
        self,
        workspace: Workspace,
        journal: Journal,
        turns: TurnsByPath,
        own: Sequence[NumberedTurn],
    ) -> None:
        self.workspace, self.journal, self.scratch = workspace, journal, Scratch(workspace.data)
        self._turns, self._own, self._record = turns, own, turns.record
        self._order = {turn.key: at for at, turn in enumerate(turns.turns)}
        self._files: dict[str, FileLedger] = {}

    def rest(self, turn: NumberedTurn, path: str) -> State | None:
        """The file as the turn left it, less what of its change is not in the workspace now."""
        after = self._record(turn).changes[path].after
        if path not in self._files and self._has_lasted(turn, path, after):
            return after
        # A log can grow after the index was read, and then the record knows more.
        return self.scratch.save(self.of(path).rests.get(turn.key, after))

    def _has_lasted(self, turn: NumberedTurn, path: str, after: State | None) -> bool:
        """Whether only later turns have changed the file since, each going on from the last.

        That is the usual case, and the index tells it without the records of other turns.
        """
        if path in self._operations:
            return False
        state = after
        for later in self._turns.suspects(path, self._order[turn.key] + 1):
            if change := self._turns.change(later, path):
                if not same(state, change.before):
                    return False
                state = change.after
        return same(on_disk(self.workspace, path, self.scratch), state)

    def undone(self, turn: NumberedTurn) -> Undone:
        changes = self._record(turn).changes
        if not changes:  # its records may have been pruned since
            return "yes" if self.journal.marked(turn.key) else "no"
        files = [change for change in changes.values() if change.is_of_a_file] or changes.values()
        looked_at = [
            c for at, c in enumerate(files) if at < _MOST_LOOKED_AT or c.path in self._operations
        ]
        found = {how_undone(change, self.rest(turn, change.path)) for change in looked_at}
        return "partly" if len(found) > 1 else found.pop()

    def of(self, path: str) -> FileLedger:
        """Up to now."""
        if path not in self._files:
            self._files[path] = self.until(
                float("inf"), path, on_disk(self.workspace, path, self.scratch)
            )
        return self._files[path]

    def until(self, time: float, path: str, state: State | None) -> FileLedger:
        """Up to a time at which the file was seen in that state."""
        events = [*self._operations.get(path, ()), *self._sightings(path)]
        for turn in self._turns.suspects(path):
            record = self._record(turn)
            if change := record.changes.get(path):
                runs = record.own_runs[path]
                events.append(Event(turn.started, change, turn.key, change, runs=runs))
        earlier = in_sequence(self.scratch, (event for event in events if event.time < time))
        return FileLedger(self.scratch, earlier, Event(time, Change(path, state, state)))

    def seen_after(self, turn: NumberedTurn, path: str) -> list[State | None]:
        """The file as each later turn or operation found it, oldest first, and as it is now."""
        later = [t for t in self._turns.suspects(path) if t.started > turn.started]
        later = [t for t in later if self._turns.has_changed(t, path)]
        # Newest first, since each of them may ask the same of those after it.
        seen = [(t.started, self._record(t).found(path)) for t in reversed(later)]
        operations = (e for e in self._operations.get(path, ()) if e.time > turn.started)
        seen += [(event.time, event.seen.before) for event in operations if event.seen]
        now = on_disk(self.workspace, path, self.scratch)
        return [*(state for _, state in sorted(seen, key=itemgetter(0))), now]

    def wanted(self, path: str, turns: int | None = None) -> Rests:
        """For the branch's result, or that of its first turns: all of each, less what was rejected.

        People undo one fork in order to try the next, so to take a change out rejects nothing. It
        does once the branch has gone on without it. To pick out a part is a rejection at once. What
        an adopt took out was never the person's verdict on it.
        """
        ledger, own = self.of(path), {turn.key for turn in self._own[:turns]}
        starts = sorted(turn.started for turn in self._own)
        wanted = {key: c.after if key in own else c.before for key, c in ledger.changes.items()}
        pending: Rests = {}  # what will be wanted once the branch runs again
        runs = 0
        for entry in (entry for entry in ledger.entries if entry.key in own):
            if runs != (runs := bisect(starts, entry.time)):
                wanted |= pending
            for rests in (pending, wanted)[: self._weight(entry, ledger.changes[entry.key])]:
                rest = rests.get(entry.key, wanted[entry.key])
                rests[entry.key] = merge(self.scratch, rest, entry.was, entry.now).state
        return wanted | pending if runs < len(starts) else wanted

    def _weight(self, entry: RestMoved, change: Change) -> int:
        """0 if it is no verdict, 1 if it is one once the branch goes on, and 2 if at once."""
        is_picked = entry.operation is not None and entry.operation.picked
        if not (entry.operation and entry.mark):
            return 2 if is_picked or entry.now != change.before else 1
        if not self.journal.stands(entry.operation, entry.mark):
            return 0
        if not entry.operation.traits.marks_are_verdicts:
            return 0 if entry.mark.undone else 1
        return 2 if is_picked else 1

    @cached_property
    def _operations(self) -> dict[str, list[Event]]:
        events = defaultdict(list)
        for operation in self.journal.operations:
            marks = defaultdict(list)
            for mark in operation.marks:
                if mark.subject == "change" and mark.turn in self._order:
                    marks[mark.path].append(mark)
            steps = {
                step.path: Change(step.path, step.before, step.after) for step in operation.steps
            }
            for path in {*marks, *steps}:
                events[path].append(
                    Event(operation.time, steps.get(path), "", None, operation, marks[path])
                )
        return dict(events)

    def _sightings(self, path: str) -> list[Event]:
        """What the branch last went on with."""
        if not self._own:
            return []
        last = self._own[-1]
        start = self._record(last).start if self._record(last).coverage == "workspace" else None
        seen = start and Change(path, start.get(path), start.get(path))
        return [Event(last.started, seen)] if seen and seen.is_recorded else []


def how_undone(change: Change, rest: State | None) -> Undone:
    return "no" if same(rest, change.after) else "yes" if same(rest, change.before) else "partly"


def on_disk(workspace: Workspace, path: str, scratch: Scratch) -> State | None:
    """Unknown if the workspace is gone, since that takes nothing back."""
    with suppress(OSError):
        if os.path.isdir(workspace.root):
            return workspace.look(path, scratch, MAX_TEXT_BYTES)
    return unknown(LeftOut.UNREADABLE)
