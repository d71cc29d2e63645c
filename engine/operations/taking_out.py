"""Adding to a plan what takes turns out: a three-way merge for each, newest first."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from turnback.engine.files.branch_files import BranchFiles
from turnback.engine.files.holding import held_by_workspace
from turnback.engine.files.shifts import Move, Shift, shifts_between
from turnback.engine.operations.picking import picked
from turnback.engine.sessions.history import NumberedTurn
from turnback.storage.snapshots.carry import carry
from turnback.storage.snapshots.state import Change, State
from turnback.storage.workspace.planner import Planner
from turnback.storage.workspace.undone import Mark, Undone


def standing(
    files: BranchFiles,
    turn: NumberedTurn,
    *,
    kept_too: bool = False,
    down_to: Mapping[str, State | None] | None = None,
) -> list[Move]:
    """What is still applied of a turn, each on its way out. `down_to` spares its first steps."""
    undone, moves = files.reader.journal.undone, []
    for path, change in files.changes(turn).items():
        have, want = undone.rest(files.store, turn.key, change), change.before
        if down_to and have != want:
            want = carry(files.store, have, change.after, down_to[path]).state
        if have != want and (kept_too or path not in undone.paths(turn.key, "kept")):
            moves.append(Move(turn, change, have, want))
    return moves


def is_applied(files: BranchFiles, turn: NumberedTurn, *, kept_too: bool = False) -> bool:
    """Whether undo still has something to do for a turn, if only to say what it cannot restore."""
    delta = files.delta(turn)
    if delta.by_agent:
        return bool(standing(files, turn, kept_too=kept_too))
    return bool(delta.uncovered) and not files.reader.journal.undone.paths(turn.key, "passed")


def take_out(
    planner: Planner, files: BranchFiles, turns: Sequence[NumberedTurn], moves: list[Move]
) -> None:
    """`turns` and their `moves` come newest first."""
    by_path: defaultdict[str, list[Move]] = defaultdict(list)
    for move in moves:
        by_path[move.change.path].append(move)
    whole = {path: Shift(_together(files, its), its) for path, its in by_path.items()}
    replayed = _rearranged(files, moves)
    whole |= replayed
    planner.pickable |= {path: shift.change for path, shift in whole.items()}
    shown = (change.inverted() for turn in turns for change in files.changes(turn).values())
    shifts = picked(files.store, whole, planner.choice, shown)
    in_full: defaultdict[str, dict[str, Move]] = defaultdict(dict)
    for path, shift in shifts.items():
        planner.marks += [move.mark for move in shift.moves]
        if shift is whole[path] and path not in replayed:
            for move in shift.moves:
                in_full[move.turn.key][path] = move
        else:
            planner.add(shift.change, shift.change.after_variants)
    for turn in turns:
        _take_out_turn(planner, files, turn, in_full[turn.key])


def offer_unattributed(planner: Planner, turn: NumberedTurn, change: Change) -> None:
    is_out = change.path in planner.journal.undone.paths(turn.key, "unattributed")
    if not is_out and planner.offer(change.inverted()):
        planner.marks.append(Mark(turn.key, change.path, True, "unattributed"))


def _take_out_turn(
    planner: Planner, files: BranchFiles, turn: NumberedTurn, moves: dict[str, Move]
) -> None:
    # Change by change, so that a person's edit in the middle of the turn is met as a conflict.
    for change, by_agent in reversed(files.delta(turn).changes):
        if not by_agent:
            offer_unattributed(planner, turn, change)
        elif change.path in moves and moves[change.path].is_whole:
            planner.add(change.inverted(), change.after_variants)
    for path, move in moves.items():
        if not move.is_whole:
            planner.add(Change(path, move.have, move.want))


def _rearranged(files: BranchFiles, moves: list[Move]) -> dict[str, Shift]:
    """Once an adopt has moved the turns under these, what they found there is out of date."""
    journal = files.reader.journal
    adopts = [op for op in journal.operations if journal.chain_to(op)[0].kind == "adopt"]
    last_moved = {mark.path: operation.time for operation in adopts for mark in operation.marks}
    paths = {m.change.path for m in moves if m.turn.started < last_moved.get(m.change.path, 0)}
    if not paths:
        return {}
    marks = [mark for operation in journal.operations for mark in operation.marks]
    marks += [move.mark for move in moves if move.change.path in paths]
    have = held_by_workspace(files)
    return shifts_between(files, have, have._replace(undone=Undone(marks)))


def _together(files: BranchFiles, moves: list[Move]) -> Change:
    """The moves of one path as one change, which spares what was done between their turns."""
    state = moves[0].have
    for move in moves:
        state = carry(files.store, state, move.have, move.want, yielding=True).state
    return Change(moves[0].change.path, moves[0].have, state)
