"""Bringing a check's copy up to date, writing only what differs from the last time.

The invariant: if a folder has a record, the copy was exactly as recorded at the record's moment.
The record is removed before the first write and put back after the last, so a copy that was left
half done has none, and is built again from nothing. Whatever was touched after that moment, by a
check in the copy or by anyone in the original's dependencies, has a later change time.
"""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec

from turnback.storage.checks.pool import Slot
from turnback.storage.checks.repository import lend_repository
from turnback.storage.dependencies.copying import clone, mend, moment, touched_since
from turnback.storage.dependencies.finding import Piece
from turnback.storage.dependencies.renaming import Renaming
from turnback.storage.dependencies.repointing import relink, repoint
from turnback.storage.errors import Failure
from turnback.storage.files import write_private
from turnback.storage.notices import Notice, Stored, from_stored, to_stored
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.state import State, parents_of
from turnback.storage.worktrees.directories import fill, remove_tree


class Contents(NamedTuple):
    """What a copy is to hold."""

    store: ObjectStore
    files: Mapping[str, State]
    pieces: Sequence[Piece]
    origin: str
    commit: str


class _Record(msgspec.Struct):
    read_at: int = 0  # the pieces' sources were read after this moment
    written_at: int = 0  # and the copy was written before this one
    files: dict[str, tuple[State, int]] = {}  # each with its inode
    pieces: dict[str, tuple[Piece, Stored]] = {}


def prepare(
    slot: Slot, copy: str, contents: Contents, renaming: Renaming, report: Callable[[str], None]
) -> list[Notice]:
    """`report` is told often what is going on, and can stop the work by raising."""
    record = _take_record(slot.folder / "record")
    if not record.written_at or os.path.islink(copy):
        record = _Record()
        remove_tree(copy)
    os.makedirs(copy, exist_ok=True)
    os.chmod(copy, 0o755)
    read_at = moment(str(slot.folder))
    known = {piece for piece, _ in record.pieces.values() if piece.source}
    kept = [piece for piece in contents.pieces if piece in known]
    questions = [(piece.source, record.read_at) for piece in kept]
    questions += [(os.path.join(copy, piece.path), record.written_at) for piece in kept]
    with ThreadPoolExecutor(2) as pool:
        asking = pool.submit(touched_since, questions)
        lending = pool.submit(lend_repository, copy, contents.origin, contents.commit)
        files, wrote = _write_files(copy, contents, record, kept, renaming, report)
        answers, notices = asking.result(), lending.result()
    touched = {piece: answers[at] | answers[at + len(kept)] for at, piece in enumerate(kept)}
    pieces = {}
    for piece in contents.pieces:
        target, pulse = os.path.join(copy, piece.path), partial(report, f"copying {piece.path}")
        if piece in touched and os.path.lexists(target):
            if not touched[piece]:
                pieces[piece.path] = record.pieces[piece.path]
                continue
            try:
                mend(piece.source, target, touched[piece], pulse)
            except (OSError, Failure):  # as in a folder that is read-only
                remove_tree(target)
                clone(piece.source, target, pulse)
        elif piece.source:
            clone(piece.source, target, pulse)
        pieces[piece.path], wrote = (piece, to_stored(repoint(piece, copy, renaming))), True
    written_at = moment(str(slot.folder)) if wrote else record.written_at or read_at
    with suppress(UnicodeError):  # with a name that is no UTF-8, the copy is made anew each time
        data = msgspec.msgpack.encode(_Record(read_at, written_at, files, pieces))
        write_private(slot.folder / "record", data, durable=False)
    return notices + [notice for _, told in pieces.values() for notice in from_stored(told)]


def _take_record(path: Path) -> _Record:
    try:
        return msgspec.msgpack.decode(path.read_bytes(), type=_Record)
    except (OSError, msgspec.DecodeError):
        return _Record()
    finally:
        path.unlink(missing_ok=True)


def _write_files(
    copy: str,
    contents: Contents,
    record: _Record,
    kept: Sequence[Piece],
    renaming: Renaming,
    report: Callable[[str], None],
) -> tuple[dict[str, tuple[State, int]], bool]:
    """The files that are there in the end, and whether any had to be written."""
    wanted = contents.files
    intact = dict(_sweep(copy, wanted, record, {piece.path for piece in kept}))
    missing = {
        path: state
        for path, state in wanted.items()
        if path not in intact and intact.keys().isdisjoint(parents_of(path))
    }
    fill(contents.store, missing, copy, lambda n, of: report(f"writing files {n / of:.0%}"))
    written = {path: state for path, state in missing.items() if state.kind != "folder"}
    for path, state in written.items():
        with suppress(OSError):  # `fill` leaves out what may not be written
            target = os.path.join(copy, path)
            if state.kind == "link" and os.path.isabs(leads_to := os.readlink(target)):
                relink(target, renaming.text(leads_to))
            intact[path] = state, os.lstat(target).st_ino
    return intact, bool(written)


def _sweep(
    copy: str, wanted: Mapping[str, State], record: _Record, pieces: set[str]
) -> Iterator[tuple[str, tuple[State, int]]]:
    """Remove all but the pieces and the files that are wanted and untouched. Yields those files."""
    folders = {path for path, state in wanted.items() if state.kind == "folder"}
    folders.update(*map(parents_of, pieces))
    ahead = [""]
    while ahead:
        prefix = ahead.pop()
        for entry in list(os.scandir(os.path.join(copy, prefix))):
            path = prefix + entry.name
            if path in pieces or path == ".git":
                continue
            status = entry.stat(follow_symlinks=False)
            known = record.files.get(path)
            if path in folders and entry.is_dir(follow_symlinks=False):
                if status.st_mode & 0o700 != 0o700:
                    os.chmod(entry.path, 0o700)
                ahead.append(f"{path}/")
            elif (
                known
                and known == (wanted.get(path), status.st_ino)
                and status.st_ctime_ns <= record.written_at
            ):
                yield path, known
            else:
                remove_tree(entry.path)
