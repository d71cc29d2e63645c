"""Projects that have moved, and where a path that was recorded earlier is today.

A path alone does not say which project is meant, so each move has a time and applies only to what
was recorded before it. If `shop` became `old-shop` at noon and a new `shop` was made after lunch,
the morning's sessions are in `old-shop` and the afternoon's stay in `shop`.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from turnback.storage.errors import Failure, require_version
from turnback.storage.files import is_within, write_private

FORMAT = 2
NewPaths = dict[str, str]  # old directory: new directory


class ProjectMove(Struct, frozen=True):
    """One `turnback move`: which directories went where, and when."""

    places: NewPaths
    time: float
    journals: Literal["waiting", "staged", "carried"] = "waiting"  # how far they have followed
    corrects: float | None = None  # the time of a wrong move; only what that took along goes on


class _Stored(Struct, frozen=True):
    moves: NewPaths = {}  # all that the first release stored
    version: int = FORMAT
    history: tuple[ProjectMove, ...] = ()


def load_moves(data: Path) -> tuple[ProjectMove, ...]:
    """The recorded moves of projects, oldest first."""
    path = data / "moves.json"
    try:
        stored = msgspec.json.decode(path.read_bytes(), type=_Stored)
        require_version(stored.version, FORMAT, path)
        if stored.moves and not stored.history:
            return (ProjectMove(stored.moves, path.stat().st_mtime),)
    except FileNotFoundError:
        return ()
    except (ValueError, msgspec.DecodeError) as error:
        raise Failure(
            f"{path} is damaged ({error}). Repair it, or delete it and say again where each "
            "project went with `turnback move`."
        ) from error
    return stored.history


def save_moves(data: Path, moves: Sequence[ProjectMove]) -> None:
    stored = {"version": FORMAT, "history": moves}
    write_private(data / "moves.json", msgspec.json.encode(stored))


def moved(places: NewPaths, path: str) -> str:
    """Where a path is after its directory has moved. The deepest old directory above it counts."""
    old = max((old for old in places if is_within(path, old)), key=len, default=None)
    return path if old is None else places[old] + path[len(old) :]


def follow(
    moves: Sequence[ProjectMove], path: str, recorded: float
) -> tuple[str, list[ProjectMove]]:
    """Where a directory that was named at some time is today, and the moves that took it there."""
    taken: list[ProjectMove] = []
    for move in moves:
        applies = move.time > recorded and move.corrects in (None, *(m.time for m in taken))
        if applies and any(is_within(path, old) for old in move.places):
            path = moved(move.places, path)
            taken.append(move)
    return path, taken


def as_one(moves: Sequence[ProjectMove]) -> NewPaths:
    """Join moves into one table, so that after `a` to `b` and `b` to `c`, both lead to `c`."""
    places: NewPaths = {}
    for move in moves:
        places = {old: moved(move.places, new) for old, new in places.items()} | move.places
    return places
