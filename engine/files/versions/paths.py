"""The paths of a workspace whose versions a person may ask for."""

import os
from collections.abc import Iterator
from itertools import islice

from turnback.engine.files.deltas.reader import DeltaReader
from turnback.engine.sessions.history import History
from turnback.storage.git.running import git_says
from turnback.storage.snapshots.state import is_repository_name
from turnback.storage.threads import stop_if_abandoned

_MOST = 200_000


def paths_on_disk(root: str) -> list[str]:
    """In a repository, less what git ignores."""
    if os.path.lexists(os.path.join(root, ".git")):
        listing = ["ls-files", "-z", "--cached", "--others", "--exclude-standard"]
        if listed := git_says(listing, root):
            return sorted(set(listed.split("\0")) - {""})
    return sorted(islice(_walk(root), _MOST))


def deleted_paths(reader: DeltaReader, history: History) -> list[str]:
    """Those that a branch's turns changed, and that are not there now."""
    changed = set[str]()
    for turn in history.turns:
        stop_if_abandoned()
        changed.update(file.path for file in reader.summary(turn).files)
    return sorted(path for path in changed if not os.path.lexists(reader.workspace.absolute(path)))


def _walk(root: str) -> Iterator[str]:
    for folder, folders, files in os.walk(root):
        stop_if_abandoned()
        folders[:] = [name for name in folders if not is_repository_name(name)]
        inside = os.path.relpath(folder, root)
        yield from (name if inside == "." else f"{inside}/{name}" for name in files)
