"""Making an operation's steps on the disk, once `apply` has journalled them.

All that goes is removed before anything new gets its name. So where a disk takes `button.tsx` and
`Button.tsx` for one name, the old spelling has made room, and a name still taken is never written.

To replace the file `docs` by a folder that holds `docs/a.md`:

    1. write .turnback-TOKEN-1.tmp    a full disk stops it here, with nothing changed
    2. unlink docs
    3. mkdir docs, and rename the temporary file to docs/a.md
    4. give docs its mode
"""

import os
import sys
from collections.abc import Container, Sequence
from contextlib import suppress

from turnback.storage import databases
from turnback.storage.errors import Refusal
from turnback.storage.files import sync, sync_descriptor
from turnback.storage.snapshots.state import State, is_folder, parents_of
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.journal import Operation, Write

_ACCESS_LIST = "system.posix_acl_access"


class StalePlan(Refusal):
    """The files or the journal changed after the plan was made."""


def is_closed(state: State | None) -> bool:
    """Whether a state is a folder whose owner must chmod it before changing what is inside."""
    return state is not None and is_folder(state) and state.mode & 0o700 != 0o700


def _temporary_name(token: str, index: int) -> str:
    """The name of an operation's temporary file. After a kill, `sweep` finds it by the token."""
    return f".turnback-{token}-{index}.tmp"


def sweep(workspace: Workspace, operation: Operation) -> None:
    """Remove the temporary files that a failed or killed operation left in the workspace."""
    for folder in {p for step in operation.steps for p in (".", *parents_of(step.path))}:
        if not workspace.obstacle(f"{folder}/"):
            for name in _names_in(workspace.absolute(folder)):
                if name.startswith(f".turnback-{operation.token}-"):
                    os.unlink(os.path.join(workspace.absolute(folder), name))


def _names_in(folder: str) -> list[str]:
    """List a folder in search of temporary files. A missing or forbidden folder has none."""
    try:
        return os.listdir(folder)
    except (FileNotFoundError, PermissionError):  # no plan writes in a folder it cannot list
        return []


def write_steps(
    workspace: Workspace, steps: Sequence[Write], token: str, *, forgiving: bool = False
) -> list[str]:
    """Make a plan's writes on the disk, taking each path from its `before` to its `after`.

    A path that someone else has changed is never overwritten: that raises StalePlan. A rollback has
    to go on, so with `forgiving` such paths are passed over and returned. `token` goes into the
    names of the temporary files.
    """
    writer = _StepWriter(workspace, steps, token, forgiving=forgiving)
    writer.open_closed_folders()
    writer.stage_new_files()
    writer.join_databases()
    writer.remove_what_goes()
    writer.put_in_place()
    writer.remove_unused_files()
    writer.set_folder_modes()
    writer.sync_folders()
    return writer.passed_over


