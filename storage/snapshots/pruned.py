"""Which turns lost their snapshots to pruning, and why: a line for each in `turns/pruned`."""

import time
from collections.abc import Iterable, Mapping
from enum import StrEnum
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from turnback.storage.files import append_private


class PrunedFor(StrEnum):
    """Why upkeep dropped a turn's snapshots."""

    AGE = "age"
    SPACE = "space"
    OVERSIZE = "oversize"

    @property
    def because(self) -> str:
        """The reason in words, for a message that says that snapshots were pruned."""
        return _BECAUSE[self]


_BECAUSE = {
    PrunedFor.AGE: "since they were older than keep_days",
    PrunedFor.SPACE: "to keep the store within keep_mb",
    PrunedFor.OVERSIZE: "since they alone took over a quarter of keep_mb",
}


class Pruning(NamedTuple):
    reason: PrunedFor
    time: int


def note_pruned(data: Path, reasons: Mapping[str, PrunedFor]) -> None:
    """Record why each of these prompt ids lost its snapshots, so that undo can say so later."""
    if reasons:
        lines = (f"\n{name} {reason} {int(time.time())}" for name, reason in reasons.items())
        append_private(data / "turns" / "pruned", "".join(lines).encode(errors="replace"))


def why_pruned(data: Path, prompt_ids: Iterable[str]) -> PrunedFor | None:
    """Why the first pruned one of these prompts lost its snapshots, or None if none did."""
    known = prunings(data)
    return next((known[name].reason for name in prompt_ids if name in known), None)


def prunings(data: Path) -> Mapping[str, Pruning]:
    """Why and when each pruned turn lost its snapshots, by prompt id."""
    path = data / "turns" / "pruned"
    try:
        return _read(path, path.stat().st_size)
    except OSError:
        return {}


@lru_cache(maxsize=1)
def _read(path: Path, _size: int) -> dict[str, Pruning]:
    """Parse the list of pruned turns, and skip damaged lines.

    The file only grows, so `_size` tells the cache whether it must be read again.
    """
    found = {}
    for line in path.read_text(errors="replace").splitlines():
        match line.split():
            case [prompt_id, reason, when] if reason in _BECAUSE and when.isdecimal():
                found[prompt_id] = Pruning(PrunedFor(reason), int(when))
    return found
