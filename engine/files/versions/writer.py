"""Who made a change: a session's turn, git, an operation of turnback's, or else you."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from turnback.storage.strings import one_line

if TYPE_CHECKING:  # the wording of every command names writers, and must load quickly
    from turnback.engine.files.branch_files import OwnedTurn
    from turnback.engine.files.records.authors import Author


@dataclass(frozen=True)
class Writer:
    """Two are equal if they name the same turn and are equally sure of it."""

    by: "Author" = "unknown"
    id: str | None = None  # of the session
    turn: int | None = None
    operation: str | None = None  # its title, if no turn stands behind what it did
    owned: "OwnedTurn | None" = field(default=None, compare=False, repr=False)

    @classmethod
    def of(cls, owned: "OwnedTurn", by: "Author" = "agent") -> "Writer":
        return cls(by, owned.branch.id, owned.turn.number, owned=owned)

    @property
    def name(self) -> str:
        """As screens and notices say it."""
        if self.owned:
            doubt = " (unsure)" if self.by == "unsure" else ""
            return f"{one_line(self.owned.branch.title, 24)} · {self.turn}{doubt}"
        if self.operation:
            return f"turnback: {one_line(self.operation, 40)}"
        return "you" if self.by == "unknown" else self.by

    @property
    def time(self) -> float:
        """When its turn began, or 0."""
        return self.owned.turn.started if self.owned else 0

    @property
    def turn_key(self) -> str | None:
        return self.owned.turn.key if self.owned else None


YOU = Writer()  # what is left when no record explains a change
GIT = Writer("git")


def names_of(writers: Sequence[Writer]) -> str:
    """Of the first two, for a row."""
    more = [f"{len(writers) - 2} more"] if len(writers) > 2 else []
    return " + ".join([writer.name for writer in writers[:2]] + more)
