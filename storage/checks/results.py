"""What checks gave before. A result holds until something that it depended on is touched."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from turnback.storage.dependencies.copying import touched_since
from turnback.storage.files import write_private
from turnback.storage.notices import Stored

_MOST_KEPT = 500


class Remembered(Struct, frozen=True):
    """The result of one check."""

    began: int  # a `moment()` before the dependencies were read
    exit_code: int
    seconds: float
    output: str
    notices: Stored
    session: str


def recall(cache: Path, key: str, dependencies: Sequence[str]) -> Remembered | None:
    """A check's earlier result, or None if there is none or a dependency has been touched since."""
    if (result := _read(cache / "results" / key)) is None:
        return None
    return None if any(touched_since([(path, result.began) for path in dependencies])) else result


def erase(cache: Path, session: str) -> None:
    """Delete the results of a session's checks, and any result that cannot be read."""
    for path in cache.glob("results/*"):
        if (result := _read(path)) is None or result.session == session:
            path.unlink(missing_ok=True)


def forget(cache: Path, key: str) -> None:
    """Delete one check's result, so that the check runs again."""
    (cache / "results" / key).unlink(missing_ok=True)


def keep(cache: Path, key: str, result: Remembered) -> None:
    """Save a check's result, and delete the oldest results beyond the limit."""
    with suppress(OSError, UnicodeError):  # at worst, the check runs again
        write_private(cache / "results" / key, msgspec.json.encode(result), durable=False)
        if len(kept := list((cache / "results").iterdir())) > _MOST_KEPT:
            for path in sorted(kept, key=os.path.getmtime)[:-_MOST_KEPT]:
                path.unlink()


def _read(path: Path) -> Remembered | None:
    """The result in a file, or None if it is missing or damaged."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=Remembered)
    except (OSError, ValueError, msgspec.DecodeError):
        return None
