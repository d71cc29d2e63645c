"""The one path by which turnback changes a user's files: save, journal, then write by rename."""

import os
import time
from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from turnback.storage.errors import Failure, Refusal, explain
from turnback.storage.files import sync
from turnback.storage.git.commit_command import RefusedByGit
from turnback.storage.git.habits import SILENT, Voice
from turnback.storage.git.index_lock import IndexLock
from turnback.storage.git.state import commit_at_head
from turnback.storage.git.writing import (
    moving,
    read_cells,
    roll_back_git,
    send_commits,
    write_git,
)
from turnback.storage.snapshots.state import State, is_folder
from turnback.storage.strings import some
from turnback.storage.threads import Abandoned, not_abandoned
from turnback.storage.workspace.committing import make_commits
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.journal import Journal, Operation, Write, blobs_of
from turnback.storage.workspace.plan import Plan
from turnback.storage.workspace.restaging import unstaging
from turnback.storage.workspace.rewriting import rewrite_commits, tell_of_rewrite
from turnback.storage.workspace.titles import heading_of
from turnback.storage.workspace.uncommitting import roll_back_commits
from turnback.storage.workspace.writing import StalePlan, is_closed, sweep, write_steps

__all__ = ["StalePlan", "apply", "let_another_write", "recover"]

_LOCK = "operation"


def apply(workspace: Workspace, plan: Plan, voice: Voice = SILENT) -> Operation:
    """Carry out all of a plan or, whatever stops it, none, and return the journalled operation.

    Raises StalePlan if the workspace changed after the plan was made. `voice` is how a commit's
    hooks reach the person.
    """
    with workspace.lock(_LOCK):
        journal, operation = _begin(workspace, _with_closed_folders(workspace, plan))
        try:
            operation = _write(workspace, journal, plan, operation, voice)
            journal.commit(operation)
        except (OSError, Failure, Abandoned) as error:
            raise _after_rolling_back(workspace, journal, operation, error) from error
        with suppress(OSError):  # the work is done, and at worst a power cut would roll it back
            sync(journal.folder)
    if plan.rewrite:
        with suppress(Failure, Abandoned):  # a failure here must not fail the finished rewrite
            tell_of_rewrite(workspace.root, operation, plan.rewrite, voice)
    return operation


def _write(
    workspace: Workspace, journal: Journal, plan: Plan, operation: Operation, voice: Voice
) -> Operation:
    """Make a begun operation's changes: the files, then git's refs and index, then commits.

    The journal is told of each change to git as soon as it is known, so that a kill can be rolled
    back. Returns the operation with those changes added.
    """
    lock = IndexLock(workspace.root, operation.token)
    if plan.git:
        lock.take()
        _prepare_git(plan)
        # Only now, or a rollback could take someone else's write for ours.
        operation = replace(operation, git=plan.git)
        journal.begin(operation)
    if plan.unstages and (unstaged := unstaging(lock, workspace.store, plan.steps, plan.sources)):
        operation = replace(operation, git=(*operation.git, *unstaged))
        journal.begin(operation)
    if not os.path.isdir(workspace.root):
        os.makedirs(workspace.root)
    write_steps(workspace, operation.steps, operation.token)
    write_git(lock, operation.git, operation.title)
    if plan.commits:
        operation = make_commits(workspace, lock, journal, operation, plan.commits, voice)
    if plan.rewrite:
        operation = rewrite_commits(lock, journal, operation, plan.rewrite, voice)
        journal.begin(operation)
    lock.release()
    return operation


def _after_rolling_back(
    workspace: Workspace, journal: Journal, operation: Operation, error: BaseException
) -> BaseException:
    """Roll a failed operation back, and return the error that tells the person how it ended."""
    cause = "It was cancelled" if isinstance(error, Abandoned) else explain(error).rstrip(".")
    with not_abandoned():
        left = _roll_back(workspace, journal, journal.pending() or operation, f"{cause}. ")
    if left:
        return Failure(f"{cause}. {_left_behind(left)}")
    if isinstance(error, Abandoned):
        return Abandoned()
    if isinstance(error, RefusedByGit):
        return RefusedByGit(f"Nothing was committed, since {error}")
    error_type = type(error) if isinstance(error, Refusal) else Failure
    return error_type(f"{cause}. Nothing was changed.")


def let_another_write(workspace: Workspace, plan: Plan, write: Callable[[], None]) -> Operation:
    """Save and journal every path of a plan, let `write` change them, and record what it did.

    That makes another program's work, such as Claude's own rewind, reversible like turnback's.
    """
    with workspace.lock(_LOCK):
        journal, operation = _begin(workspace, plan)
        try:
            write()
        finally:
            operation = _as_it_went(workspace, operation)
            if operation.steps:
                workspace.store.make_durable(blobs_of(step.after for step in operation.steps))
                journal.begin(operation)
                journal.commit(operation)
            else:
                journal.abandon()
        return operation


def _as_it_went(workspace: Workspace, planned: Operation) -> Operation:
    """The operation with the writes that another program really made, for the journal to store.

    They are read from the disk. A path that did not end up as planned loses its marks, so that no
    turn counts as undone there.
    """
    seen = [replace(step, after=workspace.observe(step.path)) for step in planned.steps]
    missed = {now.path for now, step in zip(seen, planned.steps, strict=True) if now != step}
    return replace(
        planned,
        steps=tuple(step for step in seen if step.before != step.after),
        marks=tuple(mark for mark in planned.marks if mark.path not in missed),
    )


