"""Narrowing what an operation would change to the hunks that a person picked."""

import os
from collections.abc import Collection, Iterable, Mapping

from turnback.engine.files.shifts import Move, Shift
from turnback.storage.errors import BadRequest, Refusal
from turnback.storage.snapshots.hunks import hunks_of, hunks_touched, with_hunks
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.state import Change, parents_of
from turnback.storage.text import some
from turnback.storage.workspace.plan import Choice


def ids_in(store: ObjectStore, changes: Iterable[Change]) -> set[str]:
    return {hunk.id for change in changes for hunk in hunks_of(store, change)}


def picked(
    store: ObjectStore, shifts: Mapping[str, Shift], choice: Choice, shown: Iterable[Change]
) -> dict[str, Shift]:
    """`shown` are the diffs whose hunks the choice may name, in the direction of the shifts.

    A shift's own hunks can differ from those, where some are out already or turns overlap.
    """
    if not choice.hunks and not choice.skip_hunks:
        return dict(shifts)
    ids = {path: ids_in(store, [shift.change]) for path, shift in shifts.items()}
    wanted = (
        _named(store, shifts, choice.hunks, shown) if choice.hunks else set().union(*ids.values())
    )
    wanted -= choice.skip_hunks
    # A folder has no hunk. It comes or goes once everything in it does.
    staying = {p for path in ids if not ids[path] <= wanted for p in ("", *parents_of(path))}
    needed = {parent for path in ids if ids[path] for parent in parents_of(path)}
    narrowed = {}
    for path, shift in shifts.items():
        if not ids[path]:
            if (path if path in needed else "") not in staying:
                narrowed[path] = shift
        elif ids[path] <= wanted:
            narrowed[path] = shift
        elif ids[path] & wanted:
            part = Change(path, shift.change.before, with_hunks(store, shift.change, wanted))
            moves = [_narrowed(store, move, part) for move in shift.moves]
            narrowed[path] = Shift(part, [move for move in moves if move.have != move.want])
    return narrowed


def _named(
    store: ObjectStore, shifts: Mapping[str, Shift], ids: Collection[str], shown: Iterable[Change]
) -> set[str]:
    """The shifts' hunks that lie where the named ones do."""
    missing, found = set(ids), set()
    for change in (*shown, *(shift.change for shift in shifts.values())):
        if missing and (here := ids_in(store, [change]) & missing):
            missing -= here
            if shift := shifts.get(change.path):
                part = Change(change.path, change.before, with_hunks(store, change, here))
                is_own = change[:3] == shift.change[:3]
                found |= here if is_own else hunks_touched(store, shift.change, part)
    if missing:
        raise BadRequest(
            f"There is no hunk {some(sorted(missing))} in these changes. "
            "`turnback diff --json` gives the ids."
        )
    return found


def _narrowed(store: ObjectStore, move: Move, part: Change) -> Move:
    change = Change(part.path, move.have, move.want)
    return move._replace(want=with_hunks(store, change, hunks_touched(store, change, part)))


def only_paths(offered: Collection[str], paths: Iterable[str], root: str) -> frozenset[str]:
    """What to skip so that only some files or folders are left."""
    wanted = {os.path.normpath(path) for path in paths}
    if missing := sorted(wanted.difference(offered, *map(parents_of, offered))):
        raise Refusal(f"There is no change to {some(missing)}. Paths are relative to {root}.")
    chosen = {path for path in offered if wanted & {path, *parents_of(path)}}
    return frozenset(offered).difference(chosen, *map(parents_of, chosen))
