"""A worktree's note: what it was made from, and what it held when it was removed."""

import os
import re
from pathlib import Path

import msgspec
from msgspec import Struct

from turnback.storage.errors import Failure, require_version
from turnback.storage.files import write_private
from turnback.storage.workspace.directory import WORKTREE_NOTE

FORMAT = 1
_OBJECT_NAME = re.compile(r"([0-9a-f]{40}|[0-9a-f]{64})?")


class DamagedNote(Failure):
    """A worktree's note is missing or cannot be read."""


class Note(Struct, frozen=True):
    """What it takes to restore a worktree. The note lies beside the worktree, and outlives it."""

    commit: str  # checked out when it was made or removed; "" for a plain copy
    base: str = ""  # its first snapshot
    removed: str = ""  # its last snapshot, while it is removed
    version: int = FORMAT
    changing: bool = False  # a removal or a restore has begun, and not ended


def read_note(path: str) -> Note:
    """The note of the worktree at `path`.

    If it is missing or damaged, the error says what to do.
    """
    file = path + WORKTREE_NOTE
    try:
        note = msgspec.json.decode(Path(file).read_bytes(), type=Note)
        require_version(note.version, FORMAT, file)
        if not all(map(_OBJECT_NAME.fullmatch, (note.commit, note.base, note.removed))):
            raise ValueError("it holds an id that is not valid")
    except (FileNotFoundError, ValueError, msgspec.DecodeError) as error:
        fault = "missing" if isinstance(error, OSError) else f"damaged ({error})"
        advice = (
            "`turnback worktree restore ID`, with its fork's id, writes it again."
            if os.path.isdir(path)
            else "Put it back from a backup, or give up the worktree with `turnback delete ID`."
        )
        raise DamagedNote(f"The worktree note {file} is {fault}. {advice}") from error
    return note


def write_note(path: str, note: Note) -> None:
    write_private(Path(path + WORKTREE_NOTE), msgspec.json.encode(note))
