"""A turn's edits according to Claude's own backups."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from turnback.storage.claude.replay import DoesNotFit, replay
from turnback.storage.files import is_plain_name
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.state import (
    ANY_MODE,
    LeftOut,
    State,
    unknown,
    unknown_reason,
)
from turnback.storage.transcripts.checkpoints import read_checkpoint
from turnback.storage.transcripts.entries import ToolCall
from turnback.storage.transcripts.model import Turn

WITHHELD = ".masked"  # ends the name of an empty file, in place of a backup that held a secret


class Backup(NamedTuple):
    existed: bool
    file: Path | None  # None once Claude has deleted it
    withheld: bool = False

    @property
    def usable(self) -> bool:
        return self.file is not None or not self.existed


class Checkpoint(NamedTuple):
    folders: list[Path]  # those that can hold the backups
    names: dict[str, str | None]  # of the backups, by each place that a recorded path may mean
    paths: list[str]

    def backup(self, path: str) -> Backup | None:
        if path not in self.names:
            return None
        name = self.names[path]
        if name is None:
            return Backup(False, None)
        files = (folder / name for folder in self.folders)
        if file := next((file for file in files if file.is_file()), None):
            return Backup(True, file)
        return Backup(True, None, any((f / (name + WITHHELD)).exists() for f in self.folders))


def recorded_checkpoint(
    roots: Sequence[Path], sessions: Sequence[str], file: str, turn: Turn, home: str
) -> Checkpoint:
    """May raise UnknownCheckpoint. `sessions` are those whose folders can hold the backups."""
    folders = [
        root / "file-history" / name for root in roots for name in sessions if is_plain_name(name)
    ]
    recorded = read_checkpoint(file, turn)
    # Relative paths start where Claude was started, which a resume or a worktree can change.
    names: dict[str, str | None] = {}
    for path, (name, folder) in recorded.items():
        places = [os.path.normpath(os.path.join(base, path)) for base in (turn.cwd, home)]
        named = [place for place in places if os.path.dirname(place) == folder]
        names |= dict.fromkeys(named or places, name)
    paths = [os.path.normpath(os.path.join(home, path)) for path in recorded]
    return Checkpoint(folders, names, paths)


def backup_state(store: ObjectStore, backup: Backup) -> State | None:
    return State("file", ANY_MODE, store.put(backup.file.read_bytes())) if backup.file else None


def replayed(store: ObjectStore, before: State | None, call: ToolCall) -> State:
    """The file after an edit call. The disk cannot tell: it holds a person's edits too."""
    with suppress(DoesNotFit):
        if not unknown_reason(before):
            return State(
                "file", ANY_MODE, store.put(replay(before and store.get(before.blob), call))
            )
    return unknown(LeftOut.UNREPLAYABLE)
