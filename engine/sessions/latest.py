"""The session that is meant where none is named."""

import os
from pathlib import Path

from turnback.engine.sessions.catalog import Catalog
from turnback.storage.files import is_within
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.directory import workspace_root


def latest_in_project(catalog: Catalog, directory: str) -> Branch | None:
    """Of the repository that holds a directory, else of the nearest folder that has a session.

    Undo acts on it unasked, so it is never one of a worktree, of a repository inside this one, or
    of the home folder for a directory below that.
    """
    latest: dict[str, Branch] = {}
    for branch in catalog.branches.values():
        if not (branch.abandoned or branch.discarded):
            latest.setdefault(catalog.projects.spelled(branch.cwd), branch)
    root, home = workspace_root(directory), os.path.realpath(os.path.expanduser("~"))
    if os.path.exists(f"{root}/.git"):
        places = (cwd for cwd in latest if is_within(cwd, root) and workspace_root(cwd) == root)
    else:
        above = (str(folder) for folder in Path(root).parents if not is_within(home, str(folder)))
        places = (folder for folder in (root, *above) if folder in latest)
    return next((latest[place] for place in places), None)
