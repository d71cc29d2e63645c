"""What a line is known by while it is followed through a file's versions.

A line is the place where it first appeared. So two equal lines are two lines, and a line that an
undo brings back is the one that went.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from typing import NamedTuple

from turnback.engine.files.versions.writer import YOU, Writer
from turnback.storage.text.line_diff import Lines, unchanged


@dataclass(frozen=True, eq=False)
class Writing:
    """One occasion on which a file was written. No two are equal."""

    writer: Writer = YOU
    time: float = 0
    by_edit_tool: bool = True  # which is surer, should another session have run meanwhile

    def origins(self, start: int, end: int) -> list["LineOrigin"]:
        """For new lines that it put at those places."""
        return list(map(LineOrigin, repeat(self), range(start, end)))


class LineOrigin(NamedTuple):
    """A line's identity: the writing that added it, and its index in the file then."""

    writing: Writing
    at: int


def kept_from(old: Lines, origins: Sequence[LineOrigin], new: Lines) -> list[LineOrigin | None]:
    """For each line of `new`, its origin if a diff finds it in `old`, which has those origins."""
    kept: list[LineOrigin | None] = [None] * len(new)
    for was, now, length in unchanged(old, new):
        kept[now : now + length] = origins[was : was + length]
    return kept


def settle(
    origins: list[LineOrigin], open_lines: set[int], offered: Sequence[LineOrigin | None]
) -> None:
    """Gives open lines the origins that another version offers, and takes them off the set.

    No line is there twice. If the one offered is there already, the diff took one twin for the
    other, and the open line is the one that was offered for that twin's place.
    """
    places = {origin: at for at, origin in enumerate(origins) if at not in open_lines}
    for at in sorted(open_lines):
        origin = offered[at]
        while origin in places:
            origin = offered[places.pop(origin)]
        if origin:
            origins[at] = origin
            open_lines.remove(at)


class Surroundings(NamedTuple):
    """The lines on each side of a passage. None is the start or the end of the file."""

    above: LineOrigin | None
    below: LineOrigin | None

    @classmethod
    def of(cls, origins: Sequence[LineOrigin], start: int, end: int) -> "Surroundings":
        above = origins[start - 1] if start else None
        return cls(above, origins[end] if end < len(origins) else None)

    def in_common(self, other: "Surroundings") -> int:
        return (self.above == other.above) + (self.below == other.below)


class Passage(NamedTuple):
    origins: Sequence[LineOrigin]
    surroundings: Surroundings


@dataclass
class Shelf:
    """Passages that were taken out of a file, and are known again if they return to their place."""

    _passages: defaultdict[tuple[bytes, ...], list[Passage]] = field(
        default_factory=lambda: defaultdict(list)
    )

    def put(self, lines: Iterable[bytes], passage: Passage) -> None:
        self._passages[tuple(lines)].append(passage)

    def find(self, lines: Iterable[bytes], place: Surroundings) -> Sequence[LineOrigin]:
        """The origins of the latest such passage that stood there. Empty if none did."""
        newest_first = reversed(self._passages.get(tuple(lines), ()))
        best = max(newest_first, key=lambda one: one.surroundings.in_common(place), default=None)
        return best.origins if best and best.surroundings.in_common(place) else ()
