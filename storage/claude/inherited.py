"""Checkpoints that a fork took over when its parent was deleted.

A fork made from a transcript gets its parent's turns but none of their checkpoints. Its folder here
holds a record for each such turn, and the backups that the records name.
"""

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from turnback.storage.claude.backups import Checkpoint
from turnback.storage.errors import Failure, require_version
from turnback.storage.files import is_plain_name, write_private
from turnback.storage.transcripts.checkpoints import UnknownCheckpoint

FORMAT = 1
_GONE = "gone"  # the name of no backup, for one that Claude had deleted already


class _Record(Struct, frozen=True):
    """One turn's checkpoint, as it is stored."""

    names: dict[str, str | None]
    paths: list[str]
    version: int


def inherited_folder(data: Path, session: str) -> Path:
    """The folder for the checkpoints that a fork took over from its deleted parent."""
    return data / "inherited" / _hashed(session.encode(errors="replace"))


def inherit(data: Path, session: str, turn: str, checkpoint: Checkpoint) -> None:
    """Copy one turn's checkpoint for a fork, so that undo still works once its parent is deleted.

    Backups are named by their bytes, since most of them are in every later checkpoint too.
    """
    folder, names = inherited_folder(data, session), dict[str, str | None]()
    for path in checkpoint.names:
        backup = checkpoint.backup(path)
        if backup and backup.file:
            content = backup.file.read_bytes()
            names[path] = name = _hashed(content)
            if not (folder / name).exists():
                write_private(folder / name, content)
        elif backup:
            names[path] = _GONE if backup.existed else None
    record = msgspec.to_builtins(_Record(names, checkpoint.paths, FORMAT))
    # json, since msgspec cannot write a file name that is not UTF-8
    write_private(_record_path(folder, turn), json.dumps(record).encode())


def inherited_checkpoint(data: Path, session: str, turn: str) -> Checkpoint | None:
    """The checkpoint that a fork took over for a turn, or None. May raise UnknownCheckpoint."""
    try:
        return _read(_record_path(inherited_folder(data, session), turn))
    except FileNotFoundError:
        return None


def damaged_inheritance(data: Path) -> Iterator[Path]:
    """The inherited records that cannot be read, and the backups whose bytes fail their name."""
    for path in sorted(data.glob("inherited/*/[!.]*")):
        try:
            with suppress(FileNotFoundError):
                if path.suffix:
                    _read(path)
                elif _hashed(path.read_bytes()) != path.name:
                    yield path
        except (OSError, Failure, UnknownCheckpoint):
            yield path


def _read(path: Path) -> Checkpoint:
    """The checkpoint in an inherited record. Raises UnknownCheckpoint if the record is damaged."""
    try:
        record = msgspec.convert(json.loads(path.read_bytes()), _Record)
    except (ValueError, msgspec.ValidationError) as error:
        raise UnknownCheckpoint(f"{path} is damaged") from error
    require_version(record.version, FORMAT, path)
    if not all(map(is_plain_name, filter(None, record.names.values()))):
        raise UnknownCheckpoint(f"{path} is damaged")
    return Checkpoint([path.parent], record.names, record.paths)


def _record_path(folder: Path, turn: str) -> Path:
    """The file for one turn's checkpoint in a fork's folder of inherited ones."""
    return folder / f"{_hashed(turn.encode(errors='replace'))}.json"


def _hashed(content: bytes) -> str:
    """A file name made from the hash of some bytes, which is safe whatever they hold."""
    return hashlib.sha256(content).hexdigest()[:32]
