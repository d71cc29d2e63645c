"""How much of each turn is in a workspace's files, and how much belongs in a branch's result."""

import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from operator import itemgetter
from typing import Literal

from turnback.engine.files.index.by_path import TurnsByPath
from turnback.engine.files.ledger.file_ledger import Event, FileLedger, Rests
from turnback.engine.files.ledger.overlaps import in_sequence
from turnback.engine.files.ledger.verdicts import wanted_rests
from turnback.engine.sessions.history import NumberedTurn
from turnback.storage.snapshots.scratch import Scratch
from turnback.storage.snapshots.state import Change, LeftOut, State, same, unknown, unknown_reason
from turnback.storage.text.lines import MAX_TEXT_BYTES
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.journal import Journal, Operation

Undone = Literal["no", "partly", "yes"]
_MOST_LOOKED_AT = 200  # files, for the label of one turn


class Ledger:
    """Says how much of each turn's change a workspace holds, by one `FileLedger` for each file."""

    def __init__(
        self,
        workspace: Workspace,
        journal: Journal,
        turns: TurnsByPath,
        own: Sequence[NumberedTurn],
    ) -> None:
        """Prepares the ledger of a branch. A file's history is read when it is first asked about.

        `turns` are those of its whole family in this workspace, in order. `own` are the branch's,
        the inherited ones included.
        """
        self.workspace, self.journal, self.scratch = workspace, journal, Scratch(workspace.data)
        self._turns, self._own, self._record = turns, own, turns.record
        self._order = {turn.key: position for position, turn in enumerate(turns.turns)}
        self._files: dict[str, FileLedger] = {}

    def rest(self, turn: NumberedTurn, path: str) -> State | None:
        """The file as a turn left it, less what of that turn's change is not in the workspace now.

        So it is the change's `after` if all is in, and its `before` if all is undone.
        """
        after = self._record(turn).changes[path].after
        if path not in self._files and self._has_lasted(turn, path, after):
            return after
        # A log can grow after the index was read, and then the record knows more.
        return self.scratch.save(self.of(path).rests.get(turn.key, after))

    def _has_lasted(self, turn: NumberedTurn, path: str, after: State | None) -> bool:
        """Whether a turn's change to a file is surely still in, told without building a ledger.

        `after` is the file as the turn left it. The change is in if only later turns have changed
        the file since, each going on from the last. That is the usual case, and the index tells it
        without the records of other turns.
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
        """Whether a turn's changes are out of the workspace now: "no", "partly" or "yes".

        For a turn with no recorded change, as after pruning, only the journal's marks can tell.
        """
        changes = list(self._record(turn).changes.values())
        if not changes:
            return "yes" if self.journal.marked(turn.key) else "no"
        answers = {
            how_undone(change, self.rest(turn, change.path)) for change in self._sample(changes)
        }
        return "partly" if len(answers) > 1 else answers.pop()

    def _sample(self, changes: list[Change]) -> list[Change]:
        """Chooses which of a turn's changes to look at, in order to label the turn undone or not.

        Folders count only if it changed no file. So that a huge turn is labelled quickly, the files
        beyond the first `_MOST_LOOKED_AT` count only if an operation has touched them.
        """
        files = [change for change in changes if change.is_of_a_file] or changes
        first, others = files[:_MOST_LOOKED_AT], files[_MOST_LOOKED_AT:]
        return first + [change for change in others if change.path in self._operations]

    def of(self, path: str) -> FileLedger:
        """The ledger of one file up to now, as the disk has it. It is built once."""
        if path not in self._files:
            now = on_disk(self.workspace, path, self.scratch)
            self._files[path] = self.until(float("inf"), path, now)  # after all its events
        return self._files[path]

    def until(self, time: float, path: str, state: State | None) -> FileLedger:
        """Builds the ledger of one file up to a time at which it was seen in the given state.

        Its events are the turns that changed the file and the operations that wrote or marked it.
        """
        events = [*self._operations.get(path, ()), *self._look_before_last_turn(path)]
        for turn in self._turns.suspects(path):
            record = self._record(turn)
            if change := record.changes.get(path):
                runs = record.own_runs[path]
                events.append(Event(turn.started, change, turn.key, change, runs=runs))
        earlier = in_sequence(self.scratch, (event for event in events if event.time < time))
        return FileLedger(self.scratch, earlier, Event(time, Change(path, state, state)))

    def seen_after(self, turn: NumberedTurn, path: str) -> list[State | None]:
        """The states in which later turns and operations found a file, oldest first, then today's.

        A turn without snapshots needs one of these, to which it fits its commands' patches.
        """
        later = [
            other
            for other in self._turns.suspects(path)
            if other.started > turn.started and self._turns.has_changed(other, path)
        ]
        # Newest first, since each of them may ask the same of those after it.
        found = [(other.started, self._record(other).found(path)) for other in reversed(later)]
        for event in self._operations.get(path, ()):
            if event.seen and event.time > turn.started:
                found.append((event.time, event.seen.before))
        in_order = [state for _, state in sorted(found, key=itemgetter(0))]
        return [*in_order, on_disk(self.workspace, path, self.scratch)]

    def wanted(self, path: str, turns: int | None = None) -> Rests:
        """How much of each turn's change to a file belongs in the branch's result.

        That is all of the branch's turns, inherited ones included, less what the person rejected,
        and nothing of those that only its relatives have. With `turns`, only that many of its first
        turns count.
        """
        own = {turn.key for turn in self._own[:turns]}
        starts = sorted(turn.started for turn in self._own)
        return wanted_rests(self.of(path), self.journal, own, starts)

    @cached_property
    def _operations(self) -> dict[str, list[Event]]:
        """The journal's operations as events for the ledgers, by each path they wrote or marked.

        Only marks on the changes of this family's turns are kept.
        """
        events = defaultdict(list)
        for operation in self.journal.operations:
            marks = defaultdict(list)
            for mark in operation.marks:
                if mark.subject == "change" and mark.turn in self._order:
                    marks[mark.path].append(mark)
            writes = writes_by_path(operation)
            for path in {*marks, *writes}:
                seen = writes.get(path)
                events[path].append(
                    Event(operation.time, seen, operation=operation, marks=marks[path])
                )
        return dict(events)

    def _look_before_last_turn(self, path: str) -> list[Event]:
        """An event for a file as the branch's last turn found it, if a snapshot shows that.

        It tells the ledger which changes the branch went on without, even where that turn did not
        touch the file. Those count as rejected.
        """
        if not self._own:
            return []
        last = self._own[-1]
        record = self._record(last)
        if record.coverage != "workspace":
            return []
        state = record.start.get(path)
        return [] if unknown_reason(state) else [Event(last.started, Change(path, state, state))]


def writes_by_path(operation: Operation) -> dict[str, Change]:
    """What an operation in the journal wrote, as one change for each path."""
    return {step.path: step.change for step in operation.steps}


def how_undone(change: Change, rest: State | None) -> Undone:
    """Whether a change is undone, given `rest`: the file as it left it, less what of it is out."""
    if same(rest, change.after):
        return "no"
    return "yes" if same(rest, change.before) else "partly"


def on_disk(workspace: Workspace, path: str, scratch: Scratch) -> State | None:
    """What a path holds now, with its bytes kept in `scratch` and not stored.

    The state is unknown if it cannot be read, or if the whole workspace is gone: a missing project
    must not make every turn look undone.
    """
    with suppress(OSError):
        if os.path.isdir(workspace.root):
            return workspace.look(path, scratch, MAX_TEXT_BYTES)
    return unknown(LeftOut.UNREADABLE)
