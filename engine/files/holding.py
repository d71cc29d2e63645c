"""How much of each turn a set of files holds: a workspace at some time, or a branch's result."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from turnback.engine.files.branch_files import BranchFiles
from turnback.engine.sessions.history import NumberedTurn
from turnback.storage.notices import Kind, Notice
from turnback.storage.snapshots.state import Change, State
from turnback.storage.workspace.journal import Journal, Operation
from turnback.storage.workspace.undone import Mark, Undone


class Holding(NamedTuple):
    turns: Collection[str]  # the keys of those that are in it at all
    undone: Undone

    def has_all_of(self, turn: NumberedTurn) -> bool:
        return turn.key in self.turns and not self.undone.touches(turn.key)

    def rest(self, files: BranchFiles, turn: NumberedTurn, change: Change) -> State | None:
        """The file as the turn left it, less what of its change is not held."""
        if turn.key not in self.turns:
            return change.before
        return self.undone.rest(files.store, turn.key, change)


def held_by_workspace(files: BranchFiles, time: float = float("inf")) -> Holding:
    """Every turn that had run by then, less what was taken out then."""
    ran = {turn.key for turn in files.turns if turn.started < time}
    return Holding(ran, files.reader.journal.undone_at(time))


def held_by_branch(files: BranchFiles, until: int | None = None) -> Holding:
    """The branch's turns, or the first `until`, less what the person rejected.

    People undo one fork in order to try the next, so an undo alone rejects nothing. It does once
    the branch has gone on without that turn. Picking something out is a rejection at once. What an
    adopt took out was never the person's verdict on it.
    """
    keys = {turn.key for turn in files.history.turns[:until]}
    return Holding(keys, Undone(mark for mark, rejects in _undos(files) if rejects))


def undone_but_held(files: BranchFiles) -> list[Notice]:
    """Says which turns count in the branch's result although they are undone."""
    undone = files.reader.journal.undone
    keys = {mark.turn for mark, rejects in _undos(files) if not rejects}
    numbers = [
        str(turn.number)
        for turn in files.history.turns
        if turn.key in keys and undone.touches(turn.key)
    ]
    turns = f"Turns {', '.join(numbers)} are" if numbers[1:] else f"Turn {''.join(numbers)} is"
    return [Kind.UNDONE_AT_END.about(turns=turns)] if numbers else []


def _undos(files: BranchFiles) -> Iterator[tuple[Mark, bool]]:
    """What undos and rewinds took out, and redo did not bring back. Each is a rejection or not."""
    journal, starts = files.reader.journal, [turn.started for turn in files.history.turns]
    for undo, marks in journal.unreversed_marks:
        if undo.kind == "adopt":
            continue
        next_run = min((start for start in starts if start > undo.time), default=None)
        put_back = _put_back(journal, undo, next_run) if next_run else set()
        for mark in marks:
            if undo.picked or (mark.turn, mark.path) not in put_back:
                yield mark, undo.picked or next_run is not None


def _put_back(journal: Journal, undo: Operation, until: float) -> set[tuple[str, str]]:
    """What adopts brought back between an undo and the branch's next turn."""
    return {
        (mark.turn, mark.path)
        for operation in journal.in_force
        if operation.kind == "adopt" and undo.time < operation.time < until
        for mark in operation.marks
        if not mark.undone
    }
