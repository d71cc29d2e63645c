"""Which turn broke it?"""

import asyncio
from collections.abc import Awaitable
from functools import partial
from typing import Protocol

from textual.widgets import TextArea

from turnback.engine.operations.flow import Option
from turnback.engine.operations.project_rewind import plan_project_rewind
from turnback.engine.operations.undo import plan_without_step
from turnback.engine.trials import bisect as engine
from turnback.engine.trials.bisect_checker import Watcher
from turnback.engine.trials.bisect_result import Bisection
from turnback.engine.trials.bisect_sightings import NamedTurn
from turnback.engine.trials.check import Bare
from turnback.engine.trials.check_command import remembered_command
from turnback.storage.errors import BadRequest
from turnback.storage.threads import reading
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.directory import Workspace, workspace_root
from turnback.storage.workspace.plan import NO_CHOICE
from turnback.tui.browser.actions.operating import operate
from turnback.tui.browser.context import Context
from turnback.tui.drawing import bisect_wording
from turnback.tui.screens.bisected import Bisected
from turnback.tui.screens.dialogs import Ask

_IN_SESSION = "Give a command that passed at this session's start and fails now, such as pytest -q."
_IN_PROJECT = (
    "Give a command that fails now, such as pytest -q. "
    "Bisect goes back through all sessions until it passes."
)
_HOW = (
    "It runs on copies of the files as they were, so yours stay as they are. "
    "Exit status 125 skips a moment."
)


async def bisect(context: Context) -> None:
    """Finds the turn that broke a command, in this session or in any that ran beside or after."""
    branch = context.branch
    command = await _ask_for_command(context, branch, _IN_SESSION)
    first: int | None = 0
    while command and first is not None:
        bisecting = partial(engine.bisect, context.catalog, branch, command, first=first)
        result = await _run(context, bisecting, branch)
        if not await _show(context, result, branch):
            return
        first = await _ask_for_start(context, branch)


async def bisect_project(context: Context, root: str) -> None:
    """Finds what broke a command, going back from today's files through the whole project."""
    workspace = Workspace(context.catalog.folders.data, await reading(workspace_root, root))
    if command := await _ask_for_command(context, workspace, _IN_PROJECT):
        bisecting = partial(engine.bisect_project, Bare(context.catalog, workspace), command)
        await _show(context, await _run(context, bisecting))


async def _ask_for_command(context: Context, place: Branch | Workspace, about: str) -> str | None:
    remembered = await reading(remembered_command, context.catalog, place)
    return await context.ask(Ask("Which turn broke it?", remembered, [f"{about} {_HOW}"]))


async def _run(
    context: Context, bisecting: "_Bisecting", marked: Branch | None = None
) -> Bisection:
    """Runs a bisect, and shows its progress and its verdicts on the turns of `marked`."""

    def watch(so_far: Bisection, doing: str) -> None:
        if marked:
            context.show_verdicts(marked.id, _marks(so_far))
        context.now_doing(bisect_wording.progress(so_far, doing))

    context.show_verdicts("", {})
    try:
        with context.busy("Bisecting"):
            return await bisecting(watch=watch)
    except asyncio.CancelledError:
        if context.is_open:
            context.say("The bisect was cancelled.")
        raise


class _Bisecting(Protocol):
    def __call__(self, *, watch: Watcher) -> Awaitable[Bisection]: ...


def _marks(so_far: Bisection) -> dict[int, str]:
    """The mark to show on each turn that a bisect has checked, or is checking now."""
    marks = {turn: bisect_wording.MARKS[t.verdict] for t in so_far.trials for turn in t.turns}
    if so_far.checking:
        _, turns = so_far.checking
        marks |= dict.fromkeys(turns, "…")
    return marks


async def _show(context: Context, result: Bisection, bisected: Branch | None = None) -> bool:
    """Shows the result and undoes what the person chooses. True if they ask for a later start."""
    # A letter that was meant for a prompt must not change files without a preview.
    is_typing = isinstance(context.app.focused, TextArea)
    seen_in = result.first_fail.turn if result.first_fail else None
    if bisected and seen_in and not is_typing:
        await context.go_to(seen_in.owned.branch.id, seen_in.number)
    chosen, turn = await context.ask(Bisected(result)), result.turn_to_blame
    if chosen == "take_step_out" and turn and result.step:
        await _undo_step(context, turn, result.step, at_once=not is_typing)
    elif chosen == "rewind_project" and turn:
        await _rewind_project(context, turn)
    return chosen == "start_later"


async def _undo_step(context: Context, turn: NamedTurn, step: int, *, at_once: bool) -> None:
    """Undoes the step that a bisect blamed, and clears the bisect's marks if that was done."""
    branch = turn.owned.branch
    make = partial(plan_without_step, context.catalog, branch, turn.number, step)
    title, option = f"Undo step {step} of {turn.name}", Option("", make, "All other changes stay.")
    if await operate(context, branch, title, option, at_once=NO_CHOICE if at_once else None):
        context.show_verdicts("", {})


async def _rewind_project(context: Context, turn: NamedTurn) -> None:
    """Previews taking the whole project back to before the turn that a bisect blamed."""
    workspace, started = turn.owned.files.workspace, turn.owned.turn.started
    what = NamedTurn(turn.owned).name
    make = partial(plan_project_rewind, context.catalog, workspace, started, what)
    option = Option("", make, "Undoes every session's work since then. Your own edits stay.")
    if await operate(context, workspace, f"Rewind the project to before {what}", option):
        context.show_verdicts("", {})


async def _ask_for_start(context: Context, branch: Branch) -> int | None:
    """Asks after which turn the command still passed. None if the person cancels."""
    last = branch.turns - 1
    answer = await context.ask(Ask(f"After which turn did it pass? (1 to {last})"))
    if answer and not (answer.isdecimal() and len(answer) < 10):
        raise BadRequest(f"Give the number of a turn, from 1 to {last}.")
    return int(answer) if answer else None
