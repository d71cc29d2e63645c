"""Saying where a project went."""

import os

from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.require_directory import require_record
from turnback.storage.errors import Refusal
from turnback.storage.files import is_within
from turnback.storage.threads import writing
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.directory import workspace_root
from turnback.storage.worktrees.project_move import record_move


async def move(catalog: Catalog, branch: Branch, directory: str) -> None:
    """Remember where a project went, for all of its sessions, journals and worktrees.

    If a move took it to a directory that is still there, that move was wrong. Then only what it
    took along goes on, and the directory keeps its own sessions. The old place may be named too.
    """
    require_record(branch)
    new = os.path.realpath(os.path.expanduser(directory))
    last = catalog.last_move(branch)
    left = next((old for old in last.places if is_within(new, old)), None) if last else None
    if not (left or os.path.isdir(new)):
        raise Refusal(f"There is no directory {new}. Name the one that holds the project now.")
    worktree = catalog.worktree(branch)
    old = worktree.origin if worktree else branch.cwd
    if not old:
        raise Refusal("This session recorded no directory, so there is nothing to move.")
    wrong = last if last and os.path.isdir(old) and not os.path.islink(old) else None
    # A session that ran in a subfolder tells where its whole repository went.
    top = left or workspace_root(new)
    while new != top and os.path.basename(old) == os.path.basename(new):
        old, new = os.path.dirname(old), os.path.dirname(new)
    places = dict.fromkeys((old, _real_path_before(old)), new)
    await writing(record_move, catalog.folders.data, places, wrong.time if wrong else None)
    await catalog.refresh()


def _real_path_before(old: str) -> str:
    """A journal knows a project by its real path, which a transcript may spell through a link."""
    if not os.path.exists(old):
        return os.path.realpath(old)
    # If `old` is a link that works, it was made or changed since, and tells nothing of then.
    return os.path.join(os.path.realpath(os.path.dirname(old)), os.path.basename(old))
