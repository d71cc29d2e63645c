"""The operations on a branch's workspaces, and plans that reverse them."""

import os
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from turnback.engine.files.records.path_mapper import branches_in, workspace_of
from turnback.engine.operations.doubts import other_branch_doubts, present_doubts
from turnback.engine.operations.earlier_adopts import adopt_committed
from turnback.engine.operations.git_rows import reversing_git
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.history import load_history
from turnback.storage.capture.git_state import git_state_now
from turnback.storage.errors import Refusal
from turnback.storage.git.state import standing_of
from turnback.storage.notices import Kind, Notice
from turnback.storage.snapshots.state import Change
from turnback.storage.threads import reading
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.journal import Journal, Operation
from turnback.storage.workspace.plan import NO_CHOICE, Choice, Plan
from turnback.storage.workspace.planner import Planner

_CLAUDES_WORKTREES = "/.claude/worktrees/"


class Logged(Struct, frozen=True):
    """An operation as `turnback operations` lists it."""

    number: int  # as a person names it: from 1, oldest first
    operation: Operation
    reversed: bool
    heading: str  # the title to show, such as "redo turn 2" for the reversal of an undo
    reversal_heading: str  # the title to show for taking it back
    partly: bool  # its reversal passed over some files

    @property
    def title(self) -> str:
        """The operation's title as the journal stores it, and as JSON gives it."""
        return self.operation.title

    @property
    def branches(self) -> tuple[str, ...]:
        """The ids of the sessions that the operation was for."""
        return self.operation.branches


class _InJournal(NamedTuple):
    """An operation, with the journal that knows what became of it."""

    operation: Operation
    journal: Journal


async def plan_redo(catalog: Catalog, branch: Branch, choice: Choice = NO_CHOICE) -> Plan:
    """Plan to reverse the branch's newest operation that is not yet reversed, or else refuse."""
    if operation := await reading(next_to_redo, catalog, branch):
        return await plan_reversal(catalog, operation, choice)
    raise Refusal("Nothing to redo: this session has no undo, rewind or adopt left to take back.")


async def plan_latest_redo(
    catalog: Catalog, workspace: Workspace, choice: Choice = NO_CHOICE
) -> Plan:
    """Plan to reverse the workspace's newest operation in force, whichever session it was for."""
    return await plan_reversal(catalog, await reading(latest_in_force, workspace), choice)


def latest_in_force(workspace: Workspace) -> Operation:
    """The operation that a redo in this workspace would reverse. Refuses if there is none."""
    for operation in reversed(Journal(workspace).in_force):
        if not operation.traits.is_reversal:
            return operation
    raise Refusal(f"Nothing to redo: no operation in {workspace.root} is left to take back.")


async def plan_reversal(catalog: Catalog, operation: Operation, choice: Choice = NO_CHOICE) -> Plan:
    """Plan to take back what one operation wrote to the files and git, keeping later edits."""
    workspace = Workspace(catalog.folders.data, operation.root)
    if not os.path.isdir(workspace.root):
        raise Refusal(f"The directory {workspace.root} is gone, so nothing can be put back there.")
    turns_since = await _turns_since(catalog, workspace, operation.time)

    def build() -> Plan:
        """Make the reversal's plan with all of its doubts. It reads the disk."""
        planner = Planner(workspace, choice, Journal(workspace))
        left_over = _add_reversal(planner, operation)
        planner.notices += [*present_doubts(catalog, workspace), *turns_since]
        planner.notices += _adopt_doubts(planner, operation)
        return _finish_reversal(planner, operation, is_second_try=bool(left_over))

    return await reading(build)


async def _turns_since(catalog: Catalog, workspace: Workspace, time: float) -> list[Notice]:
    """A doubt for each session that began a turn since that time, and may count on the files."""
    doubts = []
    for branch in branches_in(catalog, workspace, since=time):
        history = await load_history(catalog, branch)
        if any(turn.as_filed.started > time for turn in history.own):
            doubts.append(Kind.TURN_SINCE.about(title=branch.title))
    return doubts


def _add_reversal(planner: Planner, operation: Operation) -> set[str]:
    """Give a planner the opposite of an operation's writes and marks.

    If the operation was reversed before and some paths were skipped, only those are added, and they
    are returned. A first reversal returns an empty set. Refuses an operation that is wholly
    reversed already.
    """
    left_over = planner.journal.left_over(operation)
    if not (planner.journal.is_in_force(operation) or left_over):
        heading = planner.journal.heading(operation)
        raise Refusal(f"That operation ({heading}) has already been taken back.")
    for step in operation.steps:
        if not left_over or step.path in left_over:
            planner.add(Change(step.path, step.after, step.before))
    planner.marks += [m.reversed() for m in operation.marks if not left_over or m.path in left_over]
    return left_over


