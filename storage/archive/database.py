"""The archive: each part of each session, byte for byte, in compressed pieces."""

import sqlite3
import time
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from turnback.storage.archive.package import TRANSCRIPT, Package
from turnback.storage.errors import Failure, require_version
from turnback.storage.files import private_folder

EARLIER = "earlier/"  # transcripts that a later, different one replaced
_PIECE = 16 * 2**20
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
    ]
]
FORMAT = len(_MIGRATIONS)


class UnusableArchive(Failure):
    """The archive's file is damaged, or cannot be opened."""


class Kept(NamedTuple):
    project: str
    session: str
    written: int  # milliseconds; rises with every write
    source_modified: float  # of Claude's file when it was copied


class Archive:
    def __init__(self, path: Path) -> None:
        self.path = path

    def sessions(self) -> list[Kept]:
        if not self.path.exists():
            return []
        with self._open() as db:
            query = "SELECT project, session, written, source_modified FROM sessions"
            return [Kept(*row) for row in db.execute(query)]

    def keep(self, package: Package, source_modified: float) -> None:
        """Store a session. Parts that Claude has deleted since the last time stay."""
        key = package.project, package.session
        with self._open(writing=True) as db:
            for part, data in package.parts.items():
                old = _read(db, *key, part)
                if old is not None and data.startswith(old):
                    data = data[len(old) :]
                elif old is not None:
                    if part == TRANSCRIPT:
                        _append(db, *key, f"{EARLIER}{time.time_ns()}.jsonl", old)
                    db.execute(
                        "DELETE FROM pieces WHERE project = ? AND session = ? AND part = ?",
                        (*key, part),
                    )
                if data or old is None:
                    _append(db, *key, part, data)
            _touch(db, *key)
            db.execute(
                "UPDATE sessions SET source_modified = ? WHERE project = ? AND session = ?",
                (source_modified, *key),
            )

    def append(self, project: str, session: str, part: str, data: bytes) -> None:
        with self._open(writing=True) as db:
            _append(db, project, session, part, data)
            if part == TRANSCRIPT:
                _touch(db, project, session)

    def read(self, project: str, session: str, part: str) -> bytes | None:
        with self._open() as db:
            return _read(db, project, session, part)

    def parts(self, project: str, session: str) -> list[str]:
        with self._open() as db:
            query = "SELECT DISTINCT part FROM pieces WHERE project = ? AND session = ?"
            return [row[0] for row in db.execute(query, (project, session))]

    def package(self, project: str, session: str) -> Package:
        names = [part for part in self.parts(project, session) if not part.startswith(EARLIER)]
        return Package(project, session, {n: self.read(project, session, n) or b"" for n in names})

    def delete(self, project: str, session: str, part: str | None = None) -> None:
        with self._open(writing=True) as db:
            where = "WHERE project = ? AND session = ?"
            db.execute(
                f"DELETE FROM pieces {where} AND part = coalesce(?, part)", (project, session, part)
            )
            if part is None:
                db.execute(f"DELETE FROM sessions {where}", (project, session))

    @contextmanager
    def _open(self, *, writing: bool = False) -> Iterator[sqlite3.Connection]:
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
        if db.execute("PRAGMA user_version").fetchone()[0] == FORMAT:
            return
        db.execute("BEGIN IMMEDIATE")
        version = db.execute("PRAGMA user_version").fetchone()[0]
        require_version(version, FORMAT, self.path)
        for statement in (line for migration in _MIGRATIONS[version:] for line in migration):
            db.execute(statement)
        db.execute(f"PRAGMA user_version = {FORMAT}")
        db.execute("COMMIT")


def _read(db: sqlite3.Connection, project: str, session: str, part: str) -> bytes | None:
    query = "SELECT data FROM pieces WHERE project = ? AND session = ? AND part = ? ORDER BY id"
    pieces = [zlib.decompress(row[0]) for row in db.execute(query, (project, session, part))]
    return b"".join(pieces) if pieces else None


def _append(db: sqlite3.Connection, project: str, session: str, part: str, data: bytes) -> None:
    for start in range(0, len(data) or 1, _PIECE):
        piece = zlib.compress(data[start : start + _PIECE], 3)
        db.execute("INSERT INTO pieces VALUES (NULL, ?, ?, ?, ?)", (project, session, part, piece))


def _touch(db: sqlite3.Connection, project: str, session: str) -> None:
    db.execute(
        """INSERT INTO sessions (project, session, written) VALUES (?, ?, ?)
        ON CONFLICT (project, session)
        DO UPDATE SET written = max(written + 1, excluded.written)""",
        (project, session, time.time_ns() // 10**6),
    )
