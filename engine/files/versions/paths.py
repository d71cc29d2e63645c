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

_MOST = 200_000


def paths_on_disk(root: str) -> list[str]:
    """In a repository, less what git ignores."""
    if os.path.lexists(os.path.join(root, ".git")):
        files = list_files(root)
        if listed := files.on_disk | files.deleted:
            return sorted(listed)
    return sorted(islice(_walk(root), _MOST))


def deleted_paths(files: BranchFiles) -> list[str]:
    """Those that a branch's turns changed, and that are not there now."""
    changes = (c for turn in files.history.turns for c in files.record(turn).changes.values())
    paths = {change.path for change in changes if change.is_of_a_file}
    return sorted(path for path in paths if _is_gone(files.workspace, path))


def _is_gone(workspace: Workspace, path: str) -> bool:
    with suppress(OSError):
        return not workspace.has(path)
    return False


def _walk(root: str) -> Iterator[str]:
    for folder, folders, files in os.walk(root):
        stop_if_abandoned()
        folders[:] = [name for name in folders if not is_repository_name(name)]
        inside = os.path.relpath(folder, root)
        yield from (name if inside == "." else f"{inside}/{name}" for name in files)
