"""A directory of a user's files, and turnback's private folder for it."""

import hashlib
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from turnback.storage import databases
from turnback.storage.files import is_within, locked
from turnback.storage.git.repository import is_linked_worktree
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.scratch import Scratch
from turnback.storage.snapshots.state import LeftOut, State, parents_of, unknown
from turnback.storage.workspace.spelling import Speller, true_path

WORKTREE_NOTE = ".turnback.json"  # lies beside each worktree, which may be no repository


def workspace_root(directory: str) -> str:
    """The workspace that a directory belongs to: the git top level that holds it, else itself."""
    here = Path(true_path(directory))
    return str(next((p for p in (here, *here.parents) if _is_top(p)), here))


def is_worktree(root: str) -> bool:
    """Whether a workspace is one of git's linked worktrees, or one of turnback's."""
    return is_linked_worktree(root) or os.path.isfile(root + WORKTREE_NOTE)


def _is_top(folder: Path) -> bool:
    """Whether a folder is a workspace's root: a git checkout, or one of turnback's worktrees."""
    markers = (folder / ".git", folder / ".git" / "HEAD", Path(f"{folder}{WORKTREE_NOTE}"))
    return any(map(os.path.isfile, markers))


class Workspace:
    """Reads the user's files under `root`, and names the folder of turnback's data on them."""

    def __init__(self, data: Path, root: str) -> None:
        """Name the places under `data` for the project at `root`, by a hash of that path."""
        self.data = data
        self.root = root
        self.store = ObjectStore(data)
        self._speller = Speller()
        name = hashlib.sha256(os.fsencode(root)).hexdigest()[:16]
        self.folder = data / "workspaces" / name
        self.check_command = data / "check-commands" / name

    def absolute(self, path: str) -> str:
        """The place on the disk of a workspace's path. A path outside it is absolute already."""
        return os.path.join(self.root, path)

    def relative(self, absolute: str) -> str:
        """The form in which records and plans name a path: relative if inside, else absolute."""
        return os.path.relpath(absolute, self.root) if is_within(absolute, self.root) else absolute

    def respell(self, path: str) -> str:
        """A path with its existing part spelled as on the disk, for disks that ignore case."""
        return self._speller.respell(self.root, path)

    def locate(self, absolute: str) -> str:
        """The workspace's path for a file named in a tool call, links and spelling resolved."""
        return self.relative(self.respell(os.path.realpath(absolute)))

    @contextmanager
    def lock(self, purpose: str) -> Iterator[None]:
        """Hold the workspace's lock for one purpose, across processes, and keep `gc` out."""
        with locked(self.data / "gc.lock", shared=True), locked(self.folder / f"{purpose}.lock"):
            yield

    def is_open(self, folder: str) -> bool:
        """Whether this user may list a folder, and add and remove names there.

        If not, a plan has to change the folder's mode before it can write there.
        """
        return os.access(self.absolute(folder), os.R_OK | os.W_OK | os.X_OK)

    def has(self, path: str) -> bool:
        """Whether something is there in this very spelling, and not by way of a link.

        Ask this and not the disk, which on a Mac finds `README.md` when asked for `readme.md`.
        Raises OSError if a folder is closed to this user, since unknown is not absent.
        """
        if "\0" in path or self.obstacle(path):  # a transcript can name what no disk could hold
            return False
        try:
            os.lstat(self.absolute(path))
        except FileNotFoundError:
            return False
        return self.respell(path) == path

    def obstacle(self, path: str) -> str | None:
        """The parent of a path that is a link or a file instead of a folder, if there is one.

        turnback never reads or writes through such a parent.
        """
        for parent in parents_of(path):
            try:
                if not stat.S_ISDIR(os.lstat(self.absolute(parent)).st_mode):
                    return parent
            except FileNotFoundError:
                return None
        return None

    def observe(self, path: str, *, keep: bool = True) -> State | None:
        """What a path holds now, or None. With `keep`, its bytes are saved in the object store.

        Links are never followed. Like a snapshot, it answers for this very spelling: beside
        `README.md`, `readme.md` is None.
        """
        return self.read_state(self.absolute(path), keep=keep) if self.has(path) else None

    def look(self, path: str, scratch: Scratch, most: int) -> State | None:
        """What a path holds now, for a reader that should not fill the object store.

        A file's bytes go only into `scratch`, and a file of more than `most` bytes counts as
        unknown.
        """
        if not self.has(path):
            return None
        absolute = self.absolute(path)
        status = os.lstat(absolute)
        if not stat.S_ISREG(status.st_mode):
            return self.read_state(absolute)
        if status.st_size > most:
            return unknown(LeftOut.TOO_LARGE)
        with databases.whole(absolute) as file:
            return State("file", stat.S_IMODE(status.st_mode), scratch.put(Path(file).read_bytes()))

    def occupant(self, path: str, *, keep: bool = True) -> State | None:
        """What a write to a path would replace, even if the disk has it under another spelling."""
        return None if self.obstacle(path) else self.read_state(self.absolute(path), keep=keep)

    def read_state(self, absolute: str, *, keep: bool = True) -> State | None:
        """Read the file, link or folder at a place on the disk, or return None if nothing is there.

        With `keep`, a file's bytes are saved in the object store. A database is read with its log.
        """
        try:
            mode = os.lstat(absolute).st_mode
            if stat.S_ISDIR(mode):
                return State("folder", stat.S_IMODE(mode))
            if stat.S_ISLNK(mode):
                return State("link", 0, self.store.put(os.fsencode(os.readlink(absolute))))
            if not stat.S_ISREG(mode):
                return unknown(LeftOut.SPECIAL)
            with databases.whole(absolute) as file:
                blob, _ = self.store.put_file(file, keep=keep)
        except FileNotFoundError:
            if os.path.lexists(absolute):  # it was the store that had a folder missing
                raise
            return None
        return State("file", stat.S_IMODE(mode), blob)
