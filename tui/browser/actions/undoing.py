"""Undo, redo, rewind, adopt, and the list of operations."""

import asyncio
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
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.apply import StalePlan
from turnback.storage.workspace.journal import Operation
from turnback.storage.workspace.plan import Choice, Plan, changed_paths
from turnback.tui import keys, wording
from turnback.tui.browser.actions.keeping import located
from turnback.tui.browser.actions.running import prompt_of, resume_intent
from turnback.tui.browser.chores import show_adopted
from turnback.tui.browser.conversation.prompt_area import arm
from turnback.tui.browser.screen import Browser
from turnback.tui.screens.dialogs import Ask, Menu
from turnback.tui.screens.preview import Decision, Preview, Way

_Act = Callable[[Plan | None], Awaitable[None]]


async def undo(browser: Browser) -> None:
    catalog, selected = browser.catalog, browser.turn_number
    may_mean_selected = browser.pane is not browser.sessions and browser.turns.undo_would_pass_over
    if (branch := await located(browser, browser.branch)) is None:
        return
    await _recover(browser, branch)
    latest = Way("The latest turn", partial(engine.plan_undo, catalog, branch))
    newest = await asyncio.to_thread(next_to_redo, catalog, branch)
    if newest and newest.adoption and branch.worktree:
        about = (
            f"This changes only the fork's worktree. Its adopt into {from_home(newest.root)} "
            f"stays; to take that back, close this and press {keys.first_of('redo')}."
        )
        await _choose(browser, f"Undo · {branch.title}", latest._replace(about=about))
    elif may_mean_selected:
        only = partial(engine.plan_rewind, catalog, branch, selected, only=True)
        this = Way(f"Only turn {selected}", only, "Later turns keep their changes.")
        await _choose(browser, f"Undo which turn? · {branch.title}", this, latest)
    else:
        await _at_once_unless_in_doubt(browser, branch, partial(engine.plan_undo, catalog, branch))


async def redo(browser: Browser) -> None:
    branch, catalog = browser.branch, browser.catalog
    await _recover(browser, branch)
    make = partial(plan_redo, catalog, branch)
    newest = await asyncio.to_thread(next_to_redo, catalog, branch)
    logged = await asyncio.to_thread(operations_of, catalog, branch)
    is_plain = newest and newest == logged[0].operation and newest.branches[0] == branch.id
    if newest and newest.kind == "adopt" and not is_plain:
        # A press that was meant for an undo should not take out the fix that was kept.
        way = Way("", make, "This takes an adopted fork's changes out of your project again.")
        await _offer_reversal(browser, newest, way)
    else:
        await _at_once_unless_in_doubt(browser, branch, make)


async def adopt(browser: Browser, branch: Branch | None = None) -> None:
    branch = branch or browser.branch
    await _recover(browser, branch)
    about = (
        "Its changes are merged into the original directory."
        if branch.worktree
        else "The directory gets this branch's changes, and loses those of the other forks."
    )
    way = Way("", partial(plan_adopt, browser.catalog, branch), about)
    await _choose(browser, f"Adopt “{branch.title}”", way)


async def operations(browser: Browser) -> None:
    branch = browser.branch
    await _recover(browser, branch)
    logged = await asyncio.to_thread(operations_of, browser.catalog, branch)
    if not logged:
        raise Refusal("turnback has not changed any file in this workspace.")
    labels = []
    for entry in logged:
        age = wording.age(browser.clock() - entry.operation.time)
        title = wording.titled(entry.operation, browser.catalog.branches)
        title += wording.operation_state(entry)
        labels.append(f"{age:>4}  {title}  {some(changed_paths(entry.operation.steps), 2)}")
    chosen = await browser.ask(Menu("Operations: choose one to reverse", labels))
    if chosen is not None:
        operation = logged[chosen].operation
        way = Way("", partial(plan_reversal, browser.catalog, operation))
        await _offer_reversal(browser, operation, way)


