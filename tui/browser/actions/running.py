"""New, resume, fork and edit: arming the composer, and seeing a run through."""

import os
import time
from functools import partial

from msgspec.structs import replace

from turnback.engine.agent.contract import Grants, RunSpec
from turnback.engine.forking.start import changes_beyond, start_fork
from turnback.engine.runs.resume import (
    OpenElsewhere,
    continuation,
    execute,
    lost_history,
    new_run,
    require_no_writer,
    resumed_run,
)
from turnback.engine.sessions.history import load_history
from turnback.storage.config import RunSettings
from turnback.storage.text import from_home, one_line
from turnback.storage.threads import reading
from turnback.storage.transcripts.entries import prompt_in
from turnback.storage.transcripts.model import Branch
from turnback.tui import wording
from turnback.tui.browser.actions.fork_files import ChoosingFiles
from turnback.tui.browser.actions.keeping import located
from turnback.tui.browser.active_runs import ActiveRun
from turnback.tui.browser.context import Context
from turnback.tui.browser.conversation.prompt_area import Intent
from turnback.tui.keys import first_of


async def arm(context: Context, intent: Intent) -> None:
    await (await context.prompt_area()).arm(intent)


async def new(context: Context) -> None:
    project = context.project
    cwd = project if project and os.path.isdir(project) else os.getcwd()
    if project and project != cwd:
        context.say(f"{from_home(project)} is gone, so this starts in the current directory.")
    await arm(context, _new_intent(context, cwd))


async def resume(context: Context) -> None:
    branch = context.branch
    try:
        require_no_writer(context.catalog, branch)
    except OpenElsewhere:
        context.say(
            "This session is open in another process, and a second writer would split it. Your "
            "prompt will go to a fork.",
            severity="warning",
        )
        await _arm_fork(context, branch.turns, "Fork this open session")
        return
    history = await load_history(context.catalog, branch)
    intent = resume_intent(context, branch)
    if going_on := continuation(history, intent.settings):
        intent = intent._replace(suggestion=going_on.prompt, settings=going_on.settings)
    warnings = [lost_history(history)]
    if not branch.worktree and not os.path.isdir(branch.cwd):
        warnings.append(f"{from_home(branch.cwd)} is gone, so sending will ask where it is now.")
    if any(warnings):
        context.say(*filter(None, warnings), severity="warning")
    await arm(context, intent)


async def fork(context: Context) -> None:
    await _arm_fork(context, context.turn_number, f"Fork after turn {context.turn_number}")


async def fork_worktree(context: Context) -> None:
    number = context.turn_number
    await _arm_fork(context, number, f"Fork into a worktree after turn {number}", worktree=True)


async def edit(context: Context) -> None:
    number = context.turn_number
    prompt = await prompt_of(context, context.branch, number)
    await _arm_fork(
        context,
        number - 1,
        f"Retry turn {number} in a fork",
        prompt,
    )


async def answer(context: Context) -> None:
    """The transcript goes to the run that is asking, so that the two cannot be confused."""
    asking = context.runs.waiting[0].run
    (await context.prompt_area()).focus_request()
    await context.go_to(asking.branch.id, asking.number)


async def interrupt(context: Context) -> None:
    if run := context.run_at_hand:
        run.interrupt()


async def prompt_of(context: Context, branch: Branch, number: int) -> str:
    turn = (await load_history(context.catalog, branch)).turn(number)
    return prompt_in(await reading(turn.entries))


def resume_intent(context: Context, branch: Branch) -> Intent:
    async def send(prompt: str, settings: RunSettings) -> bool:
        if (here := await located(context, branch)) is None:
            return False
        with context.busy("Resuming", cancellable=False):
            spec = await resumed_run(context.catalog, here, prompt, settings)
        await _launch(context, spec)
        return True

    mode = context.runs.grants.get(branch.id, Grants()).mode
    settings = replace(
        context.catalog.config.run,
        permission_mode=mode or context.catalog.config.run.permission_mode,
    )
    title = f"Resume “{one_line(branch.title, 40)}”{', as a fork' if branch.abandoned else ''}"
    return Intent(title, branch.cwd, settings, send, ("resume", branch.id), place=_place(branch))


