"""The `adopt` command, which takes a fork's files, and with --continue its conversation too."""

from typing import Any

import click

from turnback.engine.operations.adopt import plan_adopt
from turnback.engine.operations.flow import Outcome
from turnback.engine.trials import winner
from turnback.engine.trials.ranking import FORK_POINT, Ranking
from turnback.engine.trials.siblings import siblings_of
from turnback.storage.errors import BadRequest, Failure, explain
from turnback.storage.notices import Kind, Notice
from turnback.storage.threads import reading
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.plan import Choice, Plan
from turnback.tui import wording
from turnback.tui.commands.frame import Console, command, id_argument
from turnback.tui.commands.planning import NO_CHANGE, hunk_option, plan_and_apply, plan_flags


@command("adopt", on_error=NO_CHANGE)
@id_argument(required=True)
@plan_flags
@hunk_option
@click.option(
    "--instead/--beside",
    default=None,
    help="Replace the related forks that were adopted before, or keep them. Default: replace the "
    "attempts that started with this one, and with --continue every fork that it does not "
    "build on.",
)
@click.option(
    "--continue",
    "goes_on",
    is_flag=True,
    help="Also continue its conversation in the project itself, as a new fork.",
)
@click.option("--note", default="", metavar="TEXT", help="With --continue: tell the model this.")
@click.option(
    "--note-others",
    is_flag=True,
    help="With --continue: tell the model what the other attempts tried, and how they did.",
)
@click.option(
    "--discard-others",
    is_flag=True,
    help="With --continue: remove the other attempts' worktrees. `worktree restore` brings one "
    "back.",
)
async def adopt_command(
    console: Console,
    name: str,
    instead: bool | None,
    goes_on: bool,
    note: str,
    note_others: bool,
    discard_others: bool,
    **flags: Any,
) -> None:
    """Bring a fork's file changes into the project itself."""
    if not goes_on and (note or note_others or discard_others):
        raise BadRequest("--note, --note-others and --discard-others go with --continue.")
    branch, catalog = await console.find(name), console.catalog
    others: list[Branch] = []  # the siblings to discard
    lost: list[str] = []  # their files that no snapshot holds
    if discard_others:
        others = winner.discardable(Ranking(catalog, siblings_of(catalog, branch)), branch)
        lost = await winner.lost_by_discarding(catalog, others)

    async def make(choice: Choice) -> Plan:
        plan = await plan_adopt(catalog, branch, choice, instead=instead, as_winner=goes_on)
        return plan.with_notices(Kind.LOST_BY_DISCARDING.about(*lost)) if lost else plan

    async def adopt_as_winner(plan: Plan | None) -> Outcome:
        assert plan
        notes = [note, await _note_on_others(console, branch) if note_others else ""]
        outcome = await winner.adopt_and_continue(
            catalog, branch, plan, "\n\n".join(filter(None, notes))
        )
        notices = [await _discard(console, other, lost) for other in others]
        return outcome._replace(plan=plan.with_notices(*notices))

    await plan_and_apply(console, branch, make, adopt_as_winner if goes_on else None, **flags)


async def _note_on_others(console: Console, branch: Branch) -> str:
    """Write the note that tells the model what a fork's siblings tried, and how they did.

    Checks that are still due are run first, so that the note has their results.
    """
    ranking = Ranking(console.catalog, siblings_of(console.catalog, branch))
    await ranking.load()
    await ranking.check_due(console.progress, but=FORK_POINT)
    return await reading(winner.note_on, branch, ranking)


async def _discard(console: Console, branch: Branch, may_lose: list[str]) -> Notice:
    """Put a losing attempt's worktree away, and return a notice of whether that worked.

    A failure is only a notice, since the winner is adopted already. `may_lose` names the files
    without a snapshot that the person agreed to lose.
    """
    try:
        kept = await winner.discard(console.catalog, branch, may_lose)
    except (Failure, OSError) as error:
        return Kind.NOT_DISCARDED.about(title=branch.title, why=explain(error))
    console.warn(*wording.commits_kept(kept))
    return Kind.DISCARDED.about(title=branch.title, id=branch.id[:8])
