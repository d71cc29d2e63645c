"""Adding to a snapshot the files that git ignores and nothing makes again.

They go into a second tree, which only the records of turns read. Checkouts, checks and adopts use
the first, so none of them can pass a private file on.
"""

import marshal
import os
import stat
import time
import zlib
from collections import defaultdict, deque
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from turnback.storage import databases
from turnback.storage.capture.reading import read_settled, reason_for
from turnback.storage.capture.stat_cache import IGNORED_CACHE, Known, is_settled, signature_of
from turnback.storage.files import write_private
from turnback.storage.git.repository import is_linked_worktree
from turnback.storage.snapshots.limits import Limits
from turnback.storage.snapshots.rebuildable import made_by
from turnback.storage.snapshots.state import LeftOut, State, is_repository_name, parents_of, unknown
from turnback.storage.snapshots.trees import Trees, write_tree
from turnback.storage.workspace.directory import Workspace

_MOST_ENTRIES = 5000  # each is looked at in every snapshot
_SMALLEST_LOG = 2**16
_LOG_RESTS = 3600  # seconds without a write, after which a log is a file like any other
_EDGE = 4096


class Aim(NamedTuple):
    """What is known of the call that a snapshot is taken for."""

    paths: Collection[str] = ()  # the paths that its command names
    at_all: bool = False  # it may clean up any file, as `git clean` does
    is_over: bool = False  # the snapshot is taken as the call ends


class _Seen(NamedTuple):
    """What a snapshot saw of one ignored file. The cache holds it as a plain tuple."""

    signature: int
    is_trusted: bool  # any later change would show in the signature
    size: int
    edges: int  # a checksum of its first and last bytes, by which a growing log is known
    state: Any  # a State as a plain tuple


# What a folder gains over the plain snapshot, by name. That is a State as a plain tuple, or for a
# subfolder that is not ignored itself, only the id of its new tree.
_Additions = dict[str, Any]
# For each folder: its plain tree with its additions, and the id of the tree that those make.
_WrittenTrees = dict[str, tuple[tuple[str, _Additions], str]]


