"""New, resume, fork and edit: arming the composer, and seeing a run through."""

import asyncio
import os
import time
from functools import partial

from msgspec.structs import replace

from turnback.engine.agent.contract import Grants, RunSpec
from turnback.engine.files.drift import drift_since
from turnback.engine.files.states import Files
from turnback.engine.forking.start import files_for_worktree, fork_into_worktree
from turnback.engine.operations.adopt import changes_beyond
from turnback.engine.runs.resume import (
    OpenElsewhere,
    continuation,
    execute,
    lost_history,
    new_run,
    require_closed,
    resumed_run,
)
from turnback.engine.sessions.fork import make_fork
from turnback.engine.sessions.history import load_history
from turnback.storage.config import RunSettings
from turnback.storage.text import from_home, one_line
from turnback.storage.transcripts.entries import prompt_in
from turnback.storage.transcripts.model import Branch
from turnback.tui import wording
from turnback.tui.browser.actions.keeping import located
from turnback.tui.browser.active_runs import LiveRun
from turnback.tui.browser.conversation.prompt_area import Intent, arm, desk_of
from turnback.tui.browser.screen import Browser
from turnback.tui.keys import first_of
from turnback.tui.screens.dialogs import Menu


async def new(browser: Browser) -> None:
    project = browser.sessions.project
    cwd = project if project and os.path.isdir(project) else os.getcwd()
    if project and project != cwd:
        browser.say(f"{from_home(project)} is gone, so this starts in the current directory.")
    await arm(browser, _new_intent(browser, cwd))


async def resume(browser: Browser) -> None:
    branch = browser.branch
    try:
        require_closed(browser.catalog, branch)
    except OpenElsewhere:
        browser.say(
            "This session is open in another process, and a second writer would split it. Your "
            "prompt will go to a fork.",
            severity="warning",
        )
        await _arm_fork(browser, branch.turns, "Fork this open session")
        return
    history = await load_history(browser.catalog, branch)
    intent = resume_intent(browser, branch)
    if going_on := continuation(history, intent.settings):
        intent = intent._replace(suggestion=going_on.prompt, settings=going_on.settings)
    warnings = [lost_history(history)]
    if not branch.worktree and not os.path.isdir(branch.cwd):
        warnings.append(f"{from_home(branch.cwd)} is gone, so sending will ask where it is now.")
    if any(warnings):
        browser.say(*filter(None, warnings), severity="warning")
    await arm(browser, intent)


async def fork(browser: Browser) -> None:
    await _arm_fork(browser, browser.turn_number, f"Fork after turn {browser.turn_number}")


async def fork_worktree(browser: Browser) -> None:
    number = browser.turn_number
    await _arm_fork(browser, number, f"Fork into a worktree after turn {number}", worktree=True)


async def edit(browser: Browser) -> None:
    number = browser.turn_number
    prompt = await prompt_of(browser, browser.branch, number)
    await _arm_fork(
        browser,
        number - 1,
        f"Retry turn {number} in a fork",
        prompt,
    )


async def answer(browser: Browser) -> None:
    """The transcript goes to the run that is asking, so that the two cannot be confused."""
    asking = browser.runs.waiting[0].run
    browser.set_focus((await desk_of(browser)).requests.choices)
    await browser.follower.go_to(asking.branch.id, asking.number)


async def interrupt(browser: Browser) -> None:
    if run := browser.run_at_hand:
        run.stop.set()
        run.report("stopping")


async def prompt_of(browser: Browser, branch: Branch, number: int) -> str:
    turn = (await load_history(browser.catalog, branch)).turn(number)
    return prompt_in(await asyncio.to_thread(turn.entries))


def resume_intent(browser: Browser, branch: Branch) -> Intent:
    async def send(prompt: str, settings: RunSettings) -> bool:
        if (here := await located(browser, branch)) is None:
            return False
        with browser.busy("Resuming", cancellable=False):
            spec = await resumed_run(browser.catalog, here, prompt, settings)
        await _launch(browser, spec)
        return True

    mode = browser.runs.grants.get(branch.id, Grants()).mode
    settings = replace(
        browser.catalog.config.run,
        permission_mode=mode or browser.catalog.config.run.permission_mode,
    )
    title = f"Resume “{one_line(branch.title, 40)}”{', as a fork' if branch.abandoned else ''}"
    return Intent(title, branch.cwd, settings, send, ("resume", branch.id), place=_place(branch))


def _place(branch: Branch) -> str:
    return f"its worktree; {first_of('adopt')} adopts its changes" if branch.worktree else ""


def _new_intent(browser: Browser, cwd: str) -> Intent:
    async def send(prompt: str, settings: RunSettings) -> bool:
        await _launch(browser, new_run(cwd, prompt, settings))
        return True

    return Intent(
        f"New session in {from_home(cwd)}", cwd, browser.catalog.config.run, send, ("new", cwd)
    )


