"""The one path by which turnback changes a user's files: save, journal, then write by rename."""

import os
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from msgspec.structs import replace

from turnback.storage.errors import Failure, Refusal, explain
from turnback.storage.files import sync
from turnback.storage.snapshots.state import State, is_folder, parents_of
from turnback.storage.text import some
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.journal import Journal, Operation, Step
from turnback.storage.workspace.plan import Plan

_LOCK = "operation"


class StalePlan(Refusal):
    """The files or the journal changed after the plan was made."""


def apply(workspace: Workspace, plan: Plan) -> Operation:
    with workspace.lock(_LOCK):
        journal, operation = _begin(workspace, plan)
        try:
            _write(workspace, operation.steps, operation.token)
            journal.commit(operation)
        except (OSError, Failure) as error:
            left = _roll_back(workspace, journal, operation, cause=f"{explain(error)}. ")
            if left:
                raise Failure(f"{explain(error)}. {_left_behind(left)}") from error
            kind = StalePlan if isinstance(error, StalePlan) else Failure
            raise kind(f"{explain(error).rstrip('.')}. Nothing was changed.") from error
        with suppress(OSError):  # the work is done, and at worst a power cut would roll it back
            sync(journal.folder)
        return operation


def let_another_write(workspace: Workspace, plan: Plan, write: Callable[[], None]) -> Operation:
    """Save and journal every path of a plan, let `write` change them, and record what it did."""
    with workspace.lock(_LOCK):
        journal, operation = _begin(workspace, plan)
        try:
            write()
        finally:
            seen = [replace(step, after=workspace.observe(step.path)) for step in plan.steps]
            missed = {now.path for now, step in zip(seen, plan.steps, strict=True) if now != step}
            operation = replace(
                operation,
                steps=tuple(step for step in seen if step.before != step.after),
                marks=tuple(mark for mark in plan.marks if mark.path not in missed),
            )
            if operation.steps:
                workspace.store.make_durable(_blobs(step.after for step in operation.steps))
                journal.begin(operation)
                journal.commit(operation)
            else:
                journal.abandon()
        return operation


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
    told = f"An earlier operation ({operation.title}) was cut short, and has been rolled back."
    return [told, _left_behind(left)] if left else [told]


def _begin(workspace: Workspace, plan: Plan) -> tuple[Journal, Operation]:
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
    )
    store = workspace.store
    try:
        for step in plan.steps:
            for blob in _blobs([step.before]):
                if not store.is_sound(blob):
                    store.discard(blob)
            if workspace.observe(step.path) != step.before:
                raise StalePlan(f"{step.path} changed after the plan was made.")
        store.make_durable(_blobs(step.before for step in plan.steps))
        journal.begin(operation)
    except OSError as error:
        with suppress(OSError):
            journal.abandon()
        raise Failure(
            f"Could not save the current files first ({explain(error)}). Nothing was changed."
        ) from error
    return journal, operation


def _blobs(states: Iterable[State | None]) -> list[str]:
    return [state.blob for state in states if state and state.kind in ("file", "link")]


def _roll_back(
    workspace: Workspace, journal: Journal, operation: Operation, cause: str = ""
) -> list[str]:
    """Put back the paths that still hold what the operation wrote. Returns the others."""
    try:
        _sweep(workspace, operation)
        steps, left = [], []
        for step in operation.steps:
            now = workspace.observe(step.path, keep=False)
            if now == step.before:
                continue
            if now == step.after or _is_halfway(now, step):
                steps.append(Step(step.path, now, step.before))
            else:
                left.append(step.path)
        left += _write(workspace, steps, f"{operation.token}-back", forgiving=True)
        journal.abandon()
    except (OSError, Failure) as error:
        raise Failure(
            f"{cause}Putting the files back failed too ({explain(error)}). Their contents are "
            "saved. Fix that, and the next undo, redo or run here finishes the job."
        ) from error
    return left


def _is_halfway(now: State | None, step: Step) -> bool:
    if now is None:  # between removing a folder and putting a file there, or the other way round
        return is_folder(step.before) != is_folder(step.after)
    return is_folder(now) and (is_folder(step.after) or is_folder(step.before))


