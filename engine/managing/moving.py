"""Telling turnback where a project's directory has moved to."""

import os

from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.require_directory import require_record
from turnback.storage.errors import Refusal
from turnback.storage.files import is_within
from turnback.storage.moved_paths import ProjectMove
from turnback.storage.threads import writing
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.directory import workspace_root
from turnback.storage.worktrees.project_move import record_move


async def move(catalog: Catalog, branch: Branch, directory: str) -> None:
    """Records that a session's project is now in `directory`, for all its sessions and worktrees.

    If an earlier move took it to a directory that is still there, that move was wrong. Then only
    what it took along goes on, and that directory keeps its own sessions. The place that the
    earlier move left may be named too, even if it is gone.
    """
    require_record(branch)
    new = os.path.realpath(os.path.expanduser(directory))
    last_move = catalog.last_move(branch)
    former_place = _place_left_by(last_move, new)
    if not (former_place or os.path.isdir(new)):
        raise Refusal(f"There is no directory {new}. Name the one that holds the project now.")
    worktree = catalog.worktree(branch)
    old = worktree.origin if worktree else branch.cwd
    if not old:
        raise Refusal("This session recorded no directory, so there is nothing to move.")
    corrects = last_move.time if last_move and _is_real_directory(old) else None
    old_top, new_top = _tops_of_move(old, new, former_place or workspace_root(new))
    places = {old_top: new_top, _real_path_before(old_top): new_top}
    await writing(record_move, catalog.folders.data, places, corrects)
    await catalog.refresh()


def _place_left_by(last_move: ProjectMove | None, directory: str) -> str | None:
    """Returns the place that a move took the project from, if `directory` lies in that place."""
    if last_move is None:
        return None
    return next((place for place in last_move.places if is_within(directory, place)), None)


def _is_real_directory(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def _tops_of_move(old: str, new: str, top: str) -> tuple[str, str]:
    """Widens the move of a session's subfolder to that of its whole repository, now at `top`.

    From `/a/shop/src` to `/b/store/src` becomes from `/a/shop` to `/b/store`.
    """
    while new != top and os.path.basename(old) == os.path.basename(new):
        old, new = os.path.dirname(old), os.path.dirname(new)
    return old, new


def _real_path_before(old: str) -> str:
    """Returns the real path that a project had at `old`, before it moved.

    A journal knows a project by its real path, which a transcript may spell through a link.
    """
    if not os.path.exists(old):
        return os.path.realpath(old)
    # If `old` is a link that works, it was made or changed since, and tells nothing of then.
    return os.path.join(os.path.realpath(os.path.dirname(old)), os.path.basename(old))