async def rewind(browser: Browser) -> None:
    branch, number, catalog = browser.branch, browser.turn_number, browser.catalog
    await _recover(browser, branch)
    prompt = await prompt_of(browser, branch, number)

    async def fork_and_recompose(plan: Plan | None) -> None:
        with browser.busy("Rewinding", cancellable=False):
            fork = await engine.rewind_conversation(catalog, branch, number, plan)
        await browser.follower.go_to(fork.id)
        if plan:
            _tell(browser, plan, first=f"{keys.first_of('put_away')} and then ")
        title = f"Go on from before turn {number}, in this new fork"
        await arm(browser, resume_intent(browser, fork)._replace(title=title, text=prompt))

    async def summarized(direction: Direction, _: Plan | None) -> None:
        instructions = await browser.ask(Ask("Anything the summary should keep? (optional)"))
        if instructions is not None:
            with browser.busy("Summarizing"):
                made = await summarize(catalog, branch, number, direction, instructions)
            browser.transcript.enter_from_below = True
            await browser.follower.go_to(made.id, max(1, number - 1))
            browser.say("This new branch has the summary, at the ≡ mark. Resume it to go on.")

    async def natively(plan: Plan | None) -> None:
        assert plan
        with browser.busy("Rewinding", cancellable=False):
            _tell(browser, await carry_out_native(catalog, branch, number, plan))

    files, apply = partial(engine.plan_rewind, catalog, branch, number), partial(_apply, browser)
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
    await _preview(browser, f"Rewind to before turn {number}: {one_line(prompt)}", ways)


async def _recover(browser: Browser, branch: Branch) -> None:
    await browser.follower.refresh()
    if told := await engine.recover_workspaces(browser.catalog, branch):
        await browser.ask(Menu("An operation was cut short", ["Go on"], told))


async def _at_once_unless_in_doubt(browser: Browser, branch: Branch, make: engine.MakePlan) -> None:
    with browser.busy("Planning"):
        plan = await make(Choice())
    try:
        if not plan.doubts and not plan.undecided:
            return await _apply(browser, plan)
    except StalePlan:
        plan = await make(Choice())
    title = f"{wording.sentence(wording.titled(plan, browser.catalog.branches))} · {branch.title}"
    return await _choose(browser, title, Way("", make))


async def _offer_reversal(browser: Browser, operation: Operation, way: Way) -> None:
    await _choose(browser, f"Reverse “{wording.titled(operation, browser.catalog.branches)}”", way)


async def _choose(browser: Browser, title: str, *ways: Way) -> None:
    await _preview(browser, title, [(way, partial(_apply, browser)) for way in ways])


async def _preview(browser: Browser, title: str, ways: Sequence[tuple[Way, _Act]]) -> None:
    store = ObjectStore(browser.catalog.folders.data)
    decision: Decision | None = None
    while decision := await browser.ask(Preview(store, title, [way for way, _ in ways], decision)):
        try:
            return await ways[decision.way][1](decision.plan)
        except StalePlan:
            continue
    return None


async def _apply(browser: Browser, plan: Plan | None) -> None:
    assert plan
    with browser.busy("Writing", cancellable=False):
        await engine.carry_out(browser.catalog, plan)
    if plan.kind == "adopt":
        browser.sessions.marked = None
    _tell(browser, plan)
    await show_adopted(browser)


def _tell(browser: Browser, plan: Plan, first: str = "") -> None:
    """`first` is what must be pressed before the key that reverses it."""
    lines = [
        wording.outcome(plan, browser.catalog.branches),
        *(f"Not covered: {reason}" for reason in plan.uncovered[:5]),
        *plan.notes[:3],
    ]
    if len(plan.uncovered) > 5:
        lines.append(f"{len(plan.uncovered) - 5} more are not covered.")
    if len(plan.notes) > 3:
        lines.append(f"And {count(len(plan.notes) - 3, 'more note')}.")
    worktrees = (fork.worktree for fork in browser.catalog.forks.values())
    if any(worktree and worktree.path == plan.root for worktree in worktrees):
        lines.append("That was in the fork's own worktree.")
    if plan.changed and plan.kind != "redo":
        key = first + keys.first_of("redo")
        lines.append(f"{key} {'reverses this' if plan.kind == 'adopt' else 'brings it back'}.")
    elif plan.changed:
        lines.append(f"Press {keys.first_of('operations')} to reverse this too.")
    browser.say(*lines, severity="warning" if plan.uncovered else "information")
    browser.loader.show_branch()
