"""What a worktree holds, for those that read it."""

import os
from collections.abc import Callable

from turnback.storage.errors import Refusal
from turnback.storage.workspace.directory import Workspace
from turnback.storage.worktrees.directories import read_note


def whole_snapshot(worktree: Workspace, take_snapshot: Callable[[], str]) -> str:
    """A snapshot of all of a worktree as it is now, present or removed, or else a refusal.

    `take_snapshot` is called only if the directory is there and whole.
    """
    if os.path.isdir(worktree.root):
        return take_snapshot()
    if removed := read_note(worktree.root).removed:
        return removed
    raise Refusal(f"The worktree {worktree.root} is gone, and turnback did not remove it.")
