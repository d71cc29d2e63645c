"""A view of the store for working things out. What is put in it stays in memory."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.state import State

_MOST_HELD = 256 * 2**20  # bytes of what was only read


class Scratch(ObjectStore):
    """A store that keeps new blobs in memory, and remembers what it has read.

    So to look at a file saves no copy of it, and a merge of merges writes only its result.
    """

    def __init__(self, data: Path) -> None:
        super().__init__(data)
        self._own: dict[str, bytes] = {}
        self._read: dict[str, bytes] = {}
        self._room = _MOST_HELD

    def put(self, data: bytes, kind: bytes = b"blob") -> str:
        """Keep bytes as a blob in memory only, and return the blob's id."""
        name = hashlib.sha1(b"blob %d\0%s" % (len(data), data), usedforsecurity=False).hexdigest()
        self._own[name] = data
        return name

    def save(self, state: State | None) -> State | None:
        """Write a state's blob to the real store, if it is only in memory. Returns the state.

        This is for a result that others will read from the store itself.
        """
        if state and state.blob in self._own and state.blob not in self._read:
            self._read[super().put(self._own[state.blob])] = self._own[state.blob]
        return state

    def has(self, name: str) -> bool:
        """Whether an object is in memory or in the real store."""
        return name in self._own or name in self._read or super().has(name)

    def get(self, name: str) -> bytes:
        """An object's bytes, from memory if possible. What is read is kept while there is room."""
        if (data := self._own.get(name, self._read.get(name))) is None:
            data = super().get(name)
            if (room := self._room - len(data)) > 0:
                self._read[name], self._room = data, room
        return data

    def size(self, name: str) -> int:
        """An object's length in bytes, from memory if possible."""
        data = self._own.get(name, self._read.get(name))
        return super().size(name) if data is None else len(data)

    def stream(self, name: str) -> Iterator[bytes]:
        """An object's bytes in pieces, whether it was put in memory or in the real store."""
        return iter([self._own[name]]) if name in self._own else super().stream(name)
