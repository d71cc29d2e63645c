"""Which turn broke it?"""

import asyncio
from functools import partial

from textual.widgets import TextArea

from turnback.engine.operations.flow import Option
from turnback.engine.operations.undo import plan_without_step
from turnback.engine.trials import bisect as engine
from turnback.engine.trials.bisect_result import Bisection
from turnback.engine.trials.check_command import remembered_command
from turnback.storage.errors import BadRequest
from turnback.storage.threads import reading
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.plan import NO_CHOICE
from turnback.tui.browser.actions.operating import operate
from turnback.tui.browser.context import Context
from turnback.tui.drawing import bisect_wording
from turnback.tui.screens.bisected import Bisected
from turnback.tui.screens.dialogs import Ask

_ABOUT = (
    "Give a command that passed at the start and fails after the last turn, such as pytest -q. "
    "It runs on copies of the files as they were, so yours stay as they are. "
    "Exit status 125 skips a moment."
)


async def bisect(context: Context) -> None:
    branch, catalog, first = context.branch, context.catalog, 0
    remembered = await reading(remembered_command, catalog, branch)
    if not (command := await context.ask(Ask("Which turn broke it?", remembered, [_ABOUT]))):
        return
    while True:
        result = await _run(context, branch, command, first)
        # A letter that was meant for a prompt must not change files without a preview.
        is_typing = isinstance(context.app.focused, TextArea)
        if result.first_fail and not is_typing:
            await context.go_to(branch.id, result.first_fail.turn)
        if not await context.ask(Bisected(result)):
            return
        if result.culprit and result.step:
            break
        if (chosen := await _ask_for_start(context, branch)) is None:
            return
        first = chosen
    turn, step = result.culprit.turn, result.step
    option = Option("", partial(plan_without_step, catalog, branch, turn, step), "All else stays.")
    title = f"Undo step {step} of turn {turn}"
    if await operate(context, branch, title, option, at_once=None if is_typing else NO_CHOICE):
        context.show_verdicts(branch.id, {})


async def _run(context: Context, branch: Branch, command: str, first: int) -> Bisection:
    def watch(so_far: Bisection, doing: str) -> None:
        marks = {turn: bisect_wording.MARKS[t.verdict] for t in so_far.trials for turn in t.turns}
        if so_far.checking:
            marks |= dict.fromkeys(so_far.checking[1], "…")
        context.show_verdicts(branch.id, marks)
        context.now_doing(bisect_wording.progress(so_far, doing))

    context.show_verdicts(branch.id, {})
    try:
        with context.busy("Bisecting"):
            return await engine.bisect(context.catalog, branch, command, first=first, watch=watch)
    except asyncio.CancelledError:
        if context.is_open:
            context.say("The bisect was cancelled.")
        raise


async def _ask_for_start(context: Context, branch: Branch) -> int | None:
    last = branch.turns - 1
    answer = await context.ask(Ask(f"After which turn did it pass? (1 to {last})"))
    if answer and not (answer.isdecimal() and len(answer) < 10):
        raise BadRequest(f"Give the number of a turn, from 1 to {last}.")
    return int(answer) if answer else None
