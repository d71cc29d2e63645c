"""Undo, redo, rewind, adopt, and the list of operations."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from turnback.engine.operations import undo as engine
from turnback.engine.operations.adopt import plan_adopt
from turnback.engine.operations.claude_rewind import carry_out_native, plan_native
from turnback.engine.operations.redo import next_to_redo, operations_of, plan_redo, plan_reversal
from turnback.engine.sessions.summarize import Direction, summarize
from turnback.storage.errors import Refusal
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.text import count, from_home, one_line, some
from turnback.storage.threads import reading
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.apply import StalePlan
from turnback.storage.workspace.journal import Operation
from turnback.storage.workspace.plan import Choice, Plan, changed_paths
from turnback.tui import keys, wording
from turnback.tui.browser.actions.keeping import located
from turnback.tui.browser.actions.running import arm, prompt_of, resume_intent
from turnback.tui.browser.context import Context
from turnback.tui.screens.dialogs import Ask, Menu
from turnback.tui.screens.preview import Decision, Preview, Way

_Act = Callable[[Plan | None], Awaitable[None]]


async def undo(context: Context) -> None:
    catalog, selected = context.catalog, context.turn_number
    may_mean_selected = context.points_at_earlier_changes
    if (branch := await located(context, context.branch)) is None:
        return
    await _recover(context, branch)
    latest = Way("The latest turn", partial(engine.plan_undo, catalog, branch))
    newest = await reading(next_to_redo, catalog, branch)
    if newest and newest.adoption and branch.worktree:
        about = (
            f"This changes only the fork's worktree. Its adopt into {from_home(newest.root)} "
            f"stays; to take that back, close this and press {keys.first_of('redo')}."
        )
        await _choose(context, f"Undo · {branch.title}", latest._replace(about=about))
    elif may_mean_selected:
        only = partial(engine.plan_rewind, catalog, branch, selected, only=True)
        this = Way(f"Only turn {selected}", only, "Later turns keep their changes.")
        await _choose(context, f"Undo which turn? · {branch.title}", this, latest)
    else:
        await _at_once_unless_in_doubt(context, branch, partial(engine.plan_undo, catalog, branch))


async def redo(context: Context) -> None:
    branch, catalog = context.branch, context.catalog
    await _recover(context, branch)
    make = partial(plan_redo, catalog, branch)
    newest = await reading(next_to_redo, catalog, branch)
    logged = await reading(operations_of, catalog, branch)
    is_plain = newest and newest == logged[0].operation and newest.branches[0] == branch.id
    if newest and newest.kind == "adopt" and not is_plain:
        # A press that was meant for an undo should not take out the fix that was kept.
        way = Way("", make, "This takes an adopted fork's changes out of your project again.")
        await _offer_reversal(context, newest, way)
    else:
        await _at_once_unless_in_doubt(context, branch, make)


async def adopt(context: Context, branch: Branch | None = None) -> None:
    branch = branch or context.branch
    await _recover(context, branch)
    about = (
        "Its changes are merged into the original directory."
        if branch.worktree
        else "The directory gets this branch's changes, and loses those of the other forks."
    )
    way = Way("", partial(plan_adopt, context.catalog, branch), about)
    await _choose(context, f"Adopt “{branch.title}”", way)


async def operations(context: Context) -> None:
    branch = context.branch
    await _recover(context, branch)
    logged = await reading(operations_of, context.catalog, branch)
    if not logged:
        raise Refusal("turnback has not changed any file in this workspace.")
    labels = []
    for entry in logged:
        age = wording.age(context.clock() - entry.operation.time)
        title = wording.titled(entry.operation, context.catalog.branches)
        title += wording.operation_state(entry)
        labels.append(f"{age:>4}  {title}  {some(changed_paths(entry.operation.steps), 2)}")
    chosen = await context.ask(Menu("Operations: choose one to reverse", labels))
    if chosen is not None:
        operation = logged[chosen].operation
        way = Way("", partial(plan_reversal, context.catalog, operation))
        await _offer_reversal(context, operation, way)


async def rewind(context: Context) -> None:
    branch, number, catalog = context.branch, context.turn_number, context.catalog
    await _recover(context, branch)
    prompt = await prompt_of(context, branch, number)

    async def fork_and_recompose(plan: Plan | None) -> None:
        with context.busy("Rewinding", cancellable=False):
            fork = await engine.rewind_conversation(catalog, branch, number, plan)
        await context.go_to(fork.id)
        if plan:
            await _tell(context, plan, first=f"{keys.first_of('put_away')} and then ")
        title = f"Go on from before turn {number}, in this new fork"
        await arm(context, resume_intent(context, fork)._replace(title=title, text=prompt))

    async def summarized(direction: Direction, _: Plan | None) -> None:
        instructions = await context.ask(Ask("Anything the summary should keep? (optional)"))
        if instructions is not None:
            with context.busy("Summarizing"):
                made = await summarize(catalog, branch, number, direction, instructions)
            await context.go_to(made.id, max(1, number - 1), at_end=True)
            context.say("This new branch has the summary, at the ≡ mark. Resume it to go on.")

    async def natively(plan: Plan | None) -> None:
        assert plan
        with context.busy("Rewinding", cancellable=False):
            await _tell(context, await carry_out_native(catalog, branch, number, plan))

    files, apply = partial(engine.plan_rewind, catalog, branch, number), partial(_apply, context)
    forks = "Makes a fork from before this turn, with its prompt ready to edit."
    takes_out = "Takes out this turn's changes and those of all later turns."
    from_here = "A new branch, with a summary for this turn and all later ones."
    up_to_here = "A new branch, with a summary for all the turns before this one."
    one_turn = partial(files, only=True)
    native = Way("Claude's own rewind", lambda _: plan_native(catalog, branch, number))
    ways: list[tuple[Way, _Act]] = [
        (Way("Files and conversation", files, forks), fork_and_recompose),
        (Way("Conversation only", None, forks), fork_and_recompose),
        (Way("Files only", files, takes_out), apply),
        (Way("Only this turn's changes", one_turn, "Later turns keep theirs."), apply),
        (Way("Summarize from here", None, from_here), partial(summarized, "from")),
        (Way("Summarize up to here", None, up_to_here), partial(summarized, "up-to")),
        (native._replace(files_can_be_chosen=False), natively),
    ]
    await _preview(context, f"Rewind to before turn {number}: {one_line(prompt)}", ways)


async def _recover(context: Context, branch: Branch) -> None:
    await context.rescan()
    if told := await engine.recover_workspaces(context.catalog, branch):
        await context.ask(Menu("An operation was cut short", ["Go on"], told))


async def _at_once_unless_in_doubt(context: Context, branch: Branch, make: engine.MakePlan) -> None:
    with context.busy("Planning"):
        plan = await make(Choice())
    try:
        if not plan.doubts and not plan.undecided:
            return await _apply(context, plan)
    except StalePlan:
        plan = await make(Choice())
    title = f"{wording.sentence(wording.titled(plan, context.catalog.branches))} · {branch.title}"
    return await _choose(context, title, Way("", make))


async def _offer_reversal(context: Context, operation: Operation, way: Way) -> None:
    await _choose(context, f"Reverse “{wording.titled(operation, context.catalog.branches)}”", way)


async def _choose(context: Context, title: str, *ways: Way) -> None:
    await _preview(context, title, [(way, partial(_apply, context)) for way in ways])


async def _preview(context: Context, title: str, ways: Sequence[tuple[Way, _Act]]) -> None:
    store = ObjectStore(context.catalog.folders.data)
    decision: Decision | None = None
    while decision := await context.ask(Preview(store, title, [way for way, _ in ways], decision)):
        try:
            return await ways[decision.way][1](decision.plan)
        except StalePlan:
            continue
    return None


async def _apply(context: Context, plan: Plan | None) -> None:
    assert plan
    with context.busy("Writing", cancellable=False):
        await engine.carry_out(context.catalog, plan)
    if plan.kind == "adopt":
        context.mark(None)
    await _tell(context, plan)


async def _tell(context: Context, plan: Plan, first: str = "") -> None:
    """`first` is what must be pressed before the key that reverses it."""
    lines = [
        wording.outcome(plan, context.catalog.branches),
        *(f"Not covered: {reason}" for reason in plan.uncovered[:5]),
        *plan.notes[:3],
    ]
    if len(plan.uncovered) > 5:
        lines.append(f"{len(plan.uncovered) - 5} more are not covered.")
    if len(plan.notes) > 3:
        lines.append(f"And {count(len(plan.notes) - 3, 'more note')}.")
    worktrees = (fork.worktree for fork in context.catalog.forks.values())
    if any(worktree and worktree.path == plan.root for worktree in worktrees):
        lines.append("That was in the fork's own worktree.")
    if plan.changed and plan.kind != "redo":
        key = first + keys.first_of("redo")
        lines.append(f"{key} {'reverses this' if plan.kind == 'adopt' else 'brings it back'}.")
    elif plan.changed:
        lines.append(f"Press {keys.first_of('operations')} to reverse this too.")
    context.say(*lines, severity="warning" if plan.uncovered else "information")
    await context.show_outcome()
