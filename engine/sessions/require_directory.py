"""Whether a branch's directory is still there."""

import os

from turnback.storage.errors import Refusal
from turnback.storage.transcripts.model import Branch


def require_record(branch: Branch) -> None:
    """Refuses a branch whose fork record is damaged.

    Without its record, a worktree fork would pass for one in the original directory.
    """
    if branch.damage:
        raise Refusal(branch.damage)


def require_directory(branch: Branch) -> None:
    """Refuses a branch whose directory is gone, and says how to get it back."""
    require_record(branch)
    if os.path.isabs(branch.cwd) and os.path.isdir(branch.cwd):
        return
    advice = f"If the project has moved, say where with `turnback move {branch.id[:8]} DIRECTORY`."
    if branch.worktree:
        advice = f"If turnback removed it, `turnback worktree restore {branch.id[:8]}` restores it."
    raise Refusal(f"The session's directory {branch.cwd or '(not recorded)'} is gone. {advice}")
