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

    paths: Collection[str] = ()  # that its command names
    at_all: bool = False  # it may clean up whatever it finds
    is_over: bool = False


class _Seen(NamedTuple):
    signature: int
    is_trusted: bool
    size: int
    edges: int
    state: Any  # a State as a plain tuple


class IgnoredFiles:
    def __init__(self, workspace: Workspace, limits: Limits, left_out: set[str], aim: Aim) -> None:
        self.workspace, self.limits, self.left_out, self.aim = workspace, limits, left_out, aim
        self.trees = Trees(workspace.store)
        self.states: dict[str, State] = {}
        self.files: dict[str, os.stat_result] = {}
        self.logged: set[str] = set()  # the paths that have a side file's name beside them
        self.cached: tuple[Any, ...] = ("", {}, {})
        with suppress(OSError, EOFError, ValueError, TypeError):
            settings, *cached = marshal.loads((workspace.folder / IGNORED_CACHE).read_bytes())
            if settings == tuple(limits) and workspace.store.has(cached[0]):
                self.cached = tuple(cached)

    def added_to(self, folders: dict[str, Known]) -> str:
        """`folders` are the snapshot's own, by their paths with a final "/"."""
        for prefix, known in folders.items():
            self._note_logs(prefix, known.names if known.ignored else ())
        self._walk([prefix + name for prefix, known in folders.items() for name in known.ignored])
        seen = dict(self._read_smallest_first())
        self.states |= {path: State(*one[-1]) for path, one in seen.items()}
        written = self._write_trees(folders)
        tree: str = written[""][1] if written else folders[""].tree
        if (tree, seen, written) != self.cached:
            saved = marshal.dumps((tuple(self.limits), tree, seen, written))
            write_private(self.workspace.folder / IGNORED_CACHE, saved, durable=False)
        return tree

    def _walk(self, paths: list[str]) -> None:
        ahead, room = deque(sorted(paths)), _MOST_ENTRIES
        while ahead:
            path = ahead.popleft()
            absolute = f"{self.workspace.root}/{path}"
            try:
                if databases.is_side_file(absolute):
                    continue  # it is stored as a part of its database
                if state := self._by_name(path, absolute):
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
        logs = (name for name in names if name.endswith(databases.LOG_ENDINGS))
        self.logged.update(databases.main_of(prefix + name) for name in logs)

    def _statuses(self, path: str) -> list[os.stat_result]:
        """A file's own status, followed by those of its logs if it is a database."""
        statuses = [self.files[path]]
        for ending in databases.LOG_ENDINGS if path in self.logged else ():
            with suppress(OSError):
                statuses.append(os.lstat(self.workspace.absolute(path + ending)))
        return statuses

    def _by_name(self, path: str, absolute: str) -> State | None:
        if is_repository_name(path.rpartition("/")[2]):
            return unknown(LeftOut.REPOSITORY)
        if path in self.left_out:
            return unknown(LeftOut.IGNORED)
        if self.limits.forbids(path):
            return unknown(LeftOut.NEVER, self._glimpse(path))
        maker = made_by(absolute, is_folder=False)
        return unknown(LeftOut.REBUILDABLE, maker) if maker else None

    def _glimpse(self, path: str) -> int:
        """A signature for what is not entered, which also shows a change to what a call names."""
        signatures = []
        for one in (path, *sorted(p for p in self.aim.paths if p.startswith(f"{path}/"))):
            with suppress(OSError):
                signatures.append(signature_of(os.lstat(self.workspace.absolute(one))))
        return hash(tuple(signatures))

    def _read_smallest_first(self) -> Iterator[tuple[str, tuple[Any, ...]]]:
        room = self.limits.ignored_mb * 10**6
        for path, status in sorted(self.files.items(), key=lambda item: item[1].st_size):
            room -= status.st_size
            statuses = self._statuses(path)
            signature = sum(map(signature_of, statuses))
            last = _Seen(*self.cached[1][path]) if path in self.cached[1] else None
            if last and last.signature == signature and self._still_holds(last):
                yield path, tuple(last)
                continue
            is_small = max(s.st_size for s in statuses) <= self.limits.max_file_mb * 10**6
            state = self._state(path, signature, last, fits=is_small and room >= 0)
            size = status.st_size
            edges = self._edges(path, size) if is_small and size >= _SMALLEST_LOG else 0
            yield path, (signature, all(map(is_settled, statuses)), size, edges, tuple(state))

    def _still_holds(self, last: _Seen) -> bool:
        """Whether what was last seen of an unchanged file can be used again.

        One that was left out gets another try, but never as a call ends: it must not seem to be
        changed by a call that only made room for it.
        """
        return self.aim.is_over if State(*last.state).kind == "unknown" else last.is_trusted

    def _state(self, path: str, signature: int, last: _Seen | None, *, fits: bool) -> State:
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
        """Each version of one would fill the store, so it is kept only if a call may harm it."""
        was_one = last.state == unknown(LeftOut.GROWING, last.signature)
        return (
            last.size >= _SMALLEST_LOG
            and status.st_size >= last.size + (not was_one)
            and time.time() - status.st_mtime < _LOG_RESTS
            and not self.aim.at_all
            and not any(part in self.aim.paths for part in (path, *parents_of(path)))
            and self._edges(path, last.size) == last.edges
            and not databases.is_database(self.workspace.absolute(path))
        )

    def _edges(self, path: str, size: int) -> int:
        """A checksum of both ends of a file's first bytes."""
        with suppress(OSError), open(self.workspace.absolute(path), "rb", 0) as file:
            ends = (os.pread(file.fileno(), _EDGE, at) for at in (0, size - _EDGE))
            return zlib.crc32(b"".join(ends))
        return -1

    def _write_trees(self, folders: dict[str, Known]) -> dict[str, tuple[Any, str]]:
        """For each folder that differs from the snapshot's: what it is made of, and its tree."""
        inside = defaultdict[str, dict[str, Any]](dict)
        for path, state in self.states.items():
            above, slash, name = path.rpartition("/")
            inside[above + slash][name] = tuple(state)
            if state.kind == "folder":
                inside.setdefault(f"{path}/", {})
        for prefix in list(inside):
            inside.update({f"{p}/": {} for p in parents_of(prefix) if f"{p}/" not in inside})
            inside.setdefault("", {})

        written = {}
        for prefix in sorted(inside, reverse=True):  # so that a folder follows all that is in it
            base = folders[prefix].tree if prefix in folders else ""
            parts, tree = self.cached[2].get(prefix, (None, ""))
            if parts != (parts := (base, inside[prefix])):
                listing = dict(self.trees.listing(base))
                for name, entry in inside[prefix].items():
                    is_tree = isinstance(entry, str)
                    listing[name] = listing[name]._replace(blob=entry) if is_tree else State(*entry)
                tree = write_tree(self.workspace.store, listing)
            written[prefix] = (parts, tree)
            if prefix:
                above, slash, name = prefix[:-1].rpartition("/")
                own = inside[above + slash].get(name)
                inside[above + slash][name] = (*own[:2], tree) if own else tree
        return written
