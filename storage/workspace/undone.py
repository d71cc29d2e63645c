"""Which of the turns' changes are taken out of a workspace, down to parts of a file."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from turnback.storage.snapshots.carry import carry
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.state import Change, State

# change:        the agent's change to a path
# unattributed:  a change of unknown author, made during the turn
# kept:          a change that undo is done with, since a conflict was settled by keeping the file
# passed:        a turn that undo is done with, since it had nothing that could be restored
Subject = Literal["change", "unattributed", "kept", "passed"]


class Mark(Struct, frozen=True, omit_defaults=True):
    """One turn's change to one path was taken out, or put back."""

    turn: str
    path: str
    undone: bool
    subject: Subject = "change"
    # If not all of it: the file as the turn left it, less what was out before and after this.
    part: tuple[State | None, State | None] | None = None

    def reversed(self) -> "Mark":
        part = self.part and (self.part[1], self.part[0])
        return replace(self, undone=not self.undone, part=part)


class Undone:
    """What a run of marks comes to."""

    def __init__(self, marks: Iterable[Mark] = ()) -> None:
        self._flagged: dict[tuple[str, Subject], set[str]] = {}
        self._parts: dict[str, dict[str, list[tuple[State | None, State | None]]]] = {}
        for mark in marks:
            self._add(mark)

    def paths(self, turn: str, subject: Subject = "change") -> set[str]:
        """Those last marked as out in one go."""
        return self._flagged.get((turn, subject), set())

    def in_parts(self, turn: str) -> set[str]:
        """The paths of which only `rest` can say how much is out."""
        return set(self._parts.get(turn, ()))

    def touches(self, turn: str) -> bool:
        return bool(self.paths(turn) or self._parts.get(turn))

    def has_dealt_with(self, turn: str) -> bool:
        return bool(self.touches(turn) or self.paths(turn, "kept") or self.paths(turn, "passed"))

    def rest(self, store: ObjectStore, turn: str, change: Change) -> State | None:
        """The file as a turn left it, less what is out: `change.before` if all of it is.

        Parts are kept as changes, so they can be put back in any order. If a turn made `abc` into
        `ABC`, and `A` and then `C` were taken out, the marks are `ABC → aBC` and `aBC → aBc`.
        Reversing the first adds `aBC → ABC`, and the rest is `ABc`.
        """
        rest = change.before if change.path in self.paths(turn) else change.after
        for was, now in self._parts.get(turn, {}).get(change.path, ()):
            rest = now if rest == was else carry(store, rest, was, now).state
        return rest

    def _add(self, mark: Mark) -> None:
        if mark.subject == "change":
            self.paths(mark.turn, "kept").discard(mark.path)
        if mark.part:
            self._parts.setdefault(mark.turn, {}).setdefault(mark.path, []).append(mark.part)
            return
        flagged = self._flagged.setdefault((mark.turn, mark.subject), set())
        (flagged.add if mark.undone else flagged.discard)(mark.path)
        if mark.subject == "change":
            self._parts.get(mark.turn, {}).pop(mark.path, None)
