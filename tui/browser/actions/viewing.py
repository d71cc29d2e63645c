"""Clearing the news, the demo, and quitting."""

from turnback.storage.strings import count
from turnback.tui.browser.context import Context
from turnback.tui.exits import WANTS_DEMO
from turnback.tui.screens.dialogs import Menu


async def mark_all_read(context: Context) -> None:
    """Marks all finished sessions as read. Those that wait for an answer stay listed."""
    await context.note_read([need.branch for need in context.needs if not need.waits])
    await context.show_outcome()


async def demo(context: Context) -> None:
    context.app.exit(WANTS_DEMO)


async def leave(context: Context) -> None:
    """Quits the app. If agents are running, it first asks whether to interrupt them."""
    runs = context.runs

    async def confirm_then_leave() -> None:
        title = f"{count(len(runs.by_branch), 'run')} still going"
        if await context.ask(Menu(title, ["Interrupt and quit", "Stay"], destructive=0)) == 0:
            with context.busy("Interrupting"):
                await runs.stop_all()
            context.app.exit()

    if runs.by_branch:
        context.background(confirm_then_leave, "leave", alone=True)
    else:
        context.app.exit()
