"""Everything outside the store that refers to its objects."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from turnback.storage.archive.database import Archive
from turnback.storage.archive.package import TRANSCRIPT
from turnback.storage.errors import Failure, explain
from turnback.storage.folders import ARCHIVE
from turnback.storage.forks import load_forks
from turnback.storage.snapshots.turn_log import is_damaged, objects_of, read_log
from turnback.storage.unfinished import worktrees_under_way
from turnback.storage.workspace.directory import WORKTREE_NOTE
from turnback.storage.workspace.journal import read_operation
from turnback.storage.worktrees.note import read_note

_ID = re.compile(rb'"([0-9a-f]{40})"')
_PROMPT_ID = re.compile(rb'romptId": ?"([\w-]+)"')  # also `turnPromptId`


class _Stamp(NamedTuple):
    """What shows that a file has changed."""

    time_ns: int
    size: int


class LoggedTurn(NamedTuple):
    """A turn's log, with the objects that the store must keep for it."""

    log: Path
    stamp: _Stamp
    workspace: str
    objects: frozenset[str]
    damaged: bool

    @property
    def time(self) -> float:
        """When the turn's log was last written, in seconds since the epoch."""
        return self.stamp.time_ns / 1e9


class Records:
    """The objects that turn logs, journals, forks and worktrees refer to.

    `turns` can be pruned, and what the others refer to is `lasting`. Every id in a lasting record
    counts, whatever its field, so no new field can be overlooked.
    """

    def __init__(self, data: Path) -> None:
        self.data = data
        self.turns: dict[Path, LoggedTurn] = {}
        self.lasting: set[str] = set()
        self.saved_files: set[str] = set()  # of `lasting`, what redo must find in the store
        self.saved_worktrees: set[str] = set()  # and the snapshots that worktrees must
        self.unreadable: dict[Path, str] = {}  # records whose needs are unknown, and why
        self._stamps: dict[Path, _Stamp] = {}
        self.refresh()

    def refresh(self) -> None:
        """Read the turn logs and lasting records that are new or changed since the last call."""
        for path, stamp in self._changed(self.data.glob("turns/*.jsonl")):
            try:
                seen = read_log(path)
            except Failure as newer:
                self.unreadable[path] = str(newer)
                continue
            workspace = next((one.workspace for one in seen if one.workspace), "")
            objects = frozenset(objects_of(seen))
            self.turns[path] = LoggedTurn(path, stamp, workspace, objects, is_damaged(seen))
        glob = self.data.glob
        self._read_lasting(glob("workspaces/*/journal/*.json"), self._read_operation)
        self._read_lasting(glob("moving/*/*.json"), self._read_operation)  # a project is moving
        self._read_lasting(self._notes(), self._read_note)
        self._read_lasting(glob("forks/*.json"), lambda _: None)  # `problems` names damaged ones

    def _notes(self) -> set[Path]:
        """The paths of all worktrees' notes.

        Unfinished work is read before the forks' records, so that a fork which is finished
        meanwhile is found in one or the other.
        """
        paths = worktrees_under_way(self.data)
        forks, _ = load_forks(self.data)
        paths += [fork.worktree.path for fork in forks.values() if fork.worktree]
        earlier = self.data.glob(f"worktrees/*{WORKTREE_NOTE}")  # even if its fork is gone
        return {*earlier, *(Path(path + WORKTREE_NOTE) for path in paths)}

    def archived(self) -> set[str]:
        """The prompt ids of archived sessions, which are pruned last. This reads the archive."""
        archive, found = Archive(self.data / ARCHIVE), set[bytes]()
        for kept in archive.sessions():
            transcript = archive.read(kept.project, kept.session, TRANSCRIPT) or b""
            found.update(_PROMPT_ID.findall(transcript))
        return set(map(bytes.decode, found))

    @property
    def required(self) -> set[str]:
        """The ids of the objects whose absence from the store is damage."""
        return self.saved_files.union(
            self.saved_worktrees, *(t.objects for t in self.turns.values())
        )

    @property
    def problems(self) -> list[str]:
        """A sentence for each record that cannot be read, so that its needs are unknown."""
        _, about_forks = load_forks(self.data)
        return [*self.unreadable.values(), *about_forks]

    def _read_lasting(self, paths: Iterable[Path], validate: Callable[[Path], object]) -> None:
        """Add every id in the changed ones of these files to `lasting`, and note damaged files.

        `validate` parses a file, and raises if it is damaged.
        """
        for path, _ in self._changed(paths):
            try:
                self.lasting.update(name.decode() for name in _ID.findall(path.read_bytes()))
                validate(path)
            except FileNotFoundError:
                continue  # a pending operation has ended
            except Failure as error:
                self.unreadable[path] = str(error)
            except (OSError, ValueError) as error:
                self.unreadable[path] = f"{path} is damaged: {explain(error)}"

    def _read_operation(self, path: Path) -> None:
        """Note the saved files that a journal entry needs. Raises if the entry is damaged."""
        self.saved_files.update(read_operation(path).blobs())

    def _read_note(self, path: Path) -> None:
        """Note the snapshots that a worktree's note needs. Raises if the note is damaged."""
        note = read_note(str(path).removesuffix(WORKTREE_NOTE))
        self.saved_worktrees.update(filter(None, (note.base, note.removed)))

    def _changed(self, paths: Iterable[Path]) -> Iterator[tuple[Path, _Stamp]]:
        """The files among `paths` that are new or changed since this last gave them."""
        for path in sorted(paths):
            with suppress(FileNotFoundError):
                status = path.stat()
                stamp = _Stamp(status.st_mtime_ns, status.st_size)
                if self._stamps.get(path) != stamp:
                    self._stamps[path] = stamp
                    yield path, stamp
