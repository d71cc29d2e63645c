"""Taking the person to a session that needs them, here or in the program that runs it."""

from turnback.storage import tmux
from turnback.storage.claude.whereabouts import Whereabouts, whereabouts
from turnback.storage.strings import one_line
from turnback.storage.threads import reading, writing
from turnback.tui import wording
from turnback.tui.browser.context import Context


async def answer(context: Context) -> None:
    """Goes to the next session that needs the person, here or in the tmux pane that runs it.

    A request of this app's own run comes first. The transcript goes to the session that asks, so
    that two cannot be confused.
    """
    if context.runs.waiting:
        asking = context.runs.waiting[0].run
        (await context.prompt_area()).focus_request()
        await context.go_to(asking.branch.id, asking.number)
        return
    context.app.clear_notifications()
    if (need := context.visit_next_need()) is None:
        return
    await context.go_to(need.branch.id, need.branch.turns, at_end=True)
    if (process := context.catalog.processes.get(need.branch.session)) is None:
        return
    place = await reading(whereabouts, process)
    if not await switch_to(place) and need.waits:
        wish = one_line(wording.wish(need), 300)
        context.say(f"It {wish}", f"Answer in the program that runs it: {place.text}.")


async def switch_to(place: Whereabouts) -> bool:
    """Switches tmux to the pane that runs a session. Returns whether that worked."""
    return place.pane is not None and await writing(tmux.switch_to, place.pane)
