"""Marking a branch for compare, and looking after worktrees."""

from turnback.engine.forking.worktrees import bring_back, plan_removal, remove_worktree
from turnback.tui import wording
from turnback.tui.browser.context import Context
from turnback.tui.keys import way_to
from turnback.tui.screens.dialogs import Menu


async def mark(context: Context) -> None:
    """Marks the selected session as one side of a compare, or takes that mark off."""
    context.mark(None if context.marked == context.branch.id else context.branch.id)
    if context.marked:
        context.say(f"Marked. Go to another session, and press {way_to('compare')}.")


async def worktree(context: Context) -> None:
    """Brings back the selected fork's worktree if it was removed, and else offers to remove it."""
    branch, catalog = context.branch, context.catalog
    with context.busy("Looking at the worktree", cancellable=False):
        if await bring_back(catalog, branch):
            context.say(f"Restored {branch.cwd}.")
            return
        removal = await plan_removal(catalog, branch)
    told = [removal.path, "Its files are saved, and resuming the fork brings them back."]
    if removal.unsaved:
        told += ["", "No snapshot holds these files, so they will be lost:", *removal.unsaved]
    question = Menu("Remove this worktree?", ["Remove it", "Keep it"], told, destructive=0)
    if await context.ask(question) == 0:
        with context.busy("Removing", cancellable=False):
            kept = await remove_worktree(catalog, branch, removal)
        context.say("Removed the worktree.", *wording.commits_kept(kept))
