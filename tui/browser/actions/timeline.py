"""Undo, redo, rewind and bisect, as they work in a project's timeline."""

from functools import partial

from turnback.engine.files.records.path_mapper import workspace_at
from turnback.engine.files.timeline.entries import Entry, TurnEntry
from turnback.engine.operations.flow import Option
from turnback.engine.operations.one_key import plan_undo_of_turn
from turnback.engine.operations.project_rewind import plan_project_rewind
from turnback.engine.operations.redo import latest_in_force, plan_reversal
from turnback.storage.errors import Refusal
from turnback.storage.threads import reading
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.journal import Journal, Operation
from turnback.storage.workspace.plan import WITH_GIT, Choice
from turnback.tui import keys
from turnback.tui.browser.actions.bisecting import bisect_project
from turnback.tui.browser.actions.managing import located
from turnback.tui.browser.actions.operating import operate
from turnback.tui.browser.actions.undoing import choose_operation
from turnback.tui.browser.context import Context
from turnback.tui.drawing.timeline_wording import name_of, with_session
from turnback.tui.wording import sentence


async def undo(context: Context) -> None:
    """Undoes the timeline's selected turn, or previews taking back its selected operation."""
    entry = _entry(context)
    if entry.kind == "turn":
        await _undo_turn(context, entry)
    elif entry.kind == "you":
        raise Refusal(
            f"These are your own edits, which undo keeps. {keys.first_of('blame')} on a turn "
            "lists a file's versions, and can bring one back."
        )
    elif entry.operation:
        await _take_back(context, await _workspace(context), entry.operation, at_once=None)
    else:
        raise Refusal(
            "turnback did not make this change in git, so it cannot take it back. If a turn made "
            "it, undo that turn."
        )


async def _undo_turn(context: Context, entry: TurnEntry) -> None:
    """Undoes a turn of the timeline. From Sessions it previews, as that cursor follows new rows."""
    at_once = None if context.is_in_sessions else WITH_GIT
    if branch := await located(context, entry.owned.branch):
        make = partial(plan_undo_of_turn, context.catalog, branch, entry.owned.turn.number)
        await operate(context, branch, f"Undo {name_of(entry)}", Option("", make), at_once=at_once)


async def redo(context: Context) -> None:
    """Takes back the project's newest operation. An adopt is previewed, in case undo was meant."""
    workspace = await _workspace(context)
    operation = await reading(latest_in_force, workspace)
    at_once = None if operation.traits.reversal_needs_preview else WITH_GIT
    await _take_back(context, workspace, operation, at_once=at_once)


async def _take_back(
    context: Context, workspace: Workspace, operation: Operation, *, at_once: Choice | None
) -> None:
    """Reverse an operation. Its preview has a title such as "Redo turn 2"."""
    catalog = context.catalog
    heading = await reading(lambda: Journal(workspace).heading(operation, reversals=1))
    branch = catalog.branches.get(operation.branches[0]) if operation.branches else None
    option = Option("", partial(plan_reversal, catalog, operation))
    title = sentence(with_session(heading, branch))
    await operate(context, workspace, title, option, at_once=at_once)


async def rewind(context: Context) -> None:
    """Previews undoing what all sessions have done since the timeline's selected row."""
    entry, workspace = _entry(context), await _workspace(context)
    make = partial(plan_project_rewind, context.catalog, workspace, entry.time, name_of(entry))
    about = "Undoes what all sessions have done since. Your own edits and the conversations stay."
    title = f"Rewind the project to before {name_of(entry)}"
    await operate(context, workspace, title, Option("", make, about))


async def operations(context: Context) -> None:
    await choose_operation(context, await _workspace(context))


async def bisect(context: Context) -> None:
    await bisect_project(context, (await _workspace(context)).root)


def _entry(context: Context) -> Entry:
    entry = context.selection.entry
    assert entry  # the key needs one
    return entry


async def _workspace(context: Context) -> Workspace:
    return await reading(workspace_at, context.catalog, context.selection.timeline_of)
