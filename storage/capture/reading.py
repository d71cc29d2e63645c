"""Reading the changed files of a folder into the store."""

import errno
import os
import stat

from turnback.storage import databases
from turnback.storage.capture.folder import Folder
from turnback.storage.capture.stat_cache import UNTRUSTED, Known
from turnback.storage.errors import ChangedWhileRead
from turnback.storage.progress import Doing, Progress
from turnback.storage.snapshots.limits import Limits
from turnback.storage.snapshots.state import LeftOut, State, is_repository_name, unknown
from turnback.storage.snapshots.trees import Trees
from turnback.storage.workspace.directory import Workspace

_TRIES = 3  # to read a file while it holds still


class Reader:
    def __init__(
        self, workspace: Workspace, limits: Limits, left_out: set[str], progress: Progress
    ) -> None:
        self.workspace, self.limits, self.progress = workspace, limits, progress
        self.trees = Trees(workspace.store)
        self.left_out = left_out  # turnback's and Claude's own folders
        self.files_read = self.files_to_read = 0

    def listing(self, folder: Folder, subtrees: list[str]) -> dict[str, State]:
        known, now = folder.known, folder.now
        before = self.trees.listing(known.tree)
        inside = dict(zip(now.folders, subtrees, strict=True))
        if folder.statuses is None:
            return {**before, **{n: before[n]._replace(blob=tree) for n, tree in inside.items()}}
        last_seen = dict(zip(known.names, known.signatures, strict=True))
        ignored, sides = set(now.ignored), self._side_files(folder)
        for name in _with_changed_logs(known, now):
            last_seen.pop(name, None)
        listing = {}
        for name, status, signature in zip(now.names, folder.statuses, now.signatures, strict=True):
            if name in sides:
                pass  # it is stored as a part of its database
            elif name in inside:
                listing[name] = State("folder", stat.S_IMODE(status.st_mode), inside[name])
            elif name in ignored and is_repository_name(name):
                listing[name] = unknown(LeftOut.REPOSITORY)
            elif name in ignored:
                own = folder.prefix + name in self.left_out
                listing[name] = unknown(LeftOut.IGNORED, 0 if own else signature)
            elif last_seen.get(name) == signature and _is_recorded(before.get(name)):
                listing[name] = before[name]
            else:
                listing[name] = self._read(folder, name, status, signature)
            self.files_read += 1
        return listing

    def _side_files(self, folder: Folder) -> set[str]:
        place = self.workspace.absolute(folder.prefix)
        named_so = (name for name in folder.now.names if name.endswith(databases.SIDE_ENDINGS))
        files = (name for name in named_so if name not in folder.now.folders)
        return {name for name in files if databases.is_side_file(os.path.join(place, name))}

    def _read(self, folder: Folder, name: str, status: os.stat_result, signature: int) -> State:
        self.progress(Doing("reading files", self.files_read, self.files_to_read))
        if stat.S_ISDIR(status.st_mode):  # too deep to be entered
            return unknown(LeftOut.TOO_LARGE, signature)
        if not stat.S_ISREG(status.st_mode) and not stat.S_ISLNK(status.st_mode):
            return unknown(LeftOut.SPECIAL)
        if status.st_size > self.limits.max_file_mb * 10**6:
            return unknown(LeftOut.TOO_LARGE, signature)
        found = read_settled(self.workspace, folder.prefix + name)
        return found if isinstance(found, State) else left_out_for_now(folder, found, signature)


def _is_recorded(state: State | None) -> bool:
    return state is not None and state.kind != "unknown"


def _with_changed_logs(known: Known, now: Known) -> set[str]:
    """The databases of a folder that may have new rows, though their own file is as it was."""

    def logs(seen: Known) -> set[tuple[str, int]]:
        entries = zip(seen.names, seen.signatures, strict=True)
        return {entry for entry in entries if entry[0].endswith(databases.LOG_ENDINGS)}

    return {databases.main_of(name) for name, _ in logs(known) ^ logs(now)}


def read_settled(workspace: Workspace, path: str) -> State | LeftOut:
    absolute = workspace.absolute(path)
    for _ in range(_TRIES):
        try:
            state = workspace.read_state(absolute)
        except ChangedWhileRead:
            continue
        except OSError as error:
            if error.filename != absolute:  # the store failed, not the file
                raise
            return reason_for(error)
        if state and state.kind != "folder":
            return state
    return LeftOut.BUSY


def left_out_for_now(folder: Folder, reason: LeftOut, signature: int) -> State:
    """An entry that is left out this time. The next snapshot tries it again."""
    folder.now = folder.now._replace(signature=UNTRUSTED)
    return unknown(reason, signature)


def reason_for(error: OSError) -> LeftOut:
    was_replaced = error.errno in (errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.ELOOP)
    return LeftOut.BUSY if was_replaced else LeftOut.UNREADABLE
