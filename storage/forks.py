"""What only turnback knows about sessions: the forks it made, and projects that have moved."""

import os
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from turnback.storage.errors import Failure, require_version
from turnback.storage.files import is_within, write_private

FORMAT = 1


class Worktree(Struct, frozen=True):
    path: str
    origin: str  # the workspace that adopt brings its changes to
    guarded: tuple[str, ...]  # directories whose paths the model may remember
    base: str  # its first snapshot


class Fork(Struct, frozen=True):
    id: str
    parent: str
    parent_session: str
    shared_turns: int
    cwd: str
    created: float
    unstarted: bool = False  # made before turn 1, so it has no transcript until its first prompt
    worktree: Worktree | None = None
    version: int = FORMAT


class _Moves(Struct, frozen=True):
    moves: dict[str, str]
    version: int = FORMAT


def save_fork(data: Path, fork: Fork) -> None:
    write_private(data / "forks" / f"{fork.id}.json", msgspec.json.encode(fork))


def forget_fork(data: Path, session: str) -> None:
    (data / "forks" / f"{session}.json").unlink(missing_ok=True)


def load_forks(data: Path) -> tuple[dict[str, Fork], list[str]]:
    """The forks by id, and a warning for each record that cannot be read."""
    forks, problems = {}, []
    with suppress(FileNotFoundError):
        for entry in os.scandir(data / "forks"):
            if not entry.name.endswith(".json"):
                continue
            try:
                fork = msgspec.json.decode(Path(entry.path).read_bytes(), type=Fork)
                require_version(fork.version, FORMAT, entry.path)
                forks[fork.id] = fork
            except (OSError, msgspec.DecodeError, Failure) as error:
                problems.append(f"Skipped the fork record {entry.path}: {error}")
    return forks, problems


def load_moves(data: Path) -> dict[str, str]:
    path = data / "moves.json"
    try:
        stored = msgspec.json.decode(path.read_bytes(), type=_Moves)
    except FileNotFoundError:
        return {}
    except msgspec.DecodeError as error:
        raise Failure(f"{path} is damaged ({error}). Repair or delete it.") from error
    require_version(stored.version, FORMAT, path)
    return stored.moves


def save_move(data: Path, old: str, new: str) -> None:
    moves = {source: moved({old: new}, target) for source, target in load_moves(data).items()}
    write_private(data / "moves.json", msgspec.json.encode(_Moves(moves | {old: new})))


def moved(moves: dict[str, str], path: str) -> str:
    """Where a directory is today."""
    old = max((old for old in moves if is_within(path, old)), key=len, default=None)
    return path if old is None else moves[old] + path[len(old) :]
