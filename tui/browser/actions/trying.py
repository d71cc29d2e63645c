"""Starting attempts."""

import re
from functools import partial

from msgspec.structs import replace

from turnback.engine.agent.contract import RunResult
from turnback.engine.forking.start import starts_for
from turnback.engine.runs.model_and_mode import keep_settings, settings_for
from turnback.engine.trials.attempts import (
    Batch,
    Entrant,
    fork_attempts,
    next_number,
    run_attempts,
)
from turnback.engine.trials.check_command import remembered_command
from turnback.engine.trials.siblings import Siblings
from turnback.storage.config import RunSettings
from turnback.storage.strings import one_line
from turnback.storage.threads import reading, writing
from turnback.storage.transcripts.model import Branch
from turnback.tui.browser.actions.fork_files import ChosenFiles
from turnback.tui.browser.actions.managing import located
from turnback.tui.browser.actions.ranking import rank
from turnback.tui.browser.actions.running import arm, prompt_of
from turnback.tui.browser.active_runs import ActiveRun
from turnback.tui.browser.context import Context
from turnback.tui.browser.conversation.intent import Intent
from turnback.tui.browser.ranking_screen import RankingScreen
from turnback.tui.keys import first_of, way_to
from turnback.tui.screens.attempts_form import AttemptsForm, Order

_BETWEEN_PROMPTS = re.compile(r"^---+ *$", re.MULTILINE)


async def attempts(context: Context) -> None:
    """Opens the composer for the prompts of attempts. With none, the turn itself is retried."""
    branch, number, catalog = context.branch, context.turn_number, context.catalog

    async def send(text: str, settings: RunSettings) -> bool:
        prompts = tuple(filter(None, map(str.strip, _BETWEEN_PROMPTS.split(text))))
        after = number if prompts else number - 1
        prompts = prompts or (await prompt_of(context, branch, number),)
        if (parent := await located(context, branch)) is None:
            return False
        usual = catalog.config.attempts
        check = await reading(remembered_command, catalog, parent)
        batch = Batch(prompts, settings, 1, usual.at_once, (), usual.total_budget_usd, check)
        with context.busy("Looking at the files"):
            start = await starts_for(catalog, parent, after)
        form = AttemptsForm(batch, start, after, next_number(catalog, parent), usual.count)
        chosen = await context.ask(form)
        return chosen is not None and await _start(context, parent, after, chosen)

    intent = Intent(
        f"Try several ways after turn {number} · “{one_line(branch.title, 30)}”",
        branch.cwd,
        settings_for(catalog, branch.session),
        send,
        ("attempts", branch.id),
        may_be_empty=True,
        hint=f"Type a prompt, or {first_of('send')} to retry turn {number}. --- starts another.",
        place="worktrees; next: how many, and the check",
    )
    await arm(context, intent)


async def _start(context: Context, parent: Branch, after: int, order: Order) -> bool:
    """Makes a worktree for each attempt, starts them all, and opens their ranking."""
    catalog, batch = context.catalog, order.batch
    forks = await fork_attempts(catalog, parent, after, batch, ChosenFiles(context, order.files))
    if not forks:
        return False
    for fork in forks:  # the model may differ for each, and is kept when it runs
        await writing(keep_settings, catalog, fork.session, replace(batch.settings, model=None))
    runs = {
        fork.id: context.runs.begin(fork, prompt)
        for fork, (prompt, _) in zip(forks, batch.runs, strict=True)
    }
    for run in runs.values():
        run.title = run.branch.title  # a request must say which of them asks
        run.report("queued")
    context.background(partial(_see_through, context, batch, runs), "run")
    await context.show_outcome()
    context.enqueue(partial(rank, context, Siblings(tuple(runs), after)), "rank")
    return True


async def _see_through(context: Context, batch: Batch, runs: dict[str, ActiveRun]) -> None:
    """Runs the attempts to their end, and tells of each one's problems as it ends."""

    def ended(result: RunResult) -> None:
        run = runs[result.id]
        context.runs.end(run)
        if context.is_open and (told := [*filter(None, [result.problem]), *result.warnings]):
            context.say(f"“{one_line(run.title, 40)}”:", *told, severity="warning")

    entrants = [Entrant(run.branch, run, run.stop) for run in runs.values()]
    await run_attempts(context.catalog, batch, entrants, ended)
    await context.show_outcome()
    if not any(isinstance(screen, RankingScreen) for screen in context.app.screen_stack):
        context.say(f"The attempts have ended. {way_to('rank')} on one of them ranks them.")
