"""Opening the cache, and starting over when it is damaged."""

import os
import sqlite3
import zlib
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import aiosqlite
import msgspec

from turnback.storage.errors import Failure, explain
from turnback.storage.files import locked, private_folder
from turnback.storage.folders import Folders

T = TypeVar("T")

# Part of the file's name. Raise it with any change to the tables or to what a scan finds.
LAYOUT = 8
_SCHEMA = """
PRAGMA page_size = 4096;
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
CREATE TABLE files (
    id INTEGER PRIMARY KEY AUTOINCREMENT, path TEXT, stamp INTEGER, length INTEGER, kin BLOB
);
CREATE TABLE scans (path TEXT PRIMARY KEY, outline BLOB, progress BLOB);
CREATE TABLE branches (file INTEGER PRIMARY KEY, rows BLOB);
CREATE TABLE places (
    file INTEGER, node INTEGER, branch TEXT, number INTEGER, started REAL, touched TEXT,
    PRIMARY KEY (file, node)
) WITHOUT ROWID;
CREATE TABLE passages (
    id INTEGER PRIMARY KEY AUTOINCREMENT, file INTEGER, node INTEGER, spans BLOB
);
CREATE INDEX passages_by_file ON passages (file, node);
CREATE VIRTUAL TABLE words USING fts5 (
    text, content = '', columnsize = 0, tokenize = 'unicode61 remove_diacritics 2'
);
INSERT INTO words (words, rank)
VALUES ('automerge', 16), ('crisismerge', 32), ('hashsize', 8388608);
COMMIT;
"""


class Damaged(Exception):
    """The cache was thrown away. Index again, then repeat what failed."""


class Database:
    """The SQLite index of one Claude folder.

    A connection lasts one piece of work, so the file can be deleted at any time.
    """

    def __init__(self, folders: Folders) -> None:
        self.owner = f"{zlib.crc32(os.fsencode(folders.claude)):08x}"  # names its cache files
        self.path = folders.cache / f"index-{LAYOUT}-{self.owner}.sqlite"

    async def use(self, work: Callable[[aiosqlite.Connection], Awaitable[T]]) -> T:
        """Run some work on a new connection to the index, creating the index if it is missing.

        A damaged index is deleted, and raises `Damaged`. One that is only busy, full or read-only
        stays, and raises a `Failure` for the person.
        """
        try:
            if not self.path.exists():
                self._create()
            address = f"{self.path.as_uri()}?mode=rw"
            async with aiosqlite.connect(address, uri=True, timeout=60, isolation_level=None) as db:
                return await work(db)
        except (sqlite3.DatabaseError, msgspec.DecodeError, zlib.error) as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF  # without the extended part
            if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_FULL, sqlite3.SQLITE_READONLY):
                raise self._unusable(error) from error
            self.discard()
            raise Damaged(str(error)) from error
        except OSError as error:
            raise self._unusable(error) from error

    def discard(self) -> None:
        """Delete the index. The next use builds it again from the transcripts."""
        _remove(self.path)

    def discard_all(self) -> None:
        """Delete the indexes of every Claude folder and layout, and the summaries of turn logs."""
        for path in self.path.parent.glob("index-*.sqlite"):
            _remove(path)
        for path in self.path.parent.glob("*.changes"):
            _remove(path)

    def _create(self) -> None:
        """Create an empty index, and delete those of earlier layouts.

        It is built under a lock and renamed into place, so no other process sees half of its
        tables.
        """
        with locked(private_folder(self.path.parent) / "index.lock"):
            if self.path.exists():
                return
            _remove(self.path)
            for earlier in range(LAYOUT):
                _remove(self.path.with_name(self.path.name.replace(f"-{LAYOUT}-", f"-{earlier}-")))
            fresh = self.path.with_suffix(".new")
            _remove(fresh)
            fresh.touch(0o600)
            db = sqlite3.connect(fresh)
            db.executescript("PRAGMA synchronous = OFF;" + _SCHEMA)
            db.close()
            fresh.replace(self.path)

    def _unusable(self, error: Exception) -> Failure:
        """Word the failure for a cache that cannot be written, with what the person can do."""
        return Failure(
            f"Cannot use the cache in {self.path.parent} ({explain(error)}). "
            "Make room there, or set TURNBACK_HOME to a folder you can write to."
        )


def _remove(path: Path) -> None:
    """Delete a SQLite file together with its log and shared memory, as far as that is possible."""
    for suffix in ("", "-wal", "-shm"):
        with suppress(OSError):
            os.unlink(f"{path}{suffix}")
