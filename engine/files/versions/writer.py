"""Who made a change: a session's turn, git, an operation of turnback's, or else you."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from turnback.storage.strings import one_line
from turnback.storage.workspace.titles import heading_of

if TYPE_CHECKING:  # the wording of every command names writers, and must load quickly
    from turnback.engine.files.branch_files import OwnedTurn
    from turnback.engine.files.records.authors import Author


@dataclass(frozen=True)
class Writer:
    """Who made a change. Two writers are equal if they name the same turn and are as sure of it."""

    by: "Author" = "unknown"
    id: str | None = None  # the session's branch id, or None if the writer is no session
    turn: int | None = None
    operation: str | None = None  # the title of turnback's operation, if that is the writer
    owned: "OwnedTurn | None" = field(default=None, compare=False, repr=False)

    @classmethod
    def of(cls, owned: "OwnedTurn", by: "Author" = "agent") -> "Writer":
        """Returns the writer that stands for a turn of a session.

        `by` is "agent", or "unsure" if someone else may have made the change while a command ran.
        """
        return cls(by, owned.branch.id, owned.turn.number, owned=owned)

    @property
    def name(self) -> str:
        """The name that screens and notices show, such as "Fix prices · 3", "git" or "you"."""
        if self.owned:
            doubt = " (unsure)" if self.by == "unsure" else ""
            return f"{one_line(self.owned.branch.title, 24)} · {self.turn}{doubt}"
        if self.operation:
            return f"turnback: {one_line(heading_of(self.operation), 40)}"
        return "you" if self.by == "unknown" else self.by

    @property
    def time(self) -> float:
        """When the writer's turn began, or 0 if the writer is no turn."""
        return self.owned.turn.started if self.owned else 0

    @property
    def turn_key(self) -> str | None:
        """The key of the writer's turn, or None if the writer is no turn."""
        return self.owned.turn.key if self.owned else None


YOU = Writer()  # what is left when no record explains a change
GIT = Writer("git")


def names_of(writers: Sequence[Writer]) -> str:
    """Names the first two writers and counts the rest, to fit in a row: "you + git + 2 more"."""
    more = [f"{len(writers) - 2} more"] if len(writers) > 2 else []
    return " + ".join([writer.name for writer in writers[:2]] + more)


def turns_first(writers: Iterable[Writer]) -> list[Writer]:
    """Sorts writers for showing: the turns oldest first, and then whoever is no session."""
    return sorted(writers, key=lambda writer: (not writer.id, writer.time))
