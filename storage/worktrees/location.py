"""Where a worktree lies.

Each has a yard of its own, `worktrees/shop-a1b2c3/`. In it lie the worktree `shop`, its note, and
the neighbours that the project names, such as `../common`. Earlier releases made no yard.
"""

import os
from pathlib import Path

from turnback.storage.copies.neighbours import LEVEL, folder_name
from turnback.storage.copies.placing import RECORD
from turnback.storage.files import private_folder
from turnback.storage.workspace.directory import WORKTREE_NOTE

_FOLDER = "worktrees"


def worktrees_folder(data: Path) -> Path:
    """The folder in which new worktrees are made.

    It lies in the data folder, unless that has a space in its path, as on a Mac, since many builds
    break on one.
    """
    if " " in str(data) and not os.environ.get("TURNBACK_HOME"):
        return Path.home() / ".turnback" / _FOLDER
    return data / _FOLDER


def new_yard(data: Path, origin: str) -> str:
    """An unused path for the folder that will hold a new worktree and its neighbours."""
    folder = os.path.realpath(private_folder(worktrees_folder(data)))
    return f"{folder}/{folder_name(origin)}-{os.urandom(3).hex()}"


def yard_of(path: str) -> str | None:
    """The folder that holds a worktree and its neighbours. None for one of an earlier release."""
    above = os.path.dirname(path)
    while os.path.basename(above) == LEVEL:
        above = os.path.dirname(above)
    return None if os.path.basename(above) == _FOLDER else above


def beside(path: str, origin: str) -> dict[str, str]:
    """Everything else in a worktree's yard, each with the path it would have beside the project.

    turnback's own files there, such as the worktree's note, are left out.
    """
    yard, found = yard_of(path), {}
    while yard and path != yard and os.path.isdir(above := os.path.dirname(path)):
        origin, name = os.path.dirname(origin), os.path.basename(path)
        own = {name, name + WORKTREE_NOTE, ".partial", RECORD}
        for other in sorted(set(os.listdir(above)) - own):
            found[os.path.join(above, other)] = os.path.join(origin, other)
        path = above
    return found


def partial_path(path: str) -> str:
    """Where a worktree is while it is being built or taken apart."""
    return os.path.join(os.path.dirname(path), ".partial", os.path.basename(path))