def _place(branch: Branch) -> str:
    return f"its worktree; {first_of('adopt')} adopts its changes" if branch.worktree else ""


def _new_intent(context: Context, cwd: str) -> Intent:
    async def send(prompt: str, settings: RunSettings) -> bool:
        await _launch(context, new_run(cwd, prompt, settings))
        return True

    return Intent(
        f"New session in {from_home(cwd)}", cwd, context.catalog.config.run, send, ("new", cwd)
    )


async def _arm_fork(
    context: Context, after: int, title: str, text: str = "", *, worktree: bool = False
) -> None:
    branch, catalog = context.branch, context.catalog

    async def send(prompt: str, settings: RunSettings) -> bool:
        parent = await located(context, branch) if prompt or worktree else branch
        if parent is None:
            return False
        made = await start_fork(
            catalog, parent, after, ChoosingFiles(context, after), worktree=worktree
        )
        if made is None:
            return False
        if prompt:
            await _launch(context, await resumed_run(catalog, made, prompt, settings))
        else:
            await context.go_to(made.id)
        return True

    shared = "the same worktree" if branch.worktree else branch.cwd.rpartition("/")[2]
    intent = Intent(
        f"{title} · “{one_line(branch.title, 30)}”",
        branch.cwd,
        catalog.config.run,
        send,
        (title, branch.id),
        text,
        may_be_empty=not text,
        place="a new worktree" if worktree else f"{shared}, with the files as they are now",
    )
    await arm(context, intent)
    if not worktree:
        context.background(
            partial(_name_other_changes, context, branch, after), "others", alone=True
        )


async def _name_other_changes(context: Context, branch: Branch, after: int) -> None:
    others = await changes_beyond(context.catalog, branch, after)
    if others and (await context.prompt_area()).is_composing:
        apart = f"{first_of('fork_worktree')} gives a fork its own files."
        if after < branch.turns:
            apart = f"{first_of('rewind')} rewinds the files first, and {apart}"
        context.say(f"{others[0].text} {apart}", severity="warning")


async def _launch(context: Context, spec: RunSpec) -> None:
    runs, now = context.runs, time.time()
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
    run = runs.begin(context.catalog.branches.get(spec.session, stand_in), spec.prompt)
    # The composer's mode is the person's latest word, so it outranks one granted earlier.
    spec = replace(spec, grants=replace(runs.grants.get(spec.session, Grants()), mode=None))
    context.background(partial(_see_through, context, run, spec), "run")
    await context.go_to(spec.session, run.number)


async def _see_through(context: Context, run: ActiveRun, spec: RunSpec) -> None:
    runs, catalog, result = context.runs, context.catalog, None
    try:
        result = await execute(catalog, spec, run, run.stop)
    finally:
        runs.end(run)
        used = result is not None and (result.worked or result.status == "done")
        if context.is_open and not used and not spec.prompt.startswith("/"):
            await _give_back(context, spec)
    runs.grants[spec.session] = replace(
        result.grants, mode=result.grants.mode or spec.settings.permission_mode
    )
    told = [result.problem, *result.warnings]
    watching = context.selection.is_on(spec.session)
    if not result.problem and (result.status != "done" or not (watching or runs.waiting)):
        told.insert(
            0, f"“{one_line(run.title, 40)}”: {wording.STATUS[result.status][1] or 'done'}."
        )
    if any(told):
        context.say(*filter(None, told), severity="error" if result.problem else "information")
    await context.show_outcome()


async def _give_back(context: Context, spec: RunSpec) -> None:
    branch = context.catalog.branches.get(spec.session)
    intent = resume_intent(context, branch) if branch else _new_intent(context, spec.cwd)
    area = await context.prompt_area()
    await area.give_back(intent._replace(settings=spec.settings), spec.prompt)
