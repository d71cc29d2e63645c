"""The folders that checks run in: who has which, and how many are kept.

A folder belongs to whoever holds the lock on it. Folders are claimed and given up for removal
only under the pool's own lock, so none is removed between being found and being locked.
"""

import fcntl
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

from turnback.storage.files import locked, private_folder
from turnback.storage.removing import remove_tree

MOST_KEPT = 8


class Slot(NamedTuple):
    """A folder of the pool that this process has locked, for one check to run in."""

    folder: Path
    lock: int  # a command inherits it, so one that outlives turnback still holds the folder


@contextmanager
def claimed(cache: Path, name: str, session: str) -> Iterator[Slot]:
    """Lock the first free folder of this name, or a new one, for a check of a session's files."""
    with locked(cache / "checks.lock"):
        folders = (private_folder(cache / "checks" / f"{name}-{number}") for number in count())
        slot = next(filter(None, map(_claim, folders)))
    try:
        (slot.folder / "session").write_bytes(os.fsencode(session))
        yield slot
    finally:
        with suppress(OSError):
            os.utime(slot.folder)
            (slot.folder / "size").unlink()  # for `trim` to measure anew
        os.close(slot.lock)


def trim(cache: Path, keep_bytes: float, *, dry_run: bool = False) -> int:
    """Remove idle copies, the longest unused first, down to the limits. Returns the bytes freed."""
    sized = [(folder, _size(folder)) for folder in _newest_first(cache / "checks")]
    kept = room_used = freed = 0
    for folder, size in sized:
        is_junk = folder.name.startswith(".")  # a removal was cut short
        fits = keep_bytes and kept < MOST_KEPT and room_used + size <= keep_bytes
        if fits and not is_junk:
            kept, room_used = kept + 1, room_used + size
        elif _remove_if_idle(cache, folder, dry_run=dry_run):
            freed += size
    return freed


def erase(cache: Path, session: str) -> None:
    """Remove the idle copies that hold a deleted session's files, or whose session is unknown."""
    for folder in _newest_first(cache / "checks"):
        with suppress(FileNotFoundError):
            if os.fsdecode((folder / "session").read_bytes()) != session:
                continue
        _remove_if_idle(cache, folder, dry_run=False)


def _remove_if_idle(cache: Path, folder: Path, *, dry_run: bool) -> bool:
    """Delete a folder of the pool unless a check is using it. Returns whether it was idle."""
    doomed = folder.with_name(f".{os.urandom(6).hex()}")
    with locked(cache / "checks.lock"):
        slot = _claim(folder) if folder.is_dir() else None
        if slot is None:
            return False
        if not dry_run:
            folder.rename(doomed)
    try:
        remove_tree(str(doomed))
    finally:
        os.close(slot.lock)
    return True


def _claim(folder: Path) -> Slot | None:
    """Lock a folder of the pool for this process, or return None if somebody else has it."""
    lock = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(lock)
        return None
    return Slot(Path(os.path.realpath(folder)), lock)


def _newest_first(pool: Path) -> list[Path]:
    """The folders of the pool, the one last used first."""
    used = {}
    for folder in pool.glob("*"):
        with suppress(OSError):
            used[folder] = folder.stat().st_mtime_ns
    return sorted(used, key=used.__getitem__, reverse=True)


def _size(folder: Path) -> int:
    """The bytes that a folder of the pool takes. The figure is saved there until its next use."""
    with suppress(OSError, ValueError):
        return int((folder / "size").read_text())
    said = subprocess.run(["du", "-sk", folder], capture_output=True).stdout.split()
    size = int(said[0]) * 1024 if said else 0
    with suppress(OSError):
        (folder / "size").write_text(str(size))
    return size
