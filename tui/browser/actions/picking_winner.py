"""Picking the winner of a ranking: adopt it, go on with it, and discard the others."""

import asyncio
from functools import partial

from turnback.engine.operations.adopt import plan_adopt
from turnback.engine.operations.flow import Option, Outcome
from turnback.engine.trials import winner
from turnback.engine.trials.ranking import Ranking
from turnback.engine.trials.siblings import siblings_of
from turnback.storage.errors import Failure, explain
from turnback.storage.strings import count, one_line, some
from turnback.storage.threads import reading
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.plan import Plan
from turnback.tui import keys, wording
from turnback.tui.browser.actions.operating import operate, tell
from turnback.tui.browser.actions.running import arm
from turnback.tui.browser.actions.talking import resume_intent
from turnback.tui.browser.context import Context
from turnback.tui.screens.note_editor import NoteEditor

_ABOUT_THE_NOTE = "It goes to the model with your next prompt. Empty it to send none."


async def pick(context: Context, branch: Branch, ranking: Ranking | None = None) -> bool:
    """False if the person backed out. `ranking` is the one that they came from."""
    catalog = context.catalog
    ranking = ranking or Ranking(catalog, siblings_of(catalog, branch))
    others = winner.discardable(ranking, branch)
    with context.busy("Looking at the others"):
        await ranking.load()
        note = await reading(winner.note_on, branch, ranking)
        lost = await winner.lost_by_discarding(catalog, others)
    told: list[str] = []

    async def go_on(discarding: list[Branch], plan: Plan | None) -> Outcome:
        nonlocal note
        if (
            edited := await context.ask(
                NoteEditor(note, "Tell it what else was tried", [_ABOUT_THE_NOTE])
            )
            if note
            else ""
        ) is None:
            return Outcome(None)
        note = edited
        with context.busy("Adopting", cancellable=False):
            outcome = await winner.adopt_and_continue(catalog, branch, plan, note)
            told.extend(await _discard(context, discarding, lost))
        return outcome

    make = partial(plan_adopt, catalog, branch, as_winner=True)
    goes_on = "Its changes go into your project, and its conversation goes on there."
    options = [Option("Go on with it", make, goes_on, act=partial(go_on, []))]
    if others:
        about = f"{goes_on} {_about_discarding(context, others, lost)}"
        both = Option("Go on, discard the others", make, about, act=partial(go_on, others))
        options = [both, options[0]._replace(label="Go on, keep the others")]
    files_only = partial(plan_adopt, catalog, branch, as_winner=ranking.are_siblings)
    options.append(Option("Only its files", files_only, "The conversation stays where it is."))
    if not ranking.are_siblings:  # two that were only compared need not be rivals
        options.reverse()
    outcome = await operate(context, branch, f"Adopt “{branch.title}”", *options)
    if outcome and outcome.plan and outcome.fork:
        await context.show_outcome()
        await context.go_to(outcome.fork.id)
        await tell(context, outcome.plan, f"{keys.first_of('put_away')} and then ", *told)
        await arm(context, resume_intent(context, outcome.fork))
    elif outcome and outcome.plan:
        await context.go_to(branch.id)
    return bool(outcome and outcome.plan)


def _about_discarding(context: Context, others: list[Branch], lost: list[str]) -> str:
    titles = some([f"“{one_line(other.title, 24)}”" for other in others], 3)
    told = f"It discards {titles}, which the ranking can bring back."
    if running := sum(other.id in context.runs.by_branch for other in others):
        told += f" That stops {count(running, 'run')}."
    if lost:
        told += f" No snapshot holds their {some(lost)}, which goes for good."
    return told


async def _discard(context: Context, others: list[Branch], lost: list[str]) -> list[str]:
    runs = [run for other in others if (run := context.runs.by_branch.get(other.id))]
    for run in runs:
        run.interrupt()
    await asyncio.gather(*(run.ended.wait() for run in runs))
    done, told = 0, []
    for other in others:
        try:
            told += wording.commits_kept(await winner.discard(context.catalog, other, lost))
            done += 1
        except (Failure, OSError) as error:
            told.append(f"“{one_line(other.title, 30)}” stays. {explain(error)}")
    discarded = f"Discarded {count(done, 'other')}; {keys.way_to('rank')} still shows all."
    return [discarded, *told] if done else told
