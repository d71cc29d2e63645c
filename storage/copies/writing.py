"""Writing a copy of a project. One that was written before gets only what differs.

The invariant: a `Written` says that the copy was exactly so at its moment. Whatever was touched
after that, by a command in the copy or by anyone in the original's dependencies, has a later
change time.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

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


class _File(NamedTuple):
    state: State
    inode: int


class _Copied(NamedTuple):
    piece: Piece
    notices: Stored  # of what in it may still be the original's


class Written(msgspec.Struct):
    """What was put in a copy and when, so that writing it again can skip what is untouched."""

    read_at: int = 0  # the pieces' sources were read after this moment
    written_at: int = 0  # and the copy was written before this one
    files: dict[str, _File] = {}
    pieces: dict[str, _Copied] = {}

    def is_intact(self, path: str, wanted: State | None, status: os.stat_result) -> bool:
        """Whether a file of the copy was written as `wanted`, and has not been touched since."""
        is_same_file = self.files.get(path) == (wanted, status.st_ino)
        return is_same_file and status.st_ctime_ns <= self.written_at


def write_copy(
    copy: str, contents: Contents, renaming: Renaming, progress: Progress, record: Written
) -> tuple[Written, list[Notice]]:
    """Make a directory hold `contents`: the files, the dependencies and a git repository.

    `record` is what the last call returned for this directory, or else an empty one. Returns the
    new record, and notices of what is missing or still belongs to the original.
    """
    return _Writing(copy, contents, renaming, progress, record).run()


@dataclass
class _Writing:
    """One run of `write_copy`."""

    copy: str
    contents: Contents
    renaming: Renaming
    progress: Progress
    record: Written  # of the run before
    has_written: bool = False

    def run(self) -> tuple[Written, list[Notice]]:
        """Write the files while threads make the `.git` and find what changed, then the pieces."""
        copy, contents = self.copy, self.contents
        os.makedirs(copy, exist_ok=True)
        os.chmod(copy, 0o755)
        read_at = moment(os.path.dirname(copy))
        kept = self._pieces_copied_before()
        with ThreadPoolExecutor(2) as pool:
            asking = pool.submit(self._touched_in, kept)
            giving = pool.submit(
                give_repository, copy, contents.repository, contents.commit, self.renaming
            )
            files = self._write_files(kept)
            touched = asking.result()
            notices = contents.notices + giving.result()
        pieces, failures = self._write_pieces(touched)
        hide_from_git(copy, contents.repository, _naming_the_copy(contents, self.renaming))

        written_at = self.record.written_at or read_at
        if self.has_written:
            written_at = moment(os.path.dirname(copy))
        notices += failures
        for copied in pieces.values():
            notices += from_stored(copied.notices)
        return Written(read_at, written_at, files, pieces), notices

    def _pieces_copied_before(self) -> list[Piece]:
        """The wanted pieces that the last run copied from the same place, which can stay."""
        known = {copied.piece for copied in self.record.pieces.values() if copied.piece.source}
        return [piece for piece in self.contents.pieces if piece in known]

    def _touched_in(self, pieces: list[Piece]) -> dict[Piece, set[str]]:
        """For each piece, the paths touched since the last run, in its source or in its copy."""
        sources = [(piece.source, self.record.read_at) for piece in pieces]
        copies = [(os.path.join(self.copy, piece.path), self.record.written_at) for piece in pieces]
        answers = touched_since(sources + copies)
        rows = zip(pieces, answers[: len(pieces)], answers[len(pieces) :], strict=True)
        return {piece: in_source | in_copy for piece, in_source, in_copy in rows}

    def _write_files(self, kept: Sequence[Piece]) -> dict[str, _File]:
        """Make the copy's files those of the snapshot, writing only what differs. Returns all."""
        wanted = self.contents.files
        files = dict(_sweep(self.copy, wanted, self.record, {piece.path for piece in kept}))
        missing = {
            path: state
            for path, state in wanted.items()
            if path not in files and files.keys().isdisjoint(parents_of(path))
        }
        fill(self.contents.store, missing, self.copy, self.progress)
        for path, state in missing.items():
            if state.kind != "folder":
                self.has_written = True
                with suppress(OSError):  # `fill` leaves out what may not be written
                    files[path] = self._finish_file(os.path.join(self.copy, path), state)
        return files

    def _finish_file(self, target: str, state: State) -> _File:
        """Point a new link at the copy if it names the original, and return the path's record."""
        if state.kind == "link" and os.path.isabs(leads_to := os.readlink(target)):
            relink(target, self.renaming.text(leads_to))
        return _File(state, os.lstat(target).st_ino)

    def _write_pieces(
        self, touched: dict[Piece, set[str]]
    ) -> tuple[dict[str, _Copied], list[Notice]]:
        """Copy or mend each piece that is new or touched, and point its paths at the copy.

        Returns the pieces that are there in the end, and a notice for each that failed.
        """
        pieces, failures = {}, []
        for done, piece in enumerate(self.contents.pieces):
            target = os.path.join(self.copy, piece.path)
            if piece in touched and os.path.lexists(target) and not touched[piece]:
                pieces[piece.path] = self.record.pieces[piece.path]
                continue
            doing = Doing(f"copying {piece.path}", done, len(self.contents.pieces))
            try:
                _bring(piece, target, touched.get(piece), partial(self.progress, doing))
                notices = repoint(piece, self.copy, self.renaming)
                pieces[piece.path] = _Copied(piece, to_stored(notices))
                self.has_written = True
            except (OSError, Failure) as error:
                if not piece.source:
                    raise
                remove_tree(target)
                failures.append(Kind.NOT_COPIED.about(piece.path, why=explain(error)))
        return pieces, failures


def _bring(piece: Piece, target: str, touched: set[str] | None, pulse: Pulse) -> None:
    """Make `target` like a piece's source: by mending what was `touched`, or by a whole copy."""
    if touched and os.path.lexists(target):
        with suppress(OSError, Failure):  # as in a folder that is read-only
            mend(piece.source, target, touched, pulse)
            return
        remove_tree(target)
    if piece.source:
        clone(piece.source, target, pulse)


def _naming_the_copy(contents: Contents, renaming: Renaming) -> list[str]:
    """The recorded links and settings files that hold a path which was pointed at the copy."""
    settings = {piece.path for piece in contents.pieces if piece.kind == "included"}
    return [
        path
        for path, state in contents.files.items()
        if (state.kind == "link" or (state.kind == "file" and path in settings))
        and renaming.finds(os.fsdecode(contents.store.get(state.blob)))
    ]


def _sweep(
    copy: str, wanted: Mapping[str, State], record: Written, pieces: set[str]
) -> Iterator[tuple[str, _File]]:
    """Clear a used copy of all but its `.git`, the `pieces`, and the wanted files still intact.

    Yields those files, which need not be written again.
    """
    folders = {path for path, state in wanted.items() if state.kind == "folder"}
    folders.update(*map(parents_of, pieces))
    spared = {*pieces, ".git"}
    ahead = [""]
    while ahead:
        prefix = ahead.pop()
        for entry in list(os.scandir(os.path.join(copy, prefix))):
            path = prefix + entry.name
            if path in spared:
                continue
            status = entry.stat(follow_symlinks=False)
            if path in folders and entry.is_dir(follow_symlinks=False):
                if status.st_mode & 0o700 != 0o700:
                    os.chmod(entry.path, 0o700)
                ahead.append(f"{path}/")
            elif record.is_intact(path, wanted.get(path), status):
                yield path, record.files[path]
            else:
                remove_tree(entry.path)
