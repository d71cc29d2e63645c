"""The archive: each part of each session, byte for byte, in compressed pieces."""

import sqlite3
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from turnback.storage.archive.package import TRANSCRIPT, Package
from turnback.storage.archive.pieces import ASIDE, Divergence, Pieces, part_in, set_aside_at
from turnback.storage.errors import Failure, require_version
from turnback.storage.files import private_folder

# Entry N takes format N to N + 1. Never change one that has been released.
_MIGRATIONS = [
    [
        """CREATE TABLE pieces (
            id INTEGER PRIMARY KEY, project TEXT NOT NULL, session TEXT NOT NULL,
            part TEXT NOT NULL, data BLOB NOT NULL)""",
        "CREATE INDEX pieces_by_part ON pieces (session, project, part)",
        """CREATE TABLE sessions (
            project TEXT NOT NULL, session TEXT NOT NULL, written INTEGER NOT NULL,
            source_modified REAL NOT NULL DEFAULT 0, PRIMARY KEY (project, session))""",
    ],
    [
        "ALTER TABLE sessions ADD COLUMN claude TEXT NOT NULL DEFAULT ''",
        # earlier/TIME.jsonl becomes aside/TIME/transcript.jsonl
        """UPDATE pieces SET part = 'aside/' || substr(part, 9, length(part) - 14)
            || '/transcript.jsonl' WHERE part GLOB 'earlier/*.jsonl'""",
    ],
]
FORMAT = len(_MIGRATIONS)
_OF_SESSION = "WHERE project = ? AND session = ?"
_SET_SOURCE = f"UPDATE sessions SET source_modified = ?, claude = ? {_OF_SESSION}"


class UnusableArchive(Failure):
    """The archive's file is damaged, or cannot be opened."""


class Kept(NamedTuple):
    """One session in the archive."""

    project: str
    session: str
    written: int  # milliseconds; rises with every write
    source_modified: float  # of Claude's file when it was copied
    claude: str  # the folder it was copied from; empty if mirrored, or archived in format 1


class PartVersion(NamedTuple):
    """One version of a session's transcript or other file, in use or set aside."""

    number: int
    part: str
    data: bytes
    set_aside: float | None  # when; None for the version in use


