"""Archiving sessions, and bringing them or their earlier copies back."""

from turnback.engine.sessions.archive import expiring, keep, origin_notes, put_back
from turnback.engine.sessions.archive_copies import list_copies, restore_copy
from turnback.storage.errors import Refusal
from turnback.storage.strings import count, one_line
from turnback.storage.threads import reading
from turnback.storage.transcripts.model import Branch
from turnback.tui.browser.context import Context
from turnback.tui.screens.dialogs import Menu


async def archive(context: Context) -> None:
    await _archive_all(context, [context.branch])


async def archive_expiring(context: Context) -> None:
    due = await reading(expiring, context.catalog, context.clock())
    await _archive_all(context, [context.catalog.find(name) for name in due])


async def restore(context: Context) -> None:
    """Puts the selected archived session back in Claude's folder, asking first if in doubt."""
    catalog, branch = context.catalog, context.branch
    notes = await reading(origin_notes, catalog, branch)
    if (
        notes
        and await context.ask(Menu("Put it back here?", ["Put it back", "Cancel"], notes)) != 0
    ):
        return
    with context.busy("Putting it back", cancellable=False):
        branch = await put_back(catalog, branch, from_any_folder=True)
    await context.show_outcome()
    context.say(f"Claude has “{one_line(branch.title, 40)}” again, and the archive keeps its copy.")


async def choose_copy(context: Context) -> None:
    """Lists the archive's copies of the selected session, and puts back the chosen one."""
    catalog, branch = context.catalog, context.branch
    with context.busy("Reading the archive"):
        copies = await reading(list_copies, catalog, branch)
    if not copies:
        raise Refusal("The archive has no copy of this session. Archive it first.")
    told = [
        "The copy that you choose replaces Claude's file, which is archived first.",
        *await reading(origin_notes, catalog, branch),
    ]
    chosen = await context.ask(Menu("Put back a copy", [copy.summary for copy in copies], told))
    if chosen is not None:
        with context.busy("Restoring", cancellable=False):
            await restore_copy(catalog, branch, copies[chosen].number)
        await context.show_outcome()
        context.say("Restored. The archive keeps what it replaced.")


async def _archive_all(context: Context, branches: list[Branch]) -> None:
    """Archives these sessions, and says how many that were, with their ancestors."""
    with context.busy("Archiving") as progress:
        kept, warnings = await keep(context.catalog, branches, progress)
    await context.show_outcome()
    told = f"Archived {count(len(kept), 'session')}, with subagents and checkpoints."
    context.say(
        f"{told} That includes the sessions that it was forked from."
        if len(kept) > len(branches)
        else told
    )
    if warnings:
        context.say(*warnings, severity="warning")
