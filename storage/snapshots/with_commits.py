"""A view of the store that also has the files of a repository's commits."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from turnback.storage.git.entries import contents_of, is_file, mode_of, object_of
from turnback.storage.git.state import LINK
from turnback.storage.snapshots.scratch import Scratch
from turnback.storage.snapshots.state import State


class WithCommits(Scratch):
    """A committed file is fetched from git when it is first read, and is never stored."""

    def __init__(self, data: Path, root: str) -> None:
        super().__init__(data)
        self._root = root
        self._in_git: set[str] = set()

    def state_of(self, entry: str) -> State | None:
        """Of an entry of a commit, which can then be read here. None for a submodule."""
        if not (is_file(entry) or mode_of(entry) == LINK):
            return None
        self._in_git.add(blob := object_of(entry))
        mode = int(mode_of(entry), 8) & 0o777
        return State("file", mode, blob) if is_file(entry) else State("link", 0, blob)

    def fetch(self, names: Iterable[str]) -> None:
        """Reads ahead those that are git's, with one run of it."""
        wanted = [name for name in names if name in self._in_git and name not in self._own]
        self._own.update(zip(wanted, contents_of(self._root, wanted), strict=True))

    def has(self, name: str) -> bool:
        return name in self._in_git or super().has(name)

    def get(self, name: str) -> bytes:
        self.fetch([name])
        return super().get(name)

    def size(self, name: str) -> int:
        self.fetch([name])
        return super().size(name)

    def stream(self, name: str) -> Iterator[bytes]:
        self.fetch([name])
        return super().stream(name)
