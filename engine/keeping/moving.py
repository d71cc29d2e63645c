"""Saying where a project went."""

import os

from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.directory import require_record
from turnback.storage.errors import Refusal
from turnback.storage.threads import writing
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.directory import workspace_root
from turnback.storage.worktrees.following import record_move


async def move(catalog: Catalog, branch: Branch, directory: str) -> None:
    """Remember where a project went, for all of its sessions, journals and worktrees."""
    require_record(branch)
    new = os.path.realpath(os.path.expanduser(directory))
    if not os.path.isdir(new):
        raise Refusal(f"There is no directory {new}. Name the one that holds the project now.")
    worktree = catalog.worktree(branch)
    old = worktree.origin if worktree else branch.cwd
    if not old:
        raise Refusal("This session recorded no directory, so there is nothing to move.")
    # A session that ran in a subfolder tells where its whole repository went.
    top = workspace_root(new)
    while new != top and os.path.basename(old) == os.path.basename(new):
        old, new = os.path.dirname(old), os.path.dirname(new)
    places = dict.fromkeys((old, _real_path_before(old)), new)
    await writing(record_move, catalog.folders.data, places)
    await catalog.refresh()


def _real_path_before(old: str) -> str:
    """A journal knows a project by its real path, which a transcript may spell through a link."""
    if not os.path.exists(old):
        return os.path.realpath(old)
    # If `old` is a link that works, it was made or changed since, and tells nothing of then.
    return os.path.join(os.path.realpath(os.path.dirname(old)), os.path.basename(old))
