"""Writing a copy of a project. One that was written before gets only what differs.

The invariant: a `Written` says that the copy was exactly so at its moment. Whatever was touched
after that, by a command in the copy or by anyone in the original's dependencies, has a later
change time.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import msgspec

from turnback.storage.copies.contents import Contents
from turnback.storage.copies.filling import fill
from turnback.storage.copies.repository import give_repository, hide_from_git
from turnback.storage.dependencies.copying import Pulse, clone, mend, moment, touched_since
from turnback.storage.dependencies.finding import Piece
from turnback.storage.dependencies.renaming import Renaming
from turnback.storage.dependencies.repointing import relink, repoint
from turnback.storage.errors import Failure, explain
from turnback.storage.notices import Kind, Notice, Stored, from_stored, to_stored
from turnback.storage.progress import Doing, Progress
from turnback.storage.removing import remove_tree
from turnback.storage.snapshots.state import State, parents_of


class Written(msgspec.Struct):
    read_at: int = 0  # the pieces' sources were read after this moment
    written_at: int = 0  # and the copy was written before this one
    files: dict[str, tuple[State, int]] = {}  # each with its inode
    pieces: dict[str, tuple[Piece, Stored]] = {}


def write_copy(
    copy: str, contents: Contents, renaming: Renaming, progress: Progress, record: Written
) -> tuple[Written, list[Notice]]:
    """`record` is what the last call returned for this directory, or else an empty one."""
    os.makedirs(copy, exist_ok=True)
    os.chmod(copy, 0o755)
    read_at = moment(os.path.dirname(copy))
    known = {piece for piece, _ in record.pieces.values() if piece.source}
    kept = [piece for piece in contents.pieces if piece in known]
    questions = [(piece.source, record.read_at) for piece in kept]
    questions += [(os.path.join(copy, piece.path), record.written_at) for piece in kept]
    with ThreadPoolExecutor(2) as pool:
        asking = pool.submit(touched_since, questions)
        giving = pool.submit(give_repository, copy, contents.repository, contents.commit, renaming)
        files, wrote = _write_files(copy, contents, record, kept, renaming, progress)
        answers, notices = asking.result(), contents.notices + giving.result()
    touched = {piece: answers[at] | answers[at + len(kept)] for at, piece in enumerate(kept)}

    pieces = {}
    for done, piece in enumerate(contents.pieces):
        target = os.path.join(copy, piece.path)
        pulse = partial(progress, Doing(f"copying {piece.path}", done, len(contents.pieces)))
        if piece in touched and os.path.lexists(target) and not touched[piece]:
            pieces[piece.path] = record.pieces[piece.path]
            continue
        try:
            _bring(piece, target, touched.get(piece), pulse)
            pieces[piece.path], wrote = (piece, to_stored(repoint(piece, copy, renaming))), True
        except (OSError, Failure) as error:
            if not piece.source:
                raise
            remove_tree(target)
            notices.append(Kind.NOT_COPIED.about(piece.path, why=explain(error)))
    hide_from_git(copy, contents.repository, _naming_the_copy(contents, renaming))

    written_at = moment(os.path.dirname(copy)) if wrote else record.written_at or read_at
    notices += [notice for _, told in pieces.values() for notice in from_stored(told)]
    return Written(read_at, written_at, files, pieces), notices


def _bring(piece: Piece, target: str, touched: set[str] | None, pulse: Pulse) -> None:
    if touched and os.path.lexists(target):
        with suppress(OSError, Failure):  # as in a folder that is read-only
            return mend(piece.source, target, touched, pulse)
        remove_tree(target)
    return clone(piece.source, target, pulse) if piece.source else None


def _naming_the_copy(contents: Contents, renaming: Renaming) -> list[str]:
    """The recorded links and settings files that hold a path which was pointed at the copy."""
    settings = {piece.path for piece in contents.pieces if piece.kind == "included"}
    return [
        path
        for path, state in contents.files.items()
        if (state.kind == "link" or (state.kind == "file" and path in settings))
        and renaming.finds(os.fsdecode(contents.store.get(state.blob)))
    ]


def _write_files(
    copy: str,
    contents: Contents,
    record: Written,
    kept: Sequence[Piece],
    renaming: Renaming,
    progress: Progress,
) -> tuple[dict[str, tuple[State, int]], bool]:
    """The files that are there in the end, and whether any had to be written."""
    wanted = contents.files
    intact = dict(_sweep(copy, wanted, record, {piece.path for piece in kept}))
    missing = {
        path: state
        for path, state in wanted.items()
        if path not in intact and intact.keys().isdisjoint(parents_of(path))
    }
    fill(contents.store, missing, copy, progress)
    written = {path: state for path, state in missing.items() if state.kind != "folder"}
    for path, state in written.items():
        with suppress(OSError):  # `fill` leaves out what may not be written
            target = os.path.join(copy, path)
            if state.kind == "link" and os.path.isabs(leads_to := os.readlink(target)):
                relink(target, renaming.text(leads_to))
            intact[path] = state, os.lstat(target).st_ino
    return intact, bool(written)


def _sweep(
    copy: str, wanted: Mapping[str, State], record: Written, pieces: set[str]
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
