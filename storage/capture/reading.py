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
    """Works out each folder's entries for one snapshot, and stores the files that have changed."""

    def __init__(
        self, workspace: Workspace, limits: Limits, left_out: set[str], progress: Progress
    ) -> None:
        self.workspace, self.limits, self.progress = workspace, limits, progress
        self.trees = Trees(workspace.store)
        self.left_out = left_out  # turnback's and Claude's own folders
        self.files_read = self.files_to_read = 0

    def listing(self, folder: Folder, subtrees: list[str]) -> dict[str, State]:
        """The state of each entry of a folder. Only files that may have changed are read.

        `subtrees` are the ids of its subfolders' trees, in the order of `folder.now.folders`.
        """
        now = folder.now
        before = self.trees.listing(folder.known.tree)
        inside = dict(zip(now.folders, subtrees, strict=True))
        if folder.statuses is None:  # only something further down has changed
            return {**before, **{n: before[n]._replace(blob=tree) for n, tree in inside.items()}}
        last_seen = _signatures_to_trust(folder)
        ignored, sides = set(now.ignored), self._side_files(folder)
        listing = {}
        for name, status, signature in zip(now.names, folder.statuses, now.signatures, strict=True):
            if name in sides:
                pass  # it is stored as a part of its database
            elif name in inside:
                listing[name] = State("folder", stat.S_IMODE(status.st_mode), inside[name])
            elif name in ignored:
                listing[name] = self._ignored_state(folder, name, signature)
            elif last_seen.get(name) == signature and _is_recorded(before.get(name)):
                listing[name] = before[name]
            else:
                listing[name] = self._read(folder, name, status, signature)
            self.files_read += 1
        return listing

    def _ignored_state(self, folder: Folder, name: str, signature: int) -> State:
        """The mark for an ignored entry. A change to turnback's or Claude's folders never shows."""
        if is_repository_name(name):
            return unknown(LeftOut.REPOSITORY)
        is_own = folder.prefix + name in self.left_out
        return unknown(LeftOut.IGNORED, 0 if is_own else signature)

    def _side_files(self, folder: Folder) -> set[str]:
        """The names in a folder that are a SQLite database's side files, such as its `-wal`."""
        place = self.workspace.absolute(folder.prefix)
        named_so = (name for name in folder.now.names if name.endswith(databases.SIDE_ENDINGS))
        files = (name for name in named_so if name not in folder.now.folders)
        return {name for name in files if databases.is_side_file(os.path.join(place, name))}

    def _read(self, folder: Folder, name: str, status: os.stat_result, signature: int) -> State:
        """Store one changed file or link and return its state, or a state that says why not."""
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
    """Whether a snapshot has a path's content, and not just a mark that it was left out."""
    return state is not None and state.kind != "unknown"


def _signatures_to_trust(folder: Folder) -> dict[str, int]:
    """The last snapshot's signature of each name in a folder, by which unchanged files are known.

    A database whose log has changed is left out: it may have new rows, though its file is the same.
    """
    known = folder.known
    signatures = dict(zip(known.names, known.signatures, strict=True))
    for log, _ in _database_logs(known) ^ _database_logs(folder.now):
        signatures.pop(databases.main_of(log), None)
    return signatures


def _database_logs(seen: Known) -> set[tuple[str, int]]:
    """The name and signature of each entry of a folder that is named like a SQLite log."""
    entries = zip(seen.names, seen.signatures, strict=True)
    return {(name, signed) for name, signed in entries if name.endswith(databases.LOG_ENDINGS)}


def read_settled(workspace: Workspace, path: str) -> State | LeftOut:
    """Store a file or link and return its state, trying again if it changes while it is read.

    If it never holds still or cannot be read, this returns the reason to leave it out.
    """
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
    """The state for an entry that could not be read. Its folder is marked to be listed again."""
    folder.now = folder.now._replace(signature=UNTRUSTED)
    return unknown(reason, signature)


def reason_for(error: OSError) -> LeftOut:
    """Why to leave out a path that gave an error: it was being replaced, or it cannot be read."""
    was_replaced = error.errno in (errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.ELOOP)
    return LeftOut.BUSY if was_replaced else LeftOut.UNREADABLE
