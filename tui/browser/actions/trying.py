"""Starting attempts, and the board that ranks them."""

import re
from functools import partial

from msgspec.structs import replace

from turnback.engine.agent.contract import RunResult
from turnback.engine.runs.choices import keep_settings, settings_for
from turnback.engine.trials.attempts import (
    Entrant,
    Trial,
    fork_attempts,
    next_number,
    run_attempts,
)
from turnback.engine.trials.board import Siblings, attempt_of, siblings_of
from turnback.engine.trials.memory import remember_command, remembered_command
from turnback.storage.config import RunSettings
from turnback.storage.strings import count, one_line
from turnback.storage.threads import reading, writing
from turnback.storage.transcripts.model import Branch
from turnback.tui.browser.actions.fork_files import ChoosingFiles
from turnback.tui.browser.actions.keeping import located
from turnback.tui.browser.actions.running import arm, prompt_of
from turnback.tui.browser.actions.winning import pick
from turnback.tui.browser.active_runs import ActiveRun, ActiveRuns
from turnback.tui.browser.context import Context
from turnback.tui.browser.conversation.intent import Intent
from turnback.tui.browser.conversation.request_panel import RequestPanel
from turnback.tui.keys import first_of
from turnback.tui.screens.board import Board
from turnback.tui.screens.board_state import BoardState
from turnback.tui.screens.trial_form import TrialForm

_BETWEEN_PROMPTS = re.compile(r"^---+ *$", re.MULTILINE)


async def attempts(context: Context) -> None:
    """With no prompt, the selected turn itself is tried again."""
    branch, number, catalog = context.branch, context.turn_number, context.catalog

    async def send(text: str, settings: RunSettings) -> bool:
        prompts = tuple(filter(None, map(str.strip, _BETWEEN_PROMPTS.split(text))))
        after = number if prompts else number - 1
        prompts = prompts or (await prompt_of(context, branch, number),)
        if (parent := await located(context, branch)) is None:
            return False
        usual = catalog.config.attempts
        check = await reading(remembered_command, catalog, parent)
        trial = Trial(prompts, settings, 1, usual.at_once, (), usual.total_budget_usd, check)
        title = f"Attempts after turn {after}" if after else "Attempts from the start"
        form = TrialForm(title, trial, next_number(catalog, parent), usual.count)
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


async def board(context: Context) -> None:
    await _show(context, siblings_of(context.catalog, context.branch, context.turn_number))


async def _start(context: Context, parent: Branch, after: int, trial: Trial) -> bool:
    catalog = context.catalog
    if trial.check:
        await writing(remember_command, catalog, parent, trial.check)
    forks = await fork_attempts(catalog, parent, after, trial, ChoosingFiles(context, after))
    if not forks:
        return False
    for fork in forks:  # the model may differ for each, and is kept when it runs
        await writing(keep_settings, catalog, fork.session, replace(trial.settings, model=None))
    runs = {
        fork.id: context.runs.begin(fork, prompt)
        for fork, (prompt, _) in zip(forks, trial.runs, strict=True)
    }
    for run in runs.values():
        run.title = run.branch.title  # a request must say which of them asks
        run.report("queued")
    context.background(partial(_see_through, context, trial, runs), "run")
    await context.show_outcome()
    context.enqueue(partial(_show, context, Siblings(tuple(runs), after)), "board")
    return True


async def _see_through(context: Context, trial: Trial, runs: dict[str, ActiveRun]) -> None:
    def ended(result: RunResult) -> None:
        run = runs[result.id]
        context.runs.end(run)
        if context.is_open and (told := [*filter(None, [result.problem]), *result.warnings]):
            context.say(f"“{one_line(run.title, 40)}”:", *told, severity="warning")

    entrants = [Entrant(run.branch, run, run.stop) for run in runs.values()]
    await run_attempts(context.catalog, trial, entrants, ended)
    await context.show_outcome()
    if not any(isinstance(screen, Board) for screen in context.app.screen_stack):
        context.say(f"The attempts have ended. {first_of('board')} on one of them ranks them.")


async def _show(context: Context, siblings: Siblings) -> None:
    state = BoardState(context.catalog, siblings, lambda: context.runs.activity)
    after = siblings.shared_turns
    are_attempts = all(attempt_of(context.catalog, row.branch) for row in state.standings)
    title = count(len(siblings.ids), "attempt" if are_attempts else "way")
    title += f" {f'after turn {after}' if after else 'from the start'}"
    while chosen := await context.ask(Board(state, _Runs(context.runs), f"{title}, best first")):
        if chosen.to == "read":
            await context.go_to(chosen.branch.id)
            return
        if await pick(context, chosen.branch, state):
            return
    await context.show_outcome()


class _Runs:
    """The board hides the main screen's requests, so it has a panel of its own for them."""

    def __init__(self, runs: ActiveRuns) -> None:
        self._runs, self.panel = runs, RequestPanel()

    async def show_requests(self) -> None:
        if waiting := self._runs.waiting:
            await self.panel.show(waiting[0], len(waiting) - 1)
        elif self.panel.display:
            self.panel.hide()

    def focus_request(self) -> None:
        self.panel.take_focus()

    def answer(self, index: int) -> None:
        self.panel.action_pick(index)

    def stop(self, branch_id: str) -> None:
        if run := self._runs.by_branch.get(branch_id):
            run.interrupt()
