"""Which turns lost their snapshots to pruning, and why: a line for each in `turns/pruned`."""

import time
from collections.abc import Iterable, Mapping
from enum import StrEnum
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from turnback.storage.files import append_private


class PrunedFor(StrEnum):
    AGE = "age"
    SPACE = "space"
    OVERSIZE = "oversize"

    @property
    def because(self) -> str:
        return _BECAUSE[self]


_BECAUSE = {
    PrunedFor.AGE: "being older than keep_days",
    PrunedFor.SPACE: "to keep the store within keep_mb",
    PrunedFor.OVERSIZE: "since they alone took over a quarter of keep_mb",
}


class Pruning(NamedTuple):
    reason: PrunedFor
    time: int


def note_pruned(data: Path, reasons: Mapping[str, PrunedFor]) -> None:
    """`reasons` is by prompt id."""
    if reasons:
        lines = (f"\n{name} {reason} {int(time.time())}" for name, reason in reasons.items())
        append_private(data / "turns" / "pruned", "".join(lines).encode(errors="replace"))


def why_pruned(data: Path, prompt_ids: Iterable[str]) -> PrunedFor | None:
    known = prunings(data)
    return next((known[name].reason for name in prompt_ids if name in known), None)


def prunings(data: Path) -> Mapping[str, Pruning]:
    path = data / "turns" / "pruned"
    try:
        return _read(path, path.stat().st_size)
    except OSError:
        return {}


@lru_cache(maxsize=1)
def _read(path: Path, _size: int) -> dict[str, Pruning]:
    """The file only grows, so its size tells whether it must be read again."""
    lines = (line.split() for line in path.read_text(errors="replace").splitlines())
    return {
        words[0]: Pruning(PrunedFor(words[1]), int(words[2]))
        for words in lines
        if len(words) == 3 and words[1] in _BECAUSE and words[2].isdecimal()
    }
