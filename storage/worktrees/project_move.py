"""Taking a project's journals and worktrees along when it moves.

A journal is filed under its workspace's path, and the new place may have one already. So the
journals are first written out whole, as they should be, in `moving/`. Then the move is marked as
staged, and each replaces its namesake. Whichever step a kill stops, the next run takes up.
"""

import json
import os
import time
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from turnback.storage.errors import Failure
from turnback.storage.files import locked, private_folder, sync, write_private
from turnback.storage.forks import load_forks
from turnback.storage.moved_paths import (
    NewPaths,
    ProjectMove,
    follow,
    load_moves,
    moved,
    save_moves,
)
from turnback.storage.removing import remove_tree
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.journal import read_operation
from turnback.storage.workspace.spelling import Speller
from turnback.storage.worktrees.lifecycle import follow_project

_PENDING = "pending.json"


class _Entry(NamedTuple):
    """One operation of a journal that is being moved."""

    journal: str  # the name of the workspace folder that it was in
    pending: bool
    fields: dict[str, Any]  # as stored, so that nothing but its place changes


def record_move(data: Path, places: NewPaths, corrects: float | None = None) -> None:
    """Record that projects have moved, and take their journals and worktrees along.

    `corrects` is the time of an earlier move that went to the wrong place.
    """
    with locked(data / "gc.lock"):
        save_moves(data, [*load_moves(data), ProjectMove(places, time.time(), corrects=corrects)])
    carry_along(data)


def respell_journals(data: Path) -> bool:
    """File each journal under the disk's own spelling of its root. Returns whether any moved.

    The first release filed a journal under its root as it was typed, in whatever case.
    """
    roots = filter(None, map(_root_of, data.glob("workspaces/*/journal")))
    spellings = {root: Speller().respell("/", root) for root in roots}
    if places := {typed: true for typed, true in spellings.items() if typed != true}:
        record_move(data, places)
    return bool(places)


def carry_along(data: Path) -> None:
    """Take journals, worktrees and check commands along for each move that has not done so yet.

    Besides a new move, that is one cut short by a kill, or recorded by an older version.
    """
    staging = data / "moving"
    with locked(data / "gc.lock"):  # alone, so no operation or snapshot runs meanwhile
        moves = list(load_moves(data))
        for at, move in enumerate(moves):
            if move.journals == "waiting":
                _stage(data, move, staging)
                moves[at] = replace(move, journals="staged")
                save_moves(data, moves)
            if moves[at].journals == "staged":
                _swap_in(data, staging)
                _link_worktrees(data, moves)
                _carry_check_commands(data, move)
                moves[at] = replace(move, journals="carried")
                save_moves(data, moves)


def _stage(data: Path, move: ProjectMove, staging: Path) -> None:
    """Write in `staging` each journal that a move changes, whole and as it is to be afterwards."""
    remove_tree(str(staging))
    leaving = _journals_leaving(data, move)
    journals: dict[str, list[_Entry]] = {name: [] for name in leaving}
    for name in leaving:
        for entry in _entries(data, name):
            _apply_move(entry.fields, move)
            new_journal = Workspace(data, entry.fields["root"]).folder.name
            journals.setdefault(new_journal, []).append(entry)
    for name, entries in journals.items():
        already_there = [] if name in leaving else _entries(data, name)
        _write_journal(private_folder(staging / name), entries + already_there)
    if journals:
        sync(staging)


def _journals_leaving(data: Path, move: ProjectMove) -> set[str]:
    """The names of the workspace folders whose journal is of a project that this move moves."""
    return {
        journal.parent.name
        for journal in data.glob("workspaces/*/journal")
        if (root := _root_of(journal)) and moved(move.places, root) != root
    }


def _apply_move(fields: dict[str, Any], move: ProjectMove) -> None:
    """Give a stored operation its project's new root, if the operation came before the move.

    A move that corrects a wrong one takes only the operations that the wrong one took.
    """
    root, earlier_moves = moved(move.places, fields["root"]), fields.get("moved", [])
    if root == fields["root"] or fields["time"] >= move.time:
        return
    if move.corrects is None or move.corrects in earlier_moves:
        fields |= {"root": root, "moved": [*earlier_moves, move.time]}


def _write_journal(folder: Path, entries: list[_Entry]) -> None:
    """Write one journal from the entries of several, numbered afresh in the order they happened."""
    entries = _in_order(entries)
    numbers = {(e.journal, e.fields["number"]): n for n, e in enumerate(entries, 1)}
    for number, (journal, pending, fields) in enumerate(entries, 1):
        fields |= {"number": number, "reverses": numbers.get((journal, fields["reverses"]))}
        if replaced := fields.get("replaces"):
            fields["replaces"] = [numbers[journal, n] for n in replaced if (journal, n) in numbers]
        name = _PENDING if pending else f"{number:08d}.json"
        write_private(folder / name, json.dumps(fields).encode())


def _in_order(entries: list[_Entry]) -> list[_Entry]:
    """Sort the entries of several journals by time. Fails if more than one is unfinished."""
    if len({entry.journal for entry in entries}) > 1:  # else the numbers beat a clock that jumped
        entries = sorted(entries, key=lambda entry: (entry.pending, entry.fields["time"]))
    if sum(entry.pending for entry in entries) > 1:
        raise Failure(
            f"Two operations in {entries[0].fields['root']} have not finished, one of them from "
            "before the move. Run any undo, redo or prompt there, which rolls the later one back."
        )
    return entries


def _swap_in(data: Path, staging: Path) -> None:
    """Put each staged journal in the place of its workspace's. After a kill, this can run again."""
    for staged in sorted(staging.glob("*")):
        journal = private_folder(data / "workspaces" / staged.name) / "journal"
        remove_tree(str(journal))
        staged.rename(journal)
        sync(journal.parent)
    remove_tree(str(staging))


def _carry_check_commands(data: Path, move: ProjectMove) -> None:
    """Give each moved project its last check command, unless the new place has one already."""
    if move.corrects:
        return
    for old, new in move.places.items():
        command, target = Workspace(data, old).check_command, Workspace(data, new).check_command
        if command.exists() and not target.exists():
            command.rename(target)


def _link_worktrees(data: Path, moves: list[ProjectMove]) -> None:
    """Point the git of each worktree at the place where its project is after these moves."""
    forks, _ = load_forks(data)
    for fork in forks.values():
        if fork.worktree and os.path.isdir(fork.worktree.path):
            origin, _ = follow(moves, fork.worktree.origin, fork.created)
            follow_project(fork.worktree.path, origin)


def _root_of(journal: Path) -> str:
    """The root of the workspace that a journal is for, or "" if no entry can be read.

    Damaged entries are passed over, so that another project's damage stops no move.
    """
    for path in sorted(journal.glob("*.json")):
        try:
            return read_operation(path).root
        except Failure:
            continue
    return ""


def _entries(data: Path, name: str) -> list[_Entry]:
    """The entries of the journal in a workspace's folder, as stored. Raises if one is damaged."""
    paths = sorted((data / "workspaces" / name / "journal").glob("*.json"))
    for path in paths:
        read_operation(path)  # which names an entry that is damaged
    return [_Entry(name, path.name == _PENDING, json.loads(path.read_bytes())) for path in paths]
