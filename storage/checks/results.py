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


class Result(Struct, frozen=True):
    began: int  # a `moment()` before the dependencies were read
    exit_code: int
    seconds: float
    output: str
    notices: Stored


def recall(cache: Path, key: str, dependencies: Sequence[str]) -> Result | None:
    try:
        result = msgspec.json.decode((cache / "results" / key).read_bytes(), type=Result)
    except (OSError, ValueError, msgspec.DecodeError):
        return None
    return None if any(touched_since([(path, result.began) for path in dependencies])) else result


def forget(cache: Path, key: str) -> None:
    (cache / "results" / key).unlink(missing_ok=True)


def keep(cache: Path, key: str, result: Result) -> None:
    with suppress(OSError, UnicodeError):  # at worst, the check runs again
        write_private(cache / "results" / key, msgspec.json.encode(result), durable=False)
        if len(kept := list((cache / "results").iterdir())) > _MOST_KEPT:
            for path in sorted(kept, key=os.path.getmtime)[:-_MOST_KEPT]:
                path.unlink()
