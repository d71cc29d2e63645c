"""The turn that wrote each line of a file as it is now."""

import os
from typing import NamedTuple

from turnback.engine.files.branch_files import OwnedTurn
from turnback.engine.files.records.authors import Author
from turnback.engine.files.versions.reading import versions_of
from turnback.engine.files.versions.texts import VersionStore
from turnback.engine.files.versions.version import Version
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.errors import BadRequest, Refusal
from turnback.storage.files import is_within
from turnback.storage.notices import Notice
from turnback.storage.strings import size
from turnback.storage.text.lines import MAX_DIFF_BYTES
from turnback.storage.threads import reading
from turnback.storage.workspace.directory import Workspace, workspace_root


class BlamedLine(NamedTuple):
    """One line of a file, with the turn that wrote it."""

    number: int
    text: str  # without its line end
    by: OwnedTurn | None  # None if no recorded turn is known to have written it
    author: Author = "unknown"


class Blame(NamedTuple):
    """Who wrote each line of a file, and notices of what is not known."""

    lines: list[BlamedLine]
    notices: list[Notice]


async def blame(catalog: Catalog, path: str) -> Blame:
    """Tells who wrote each line of a file on disk. It refuses a binary or a very large file.

    `path` is absolute, or relative to the current directory. Links are followed.
    """
    workspace, inside = await reading(_locate, catalog, path)
    file = await versions_of(catalog, workspace, inside)
    if (lines := await reading(blamed_lines, file.store, file.now)) is None:
        raise Refusal(f"{path} is a binary file, so it has no lines to blame.")
    return Blame(lines, file.notices)


def blamed_lines(store: VersionStore, version: Version) -> list[BlamedLine] | None:
    """Pairs each line of a version with its writer. None if the version is no readable text."""
    if (lines := store.lines(version.state)) is None:
        return None
    writers = (origin.writing.writer for origin in version.origins)
    return [
        BlamedLine(number, line.decode(errors="replace"), writer.owned, writer.by)
        for number, (line, writer) in enumerate(zip(lines, writers, strict=True), 1)
    ]


def _locate(catalog: Catalog, path: str) -> tuple[Workspace, str]:
    """Finds the workspace that holds a file, and the file's path in it.

    It refuses what cannot be blamed: a missing file, a folder, or a file that is too large.
    """
    real = os.path.realpath(path)
    if not os.path.exists(real):
        raise BadRequest(
            f"There is no file {path}. Blame needs a file that exists; the app can show the "
            "versions of a deleted one."
        )
    if not os.path.isfile(real):
        raise BadRequest(f"{path} is not an ordinary file. Name one file.")
    if os.path.getsize(real) > MAX_DIFF_BYTES:
        raise Refusal(f"{path} is larger than {size(MAX_DIFF_BYTES)}, the most that blame reads.")
    # Outside a repository, a workspace is wherever a session ran: take the nearest.
    folder = os.path.dirname(real)
    root = workspace_root(folder)
    if not os.path.lexists(os.path.join(root, ".git")):
        places = map(os.path.realpath, {b.cwd for b in catalog.branches.values() if b.cwd})
        above = (place for place in places if is_within(folder, place))
        root = workspace_root(max(above, key=len, default=folder))
    workspace = Workspace(catalog.folders.data, root)
    return workspace, workspace.locate(real)
