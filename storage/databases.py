"""A SQLite database as one thing, although its rows can lie in several files.

    dev.db        may be empty but for its header
    dev.db-wal    the rows that were committed since the last checkpoint
    dev.db-shm    an index of those, which holds nothing of its own

turnback's view of it is the one file that a checkpoint would leave. So a program that only moves
rows from the log to the main file, as a SELECT can, has changed nothing.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from turnback.storage.errors import ChangedWhileRead

MAGIC = b"SQLite format 3\0"
LOG_ENDINGS = ("-wal", "-journal")
SIDE_ENDINGS = (*LOG_ENDINGS, "-shm")
# How a write-ahead log, a rollback journal and the log's index begin.
_SIDE_MAGIC = (b"\x37\x7f\x06\x82", b"\x37\x7f\x06\x83", b"\xd9\xd5\x05\xf9", b"\x18\xe2\x2d\x00")
_HEADER = 32  # bytes. A log gets a new one whenever it starts over.


def main_of(path: str) -> str:
    """The database that a side file of this name would belong to, or "" for any other name."""
    return path.rpartition("-")[0] if path.endswith(SIDE_ENDINGS) else ""


def is_database(path: str) -> bool:
    """Whether a file begins as a SQLite database does."""
    return _header(path).startswith(MAGIC)


def is_side_file(path: str) -> bool:
    """Whether a file is a SQLite database's log or log index, even if the database is deleted."""
    main = main_of(path)
    return bool(main) and (is_database(main) or _header(path).startswith(_SIDE_MAGIC))


def side_files(path: str, endings: tuple[str, ...] = SIDE_ENDINGS) -> list[str]:
    """Those of `endings`, such as "-wal", for which a file of that name lies beside a path."""
    return [ending for ending in endings if os.path.isfile(path + ending)]


@contextmanager
def whole(path: str) -> Iterator[str]:
    """Yield the path of a file with all that `path` holds. For nearly all, that is `path` itself.

    For a database with a log, it is a temporary file with what is committed and nothing else.
    SQLite works on a copy, so the real files are neither locked nor written. If the copy may not be
    of one moment, or SQLite cannot read it, this raises an OSError whose filename is `path`.
    """
    if not (side_files(path, LOG_ENDINGS) and is_database(path)):
        yield path
        return
    import sqlite3  # these cost a hook over a tenth of its time, and few hooks meet a database
    import tempfile

    with tempfile.TemporaryDirectory(prefix="turnback-") as folder:
        copy = f"{folder}/database"
        _copy_with_logs(path, copy)
        try:
            with closing(sqlite3.connect(copy)) as database:
                database.execute("pragma synchronous = off")
                database.execute("pragma schema_version")  # reading rolls an open journal back
                database.execute("pragma wal_checkpoint(truncate)")
        except sqlite3.Error as error:
            raise OSError(0, f"SQLite cannot read it: {error}", path) from error
        yield copy


def user_of(path: str) -> str:
    """The name and pid of a program that has a database open, for a message, or "" if none has."""
    import psutil

    real = os.path.realpath(path)
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.pid != os.getpid() and any(f.path == real for f in process.open_files()):
                return f"{process.name()} (process {process.pid})"
    return "a program" if _is_locked(path) else ""


def _is_locked(path: str) -> bool:
    """Whether another process has a lock on a file. This sees even a program in a container."""
    with suppress(OSError), open(path, "r+b") as file:
        try:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            return True
    return False


def _copy_with_logs(path: str, copy: str) -> None:
    """Copy a database and its logs, and raise if the copies may not be of one moment.

    A log may grow meanwhile, since SQLite passes over a transaction that is cut off.
    """
    import shutil

    try:
        before = _stamp(path)
        for ending in ("", *side_files(path, LOG_ENDINGS)):
            shutil.copyfile(path + ending, copy + ending)
        is_of_one_moment = _stamp(path) == before
    except FileNotFoundError:
        is_of_one_moment = False
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from error
    if not is_of_one_moment:
        raise ChangedWhileRead(0, "The database kept changing while it was read", path)


def _stamp(path: str) -> tuple[object, ...]:
    """What changes when a database's main file is written, or one of its logs starts over."""
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns, *(_header(path + ending) for ending in LOG_ENDINGS)


def _header(path: str) -> bytes:
    """The first bytes of a file, or b"" if it is a link or cannot be read."""
    with suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        try:
            return os.read(descriptor, _HEADER)
        finally:
            os.close(descriptor)
    return b""
