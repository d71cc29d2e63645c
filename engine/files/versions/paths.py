"""The paths of a workspace whose versions a person may ask for."""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from turnback.engine.files.branch_files import BranchFiles
from turnback.storage.git.listing import list_files
from turnback.storage.snapshots.state import is_repository_name
from turnback.storage.threads import stop_if_abandoned
from turnback.storage.workspace.directory import Workspace

_MOST_PATHS = 200_000


def paths_on_disk(root: str) -> list[str]:
    """Lists a workspace's files, for a person to choose whose versions to see.

    In a repository, ignored files are left out, and tracked files that were deleted are included.
    """
    if os.path.lexists(os.path.join(root, ".git")):
        files = list_files(root)
        if listed := files.on_disk | files.deleted:
            return sorted(listed)
    return sorted(islice(_walk(root), _MOST_PATHS))


def deleted_paths(files: BranchFiles) -> list[str]:
    """Lists the files that a branch's turns changed and that are gone, but still have versions."""
    paths = {
        change.path
        for turn in files.history.turns
        for change in files.record(turn).changes.values()
        if change.is_of_a_file
    }
    return sorted(path for path in paths if _is_gone(files.workspace, path))


def _is_gone(workspace: Workspace, path: str) -> bool:
    """Whether a path is known to be missing. A path that cannot be looked at is not."""
    with suppress(OSError):
        return not workspace.has(path)
    return False


def _walk(root: str) -> Iterator[str]:
    """Yields the relative path of every file under `root`, without entering a `.git` folder."""
    for folder, folders, files in os.walk(root):
        stop_if_abandoned()
        folders[:] = [name for name in folders if not is_repository_name(name)]
        inside = os.path.relpath(folder, root)
        yield from (name if inside == "." else f"{inside}/{name}" for name in files)
