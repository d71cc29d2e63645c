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
    """One occasion on which a file was written. No two writings are equal."""

    writer: Writer = YOU
    time: float = 0
    by_edit_tool: bool = True  # surer than a command, if another session ran meanwhile

    def origins(self, start: int, end: int) -> list["LineOrigin"]:
        """Makes identities for the new lines that this writing put at indexes `start` to `end`."""
        return list(map(LineOrigin, repeat(self), range(start, end)))


class LineOrigin(NamedTuple):
    """A line's identity: the writing that added it, and its index in the file then."""

    writing: Writing
    at: int


def kept_from(old: Lines, origins: Sequence[LineOrigin], new: Lines) -> list[LineOrigin | None]:
    """Carries origins across a diff: each line of `new` gets the origin that it had in `old`.

    `origins` has one for each line of `old`. A line that the diff shows as added gets None.
    """
    kept: list[LineOrigin | None] = [None] * len(new)
    for was, now, length in unchanged(old, new):
        kept[now : now + length] = origins[was : was + length]
    return kept


def settle(
    origins: list[LineOrigin], open_lines: set[int], offered: Sequence[LineOrigin | None]
) -> None:
    """Fills in unknown origins from another version of the file, changing its arguments in place.

    `open_lines` are the indexes in `origins` that are still unknown. `offered` has, for each index,
    the origin that a diff with the other version suggests. A line that gets one leaves
    `open_lines`.

    No origin may be in a file twice. If the offered one is there already, the diff mixed up two
    equal lines, and the open line takes what was offered for its twin's place.
    """
    index_of = {origin: index for index, origin in enumerate(origins) if index not in open_lines}
    for index in sorted(open_lines):
        origin = offered[index]
        while origin in index_of:
            origin = offered[index_of.pop(origin)]
        if origin:
            origins[index] = origin
            open_lines.remove(index)


class Surroundings(NamedTuple):
    """The lines on each side of a passage. None is the start or the end of the file."""

    above: LineOrigin | None
    below: LineOrigin | None

    @classmethod
    def of(cls, origins: Sequence[LineOrigin], start: int, end: int) -> "Surroundings":
        """Returns the lines just above and below the passage from `start` to `end` of a file.

        A removed passage is known again by these neighbours if it comes back.
        """
        above = origins[start - 1] if start else None
        return cls(above, origins[end] if end < len(origins) else None)

    def in_common(self, other: "Surroundings") -> int:
        """Counts the neighbours that two places in a file share, from 0 to 2."""
        return (self.above == other.above) + (self.below == other.below)


class Passage(NamedTuple):
    """Consecutive lines that were removed from a file, and where they stood."""

    origins: Sequence[LineOrigin]
    surroundings: Surroundings


@dataclass
class Shelf:
    """Passages that were taken out of a file, and are known again if they return to their place."""

    _passages: defaultdict[tuple[bytes, ...], list[Passage]] = field(
        default_factory=lambda: defaultdict(list)
    )

    def put(self, lines: Iterable[bytes], passage: Passage) -> None:
        """Remembers a removed passage by its text, so that `find` knows it if it comes back."""
        self._passages[tuple(lines)].append(passage)

    def find(self, lines: Iterable[bytes], place: Surroundings) -> Sequence[LineOrigin]:
        """Returns the earlier origins of added lines, if they were once removed from this place.

        The passage that shares most neighbours with the place wins, and then the latest. The result
        is empty if none shares a neighbour, so that equal text elsewhere counts as new.
        """
        newest_first = reversed(self._passages.get(tuple(lines), ()))
        best = max(newest_first, key=lambda one: one.surroundings.in_common(place), default=None)
        return best.origins if best and best.surroundings.in_common(place) else ()