async def _arm_fork(
    browser: Browser, after: int, title: str, text: str = "", *, worktree: bool = False
) -> None:
    branch, catalog = browser.branch, browser.catalog

    async def send(prompt: str, settings: RunSettings) -> bool:
        parent = await located(browser, branch) if prompt or worktree else branch
        if parent is None:
            return False
        if worktree:
            if (files := await _files_to_take(browser, parent, after)) is None:
                return False
            with browser.busy("Making the worktree") as progress:
                made = await fork_into_worktree(catalog, parent, after, files, progress)
        else:
            with browser.busy("Forking", cancellable=False):
                made = await make_fork(catalog, parent, after)
        if prompt:
            await _launch(browser, await resumed_run(catalog, made, prompt, settings))
        else:
            await browser.follower.go_to(made.id)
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
    await arm(browser, intent)
    if not worktree:
        browser.background(
            partial(_name_other_changes, browser, branch, after), "others", alone=True
        )


async def _name_other_changes(browser: Browser, branch: Branch, after: int) -> None:
    if (others := await changes_beyond(browser.catalog, branch, after)) and browser.typing:
        apart = f"{first_of('fork_worktree')} gives a fork its own files."
        if after < branch.turns:
            apart = f"{first_of('rewind')} rewinds the files first, and {apart}"
        browser.say(f"{wording.shared_files(others)} {apart}", severity="warning")


async def _files_to_take(browser: Browser, branch: Branch, after: int) -> Files | None:
    with browser.busy("Looking at the files"):
        files = await files_for_worktree(browser.catalog, branch, after)
        drift = await drift_since(browser.catalog, branch, after, files)
    if told := wording.drift_lines(drift):
        ways: dict[str, Files | None] = {"Take the files as they are now": drift.now}
        if drift.by_hand and len(told) > 1:
            ways[f"Take turn {after}'s files, with the edits by hand"] = drift.edited
        ways |= {f"Take turn {after}'s files": files, "Cancel": None}
        title = f"The files have changed since turn {after}"
        start = 1 if drift.by_relatives else 0  # a second try should not hold the first
        chosen = await browser.ask(Menu(title, list(ways), [*told, *files.gaps], start))
    elif files.gaps:
        ways = {"Make the worktree": files, "Cancel": None}
        chosen = await browser.ask(Menu("That state is only partly known", list(ways), files.gaps))
    else:
        return files
    return None if chosen is None else list(ways.values())[chosen]


async def _launch(browser: Browser, spec: RunSpec) -> None:
    runs, now = browser.runs, time.time()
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
    run = LiveRun(runs, browser.catalog.branches.get(spec.session, stand_in), spec.prompt)
    runs.by_branch[spec.session] = run
    browser.follower.only_stopped = False  # or the run would vanish as it starts
    # The composer's mode is the person's latest word, so it outranks one granted earlier.
    spec = replace(spec, grants=replace(runs.grants.get(spec.session, Grants()), mode=None))
    browser.background(partial(_see_through, browser, run, spec), "run")
    runs.changed()
    await browser.follower.go_to(spec.session, run.number)


async def _see_through(browser: Browser, run: LiveRun, spec: RunSpec) -> None:
    runs, catalog, result = browser.runs, browser.catalog, None
    try:
        result = await execute(catalog, spec, run, run.stop)
    finally:
        del runs.by_branch[spec.session]
        browser.stray_typing.likely = True
        run.ended.set()
        runs.changed()
        used = result is not None and (result.worked or result.status == "done")
        if browser.is_running and not used and not spec.prompt.startswith("/"):
            await _give_back(browser, spec)
    runs.grants[spec.session] = replace(
        result.grants, mode=result.grants.mode or spec.settings.permission_mode
    )
    await browser.follower.show_catalog()
    browser.loader.show_branch()
    told = [result.problem, *result.warnings]
    watching = browser.sessions.branch and browser.sessions.branch.id == spec.session
    if not result.problem and (result.status != "done" or not (watching or runs.waiting)):
        told.insert(
            0, f"“{one_line(run.title, 40)}”: {wording.STATUS[result.status][1] or 'done'}."
        )
    if any(told):
        browser.say(*filter(None, told), severity="error" if result.problem else "information")


async def _give_back(browser: Browser, spec: RunSpec) -> None:
    branch = browser.catalog.branches.get(spec.session)
    intent = resume_intent(browser, branch) if branch else _new_intent(browser, spec.cwd)
    desk = await desk_of(browser)
    await desk.give_back(intent._replace(settings=spec.settings), spec.prompt)
