"""Undo, redo, rewind, adopt, and the list of operations."""

from functools import partial

from turnback.engine.operations.adopt import plan_adopt
from turnback.engine.operations.claude_rewind import carry_out_native, plan_native
from turnback.engine.operations.flow import MakePlan, Option, Outcome, rewind_conversation
from turnback.engine.operations.one_key import plan_undo_by_key
from turnback.engine.operations.redo import (
    Logged,
    next_to_redo,
    operations_of,
    plan_redo,
    plan_reversal,
)
from turnback.engine.operations.removed_project import require_hope_of_undo, was_removed_by_agent
from turnback.engine.operations.undo import plan_rewind, plan_undo
from turnback.engine.sessions.summarize import Direction, summarize
from turnback.engine.trials.siblings import attempt_of
from turnback.storage.errors import Refusal
from turnback.storage.strings import from_home, one_line
from turnback.storage.threads import reading
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.plan import WITH_GIT, Plan
from turnback.tui import keys, wording
from turnback.tui.browser.actions.managing import located
from turnback.tui.browser.actions.operating import operate, tell
from turnback.tui.browser.actions.picking_winner import pick
from turnback.tui.browser.actions.running import arm, prompt_of
from turnback.tui.browser.actions.talking import resume_intent
from turnback.tui.browser.actions.undoing_parts import rewind_to_step
from turnback.tui.browser.context import Context
from turnback.tui.screens.dialogs import Ask, Menu


async def undo(context: Context) -> None:
    """Undoes the session's latest turn that changed files.

    There is a preview if the person may mean the selected turn instead, or the session's adopt.
    """
    catalog, selected = context.catalog, context.turn_number
    may_mean_selected = context.points_at_earlier_changes
    await require_hope_of_undo(catalog, context.branch)
    is_removed = await was_removed_by_agent(catalog, context.branch)
    if (branch := context.branch if is_removed else await located(context, context.branch)) is None:
        return
    latest = Option("The latest turn", partial(plan_undo, catalog, branch))
    newest = await reading(next_to_redo, catalog, branch)
    if newest and newest.adoption and branch.worktree:
        about = (
            "This changes only the fork's worktree. What was adopted into "
            f"{from_home(newest.root)} stays; to take that back, close this and press "
            f"{keys.first_of('redo')}."
        )
        await operate(context, branch, f"Undo · {branch.title}", latest._replace(about=about))
    elif may_mean_selected:
        only = partial(plan_rewind, catalog, branch, selected, until=selected)
        this = Option(f"Only turn {selected}", only, "Later turns keep their changes.")
        await operate(context, branch, f"Undo which turn? · {branch.title}", this, latest)
    else:
        make = partial(plan_undo_by_key, catalog, branch, context.selected_at)
        await _at_once(context, branch, "Undo", make)


async def redo(context: Context) -> None:
    """Takes back the session's newest operation, with a preview if that may be a surprise."""
    branch, catalog = context.branch, context.catalog
    make = partial(plan_redo, catalog, branch)
    newest = await reading(next_to_redo, catalog, branch)
    logged = await reading(operations_of, catalog, branch)
    is_plain = newest and newest == logged[0].operation and newest.branches[0] == branch.id
    if newest and newest.traits.reversal_needs_preview and not is_plain:
        # A press that was meant for an undo should not take out the fix that was kept.
        option = Option("", make, "An adopted fork's changes leave your project again.")
        await _offer_reversal(
            context, branch, next(e for e in logged if e.operation == newest), option
        )
    else:
        await _at_once(context, branch, "Redo", make)


async def adopt(context: Context, branch: Branch | None = None) -> None:
    """Previews bringing a fork's result into the project. An attempt is adopted as a winner."""
    branch = branch or context.branch
    if attempt_of(context.catalog, branch):
        await pick(context, branch)
        return
    about = (
        "This fork's changes are merged into your project."
        if branch.worktree
        else "Your project gets this fork's changes, and loses those of the other forks."
    )
    option = Option("", partial(plan_adopt, context.catalog, branch), about)
    await operate(context, branch, f"Adopt “{branch.title}”", option)


async def operations(context: Context) -> None:
    await choose_operation(context, context.branch)


