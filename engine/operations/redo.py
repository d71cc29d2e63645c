"""The operations on a branch's workspaces, and plans that reverse them."""

import os
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from turnback.engine.files.records.path_mapper import branches_in, workspace_of
from turnback.engine.operations.doubts import present_doubts
from turnback.engine.operations.earlier_adopts import adopt_committed
from turnback.engine.operations.git_rows import other_branch_doubts, reversing_git
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.history import load_history
from turnback.storage.capture.git_state import git_state_now
from turnback.storage.errors import Refusal
from turnback.storage.git.state import standing_of
from turnback.storage.notices import Kind
from turnback.storage.snapshots.state import Change
from turnback.storage.threads import reading
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.journal import Journal, Operation
from turnback.storage.workspace.plan import NO_CHOICE, Choice, Plan
from turnback.storage.workspace.planner import Planner

_CLAUDES_WORKTREES = "/.claude/worktrees/"


class Logged(Struct, frozen=True):
    number: int  # as a person names it: from 1, oldest first
    operation: Operation
    reversed: bool
    heading: str
    partly: bool  # its reversal passed over some files

    @property
    def title(self) -> str:
        return self.operation.title

    @property
    def branches(self) -> tuple[str, ...]:
        return self.operation.branches


async def plan_redo(catalog: Catalog, branch: Branch, choice: Choice = NO_CHOICE) -> Plan:
    """Reverse the branch's newest undo, rewind, adopt or restore that is not yet reversed."""
    if operation := await reading(next_to_redo, catalog, branch):
        return await plan_reversal(catalog, operation, choice)
    raise Refusal("Nothing to redo: no undo, rewind or adopt of this session is in force.")


async def plan_latest_redo(
    catalog: Catalog, workspace: Workspace, choice: Choice = NO_CHOICE
) -> Plan:
    """Reverse the workspace's newest operation that is in force, whichever session it was for."""
    return await plan_reversal(catalog, await reading(latest_in_force, workspace), choice)


def latest_in_force(workspace: Workspace) -> Operation:
    """The operation that a redo in this workspace would reverse. Refuses if there is none."""
    for operation in reversed(Journal(workspace).in_force):
        if not operation.traits.is_reversal:
            return operation
    raise Refusal(f"Nothing to redo: no operation in {workspace.root} is in force.")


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
            raise Refusal(f"That operation ({operation.title}) has been taken back already.")
        for step in operation.steps:
            if not rest or step.path in rest:
                planner.add(Change(step.path, step.after, step.before))
        planner.marks += [m.reversed() for m in operation.marks if not rest or m.path in rest]
        planner.notices += present_doubts(catalog, workspace)
        planner.notices += [Kind.TURN_SINCE.about(title=title) for title in later]
        if operation.traits.brings_forks_work and not operation.git:
            written = [Change(step.path, step.before, step.after) for step in operation.steps]
            planner.notices += adopt_committed(workspace, operation, written)
        overtaking = _adopts_over(planner.journal, operation)
        planner.notices += [Kind.ADOPT_SINCE.about(title=adopt.title) for adopt in overtaking]
        state = git_state_now(workspace)
        planner.notices += other_branch_doubts(
            workspace.root, state, operation.standing, "That was"
        )
        title = f"take back {operation.title}"
        plan = planner.finish("redo", title, operation.branches, operation.number)
        plan = plan if rest else reversing_git(plan, operation, choice)
        left = {key: value for key, _, value in plan.git if value}
        plan = replace(plan, standing=standing_of(state | left))
        plan = replace(plan, heading=planner.journal.heading(operation, reversals=1))
        if operation.traits.brings_forks_work:
            plan = plan.telling(Kind.UNADOPTED.about())
        return replace(plan, reverses=None) if rest and not (plan.steps or plan.marks) else plan

    return await reading(build)


def _adopts_over(journal: Journal, operation: Operation) -> list[Operation]:
    """The later adopts in force that moved an adopt's turns again, starting from what it left."""
    moved = {mark.turn for mark in operation.marks} if operation.traits.brings_forks_work else set()
    return [
        later
        for later in reversed(journal.in_force)
        if later.traits.brings_forks_work
        and later.number > operation.number
        and any(mark.turn in moved for mark in later.marks)
    ]


def workspaces_of(catalog: Catalog, branch: Branch) -> list[Workspace]:
    """A branch's own workspace, the one that adopt writes to, and those it has left."""
    own, worktree = workspace_of(catalog, branch), catalog.worktree(branch)
    origins = [Workspace(own.data, worktree.origin)] if worktree else []
    return [own, *origins, *_left_by(branch, own)]


def _left_by(branch: Branch, own: Workspace) -> list[Workspace]:
    """Where a branch undid something before it entered or left one of Claude's worktrees."""
    main = own.root.partition(_CLAUDES_WORKTREES)[0]
    roots = [main, *sorted(map(str, Path(main + _CLAUDES_WORKTREES).glob("*")))]
    others = [Workspace(own.data, root) for root in roots if root != own.root]
    return [w for w in others if any(branch.id in op.branches for op in Journal(w).operations)]


def operations_of(catalog: Catalog, place: Branch | Workspace) -> list[Logged]:
    """Everything done to a workspace, or to those of a branch, newest first."""
    workspaces = [place] if isinstance(place, Workspace) else workspaces_of(catalog, place)
    done = [(op, journal) for journal in map(Journal, workspaces) for op in journal.operations]
    done.sort(key=lambda pair: pair[0].time)
    return [
        Logged(
            number,
            op,
            op.number in journal.reversed_numbers,
            journal.heading(op),
            bool(journal.left_over(op)),
        )
        for number, (op, journal) in enumerate(done, 1)
    ][::-1]


def next_to_redo(catalog: Catalog, branch: Branch) -> Operation | None:
    """The newest that is in force, else the newest that was reversed only in part."""
    logged = operations_of(catalog, branch)
    own = [
        e
        for e in logged
        if not e.operation.traits.is_reversal and branch.id in e.operation.branches
    ]
    waiting = [e for e in own if not e.reversed] or [e for e in own if e.partly]
    return waiting[0].operation if waiting else None
