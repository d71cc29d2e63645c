"""Whether a session's directory is still the checkout that it ran in."""

import os

from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.history import History
from turnback.storage.errors import Refusal
from turnback.storage.git.repository import read_head
from turnback.storage.moved_paths import moved
from turnback.storage.snapshots.turn_log import read_logs
from turnback.storage.workspace.directory import workspace_root
from turnback.storage.workspace.spelling import true_path
from turnback.storage.worktrees.contents import files_gone, is_present
from turnback.storage.worktrees.note import read_note

_LITTER = {".claude", ".DS_Store"}


def require_checkout(catalog: Catalog, history: History) -> None:
    """Refuses to resume a session whose worktree or checkout has lost its files.

    In an empty folder where a checkout was, git would work on the repository around it.
    """
    branch = history.branch
    if (own := catalog.worktree(branch)) and not is_present(own.path, read_note(own.path)):
        raise files_gone(own.path)
    root = workspace_root(branch.cwd)
    if own or not history.turns or root == true_path(branch.cwd):
        return
    if set(os.listdir(branch.cwd)) <= _LITTER and not _ran_in(catalog, history, root):
        raise Refusal(
            f"The session's checkout {branch.cwd} is now an empty folder, so git there would work "
            f"on {root}. Check it out again, or say where it went with "
            f"`turnback move {branch.id[:8]} DIRECTORY`."
        )


def _ran_in(catalog: Catalog, history: History, root: str) -> bool:
    """Whether a session ran in the repository at `root`, and not in a checkout inside it.

    Its last turn's log tells. With no log, that is assumed if it wrote nothing and saw the same git
    branch.
    """
    last = history.turns[-1].as_run
    if seen := [one for one in read_logs(catalog.folders.data, last.prompt_ids) if one.workspace]:
        return moved(catalog.places(history.branch), seen[0].workspace) == root
    wrote = any(turn.as_run.writes for turn in history.turns)
    return not wrote and last.git_branch in ("", read_head(root).branch)
