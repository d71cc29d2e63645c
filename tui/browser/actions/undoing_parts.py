"""Taking out part of a turn: a file, a hunk, or the steps from one tool call on."""

from functools import partial

from turnback.engine.files.branch_files import open_files
from turnback.engine.operations.flow import MakePlan, Option
from turnback.engine.operations.moves_of_turns import require_not_moved_back
from turnback.engine.operations.under_cursor import choice_of_part, first_step_from
from turnback.engine.operations.undo import plan_rewind, plan_without_lines
from turnback.engine.operations.whole_moves import with_whole_moves
from turnback.storage.errors import BadRequest, Refusal
from turnback.storage.text.moves import Move
from turnback.storage.threads import reading
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.plan import NO_CHOICE
from turnback.tui import keys
from turnback.tui.browser.actions.managing import located
from turnback.tui.browser.actions.operating import operate
from turnback.tui.browser.changes_loader import Pointed
from turnback.tui.browser.context import Context


async def take_out(context: Context) -> None:
    """Undoes the file, hunk or lines under the cursor in Changes.

    What the cursor is on is noted at once, since it may move on while the plan is made.
    """
    pointed = context.changes.pointed
    if not pointed.turns and context.selection.timeline_of:
        raise Refusal(
            "In the timeline, select a single turn first to undo one of its files or hunks."
        )
    if not pointed.file.change.is_recorded:
        raise Refusal(
            f"This change to {pointed.file.path} is known only from the transcript, which is not "
            "exact enough to undo it."
        )
    if not pointed.file.by_agent:
        raise Refusal(
            f"{pointed.file.path} is not known to be the agent's work. If it changed "
            f"during a turn, {keys.first_of('rewind')} lists it, and you can tick it."
        )
    context.enqueue(partial(_take_out, context, context.branch, pointed), "take_out")


async def rewind_to_step(context: Context) -> None:
    """Rewinds the files to before the tool call under the transcript's cursor."""
    place, page = context.transcript.place, context.transcript.page
    assert place
    assert page
    context.enqueue(partial(_rewind, context, context.branch, page.key[1], place), "rewind_step")


async def _take_out(context: Context, selected: Branch, pointed: Pointed) -> None:
    """Plans and applies the undo of some lines, a hunk or a file. Only a doubt is previewed."""
    if (branch := await located(context, selected)) is None:
        return
    catalog, (turns, file, hunk, lines) = context.catalog, pointed
    if lines:
        if len(turns) > 1:
            raise Refusal(
                f"Lines are undone one turn at a time. {keys.first_of('widen')} goes back to one."
            )
        require_not_moved_back(file)
        plan = partial(plan_without_lines, catalog, branch, turns[0].number, file.change, lines)
        await operate(
            context, branch, f"Undo lines of {file.path}", Option("", plan), at_once=NO_CHOICE
        )
        return
    files = await open_files(catalog, branch)
    choice = await reading(choice_of_part, files, turns, file, hunk)
    make: MakePlan = partial(plan_rewind, catalog, branch, turns[0].number, until=turns[-1].number)
    if file.moved_from and not choice.hunks:  # hunks name their own moves
        make = partial(with_whole_moves, files.workspace, make, [Move(file.moved_from, file.path)])
    title = f"Undo {'a hunk of ' if hunk else ''}{file.path} · {branch.title}"
    try:
        await operate(context, branch, title, Option("", make), at_once=choice)
    except BadRequest as error:  # which a span's diff allows, since it has a person's edits too
        raise Refusal("That hunk is not the work of these turns alone. Try one turn.") from error


async def _rewind(context: Context, selected: Branch, number: int, place: tuple[int, ...]) -> None:
    """Previews rewinding the files to before the first writing call from `place` on in a turn."""
    if (branch := await located(context, selected)) is None:
        return
    files = await open_files(context.catalog, branch)
    history = files.history
    step = await reading(first_step_from, files, history.turn(number), place)
    if step is None:
        raise Refusal(f"From here on, turn {number} made no call that can change a file.")
    make = partial(plan_rewind, context.catalog, branch, number, step=step)
    stays = "The turn's earlier steps stay, and so does the conversation."
    options = [Option("From this step on", make, stays)]
    if number < len(history.turns):
        options[0] = options[0]._replace(about=f"Later turns' changes are undone too. {stays}")
        about = f"Later turns keep their changes. {stays}"
        options.append(Option("Only the rest of this turn", partial(make, until=number), about))
    await operate(
        context, branch, f"Rewind the files to before step {step} of turn {number}", *options
    )
