"""Taking a project's journals and worktrees along when it moves.

A journal is filed under its workspace's path, and the new place may have one already. So the
journals are first written out whole, as they should be, in `moving/`. Then the move is marked as
staged, and each replaces its namesake. Whichever step a kill stops, the next run takes up.
"""

import json
import os
import time
from collections import defaultdict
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
    journal: str  # the name of the workspace folder that it was in
    pending: bool
    fields: dict[str, Any]  # as stored, so that nothing but its place changes


def record_move(data: Path, places: NewPaths, corrects: float | None = None) -> None:
    with locked(data / "gc.lock"):
        save_moves(data, [*load_moves(data), ProjectMove(places, time.time(), corrects=corrects)])
    carry_along(data)


def respell_journals(data: Path) -> bool:
    """The first release filed a journal under its root as it was typed, in whatever case.

    Returns whether there was one to file under the disk's own spelling.
    """
    roots = filter(None, map(_root_of, data.glob("workspaces/*/journal")))
    spellings = {root: Speller().respell("/", root) for root in roots}
    if places := {typed: true for typed, true in spellings.items() if typed != true}:
        record_move(data, places)
    return bool(places)


def carry_along(data: Path) -> None:
    """Finish each move that is only recorded, because of a kill or an older version."""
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
    remove_tree(str(staging))
    leaving = {
        journal.parent.name
        for journal in data.glob("workspaces/*/journal")
        if (root := _root_of(journal)) and moved(move.places, root) != root
    }
    journals: dict[str, list[_Entry]] = defaultdict(list, {name: [] for name in leaving})
    for entry in (entry for name in leaving for entry in _entries(data, name)):
        fields, taken = entry.fields, entry.fields.get("moved", [])
        root = moved(move.places, fields["root"])
        if (
            root != fields["root"]
            and fields["time"] < move.time
            and move.corrects in (None, *taken)
        ):
            fields |= {"root": root, "moved": [*taken, move.time]}
        journals[Workspace(data, entry.fields["root"]).folder.name].append(entry)
    for name, entries in journals.items():
        there = [] if name in leaving else _entries(data, name)
        _write_journal(private_folder(staging / name), entries + there)
    if journals:
        sync(staging)


def _write_journal(folder: Path, entries: list[_Entry]) -> None:
    """One journal from the entries of several, numbered afresh in the order they happened."""
    if len({entry.journal for entry in entries}) > 1:  # else the numbers beat a clock that jumped
        entries = sorted(entries, key=lambda entry: (entry.pending, entry.fields["time"]))
    if sum(entry.pending for entry in entries) > 1:
        raise Failure(
            f"An operation in {entries[0].fields['root']} has not finished, neither has one from "
            "before the move. Run any undo, redo or prompt there, which rolls the later one back."
        )
    numbers = {(e.journal, e.fields["number"]): n for n, e in enumerate(entries, 1)}
    for number, (journal, pending, fields) in enumerate(entries, 1):
        fields |= {"number": number, "reverses": numbers.get((journal, fields["reverses"]))}
        if replaced := fields.get("replaces"):
            fields["replaces"] = [numbers[journal, n] for n in replaced if (journal, n) in numbers]
        name = _PENDING if pending else f"{number:08d}.json"
        write_private(folder / name, json.dumps(fields).encode())


def _swap_in(data: Path, staging: Path) -> None:
    for staged in sorted(staging.glob("*")):
        journal = private_folder(data / "workspaces" / staged.name) / "journal"
        remove_tree(str(journal))
        staged.rename(journal)
        sync(journal.parent)
    remove_tree(str(staging))


def _carry_check_commands(data: Path, move: ProjectMove) -> None:
    for old, new in () if move.corrects else move.places.items():
        command, target = Workspace(data, old).check_command, Workspace(data, new).check_command
        if command.exists() and not target.exists():
            command.rename(target)


def _link_worktrees(data: Path, moves: list[ProjectMove]) -> None:
    for fork in load_forks(data)[0].values():
        if fork.worktree and os.path.isdir(fork.worktree.path):
            follow_project(fork.worktree.path, follow(moves, fork.worktree.origin, fork.created)[0])


def _root_of(journal: Path) -> str:
    """Going by any entry that can be read, so that another project's damage stops no move."""
    for path in sorted(journal.glob("*.json")):
        try:
            return read_operation(path).root
        except Failure:
            continue
    return ""


def _entries(data: Path, name: str) -> list[_Entry]:
    paths = sorted((data / "workspaces" / name / "journal").glob("*.json"))
    for path in paths:
        read_operation(path)  # which names an entry that is damaged
    return [_Entry(name, path.name == _PENDING, json.loads(path.read_bytes())) for path in paths]
