"""Picking the winner of a ranking: adopt it, go on with it, and discard the others."""

import asyncio
from dataclasses import dataclass, field
from functools import partial

from turnback.engine.operations.adopt import plan_adopt
from turnback.engine.operations.flow import MakePlan, Option, Outcome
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
from turnback.tui.screens.winner_preview import Note, WinnerPreview


async def pick(context: Context, branch: Branch, ranking: Ranking | None = None) -> bool:
    """Adopts a fork as the winner among its siblings, or among those of the `ranking` on screen.

    Returns False if the person backed out.
    """
    catalog = context.catalog
    ranking = ranking or Ranking(catalog, siblings_of(catalog, branch))
    others = winner.discardable(ranking, branch)
    with context.busy("Looking at the others"):
        await ranking.load()
        note = Note(await reading(winner.note_on, branch, ranking))
        lost = await winner.lost_by_discarding(catalog, others)
    picking = _Picking(context, branch, note, others, lost)
    outcome = await operate(
        context,
        branch,
        f"Adopt “{branch.title}”",
        *picking.options(are_siblings=ranking.are_siblings),
        preview=partial(WinnerPreview, note),
    )
    if not (outcome and outcome.plan):
        return False
    if outcome.fork:
        await context.show_outcome()
        await context.go_to(outcome.fork.id)
        await tell(context, outcome.plan, f"{keys.first_of('put_away')} and then ", *picking.told)
        await arm(context, resume_intent(context, outcome.fork))
    else:
        await context.go_to(branch.id)
    return True


@dataclass
class _Picking:
    """The ways to adopt one winner, which the preview offers."""

    context: Context
    branch: Branch
    note: Note
    others: list[Branch]  # its rivals that can be discarded
    lost: list[str]  # the paths in their worktrees that no snapshot holds
    told: list[str] = field(default_factory=list)  # what to say of the discarding, once it is done

    def options(self, *, are_siblings: bool) -> list[Option]:
        """The options in the preview's order. The first is the default, and it destroys nothing."""
        adopt = partial(plan_adopt, self.context.catalog, self.branch)
        only_files = Option(
            "Only its files",
            partial(adopt, as_winner=are_siblings),
            "The conversation stays where it is.",
        )
        going_on = self._ways_to_go_on(partial(adopt, as_winner=True))
        if not are_siblings:  # two that were only compared need not be rivals
            return [only_files, *going_on]
        if not self.lost:
            going_on.reverse()
        return [*going_on, only_files]

    def _ways_to_go_on(self, make: MakePlan) -> list[Option]:
        """The options that carry the conversation on: keeping the others, then discarding them."""
        about = "Its changes go into your project, and its conversation goes on there."
        keep = partial(self._go_on, [])
        if not self.others:
            return [Option("Adopt and continue", make, about, act=keep)]
        discard = partial(self._go_on, self.others)
        about_discarding = f"{about} {_about_discarding(self.context, self.others, self.lost)}"
        return [
            Option("Adopt, keep the others", make, about, act=keep),
            Option("Adopt, discard the others", make, about_discarding, act=discard),
        ]

    async def _go_on(self, discarding: list[Branch], plan: Plan | None) -> Outcome:
        """Applies the plan, carries the conversation into the project, and discards these forks."""
        context = self.context
        with context.busy("Adopting", cancellable=False):
            outcome = await winner.adopt_and_continue(
                context.catalog, self.branch, plan, self.note.text
            )
            self.told = await _discard(context, discarding, self.lost)
        return outcome


def _about_discarding(context: Context, others: list[Branch], lost: list[str]) -> str:
    """Says which forks would be discarded, and what that would stop or destroy."""
    titles = some([f"“{one_line(other.title, 24)}”" for other in others], 3)
    told = f"It discards {titles}, which the ranking can bring back."
    if running := sum(other.id in context.runs.by_branch for other in others):
        told += f" That stops {count(running, 'run')}."
    if lost:
        told += f" No snapshot holds their {some(lost)}, which will be lost."
    return told


async def _discard(context: Context, others: list[Branch], lost: list[str]) -> list[str]:
    """Stops and discards each fork that can be, and returns the lines that say how it went."""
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
    discarded = f"Discarded {count(done, 'other fork')}; {keys.way_to('rank')} still shows all."
    return [discarded, *told] if done else told
