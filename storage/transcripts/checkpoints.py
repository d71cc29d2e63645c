"""Claude's own record of which backup holds each file as it was before a turn."""

from typing import NamedTuple

import msgspec
from msgspec import Struct

from turnback.storage.files import is_plain_name
from turnback.storage.transcripts.lines import read_spans
from turnback.storage.transcripts.model import Turn


class UnknownCheckpoint(ValueError):
    """A checkpoint is not in a form that turnback knows, so none of it can be trusted."""


class Tracked(NamedTuple):
    """What a checkpoint says of one file."""

    backup: str | None  # the name of Claude's copy; None says that the file did not exist
    folder: str  # where the file lay, or "" if this version of Claude does not say


class _Backup(Struct, rename="camel"):
    backup_file_name: str | None
    real_parent_dir: object = None


class _Snapshot(Struct, rename="camel"):
    tracked_file_backups: dict[str, _Backup]


class _Record(Struct, rename="camel"):
    snapshot: _Snapshot | None = None
    tracking_path: str | None = None
    backup: _Backup | None = None


def read_checkpoint(file: str, turn: Turn) -> dict[str, Tracked]:
    """Read which backup holds each file as it was before a turn, by the path that Claude recorded.

    If several records name a path, the first counts.
    """
    tracked: dict[str, Tracked] = {}
    for _, _, _, data in read_spans(file, turn.checkpoints):
        for path, backup in _backups_in(data).items():
            name = backup.backup_file_name
            if name is not None and not is_plain_name(name):
                raise UnknownCheckpoint("a backup's name is a path")
            folder = backup.real_parent_dir
            tracked.setdefault(path, Tracked(name, folder if isinstance(folder, str) else ""))
    return tracked


def _backups_in(data: bytes) -> dict[str, _Backup]:
    """Decode the backups that a checkpoint record names: a whole snapshot's, or one added later.

    Decoding is strict, since a missing field must never read as "the file did not exist".
    """
    try:
        record = msgspec.json.decode(data, type=_Record)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise UnknownCheckpoint(str(error)) from error
    if record.snapshot:
        return record.snapshot.tracked_file_backups
    if record.tracking_path and record.backup:
        return {record.tracking_path: record.backup}
    raise UnknownCheckpoint("it names no file")