def _adopt_doubts(planner: Planner, operation: Operation) -> list[Notice]:
    """Doubts about reversing an adopt: it was committed since, or a later adopt builds on it.

    Any other kind of operation has none.
    """
    if not operation.traits.brings_forks_work:
        return []
    doubts = []
    if not operation.git:  # else its commits go back with it
        written = [step.change for step in operation.steps]
        doubts += adopt_committed(planner.workspace, operation, written)
    later = _adopts_over(planner.journal, operation)
    return doubts + [Kind.ADOPT_SINCE.about(title=adopt.title) for adopt in later]


def _finish_reversal(planner: Planner, operation: Operation, *, is_second_try: bool) -> Plan:
    """Make the plan that reverses an operation, with its git rows and the title to show.

    A second try covers only the files that the first reversal skipped, and leaves git alone.
    """
    root, state = planner.workspace.root, git_state_now(planner.workspace)
    planner.notices += other_branch_doubts(root, state, operation.standing, "That was done")
    title = f"take back {operation.title}"
    plan = planner.finish("redo", title, operation.branches, operation.number)
    if not is_second_try:
        plan = reversing_git(plan, operation, planner.choice)
    elif not (plan.steps or plan.marks):
        plan = replace(plan, reverses=None)  # which makes it empty, so it is not journalled
    if operation.traits.brings_forks_work:
        plan = plan.with_notices(Kind.UNADOPTED.about())
    written = {write.key: write.after for write in plan.git if write.after}
    return replace(
        plan,
        standing=standing_of(state | written),
        reversal_heading=planner.journal.heading(operation, reversals=1),
        original_kind=planner.journal.chain_to(operation)[0].kind,
    )


def _adopts_over(journal: Journal, operation: Operation) -> list[Operation]:
    """The later adopts, still in force, that took out or put back turns which this adopt did too.

    They started from what it left, so to reverse it under them would leave a mix of both. The
    newest comes first.
    """
    moved = {mark.turn for mark in operation.marks}
    return [
        later
        for later in reversed(journal.in_force)
        if later.traits.brings_forks_work
        and later.number > operation.number
        and any(mark.turn in moved for mark in later.marks)
    ]


def workspaces_of(catalog: Catalog, branch: Branch) -> list[Workspace]:
    """The workspaces whose journals may hold a branch's operations.

    They are its own, the original project if it runs in a worktree, since adopt writes there, and
    any that it worked in earlier.
    """
    own, worktree = workspace_of(catalog, branch), catalog.worktree(branch)
    origins = [Workspace(own.data, worktree.origin)] if worktree else []
    return [own, *origins, *_left_by(branch, own)]


def _left_by(branch: Branch, own: Workspace) -> list[Workspace]:
    """The other workspaces in which a branch has operations.

    It made them before it entered or left one of Claude's own worktrees of the project.
    """
    main, _, _ = own.root.partition(_CLAUDES_WORKTREES)
    roots = [main, *sorted(map(str, Path(main + _CLAUDES_WORKTREES).glob("*")))]
    others = [Workspace(own.data, root) for root in roots if root != own.root]
    return [w for w in others if any(branch.id in op.branches for op in Journal(w).operations)]


def operations_of(catalog: Catalog, place: Branch | Workspace) -> list[Logged]:
    """Every operation on a workspace, or on a branch's workspaces, numbered and newest first."""
    workspaces = [place] if isinstance(place, Workspace) else workspaces_of(catalog, place)
    done = [_InJournal(op, one) for one in map(Journal, workspaces) for op in one.operations]
    done.sort(key=lambda entry: entry.operation.time)
    logged = [
        Logged(
            number,
            operation,
            reversed=not journal.is_in_force(operation),
            heading=journal.heading(operation),
            reversal_heading=journal.heading(operation, reversals=1),
            partly=bool(journal.left_over(operation)),
        )
        for number, (operation, journal) in enumerate(done, 1)
    ]
    return logged[::-1]


def next_to_redo(catalog: Catalog, branch: Branch) -> Operation | None:
    """The operation that redo would reverse for a branch, if there is one.

    That is its newest in force, or else its newest that was reversed only in part.
    """
    logged = operations_of(catalog, branch)
    own = [
        e
        for e in logged
        if not e.operation.traits.is_reversal and branch.id in e.operation.branches
    ]
    waiting = [e for e in own if not e.reversed] or [e for e in own if e.partly]
    return waiting[0].operation if waiting else None