def recover(workspace: Workspace) -> list[str]:
    """Roll back an operation that was killed halfway. Returns what to tell the person."""
    if Journal(workspace).pending() is None:
        return []
    with workspace.lock(_LOCK):
        journal = Journal(workspace)
        operation = journal.pending()
        if operation is None:  # it was only still running
            return []
        left = _roll_back(workspace, journal, operation)
    heading = heading_of(operation.title)
    told = f"An earlier operation ({heading}) was cut short, and has been rolled back."
    return [told, _left_behind(left)] if left else [told]


def _with_closed_folders(workspace: Workspace, plan: Plan) -> Plan:
    """Add a write that changes nothing for each read-only folder that the plan writes in.

    Such a folder is made writable for a moment. The added write puts its mode into the journal, so
    that it gets that mode back even after a kill.
    """
    folders = {os.path.dirname(step.path) for step in plan.steps} - {"", "/"}
    unplanned = sorted(folders - {step.path for step in plan.steps})
    states = {f: workspace.observe(f, keep=False) for f in unplanned if not workspace.is_open(f)}
    closed = [Write(folder, state, state) for folder, state in states.items() if is_closed(state)]
    return replace(plan, steps=(*plan.steps, *closed))


def _begin(workspace: Workspace, plan: Plan) -> tuple[Journal, Operation]:
    """Check that a plan still fits the disk, save the bytes it replaces, and journal it as pending.

    No file of the user's is changed yet. The caller holds the workspace's lock.
    """
    if plan.undecided:
        raise Refusal(f"There are conflicts in {some(list(plan.undecided))}.")
    journal = Journal(workspace)
    if journal.length != plan.follows or journal.pending():
        raise StalePlan("Another operation ran in this workspace meanwhile.")
    operation = Operation(
        number=journal.length + 1,
        kind=plan.kind,
        title=plan.title,
        time=time.time(),
        root=plan.root,
        branches=plan.branches,
        steps=plan.steps,
        marks=plan.marks,
        reverses=plan.reverses,
        token=os.urandom(4).hex(),
        adoption=plan.adoption,
        replaces=plan.replaces,
        picked=plan.picked,
        git=tuple(moving(plan.head, plan.head.commit)) if plan.head else (),
        standing=plan.standing,
        asked_by=plan.asked_by,
    )
    store = workspace.store
    try:
        for step in plan.steps:
            if workspace.observe(step.path) != step.before:
                raise StalePlan(f"{step.path} changed after the plan was made.")
        store.make_durable(blobs_of(step.before for step in plan.steps))
        journal.begin(operation)
    except OSError as error:
        with suppress(OSError):
            journal.abandon()
        raise Failure(
            f"Could not save the current files first ({explain(error)}). Nothing was changed."
        ) from error
    return journal, operation


def _prepare_git(plan: Plan) -> None:
    """Check that git is still as a plan saw it, and copy in any commits it brings from a fork."""
    cells = read_cells(plan.root)
    if any(cells.get(write.key, "") != write.before for write in plan.git):
        raise StalePlan("The repository changed after the plan was made.")
    if plan.git_source:
        tips = [commit_at_head(cells | {write.key: write.after for write in plan.git})]
        send_commits(plan.git_source, plan.root, tips, [commit_at_head(cells)])


def _roll_back(
    workspace: Workspace, journal: Journal, operation: Operation, cause: str = ""
) -> list[str]:
    """Put the files and git back as an unfinished operation found them, and drop its entry.

    What someone else has changed since is left alone, and its names are returned. `cause` begins
    the message if the rollback fails too.
    """
    try:
        sweep(workspace, operation)
        steps, left = _steps_back(workspace, operation)
        left += write_steps(workspace, steps, f"{operation.token}-back", forgiving=True)
        lock = IndexLock(workspace.root, operation.token)
        try:
            left += _roll_back_in_git(lock, operation)
        finally:
            lock.release()
        journal.abandon()
    except (OSError, Failure) as error:
        raise Failure(
            f"{cause}Putting the files back failed too ({explain(error)}). Their contents are "
            "saved. Fix that, and the next undo, redo or run here finishes the job."
        ) from error
    return left


def _steps_back(workspace: Workspace, operation: Operation) -> tuple[list[Write], list[str]]:
    """The writes that roll an unfinished operation's files back, and the paths that must stay.

    A path stays if it holds neither what the operation found nor what it wrote.
    """
    steps, left = [], []
    for step in operation.steps:
        now = workspace.observe(step.path, keep=False)
        if now == step.before and not is_closed(now):
            continue
        if now in (step.before, step.after) or _is_halfway(now, step):
            steps.append(Write(step.path, now, step.before))
        else:
            left.append(step.path)
    return steps, left


def _roll_back_in_git(lock: IndexLock, operation: Operation) -> list[str]:
    """Roll back what an unfinished operation did in git, and return the names of what must stay."""
    if operation.traits.runs_git_commit:
        return roll_back_commits(lock, operation)
    reason = f"roll back {operation.title}"
    return roll_back_git(lock, operation.git, reason) if operation.git else []


def _is_halfway(now: State | None, step: Write) -> bool:
    """Whether a path looks as a write leaves it when killed midway, so a rollback may put it back.

    A folder is made or opened before it gets its mode, and a path is absent while it changes
    between file and folder.
    """
    if now is None:
        return is_folder(step.before) != is_folder(step.after)
    return is_folder(now) and (is_folder(step.after) or is_folder(step.before))


def _left_behind(paths: list[str]) -> str:
    """The sentence that names what a rollback did not put back."""
    return f"These had changed again meanwhile, and were left as they are: {some(paths, 10)}."