async def choose_operation(context: Context, place: Branch | Workspace) -> None:
    """Lists what turnback did in a workspace, and previews taking back the chosen operation."""
    logged = await reading(operations_of, context.catalog, place)
    if not logged:
        raise Refusal("turnback has not changed any file in this workspace.")
    labels = [wording.operation_line(e, context.catalog.branches, context.clock()) for e in logged]
    title = f"Operations in {from_home(logged[0].operation.root)}: choose one to take back"
    chosen = await context.ask(Menu(title, labels, shortcuts=""))
    if chosen is not None:
        operation = logged[chosen].operation
        option = Option("", partial(plan_reversal, context.catalog, operation))
        await _offer_reversal(context, place, logged[chosen], option)


async def rewind(context: Context) -> None:
    """Offers the ways to go back to before the selected turn or tool call, and takes one."""
    branch, number, catalog = context.branch, context.turn_number, context.catalog
    if context.is_on_call and branch.id not in context.runs.by_branch:
        ways = ["This tool call (files only)", f"Turn {number}, and choose what goes back"]
        chosen = await context.ask(Menu("Rewind to before", ways, shortcuts="cw"))
        if chosen == 0:
            await rewind_to_step(context)
        if chosen != 1:
            return
    prompt = await prompt_of(context, branch, number)

    async def forking(plan: Plan | None) -> Outcome:
        with context.busy("Rewinding", cancellable=False):
            return await rewind_conversation(catalog, branch, number, plan)

    async def summarized(direction: Direction, _: Plan | None) -> Outcome:
        instructions = await context.ask(Ask("Anything the summary should keep? (optional)"))
        if instructions is not None:
            with context.busy("Summarizing"):
                made = await summarize(catalog, branch, number, direction, instructions)
            await context.go_to(made.id, max(1, number - 1), at_end=True)
            context.say("This new fork has the summary, at the ≡ mark. Resume it to go on.")
        return Outcome(None)

    async def natively(plan: Plan | None) -> Outcome:
        assert plan
        with context.busy("Rewinding", cancellable=False):
            return Outcome(await carry_out_native(catalog, branch, number, plan))

    files = partial(plan_rewind, catalog, branch, number)
    forks = "Makes a fork from before this turn, with its prompt ready to edit."
    takes_out = "Undoes this turn's changes and those of all later turns."
    from_here = "A new fork, with a summary in place of this turn and all later ones."
    up_to_here = "A new fork, with a summary in place of all the turns before this one."
    one_turn = partial(files, until=number)
    native = Option("Claude's own rewind", lambda _: plan_native(catalog, branch, number))
    outcome = await operate(
        context,
        branch,
        f"Rewind to before turn {number}: {one_line(prompt)}",
        Option("Files and conversation", files, forks, act=forking),
        Option("Conversation only", None, forks, act=forking),
        Option("Files only", files, takes_out),
        Option("Only this turn's changes", one_turn, "Later turns keep their changes."),
        Option("Summarize from here", None, from_here, act=partial(summarized, "from")),
        Option("Summarize up to here", None, up_to_here, act=partial(summarized, "up-to")),
        native._replace(files_can_be_chosen=False, act=natively),
    )
    if outcome and (fork := outcome.fork):
        await context.go_to(fork.id)
        if outcome.plan:
            await tell(context, outcome.plan, f"{keys.first_of('put_away')} and then ")
        title = f"Go on from before turn {number}, in this new fork"
        await arm(context, resume_intent(context, fork)._replace(title=title, text=prompt))


async def _at_once(context: Context, branch: Branch, verb: str, make: MakePlan) -> None:
    """Applies a plan, git's rows included, with a preview only if it is in doubt."""
    await operate(context, branch, f"{verb} · {branch.title}", Option("", make), at_once=WITH_GIT)


async def _offer_reversal(
    context: Context, place: Branch | Workspace, logged: Logged, option: Option
) -> None:
    """Previews taking back an operation, under a title that names it."""
    branches = context.catalog.branches
    heading = wording.with_session_named(logged.reversal_heading, logged.branches, branches)
    await operate(context, place, wording.sentence(heading), option)
