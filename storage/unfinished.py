"""A note of each many-step action while it runs, so that another process can end it after a kill.

The process that acts holds a lock on its note. The kernel frees the lock when that process dies,
so a note that can be locked is one whose action was cut short.
"""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from turnback.storage.errors import Failure, explain, require_version
from turnback.storage.files import locked, write_private

FORMAT = 1


class _Action(Struct, frozen=True, kw_only=True, tag=True):
    """What the note of every kind of many-step action has."""

    worktree: str = ""
    origin: str = ""  # the workspace that the worktree came from
    version: int = FORMAT


class Forking(_Action, frozen=True):
    """A fork is being made.

    It is done once its transcript, or if it has none its record, exists.
    """

    session: str
    transcript: str
    tasks: str


class WorktreeChange(_Action, frozen=True):
    """A worktree is being removed or restored. Its directory tells how far that has got."""


class Deleting(_Action, frozen=True):
    """A session is being deleted.

    Once its transcript is gone, the rest is finished after a kill.
    """

    session: str
    transcript: str
    paths: tuple[str, ...]
    for_good: bool  # its record and its copy in the archive go too
    prompt_ids: tuple[str, ...] = ()  # of the turns that no other session has
    operations: tuple[str, ...] = ()  # the tokens of those that were about such turns alone


Action = Forking | WorktreeChange | Deleting


@contextmanager
def under_way(data: Path, action: Action, end: Callable[[], None]) -> Iterator[None]:
    """Keep a note of an action while a block runs, and call `end` however the block went.

    After a kill the note stays, and the next start finds it with `end_abandoned`.
    """
    note = data / "unfinished" / f"{os.urandom(6).hex()}.json"
    with _holding(note, wait=True):
        # json, since msgspec cannot write a file name that is not UTF-8
        write_private(note, json.dumps(msgspec.to_builtins(action)).encode())
        try:
            yield
        finally:
            end()
            note.unlink()


def end_abandoned(data: Path, end: Callable[[Action], None]) -> list[str]:
    """End each action whose process is gone. Returns a warning for each that cannot be ended."""
    problems = []
    for note in sorted(data.glob("unfinished/*.json")):
        try:
            with suppress(BlockingIOError), _holding(note, wait=False):
                if note.exists():
                    end(_read(note))
                    note.unlink()
        except (Failure, OSError) as error:
            problems.append(
                f"Could not clean up after an action that was cut short. {explain(error)} "
                f"turnback will try again, unless you delete {note}."
            )
    return problems


def worktrees_under_way(data: Path) -> list[str]:
    """The paths of the worktrees that unfinished actions are about, whose snapshots must stay."""
    paths = []
    for note in data.glob("unfinished/*.json"):
        with suppress(Failure, OSError):
            paths.append(_read(note).worktree)
    return list(filter(None, paths))


@contextmanager
def _holding(note: Path, *, wait: bool) -> Iterator[None]:
    """Hold the lock that shows that a note's action has a living process."""
    lock = note.with_suffix(".lock")
    with locked(lock, wait=wait):
        try:
            yield
        finally:
            if not note.exists():  # a name is never used again, so its lock can go
                lock.unlink(missing_ok=True)


def _read(note: Path) -> Action:
    """The action in a note. Raises `Failure` if the note is damaged or too new."""
    try:
        fields = json.loads(note.read_bytes())
        require_version(fields["version"], FORMAT, note)
        action: Action = msgspec.convert(fields, Action)
    except (ValueError, KeyError, TypeError, msgspec.ValidationError) as error:
        raise Failure(f"Its note is damaged ({error}).") from error
    return action