class _StepWriter:
    """The phases of `write_steps`, and what each leaves for the next."""

    def __init__(
        self, workspace: Workspace, steps: Sequence[Write], token: str, *, forgiving: bool
    ) -> None:
        """Prepare to make an operation's writes. `token` goes into its temporary files' names."""
        self._workspace, self._token, self._forgiving = workspace, token, forgiving
        self._steps = sorted(steps, key=lambda step: step.path)  # a folder before what is in it
        self._staged: dict[str, str] = {}  # the temporary file that holds each path's new content
        self._removed: set[str] = set()
        self.passed_over: list[str] = []

    def open_closed_folders(self) -> None:
        """Make the plan's read-only folders writable, until `set_folder_modes` closes them."""
        for step in self._steps:
            if step.before and is_closed(step.before) and self._may_write(step, step.before):
                os.chmod(self._workspace.absolute(step.path), step.before.mode | 0o700)

    def stage_new_files(self) -> None:
        """Write every new file and link under a temporary name.

        That is done before any old file goes, so a full disk stops the operation harmlessly.
        """
        not_yet_folders = {step.path for step in self._steps if not is_folder(step.before)}
        for index, step in enumerate(self._steps):
            if step.after and not is_folder(step.after):
                name = _temporary_name(self._token, index)
                self._staged[step.path] = _stage(self._workspace, step, name, not_yet_folders)

    def join_databases(self) -> None:
        """Turn each database that is about to be replaced or deleted into one file, with no log.

        One rename or unlink then deals with all of it, and no old log is left beside a new
        database.
        """
        name = _temporary_name(self._token, len(self._steps))
        for step in self._steps:
            is_database = databases.is_database(self._workspace.absolute(step.path))
            if is_database and self._may_write(step, step.before):
                _make_one_file(self._workspace, step, name)

    def remove_what_goes(self) -> None:
        """Remove, deepest first, each path that is deleted or changes between file and folder.

        A file that stays a file is not removed, since a rename will replace it in one step.
        """
        for step in reversed(self._steps):
            goes = step.after is None or is_folder(step.before) != is_folder(step.after)
            if step.before and goes and self._may_write(step, step.before):
                self._remove(step)

    def _remove(self, step: Write) -> None:
        """Delete the file or empty folder that a write removes.

        In a rollback, a folder that has gained files since is passed over instead.
        """
        path = self._workspace.absolute(step.path)
        if not is_folder(step.before):
            os.unlink(path)
        elif self._forgiving and os.listdir(path):
            self.passed_over.append(step.path)
            return
        else:
            os.rmdir(path)
        self._removed.add(step.path)

    def put_in_place(self) -> None:
        """Make the new folders, and rename each temporary file to its real path."""
        for step in self._steps:
            expected = None if step.path in self._removed else step.before
            if step.after and step.path not in self.passed_over and self._may_write(step, expected):
                if step.path in self._staged:
                    os.replace(self._staged.pop(step.path), self._workspace.absolute(step.path))
                elif expected is None:
                    os.mkdir(self._workspace.absolute(step.path), 0o700)

    def remove_unused_files(self) -> None:
        """Delete the temporary files that are left, since a rollback passed over their paths."""
        for unused in self._staged.values():
            os.unlink(unused)

    def set_folder_modes(self) -> None:
        """Give the folders their final modes, last and deepest first, as some become read-only."""
        for step in reversed(self._steps):
            if step.after and is_folder(step.after) and step.path not in self.passed_over:
                os.chmod(self._workspace.absolute(step.path), step.after.mode)

    def sync_folders(self) -> None:
        """Flush the folders that were written in, so that the renames survive a power cut."""
        for folder in {os.path.dirname(self._workspace.absolute(s.path)) for s in self._steps}:
            if os.path.isdir(folder):
                sync(folder)

    def _may_write(self, step: Write, expected: State | None) -> bool:
        """Check, just before a write, that the path still holds `expected` under real folders.

        If someone has changed it, raise StalePlan, or in a rollback note it as passed over.
        """
        workspace = self._workspace
        now = workspace.occupant(step.path, keep=False)
        fits = now == expected or (is_folder(now) and is_folder(expected))
        parent = os.path.dirname(workspace.absolute(step.path))
        if fits and not workspace.obstacle(step.path) and os.path.isdir(parent):
            return True
        if not self._forgiving:
            raise StalePlan(f"{step.path} changed while the plan was applied")
        self.passed_over.append(step.path)
        return False


def _make_one_file(workspace: Workspace, step: Write, temporary: str) -> None:
    """Move a database's rows from its log into its main file, so one rename can replace it all.

    Its content stays `step.before` throughout: a log changes nothing in a file that has its rows.
    Raises StalePlan if a program has the database open.
    """
    path = workspace.absolute(step.path)
    if user := databases.user_of(path):
        raise StalePlan(f"{user} has the database {step.path} open")
    if endings := databases.side_files(path):
        unchanged = Write(step.path, step.before, step.before)
        os.replace(_stage(workspace, unchanged, temporary, not_yet_folders=()), path)
        sync(os.path.dirname(path))
        for ending in endings:
            os.unlink(path + ending)


def _stage(workspace: Workspace, step: Write, name: str, not_yet_folders: Container[str]) -> str:
    """Write a path's new file or link under a temporary name, ready to be renamed into place.

    Returns the temporary path.
    """
    assert step.after
    folder = _staging_folder(workspace, step.path, not_yet_folders)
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
        if step.before and step.before.kind == "file":
            _copy_attributes(workspace.absolute(step.path), file.fileno())
        os.fchmod(file.fileno(), step.after.mode)
        sync_descriptor(file.fileno())
    return temporary


def _copy_attributes(replaced: str, descriptor: int) -> None:
    """Give a new file the access list and the person's own attributes of the file it replaces.

    No snapshot holds these, so the rename would lose them. Python can copy them only on Linux.
    """
    if sys.platform != "linux":
        return
    names = []
    with suppress(OSError):  # as on a disk that has none
        names = os.listxattr(replaced, follow_symlinks=False)
    # The access list comes last, since it can make the file read-only.
    for name in (*(name for name in names if name.startswith("user.")), _ACCESS_LIST):
        with suppress(OSError):
            os.setxattr(descriptor, name, os.getxattr(replaced, name))


def _staging_folder(workspace: Workspace, path: str, not_yet_folders: Container[str]) -> str:
    """The nearest real folder above a path that exists already, to hold its temporary file.

    `not_yet_folders` are paths that the plan writes and that were no folders when it was made.
    """
    folder = workspace.root
    for parent in parents_of(path):
        place = workspace.absolute(parent)
        if parent in not_yet_folders or os.path.islink(place) or not os.path.isdir(place):
            break
        folder = place
    return folder
