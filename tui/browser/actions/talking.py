"""Going on with a branch, prompt after prompt, and seeing each run through."""

import time
from functools import partial

from msgspec.structs import replace

from turnback.engine.agent.contract import RunResult, RunSpec
from turnback.engine.runs.conversation import Conversation
from turnback.engine.runs.model_and_mode import keep_settings, settings_for
from turnback.engine.runs.resume import continuation, new_run, resumed_run
from turnback.engine.sessions.history import History, load_history
from turnback.storage.config import RunSettings
from turnback.storage.strings import from_home, one_line
from turnback.storage.threads import writing
from turnback.storage.transcripts.model import STOPPED, Branch
from turnback.tui import wording
from turnback.tui.browser.actions.managing import located
from turnback.tui.browser.active_runs import ActiveRun
from turnback.tui.browser.context import Context
from turnback.tui.browser.conversation.intent import Intent
from turnback.tui.keys import first_of

_CLEARED = "This is a new session. The last one stays in the list."


def new_intent(context: Context, cwd: str, other: str = "") -> Intent:
    """Aims the composer at a new session in `cwd`. A key switches to the `other` directory."""

    async def send(prompt: str, settings: RunSettings) -> bool:
        await launch(context, new_run(cwd, prompt, settings))
        return True

    return Intent(
        f"New session in {from_home(cwd)}",
        cwd,
        context.catalog.config.run,
        send,
        ("new", cwd),
        other_directory=other,
        switch=partial(new_intent, context, other, cwd) if other else None,
    )


def resume_intent(context: Context, branch: Branch, history: History | None = None) -> Intent:
    """Aims the composer at a branch. Given the history of a stopped run, it suggests going on."""

    async def send(prompt: str, settings: RunSettings) -> bool:
        here = context.catalog.branches.get(branch.id, branch)
        if (found := await located(context, here)) is None:
            return False
        with context.busy("Resuming", cancellable=False):
            spec = await resumed_run(context.catalog, found, prompt, settings)
        await launch(context, spec)
        return True

    settings = settings_for(context.catalog, branch.session)
    going_on = continuation(history, settings) if history else None
    title = f"Resume “{one_line(branch.title, 40)}”{', as a fork' if branch.abandoned else ''}"
    is_begun = branch.turns or branch.status == "running"
    return Intent(
        title if is_begun else f"First prompt, in {from_home(branch.cwd)}",
        branch.cwd,
        going_on.settings if going_on else settings,
        send,
        ("resume", branch.id),
        suggestion=going_on.prompt if going_on else "",
        place=f"its worktree; {first_of('adopt')} adopts its changes" if branch.worktree else "",
        session="" if branch.abandoned else branch.session,
    )


async def launch(context: Context, spec: RunSpec) -> None:
    """Starts the run for the prompt that the composer is sending, and goes to its turn."""
    area = await context.prompt_area()
    if spec.settings != settings_for(context.catalog, spec.session):
        await writing(keep_settings, context.catalog, spec.session, spec.settings)
    is_first = spec.session not in context.runs.conversations
    run, intent = _begin(context, spec)
    is_watched, selection = area.began_run(intent), context.selection
    # From a branch's last turn the view follows by itself, and a queued prompt moves no cursor.
    is_at_end = selection.is_on(spec.session) and selection.turn == run.number - 1
    if is_first or (is_watched and (not is_at_end or run.branch.status in STOPPED)):
        await context.go_to(spec.session, run.number)


def _begin(context: Context, spec: RunSpec) -> tuple[ActiveRun, Intent]:
    """Starts a run in the background. Returns it, and the intent for the prompts that follow."""
    now, runs = time.time(), context.runs
    stand_in = Branch(
        id=spec.session,
        session=spec.session,
        file="",
        title=one_line(spec.prompt),
        cwd=spec.cwd,
        parent=None,
        shared_turns=0,
        turns=0,
        status="running",
        started=now,
        updated=now,
    )
    if spec.session not in runs.conversations:
        runs.conversations[spec.session] = Conversation(context.catalog, partial(_wake, context))
    run = runs.begin(context.catalog.branches.get(spec.session, stand_in), spec.prompt)
    intent = resume_intent(context, replace(run.branch, title=run.title))
    context.background(partial(_see_through, context, run, spec, intent), "run")
    return run, intent


def _wake(context: Context, spec: RunSpec) -> None:
    """Shows a turn that a session began by itself, as when its background task ends."""
    if context.is_open and spec.session not in context.runs.by_branch:
        _begin(context, spec)


async def _see_through(context: Context, run: ActiveRun, spec: RunSpec, intent: Intent) -> None:
    """Runs a prompt to its end, and then brings the composer and the panes up to date."""
    runs, result = context.runs, RunResult(spec.session, spec.cwd, "error")
    area = await context.prompt_area()
    try:
        result = await runs.conversations[spec.session].send(spec, run, run.stop)
    finally:
        runs.conversations[result.id] = runs.conversations.pop(spec.session)
        area.hold_prompts(intent)  # until the composer knows what the run has changed
        runs.end(run)
        if context.is_open:
            await _go_on(context, run, spec, intent, result)
    if context.is_open:
        _tell(context, run, result)
        await context.show_outcome()
        await runs.close_spare_clients()


async def _go_on(
    context: Context, run: ActiveRun, spec: RunSpec, before: Intent, result: RunResult
) -> None:
    """Readies the composer for the next prompt after a run, and shows a command's output."""
    area, is_done = await context.prompt_area(), result.status == "done"
    now = await _intent_after(context, spec, result)
    if result.id != spec.session:
        if context.selection.is_on(spec.session):
            await context.go_to(result.id)
        await area.show_output(before, spec.prompt, _CLEARED)
    elif is_done and not result.worked and result.reply:
        await area.show_output(before, spec.prompt, _with_advice(context, spec, result.reply))
    if is_done and not run.stop.is_set():
        await area.ended_run(before, now, unsent=None)
    else:  # the queue comes back to the composer, and so does a prompt that did no work
        await area.ended_run(before, now, unsent="" if result.worked else spec.prompt)


async def _intent_after(context: Context, spec: RunSpec, result: RunResult) -> Intent:
    """What the next prompt does after a run: resume its session, or start anew if it made none."""
    branch = context.catalog.branches.get(result.id)
    if branch is None:
        return new_intent(context, spec.cwd)._replace(settings=spec.settings)
    if result.status in ("max_turns", "budget"):
        return resume_intent(context, branch, await load_history(context.catalog, branch))
    return resume_intent(context, branch)


def _with_advice(context: Context, spec: RunSpec, output: str) -> str:
    """A slash command's output, with a way out if that command needs claude's own screen."""
    offered = context.runs.conversations[spec.session].offered
    name = spec.prompt.split()[0].removeprefix("/") if spec.prompt else ""
    if not offered or any(command.name == name for command in offered.commands):
        return output
    way = f"{first_of('put_away')}, then {first_of('resume_in_claude')}"
    return f"{output}\nPress {way} to go on in your own claude, where it may work."


def _tell(context: Context, run: ActiveRun, result: RunResult) -> None:
    """Says how a run ended, unless it simply finished without a warning."""
    told = [result.problem, *result.warnings]
    if not result.problem and result.status != "done":
        told.insert(0, f"“{one_line(run.title, 40)}”: {wording.STATUS[result.status][1]}.")
    if any(told):
        context.say(*filter(None, told), severity="error" if result.problem else "information")
