"""Writing and locking turnback's own files, and reading files that people edit."""

import codecs
import errno
import fcntl
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

_NOT_SUPPORTED = (errno.ENOTSUP, errno.EOPNOTSUPP, errno.EINVAL, errno.ENOTTY)
_PLAIN_NAME = re.compile(r"[\w@][\w@.-]{0,199}")


def is_plain_name(name: str) -> bool:
    """Whether a name from a transcript can be joined to a folder without leaving it."""
    return _PLAIN_NAME.fullmatch(name) is not None


def is_within(path: str, folder: str) -> bool:
    """Whether a path is a folder or lies inside it, going by their spelling alone."""
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def private_folder(path: Path) -> Path:
    """Make a folder and any missing above it, for the user alone, and return it."""
    if not path.is_dir():
        private_folder(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)
    return path


def write_private(
    path: Path, data: bytes, *, durable: bool = True, replace: bool = True, mode: int = 0o600
) -> None:
    """Write a file by a rename, so that it has all of `data` or none. Its folders are made too.

    With `durable`, it outlasts a power cut. Without `replace`, an existing file is an error.
    """
    new_folders = [folder for folder in path.parents if not folder.exists()] if durable else []
    temporary = private_folder(path.parent) / f".{os.urandom(6).hex()}.tmp"
    try:
        with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(data)
            os.fchmod(file.fileno(), mode)
            if durable:
                file.flush()
                sync_descriptor(file.fileno())
        if replace:
            os.replace(temporary, path)
        else:
            os.link(temporary, path)
        if durable:
            sync_all([path.parent, *(folder.parent for folder in new_folders)])
    finally:
        with suppress(FileNotFoundError):
            os.unlink(temporary)


def append_private(path: Path, data: bytes) -> None:
    """Add bytes to the end of a file, which is made for the user alone if it is new."""
    private_folder(path.parent)
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "wb") as file:
        file.write(data)


def sync(path: Path | str) -> None:
    """Make a file, or a folder's list of names, outlast a power cut."""
    sync_all([path])


def sync_all(paths: Sequence[Path | str]) -> None:
    """Make files or folders on one disk outlast a power cut.

    Emptying the drive's cache is slow, so that is done only once, with the last.
    """
    for number, path in enumerate(paths, 1):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            if number == len(paths):
                sync_descriptor(descriptor)
            else:
                os.fsync(descriptor)
        finally:
            os.close(descriptor)


def sync_descriptor(descriptor: int) -> None:
    """Make what was written outlast a power cut. Every durable write ends here."""
    # On macOS, fsync only hands the bytes to the drive, which may keep them in its own cache.
    if (full_sync := getattr(fcntl, "F_FULLFSYNC", None)) is not None:
        try:
            fcntl.fcntl(descriptor, full_sync)
            return
        except OSError as error:
            if error.errno not in _NOT_SUPPORTED:  # as on network disks
                raise
    os.fsync(descriptor)


@contextmanager
def locked(path: Path, *, shared: bool = False, wait: bool = True) -> Iterator[None]:
    """Hold a lock across threads and processes. The kernel frees it if the holder is killed."""
    private_folder(path.parent)
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        kind = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        fcntl.flock(descriptor, kind if wait else kind | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


def saved_encoding(data: bytes) -> str:
    """The encoding an editor saved `data` in, going by its byte-order mark."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    return "utf-8-sig" if data.startswith(codecs.BOM_UTF8) else "utf-8"


def decode_saved(data: bytes) -> str:
    """The text of a file that a person's editor saved: UTF-8, UTF-16, or else Windows-1252."""
    try:
        return data.decode(saved_encoding(data))
    except UnicodeDecodeError:
        return data.decode("cp1252", errors="replace")
