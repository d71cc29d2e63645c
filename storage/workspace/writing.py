"""Making journalled steps on the disk. Only `apply` calls this.

All that goes is removed before anything new gets its name. So where a disk takes `button.tsx` and
`Button.tsx` for one name, the old spelling has made room, and a name still taken is never written.
"""

import os
from collections.abc import Container, Sequence
from contextlib import suppress

from turnback.storage import databases
from turnback.storage.errors import Refusal
from turnback.storage.files import sync, sync_descriptor
from turnback.storage.snapshots.state import State, is_folder, parents_of
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.journal import Operation, Write


class StalePlan(Refusal):
    """The files or the journal changed after the plan was made."""


def is_closed(state: State | None) -> bool:
    """Whether this is a folder whose owner has to open it before anything in it can change."""
    return state is not None and is_folder(state) and state.mode & 0o700 != 0o700


def _temporary_name(token: str, index: int) -> str:
    return f".turnback-{token}-{index}.tmp"


def sweep(workspace: Workspace, operation: Operation) -> None:
    """Remove the temporary files that an operation left."""
    for folder in {p for step in operation.steps for p in (".", *parents_of(step.path))}:
        if not workspace.obstacle(f"{folder}/"):
            for name in _names_in(workspace.absolute(folder)):
                if name.startswith(f".turnback-{operation.token}-"):
                    os.unlink(os.path.join(workspace.absolute(folder), name))


def _names_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except (FileNotFoundError, PermissionError):  # no plan writes in a folder it cannot list
        return []


def write_steps(
    workspace: Workspace, steps: Sequence[Write], token: str, *, forgiving: bool = False
) -> list[str]:
    """Make the steps. If `forgiving`, pass over paths that others have touched, and return them."""
    passed_over: list[str] = []

    def untouched(step: Write, expected: State | None) -> bool:
        now = workspace.occupant(step.path, keep=False)
        fits = now == expected or (is_folder(now) and is_folder(expected))
        parent = os.path.dirname(workspace.absolute(step.path))
        if fits and not workspace.obstacle(step.path) and os.path.isdir(parent):
            return True
        if not forgiving:
            raise StalePlan(f"{step.path} changed while the plan was applied")
        passed_over.append(step.path)
        return False

    steps = sorted(steps, key=lambda step: step.path)
    for step in steps:
        if step.before and is_closed(step.before) and untouched(step, step.before):
            os.chmod(workspace.absolute(step.path), step.before.mode | 0o700)
    # Every new file is written out before any old one goes, so a full disk stops it here.
    not_yet_folders = {step.path for step in steps if not is_folder(step.before)}
    staged = {
        step.path: _stage(workspace, step, _temporary_name(token, index), not_yet_folders)
        for index, step in enumerate(steps)
        if step.after and not is_folder(step.after)
    }
    for step in steps:
        if databases.is_database(workspace.absolute(step.path)) and untouched(step, step.before):
            _make_one_file(workspace, step, _temporary_name(token, len(steps)))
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
    for unused in staged.values():
        os.unlink(unused)
    for step in reversed(steps):
        if step.after and is_folder(step.after) and step.path not in passed_over:
            os.chmod(workspace.absolute(step.path), step.after.mode)
    for folder in {os.path.dirname(workspace.absolute(step.path)) for step in steps}:
        if os.path.isdir(folder):
            sync(folder)
    return passed_over


def _make_one_file(workspace: Workspace, step: Write, temporary: str) -> None:
    """Moves a database's rows into its main file, so that one rename then replaces all of it.

    Its content stays `step.before` throughout: a log changes nothing in a file that has its rows.
    """
    path = workspace.absolute(step.path)
    if user := databases.user_of(path):
        raise StalePlan(f"{user} has the database {step.path} open")
    if endings := databases.side_files(path):
        os.replace(
            _stage(workspace, Write(step.path, step.before, step.before), temporary, ()), path
        )
        sync(os.path.dirname(path))
        for ending in endings:
            os.unlink(path + ending)


def _stage(workspace: Workspace, step: Write, name: str, not_yet_folders: Container[str]) -> str:
    """Write a path's new content into the nearest folder above it that exists and stays."""
    assert step.after
    folder = workspace.root
    for parent in parents_of(step.path):
        place = workspace.absolute(parent)
        if parent in not_yet_folders or os.path.islink(place) or not os.path.isdir(place):
            break
        folder = place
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
        sync_descriptor(file.fileno())
    return temporary
