"""Claude's own record of which backup holds each file as it was before a turn."""

from typing import NamedTuple

import msgspec
from msgspec import Struct

from turnback.storage.files import is_plain_name
from turnback.storage.transcripts.lines import read_spans
from turnback.storage.transcripts.model import Turn


class UnknownCheckpoint(ValueError):
    pass


class Tracked(NamedTuple):
    backup: str | None  # None says that the file did not exist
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
    """Backups by recorded path."""
    backups: dict[str, Tracked] = {}
    for _, _, _, data in read_spans(file, turn.checkpoints):
        try:
            # Strictly: a missing field must never read as "did not exist".
            record = msgspec.json.decode(data, type=_Record)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise UnknownCheckpoint(str(error)) from error
        if record.snapshot:
            found = record.snapshot.tracked_file_backups
        elif record.tracking_path and record.backup:
            found = {record.tracking_path: record.backup}
        else:
            raise UnknownCheckpoint("it names no file")
        for path, backup in found.items():
            name = backup.backup_file_name
            if name is not None and not is_plain_name(name):
                raise UnknownCheckpoint("a backup's name is a path")
            folder = backup.real_parent_dir
            backups.setdefault(path, Tracked(name, folder if isinstance(folder, str) else ""))
    return backups
