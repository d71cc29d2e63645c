"""The operations on a branch's workspaces, and plans that reverse them."""

import asyncio
import os

from msgspec import Struct
from msgspec.structs import replace

from turnback.engine.operations.safety import branches_in, present_doubts
from turnback.engine.operations.undo import NO_CHOICE, workspaces_of
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.history import load_history
from turnback.storage.errors import Refusal
from turnback.storage.notices import Kind
from turnback.storage.snapshots.state import Change
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.journal import Journal, Operation
from turnback.storage.workspace.plan import Choice, Plan
from turnback.storage.workspace.planner import Planner


class Logged(Struct, frozen=True):
    operation: Operation
    reversed: bool
    partly: bool  # its reversal passed over some files


async def plan_redo(catalog: Catalog, branch: Branch, choice: Choice = NO_CHOICE) -> Plan:
    """Reverse the branch's newest undo, rewind or adopt that is not yet reversed."""
    if operation := await asyncio.to_thread(next_to_redo, catalog, branch):
        return await plan_reversal(catalog, operation, choice)
    raise Refusal("Nothing to redo: no undo, rewind or adopt of this branch is in force.")


async def plan_reversal(catalog: Catalog, operation: Operation, choice: Choice = NO_CHOICE) -> Plan:
    workspace = Workspace(catalog.folders.data, operation.root)
    if not os.path.isdir(workspace.root):
        raise Refusal(f"The directory {workspace.root} is gone, so nothing can be put back there.")
    later = [
        branch.title
        for branch in branches_in(catalog, workspace, since=operation.time)
        if any(
            t.as_filed.started > operation.time for t in (await load_history(catalog, branch)).own
        )
    ]

    def build() -> Plan:
        planner = Planner(workspace, choice, Journal(workspace))
        rest = planner.journal.left_over(operation)
        if operation.number in planner.journal.reversed_numbers and not rest:
            raise Refusal(f"That operation ({operation.title}) has been reversed already.")
        for step in operation.steps:
            if not rest or step.path in rest:
                planner.add(Change(step.path, step.after, step.before))
        marks = (mark for mark in operation.marks if not rest or mark.path in rest)
        planner.marks += [replace(mark, undone=not mark.undone) for mark in marks]
        planner.notices += present_doubts(catalog, workspace)
        planner.notices += [Kind.TURN_SINCE.about(title=title) for title in later]
        title = f"reverse “{operation.title}”"
        plan = planner.finish("redo", title, operation.branches, operation.number)
        return replace(plan, reverses=None) if rest and not (plan.steps or plan.marks) else plan

    return await asyncio.to_thread(build)


def operations_of(catalog: Catalog, branch: Branch) -> list[Logged]:
    """Everything done to the branch's workspaces, newest first."""
    journals = [Journal(workspace) for workspace in workspaces_of(catalog, branch)]
    logged = [
        Logged(op, op.number in journal.reversed_numbers, bool(journal.left_over(op)))
        for journal in journals
        for op in journal.operations
    ]
    return sorted(logged, key=lambda entry: entry.operation.time, reverse=True)


def next_to_redo(catalog: Catalog, branch: Branch) -> Operation | None:
    """The newest that is in force, else the newest that was reversed only in part."""
    logged = operations_of(catalog, branch)
    own = [e for e in logged if e.operation.kind != "redo" and branch.id in e.operation.branches]
    waiting = [e for e in own if not e.reversed] or [e for e in own if e.partly]
    return waiting[0].operation if waiting else None
