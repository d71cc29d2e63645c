"""Opening the ranking, on siblings or on two branches to compare."""

from turnback.engine.trials.ranking import Ranking
from turnback.engine.trials.siblings import Siblings, siblings_of
from turnback.tui.browser.actions.picking_winner import pick
from turnback.tui.browser.context import Context
from turnback.tui.browser.ranking_screen import CONVERSATION, RANKING, RankingScreen


async def rank(context: Context, siblings: Siblings | None = None) -> None:
    """Opens the ranking of these siblings, or of those that the selected session has."""
    siblings = siblings or siblings_of(context.catalog, context.branch, context.turn_number)
    await _show(context, Ranking(context.catalog, siblings, lambda: context.runs.activity), RANKING)


async def compare(context: Context) -> None:
    """Opens the selected session beside the marked one, or else beside its parent."""
    branch, catalog, marked = context.branch, context.catalog, context.marked
    other = catalog.find((marked if marked != branch.id else None) or branch.parent or "")
    with context.busy("Comparing"):
        ranking = await Ranking.of_chosen(catalog, [other, branch], lambda: context.runs.activity)
    await _show(context, ranking, CONVERSATION)


async def _show(context: Context, ranking: Ranking, tab: int) -> None:
    """Shows a ranking until it is closed, a row is opened, or a winner is adopted."""
    while chosen := await context.ask(RankingScreen(ranking, context.runs, tab)):
        if chosen.to == "read":
            await context.go_to(chosen.branch.id)
            return
        if await pick(context, chosen.branch, ranking):
            break
    await context.note_read(ranking.branches)
    await context.show_outcome()
