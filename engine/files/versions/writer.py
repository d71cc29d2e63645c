"""Who made a change: a session's turn, git, an operation of turnback's, or else you."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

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
    def time(self) -> float:
        """When its turn began, or 0."""
        return self.owned.turn.started if self.owned else 0

    @property
    def turn_key(self) -> str | None:
        return self.owned.turn.key if self.owned else None


YOU = Writer()  # what is left when no record explains a change
GIT = Writer("git")
