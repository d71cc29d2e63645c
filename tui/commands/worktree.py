"""The `worktree` command, which removes a fork's own directory or brings it back."""

import click

from turnback.engine.forking.worktrees import bring_back, mend_note, plan_removal, remove_worktree
from turnback.storage.errors import Refusal
from turnback.tui import wording
from turnback.tui.commands.frame import Console, command, id_argument, yes_option


@click.group("worktree")
def worktree_command() -> None:
    """Remove a fork's own directory, or bring it back."""


@command("remove")
@id_argument(required=True)
@yes_option
async def _remove(console: Console, name: str, yes: bool) -> None:
    """Snapshot a fork's worktree, and remove it."""
    branch = await console.find(name)
    removal = await plan_removal(console.catalog, branch)
    if removal.unsaved:
        console.confirm(
            ["No snapshot holds these files, so they cannot be brought back:", *removal.unsaved],
            "Delete them for good?",
            yes=yes,
        )
    kept = await remove_worktree(console.catalog, branch, removal)
    lines = [f"Removed {removal.path}. Resuming the fork brings it back."]
    lines += wording.commits_kept(kept)
    branches = {"git_branch": kept[0] if kept else None, "git_branches": kept}
    console.result({"path": removal.path, **branches, "lost": removal.unsaved}, lines)


@command("restore")
@id_argument(required=True)
async def _restore(console: Console, name: str) -> None:
    """Bring back a worktree that turnback removed."""
    branch = await console.find(name)
    if mend_note(console.catalog, branch):
        console.result(
            {"path": branch.cwd}, [f"Repaired turnback's record of the worktree {branch.cwd}."]
        )
        return
    if not await bring_back(console.catalog, branch):
        raise Refusal("This session has no worktree that turnback removed.")
    console.result({"path": branch.cwd}, [f"Restored {branch.cwd}."])


worktree_command.add_command(_remove)
worktree_command.add_command(_restore)
