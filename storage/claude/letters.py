"""The outbox: prompts on their way to sessions that are open in the person's own `claude`.

All letters are in one file, oldest first, and change only under its lock. So a letter is taken
by one process or comes back as a draft, and never both.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from turnback.storage.errors import Failure, require_version
from turnback.storage.files import locked, private_folder, write_private

FORMAT = 1
LetterState = Literal["waiting", "taken", "arrived", "returned"]


class Letter(Struct, frozen=True):
    """One prompt in the outbox."""

    session: str
    text: str
    pid: int  # of the one process that may take it
    posted: float
    since: float  # when it got its state
    tags: tuple[str, ...] = ()  # of the comments in it; none in a typed prompt
    state: LetterState = "waiting"
    taken_in: str = ""  # the session that took it, which is another after a /clear
    taken_at: int = 0  # the size of that session's transcript then

    @property
    def is_under_way(self) -> bool:
        """Whether the prompt has neither arrived in its session nor come back."""
        return self.state in ("waiting", "taken")


class _Stored(Struct):
    letters: list[Letter]
    version: int = FORMAT


def bells_folder(data: Path) -> Path:
    """The folder that a plugin watches, with a file for each session and pid that has a letter."""
    return data / "outbox" / "bells"


def read_letters(data: Path) -> list[Letter]:
    """Every letter in the outbox, oldest first. Raises if the outbox is damaged."""
    path = _path(data)
    try:
        fields = json.loads(path.read_bytes())
        require_version(fields["version"], FORMAT, path)
        return msgspec.convert(fields, _Stored).letters
    except FileNotFoundError:
        return []
    except (ValueError, LookupError, TypeError, msgspec.ValidationError) as error:
        raise Failure(f"{path} is damaged. Move it aside to empty the outbox.") from error


@contextmanager
def changing_letters(data: Path) -> Iterator[list[Letter]]:
    """Lock the outbox, yield its letters as a list to change in place, and save any change."""
    with locked(data / "outbox" / "lock"):
        before = read_letters(data)
        yield (letters := list(before))
        if letters != before:
            # json, since msgspec cannot write a file name that is not UTF-8
            write_private(_path(data), json.dumps(msgspec.to_builtins(_Stored(letters))).encode())
        _set_bells(data, letters)


def _set_bells(data: Path, letters: Sequence[Letter]) -> None:
    """Leave an empty file for just those sessions and pids that a letter waits for."""
    waiting = [letter for letter in letters if letter.state == "waiting"]
    wanted = {name for letter in waiting for name in (letter.session, str(letter.pid))}
    folder = private_folder(bells_folder(data))
    present = {bell.name for bell in folder.iterdir()}
    for name in wanted - present:
        (folder / name).touch(0o600)
    for name in present - wanted:
        (folder / name).unlink()


def _path(data: Path) -> Path:
    """The one file that holds every letter of the outbox."""
    return data / "outbox" / "letters.json"
