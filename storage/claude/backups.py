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
    """What Claude's checkpoint has of one file, from before a turn edited it."""

    existed: bool
    file: Path | None  # None once Claude has deleted it
    withheld: bool = False  # it held a secret, and was left out of an export

    @property
    def usable(self) -> bool:
        """Whether the file's earlier state is known: the backup is there, or there was no file."""
        return self.file is not None or not self.existed


class Checkpoint(NamedTuple):
    """The backups of files that Claude made for one turn."""

    folders: list[Path]  # those that can hold the backups
    names: dict[str, str | None]  # of the backups, by each place that a recorded path may mean
    paths: list[str]  # of the files that it covers

    def backup(self, path: str) -> Backup | None:
        """What the checkpoint has of a file, or None if it does not cover that path."""
        if path not in self.names:
            return None
        name = self.names[path]
        if name is None:
            return Backup(existed=False, file=None)
        for folder in self.folders:
            if (folder / name).is_file():
                return Backup(existed=True, file=folder / name)
        withheld = any((folder / (name + WITHHELD)).exists() for folder in self.folders)
        return Backup(existed=True, file=None, withheld=withheld)


def recorded_checkpoint(
    roots: Sequence[Path], sessions: Sequence[str], file: str, turn: Turn, home: str
) -> Checkpoint:
    """The checkpoint that the transcript `file` records for a turn. May raise UnknownCheckpoint.

    The backups can lie in the folder of any of `sessions`, under any of the Claude folders `roots`.
    `home` is the directory in which the session began.
    """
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
    """Put a backup's bytes in the store, and return its state. None if it has no file."""
    return State("file", ANY_MODE, store.put(backup.file.read_bytes())) if backup.file else None


def replayed(store: ObjectStore, before: State | None, call: ToolCall) -> State:
    """A file's state after an edit call, found by making the edit again. Unknown if that fails.

    The disk cannot tell, since it holds a person's edits too.
    """
    with suppress(DoesNotFit):
        if not unknown_reason(before):
            content = store.get(before.blob) if before else None
            return State("file", ANY_MODE, store.put(replay(content, call)))
    return unknown(LeftOut.UNREPLAYABLE)