class IgnoredFiles:
    """Records the ignored files for one snapshot, such as `.env`, so that undo can restore them."""

    def __init__(self, workspace: Workspace, limits: Limits, left_out: set[str], aim: Aim) -> None:
        """Start from what the last snapshot cached, if its limits and its tree still hold."""
        self.workspace, self.limits, self.left_out, self.aim = workspace, limits, left_out, aim
        self.trees = Trees(workspace.store)
        self.states: dict[str, State] = {}
        self.files: dict[str, os.stat_result] = {}  # found, and yet to be read
        self.logged: set[str] = set()  # the paths that have a side file's name beside them
        self.last_tree = ""
        self.last_seen: dict[str, tuple[Any, ...]] = {}
        self.last_written: _WrittenTrees = {}
        with suppress(OSError, EOFError, ValueError, TypeError):
            cached = marshal.loads((workspace.folder / IGNORED_CACHE).read_bytes())
            settings, tree, seen, written = cached
            if settings == tuple(limits) and workspace.store.has(tree):
                self.last_tree, self.last_seen, self.last_written = tree, seen, written

    def added_to(self, folders: dict[str, Known]) -> str:
        """Store a tree that is a snapshot plus its ignored files, and return the tree's id.

        `folders` are the snapshot's own, by their paths with a final "/".
        """
        ignored = []
        for prefix, known in folders.items():
            if known.ignored:
                self._note_logs(prefix, known.names)
                ignored += [prefix + name for name in known.ignored]
        self._walk(ignored)
        seen = {}
        for path, file in self._read_smallest_first():
            seen[path] = tuple(file)
            self.states[path] = State(*file.state)
        written = self._write_trees(folders)
        tree = folders[""].tree
        if written:
            _, tree = written[""]
        if (tree, seen, written) != (self.last_tree, self.last_seen, self.last_written):
            saved = marshal.dumps((tuple(self.limits), tree, seen, written))
            write_private(self.workspace.folder / IGNORED_CACHE, saved, durable=False)
        return tree

    def _walk(self, paths: list[str]) -> None:
        """Look through ignored paths, level by level, and put the files worth reading in `files`.

        Each folder, and each path that is left out, gets its state at once. A folder is left out if
        a tool makes it again, or if it has more entries than there is room for.
        """
        ahead, room = deque(sorted(paths)), _MOST_ENTRIES
        while ahead:
            path = ahead.popleft()
            absolute = f"{self.workspace.root}/{path}"
            try:
                if databases.is_side_file(absolute):
                    continue  # it is stored as a part of its database
                if state := self._left_out_by_name(path, absolute):
                    self.states[path] = state
                elif not stat.S_ISDIR((status := os.lstat(absolute)).st_mode):
                    self.files[path] = status
                elif maker := made_by(absolute):
                    self.states[path] = unknown(LeftOut.REBUILDABLE, maker)
                elif is_linked_worktree(absolute):
                    self.states[path] = unknown(LeftOut.WORKTREE)
                elif len(names := os.listdir(absolute)) > room:
                    self.states[path] = unknown(LeftOut.TOO_LARGE, self._glimpse(path))
                else:
                    self.states[path] = State("folder", stat.S_IMODE(status.st_mode))
                    ahead += (f"{path}/{name}" for name in sorted(names))
                    room -= len(names)
                    self._note_logs(f"{path}/", names)
            except OSError as error:
                self.states[path] = unknown(reason_for(error))

    def _note_logs(self, prefix: str, names: Collection[str]) -> None:
        """Note which files of a folder have what looks like a SQLite log beside them."""
        logs = (name for name in names if name.endswith(databases.LOG_ENDINGS))
        self.logged.update(databases.main_of(prefix + name) for name in logs)

    def _statuses(self, path: str) -> list[os.stat_result]:
        """A file's own status, followed by those of its logs if it is a database."""
        statuses = [self.files[path]]
        for ending in databases.LOG_ENDINGS if path in self.logged else ():
            with suppress(OSError):
                statuses.append(os.lstat(self.workspace.absolute(path + ending)))
        return statuses

    def _left_out_by_name(self, path: str, absolute: str) -> State | None:
        """The state of an ignored path whose name alone keeps it out of snapshots, else None."""
        if is_repository_name(path.rpartition("/")[2]):
            return unknown(LeftOut.REPOSITORY)
        if path in self.left_out:
            return unknown(LeftOut.IGNORED)
        if self.limits.forbids(path):
            return unknown(LeftOut.NEVER, self._glimpse(path))
        maker = made_by(absolute, is_folder=False)
        return unknown(LeftOut.REBUILDABLE, maker) if maker else None

    def _glimpse(self, path: str) -> int:
        """A signature for a path that is not read, by which a change to it still shows.

        It covers the status of the path, and of whatever the call's command names inside it.
        """
        signatures = []
        for one in (path, *sorted(p for p in self.aim.paths if p.startswith(f"{path}/"))):
            with suppress(OSError):
                signatures.append(signature_of(os.lstat(self.workspace.absolute(one))))
        return hash(tuple(signatures))

    def _read_smallest_first(self) -> Iterator[tuple[str, _Seen]]:
        """Read each changed ignored file, smallest first, until `ignored_mb` is used up."""
        room = self.limits.ignored_mb * 10**6
        for path, status in sorted(self.files.items(), key=lambda item: item[1].st_size):
            size = status.st_size
            room -= size
            statuses = self._statuses(path)
            signature = sum(map(signature_of, statuses))
            last = _Seen._make(self.last_seen[path]) if path in self.last_seen else None
            if last and last.signature == signature and self._still_holds(last):
                yield path, last
                continue
            is_small = max(s.st_size for s in statuses) <= self.limits.max_file_mb * 10**6
            state = self._state(path, signature, last, fits=is_small and room >= 0)
            edges = self._edges(path, size) if is_small and size >= _SMALLEST_LOG else 0
            yield path, _Seen(signature, all(map(is_settled, statuses)), size, edges, tuple(state))

    def _still_holds(self, last: _Seen) -> bool:
        """Whether what was last seen of an unchanged file can be used again.

        One that was left out gets another try, but never as a call ends: it must not seem to be
        changed by a call that only made room for it.
        """
        return self.aim.is_over if State(*last.state).kind == "unknown" else last.is_trusted

    def _state(self, path: str, signature: int, last: _Seen | None, *, fits: bool) -> State:
        """Store one ignored file and return its state, or a state that says why it is left out."""
        status = self.files[path]
        if not stat.S_ISREG(status.st_mode) and not stat.S_ISLNK(status.st_mode):
            return unknown(LeftOut.SPECIAL)
        if not fits:
            return unknown(LeftOut.TOO_LARGE, signature)
        if last and self._is_a_live_log(path, status, last):
            return unknown(LeftOut.GROWING, signature)
        found = read_settled(self.workspace, path)
        return found if isinstance(found, State) else unknown(found, signature)

    def _is_a_live_log(self, path: str, status: os.stat_result, last: _Seen) -> bool:
        """Whether a large file is still being appended to, and the call is not aimed at it.

        Each version of such a log would fill the store, so it is kept only if a call may harm it.
        """
        was_live_log = last.state == unknown(LeftOut.GROWING, last.signature)
        least_size = last.size if was_live_log else last.size + 1
        return (
            last.size >= _SMALLEST_LOG
            and status.st_size >= least_size
            and time.time() - status.st_mtime < _LOG_RESTS
            and not self.aim.at_all
            and not any(part in self.aim.paths for part in (path, *parents_of(path)))
            and self._edges(path, last.size) == last.edges
            and not databases.is_database(self.workspace.absolute(path))
        )

    def _edges(self, path: str, size: int) -> int:
        """A checksum of the start and end of a file's first `size` bytes, or -1 if unreadable.

        If it stays the same as the file grows, the file is taken to be only appended to.
        """
        with suppress(OSError), open(self.workspace.absolute(path), "rb", 0) as file:
            ends = (os.pread(file.fileno(), _EDGE, at) for at in (0, size - _EDGE))
            return zlib.crc32(b"".join(ends))
        return -1

    def _write_trees(self, folders: dict[str, Known]) -> _WrittenTrees:
        """Store a tree for each folder with ignored paths in or below it, innermost first."""
        additions = self._additions_by_folder()
        written: _WrittenTrees = {}
        for prefix in sorted(additions, reverse=True):  # so that a folder follows all that is in it
            plain_tree = folders[prefix].tree if prefix in folders else ""
            parts = (plain_tree, additions[prefix])
            last_parts, tree = self.last_written.get(prefix, (None, ""))
            if parts != last_parts:
                tree = self._write_tree_with(plain_tree, additions[prefix])
            written[prefix] = (parts, tree)
            if prefix:
                _set_subtree(additions, prefix, tree)
        return written

    def _additions_by_folder(self) -> dict[str, _Additions]:
        """The ignored paths' states, grouped by folder. Each folder above one has a group too."""
        additions = defaultdict[str, _Additions](dict)
        for path, state in self.states.items():
            above, slash, name = path.rpartition("/")
            additions[above + slash][name] = tuple(state)
            if state.kind == "folder":
                additions.setdefault(f"{path}/", {})
        for prefix in list(additions):
            additions.setdefault("", {})
            for parent in parents_of(prefix):
                additions.setdefault(f"{parent}/", {})
        return additions

    def _write_tree_with(self, plain_tree: str, additions: _Additions) -> str:
        """Store a folder's tree with its ignored paths added, and return the new tree's id."""
        listing = dict(self.trees.listing(plain_tree))
        for name, addition in additions.items():
            if isinstance(addition, str):
                listing[name] = listing[name]._replace(blob=addition)
            else:
                listing[name] = State(*addition)
        return write_tree(self.workspace.store, listing)


def _set_subtree(additions: dict[str, _Additions], prefix: str, tree: str) -> None:
    """Enter a folder's new tree among the additions of the folder above it."""
    above, slash, name = prefix.removesuffix("/").rpartition("/")
    siblings = additions[above + slash]
    if name in siblings:  # the folder is ignored itself, so it has a state of its own
        kind, mode, _ = siblings[name]
        siblings[name] = (kind, mode, tree)
    else:
        siblings[name] = tree
