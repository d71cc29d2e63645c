"""One state in a file's history. `line_authors` builds these, for blame and the review."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from turnback.engine.files.branch_files import OwnedTurn
from turnback.engine.files.versions.origins import LineOrigin, Writing
from turnback.engine.files.versions.writer import YOU, Writer
from turnback.storage.snapshots.state import State
from turnback.storage.workspace.journal import Operation


@dataclass
class Contest:
    """Corrections to a version's writer, from another session's record that overlaps it in time."""

    removers: dict[LineOrigin, Writer] = field(default_factory=dict)  # of lines the version lost
    maker: Writer | None = None  # of the version's change as a whole


@dataclass(frozen=True, eq=False)
class Version:
    """One state that a file had, with who brought it about and where each line came from."""

    path: str
    state: State | None
    time: float  # with no `cause`, the version came about at some time before this
    cause: OwnedTurn | Operation | None
    origins: list[LineOrigin] = field(repr=False)  # one for each line
    previous: "Version | None" = field(repr=False)
    may_be_gits: bool = False  # git may have made it, and only put aside the lines that it lost
    writer: Writer = YOU
    # What an operation took its lines from, the likeliest first, or what git brought back whole.
    drew_on: "Sequence[Version]" = field(default=(), repr=False)
    moved_from: "Version | None" = field(default=None, repr=False)  # the file at its old path
    writing: Writing | None = field(default=None, repr=False)  # if a turn made it
    contest: Contest = field(default_factory=Contest, repr=False)
