"""The lines of a file's versions, the one on disk included."""

import hashlib
import os
import stat
from collections.abc import Iterator
from functools import lru_cache

from turnback.storage.diffs import MAX_DIFF_BYTES
from turnback.storage.files import decode_saved, saved_encoding
from turnback.storage.snapshots.objects import LostObject, ObjectStore
from turnback.storage.snapshots.state import LeftOut, State, unknown
from turnback.storage.workspace.directory import Workspace


class VersionStore(ObjectStore):
    """Holds the file on disk in memory: to look at an ignored file must not save a copy of it."""

    def __init__(self, workspace: Workspace, path: str) -> None:
        super().__init__(workspace.data)
        self._held: dict[str, bytes] = {}
        self.now = None if workspace.obstacle(path) else self._hold(workspace.absolute(path))
        self.lines = lru_cache(8)(self._lines)

    def has(self, name: str) -> bool:
        return name in self._held or super().has(name)

    def get(self, name: str) -> bytes:
        return self._held[name] if name in self._held else super().get(name)

    def size(self, name: str) -> int:
        return len(self._held[name]) if name in self._held else super().size(name)

    def stream(self, name: str) -> Iterator[bytes]:
        return iter([self._held[name]]) if name in self._held else super().stream(name)

    def _lines(self, state: State | None) -> list[bytes] | None:
        """Without their line ends. None if it is binary, too large or lost."""
        if state is None or state.kind in ("link", "folder"):
            return []
        try:
            data = self.get(state.blob) if state.kind == "file" else None
        except LostObject:
            return None
        return None if data is None or len(data) > MAX_DIFF_BYTES else _split(data)

    def _hold(self, absolute: str) -> State | None:
        try:
            status = os.lstat(absolute)
        except FileNotFoundError:
            return None
        if stat.S_ISLNK(status.st_mode):
            return State("link", 0, self._name(os.fsencode(os.readlink(absolute))))
        if stat.S_ISDIR(status.st_mode):
            return State("folder", stat.S_IMODE(status.st_mode))
        if not stat.S_ISREG(status.st_mode):
            return unknown(LeftOut.SPECIAL)
        if status.st_size > MAX_DIFF_BYTES:
            return unknown(LeftOut.TOO_LARGE)
        with open(absolute, "rb") as file:
            return State("file", stat.S_IMODE(status.st_mode), self._name(file.read()))

    def _name(self, data: bytes) -> str:
        name = hashlib.sha1(b"blob %d\0%s" % (len(data), data), usedforsecurity=False).hexdigest()
        self._held[name] = data
        return name


def _split(data: bytes) -> list[bytes] | None:
    if b"\0" in data[:8000]:
        if saved_encoding(data) != "utf-16":
            return None
        data = decode_saved(data).encode()
    data = data.removeprefix(b"\xef\xbb\xbf")
    lines = (data.replace(b"\r\n", b"\n") if b"\r" in data else data).split(b"\n")
    if not lines[-1]:
        lines.pop()
    return lines