class Archive:
    """The SQLite file of archived sessions. Each method is one transaction."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def sessions(self) -> list[Kept]:
        """Every session in the archive. If there is no archive, none is made."""
        if not self.path.exists():
            return []
        with self._open() as db:
            query = "SELECT project, session, written, source_modified, claude FROM sessions"
            return [Kept(*row) for row in db.execute(query)]

    def keep(self, package: Package, source_modified: float, claude: str) -> list[Divergence]:
        """Archive a session, all or nothing. Parts that Claude has since deleted stay.

        Returns each part in which Claude's file has lost something that the archive has.
        """
        key = package.project, package.session
        with self._open(writing=True) as db:
            _follow_move(db, *key)
            pieces = Pieces(db, *key)
            found = [pieces.refresh(part, data) for part, data in package.parts.items()]
            _note_written(db, *key)
            db.execute(_SET_SOURCE, (source_modified, claude, *key))
        return [divergence for divergence in found if divergence]

    def note_sources(self, sessions: Iterable[Kept]) -> None:
        """Record where Claude's files of these sessions are, and when they were modified."""
        with self._open(writing=True) as db:
            db.executemany(
                _SET_SOURCE, [(k.source_modified, k.claude, k.project, k.session) for k in sessions]
            )

    def append(self, project: str, session: str, part: str, data: bytes) -> None:
        """Add bytes to the end of one part of a session, as an SDK program's mirror does."""
        with self._open(writing=True) as db:
            Pieces(db, project, session).append(part, data)
            if part == TRANSCRIPT:
                _note_written(db, project, session)

    def read(self, project: str, session: str, part: str) -> bytes | None:
        """The bytes of one part of an archived session, or None if it has no such part."""
        with self._open() as db:
            return Pieces(db, project, session).read(part)

    def parts(self, project: str, session: str) -> list[str]:
        """The names of an archived session's parts, and of the versions set aside."""
        with self._open() as db:
            return list(Pieces(db, project, session).names())

    def package(self, project: str, session: str) -> Package:
        """An archived session with all its parts, less the versions that are set aside."""
        with self._open() as db:
            pieces = Pieces(db, project, session)
            names = [name for name in pieces.names() if not name.startswith(ASIDE)]
            return Package(project, session, {name: pieces.read(name) or b"" for name in names})

    def versions(self, project: str, session: str) -> Iterator[PartVersion]:
        """The versions of a session's transcript, and of other parts with several, oldest first."""
        with self._open() as db:
            pieces = Pieces(db, project, session)
            names = pieces.names()
            wanted = {TRANSCRIPT, *(part_in(name) for name in names if name.startswith(ASIDE))}
            for name, number in names.items():
                if (part := part_in(name)) in wanted:
                    yield PartVersion(number, part, pieces.read(name) or b"", set_aside_at(name))

    def promote(self, project: str, session: str, number: int) -> tuple[str, bytes]:
        """Use the version with this number as its part from now on.

        Returns the part's name and bytes.
        """
        with self._open(writing=True) as db:
            pieces = Pieces(db, project, session)
            name = {n: name for name, n in pieces.names().items()}[number]
            pieces.promote(name)
            _note_written(db, project, session)
            # Until Claude's file is compared again, the copy does not count as up to date.
            db.execute(f"UPDATE sessions SET source_modified = 1 {_OF_SESSION}", (project, session))
            return part_in(name), pieces.read(part_in(name)) or b""

    def delete(self, project: str, session: str, part: str | None = None) -> None:
        """Delete one part of an archived session, or with no `part` the whole session."""
        with self._open(writing=True) as db:
            Pieces(db, project, session).delete(part)
            if part is None:
                db.execute(f"DELETE FROM sessions {_OF_SESSION}", (project, session))

    @contextmanager
    def _open(self, *, writing: bool = False) -> Iterator[sqlite3.Connection]:
        """Run a block as one transaction on the archive, made or migrated first if need be."""
        if not self.path.exists():
            private_folder(self.path.parent)
            self.path.touch(0o600)
        try:
            with closing(sqlite3.connect(self.path, timeout=60, isolation_level=None)) as db:
                db.execute("PRAGMA secure_delete = ON")  # deleted text is overwritten
                self._migrate(db)
                db.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
                yield db
                db.execute("COMMIT")
        except (sqlite3.DatabaseError, zlib.error) as error:
            raise UnusableArchive(
                f"Cannot use the archive {self.path} ({error}). It was left as it is."
            ) from error

    def _migrate(self, db: sqlite3.Connection) -> None:
        """Bring the archive's tables to the current format. Refuses one of a newer format."""
        if db.execute("PRAGMA user_version").fetchone()[0] == FORMAT:
            return
        db.execute("BEGIN IMMEDIATE")
        version = db.execute("PRAGMA user_version").fetchone()[0]
        require_version(version, FORMAT, self.path)
        for statement in (line for migration in _MIGRATIONS[version:] for line in migration):
            db.execute(statement)
        db.execute(f"PRAGMA user_version = {FORMAT}")
        db.execute("COMMIT")


def _follow_move(db: sqlite3.Connection, project: str, session: str) -> None:
    """File an archived session under the project whose folder has its transcript now.

    Claude moves a transcript to another project's folder when the session enters a worktree.
    """
    query = "SELECT project, source_modified FROM sessions WHERE session = ? ORDER BY written"
    places = dict(db.execute(query, (session,)))
    copied = [place for place, modified in places.items() if modified]  # a mirror's key must stay
    if copied and project not in places:
        for table in ("sessions", "pieces"):
            query = f"UPDATE {table} SET project = ? {_OF_SESSION}"
            db.execute(query, (project, copied[-1], session))


def _note_written(db: sqlite3.Connection, project: str, session: str) -> None:
    """Record that an archived session has just changed, with a time later than its last one."""
    db.execute(
        """INSERT INTO sessions (project, session, written) VALUES (?, ?, ?)
        ON CONFLICT (project, session)
        DO UPDATE SET written = max(written + 1, excluded.written)""",
        (project, session, time.time_ns() // 10**6),
    )
