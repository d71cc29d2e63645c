"""What only turnback knows about the forks it made."""

import os
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from turnback.storage.errors import Failure, explain, require_version
from turnback.storage.files import locked, write_private
from turnback.storage.git.state import Standing

FORMAT = 1
NUMBERING = 2  # in 1, only prompts and plain commands began turns


class Worktree(Struct, frozen=True):
    """The directory of a fork that has its own files."""

    path: str
    origin: str  # the workspace that adopt brings its changes to
    guarded: tuple[str, ...]  # directories whose paths the model may remember
    base: str  # its first snapshot
    standing: Standing | None = None  # the origin's git branch when it was made


class Attempt(Struct, frozen=True):
    """What a fork was asked, if it is one of several tries at the same prompt."""

    batch: str  # the same for all that were started together
    number: int  # among its parent's attempts
    prompt: str
    model: str = ""  # if one was named for it
    check: str = ""


class Back(Struct, frozen=True):
    """Marks a fork that has left worktrees behind, and goes on in the original workspace."""

    left: tuple[str, ...]  # the worktrees, whose paths the model remembers
    title: str = ""  # what the fork is called until it has a prompt
    note: str = ""  # for the model, with that prompt


class Fork(Struct, frozen=True):
    """turnback's record of one fork: where it came from, and where it runs."""

    id: str
    parent: str
    parent_session: str
    shared_turns: int
    cwd: str
    created: float
    unstarted: bool = False  # made before turn 1, so it has no transcript until its first prompt
    worktree: Worktree | None = None
    version: int = FORMAT
    attempt: Attempt | None = None
    back: Back | None = None
    discarded: bool = False
    numbering: int = NUMBERING  # of `shared_turns`. A branch's own field is always up to date
    left_out: tuple[str, ...] = ()  # records of the shared turns that could not be copied

    @property
    def is_discarded(self) -> bool:
        """Whether the fork was discarded, and its worktree has not been restored since."""
        return bool(self.discarded and self.worktree and not os.path.isdir(self.worktree.path))


class _Numbered(Struct):
    """A fork's `numbering` alone, which is 1 in a record that lacks the field."""

    numbering: int = 1


def record_path(data: Path, session: str) -> Path:
    return data / "forks" / f"{session}.json"


def save_fork(data: Path, fork: Fork) -> None:
    write_private(record_path(data, fork.id), msgspec.json.encode(fork))


def forget_fork(data: Path, session: str) -> None:
    """Delete a session's fork record, and the count of its attempts."""
    record_path(data, session).unlink(missing_ok=True)
    _counter_path(data, session).unlink(missing_ok=True)


def last_attempt_number(data: Path, parent: str) -> int:
    """The highest number ever given to an attempt of a session, or 0.

    The count outlasts the attempts, so that a deleted one's number never comes to mean another.
    """
    with suppress(OSError, ValueError):
        return int(_counter_path(data, parent).read_bytes())
    return 0


def take_attempt_numbers(data: Path, parent: str, lowest: int, count: int) -> int:
    """Reserve `count` numbers, from `lowest` up, for a session's attempts. Returns the first."""
    with locked(data / "attempts.lock"):
        first = max(lowest, last_attempt_number(data, parent) + 1)
        write_private(_counter_path(data, parent), b"%d" % (first + count - 1), durable=False)
    return first


def _counter_path(data: Path, session: str) -> Path:
    """The file that holds the last number given to an attempt of a session."""
    return record_path(data, session).with_suffix(".attempts")


def load_forks(data: Path) -> tuple[dict[str, Fork], list[str]]:
    """The forks by id, and a warning for each record that cannot be read."""
    forks, damaged = read_forks(data)
    return forks, list(damaged.values())


def read_forks(data: Path) -> tuple[dict[str, Fork], dict[str, str]]:
    """The forks by id, and a warning by id for each record that cannot be read."""
    forks, damaged = {}, {}
    with suppress(FileNotFoundError):
        for entry in os.scandir(data / "forks"):
            session, ending = os.path.splitext(entry.name)
            if ending != ".json":
                continue
            try:
                forks[session] = _read(entry.path, session)
            except FileNotFoundError:  # deleted just now
                continue
            except Failure as error:
                damaged[session] = str(error)
    return forks, damaged


def _read(path: str, session: str) -> Fork:
    """The fork in a record's file. Raises `Failure` if it is damaged, or is another fork's."""
    try:
        data = Path(path).read_bytes()
        numbering = msgspec.json.decode(data, type=_Numbered).numbering
        fork = replace(msgspec.json.decode(data, type=Fork), numbering=numbering)
        if fork.id != session:
            raise ValueError("it names another fork")
    except FileNotFoundError:
        raise
    except (OSError, ValueError, msgspec.DecodeError) as error:
        raise Failure(
            f"The fork record {path} is damaged ({explain(error)}), so that fork's directory is "
            "not known. Put the file back from a backup. Or delete it, and the fork becomes a "
            "plain session, which may run in the directory that it was forked from."
        ) from error
    require_version(fork.version, FORMAT, path)
    return fork
