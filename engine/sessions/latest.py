"""The session that is meant where none is named."""

import os
from pathlib import Path

from turnback.engine.sessions.catalog import Catalog
from turnback.storage.files import is_within
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.directory import workspace_root


def latest_in_project(catalog: Catalog, directory: str) -> Branch | None:
    """Returns the latest session of the repository that holds a directory.

    Outside a repository, it is that of the nearest folder that has one. Undo acts on it unasked,
    so it is never one of a worktree, of a repository inside this one, or of the home folder for a
    directory below that.
    """
    latest = _latest_by_directory(catalog)
    root = workspace_root(directory)
    if os.path.exists(f"{root}/.git"):
        places = (cwd for cwd in latest if is_within(cwd, root) and workspace_root(cwd) == root)
    else:
        places = (folder for folder in (root, *_parents_short_of_home(root)) if folder in latest)
    return next((latest[place] for place in places), None)


def _latest_by_directory(catalog: Catalog) -> dict[str, Branch]:
    """Returns the most recently active session in each directory, the latest of all first."""
    latest: dict[str, Branch] = {}
    for branch in catalog.branches.values():
        if not (branch.abandoned or branch.discarded):
            latest.setdefault(catalog.projects.spelled(branch.cwd), branch)
    return latest


def _parents_short_of_home(directory: str) -> list[str]:
    """Returns the folders above a directory, nearest first, short of the home folder."""
    home = os.path.realpath(os.path.expanduser("~"))
    return [str(folder) for folder in Path(directory).parents if not is_within(home, str(folder))]