def _left_behind(paths: list[str]) -> str:
    return f"These had changed again meanwhile, and were left as they are: {some(paths, 10)}."


def _temporary_name(token: str, index: int) -> str:
    return f".turnback-{token}-{index}.tmp"


def _sweep(workspace: Workspace, operation: Operation) -> None:
    for folder in {p for step in operation.steps for p in (".", *parents_of(step.path))}:
        if not workspace.obstacle(f"{folder}/"):
            with suppress(FileNotFoundError):
                for entry in os.scandir(workspace.absolute(folder)):
                    if entry.name.startswith(f".turnback-{operation.token}-"):
                        os.unlink(entry.path)


def _write(
    workspace: Workspace, steps: Sequence[Step], token: str, *, forgiving: bool = False
) -> list[str]:
    """Make the steps. If `forgiving`, pass over paths that others have touched, and return them."""
    passed_over: list[str] = []

    def untouched(step: Step, expected: State | None) -> bool:
        now = workspace.observe(step.path, keep=False)
        fits = now == expected or (is_folder(now) and is_folder(expected))
        parent = os.path.dirname(workspace.absolute(step.path))
        if fits and not workspace.obstacle(step.path) and os.path.isdir(parent):
            return True
        if not forgiving:
            raise StalePlan(f"{step.path} changed while the plan was applied")
        passed_over.append(step.path)
        return False

    steps = sorted(steps, key=lambda step: step.path)
    for step in steps:  # a read-only folder must open before anything in it can change
        if (
            step.before
            and is_folder(step.before)
            and step.before.mode & 0o700 != 0o700
            and untouched(step, step.before)
        ):
            os.chmod(workspace.absolute(step.path), step.before.mode | 0o700)
    # Every new file is written out before any old one goes, so a full disk stops it here.
    staged = {
        step.path: _stage(workspace, step, _temporary_name(token, index))
        for index, step in enumerate(steps)
        if step.after and not is_folder(step.after)
    }
    cleared = set()
    for step in reversed(steps):
        in_the_way = step.after is None or is_folder(step.before) != is_folder(step.after)
        if step.before and in_the_way and untouched(step, step.before):
            path = workspace.absolute(step.path)
            if not is_folder(step.before):
                os.unlink(path)
            elif forgiving and os.listdir(path):
                passed_over.append(step.path)
                continue
            else:
                os.rmdir(path)
            cleared.add(step.path)
    for step in steps:
        expected = None if step.path in cleared else step.before
        if step.after and step.path not in passed_over and untouched(step, expected):
            if step.path in staged:
                os.replace(staged.pop(step.path), workspace.absolute(step.path))
            elif expected is None:
                os.mkdir(workspace.absolute(step.path), 0o700)
    for step in reversed(steps):
        if step.after and is_folder(step.after) and step.path not in passed_over:
            os.chmod(workspace.absolute(step.path), step.after.mode)
    for unused in staged.values():
        os.unlink(unused)
    for folder in {os.path.dirname(workspace.absolute(step.path)) for step in steps}:
        if os.path.isdir(folder):
            sync(folder)
    return passed_over


def _stage(workspace: Workspace, step: Step, name: str) -> str:
    """Write a path's new content into the nearest folder above it that exists."""
    assert step.after
    folder = workspace.root
    for parent in map(workspace.absolute, parents_of(step.path)):
        if os.path.islink(parent) or not os.path.isdir(parent):
            break
        folder = parent
    temporary = os.path.join(folder, name)
    if step.after.kind == "link":
        os.symlink(workspace.store.get(step.after.blob), os.fsencode(temporary))
        return temporary
    with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.writelines(workspace.store.stream(step.after.blob))
        file.flush()
        with suppress(OSError):  # keeps the owner where that is allowed, as for root
            owner = os.lstat(workspace.absolute(step.path) if step.before else folder)
            os.fchown(file.fileno(), owner.st_uid, owner.st_gid)
        os.fchmod(file.fileno(), step.after.mode)
        os.fsync(file.fileno())
    return temporary
