"""What a copy of a project is to hold."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from turnback.storage.copies.neighbours import find_neighbours, places_of
from turnback.storage.dependencies.finding import Piece, find_pieces, without_pieces
from turnback.storage.git.repository import git_folder, read_head
from turnback.storage.notices import Kind, Notice
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.state import LeftOut, State, unknown_reason
from turnback.storage.workspace.directory import Workspace


class Contents(NamedTuple):
    """All that goes into a copy of a project: its files, dependencies, neighbours and git."""

    store: ObjectStore
    files: Mapping[str, State]  # written from snapshots
    pieces: Sequence[Piece]  # copied from the disk
    neighbours: list[str]  # paths such as "../common"
    repository: str  # the workspace whose git it starts from
    roots: list[str]  # of the workspaces that it draws on; the original is last
    commit: str
    notices: list[Notice]

    @property
    def origin(self) -> str:
        """The root of the original project, as opposed to a worktree of it."""
        return self.roots[-1]

    def neighbours_of(self, copy: str) -> dict[str, str]:
        """Where each neighbour lies beside a copy, by its path beside each source workspace."""
        places: dict[str, str] = {}
        for root in self.roots:
            places |= places_of(copy, root, self.neighbours)
        return places


def contents_of(
    sources: Sequence[Workspace], listing: Mapping[str, State], commit: str, patterns: Iterable[str]
) -> Contents:
    """Work out what a copy needs in order to run with the files of `listing`.

    What no snapshot holds, such as dependencies, comes from the first source that has it. The
    original is the last source. `patterns` name more files to bring, such as `.env`.
    """
    store, roots = sources[-1].store, [source.root for source in sources]
    pieces = find_pieces(sources, listing, patterns)
    files = without_pieces(listing, pieces)
    repository = next(filter(git_folder, roots), roots[-1])
    large = {path for path, state in listing.items() if unknown_reason(state) == LeftOut.TOO_LARGE}
    missing = sorted(large - {piece.path for piece in pieces})
    notices = [Kind.TOO_LARGE_TO_COPY.about(*missing)] if missing else []
    neighbours = find_neighbours(store, files, roots)
    commit = commit or read_head(repository).commit
    return Contents(store, files, pieces, neighbours, repository, roots, commit, notices)
