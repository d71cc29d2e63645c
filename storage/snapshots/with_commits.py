"""A view of the store that also has the files of a repository's commits."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from turnback.storage.git.entries import contents_of, is_file, mode_of, object_of
from turnback.storage.git.state import LINK
from turnback.storage.snapshots.scratch import Scratch
from turnback.storage.snapshots.state import State


class WithCommits(Scratch):
    """A store that fetches a committed file from the user's git when read, and never saves it."""

    def __init__(self, data: Path, root: str) -> None:
        super().__init__(data)
        self._root = root
        self._in_git: set[str] = set()

    def state_of(self, entry: str) -> State | None:
        """The state of an entry of a commit, whose blob can then be read here.

        None for a submodule, or an entry that is absent.
        """
        if not (is_file(entry) or mode_of(entry) == LINK):
            return None
        self._in_git.add(blob := object_of(entry))
        mode = int(mode_of(entry), 8) & 0o777
        return State("file", mode, blob) if is_file(entry) else State("link", 0, blob)

    def fetch(self, names: Iterable[str]) -> None:
        """Read into memory those of these blobs that come from commits, with one run of git."""
        wanted = [name for name in names if name in self._in_git and name not in self._own]
        self._own.update(zip(wanted, contents_of(self._root, wanted), strict=True))

    def has(self, name: str) -> bool:
        """Whether an object is a committed file known here, or is in the store."""
        return name in self._in_git or super().has(name)

    def get(self, name: str) -> bytes:
        """An object's bytes, from the user's repository if it is a committed file."""
        self.fetch([name])
        return super().get(name)

    def size(self, name: str) -> int:
        """An object's length in bytes. A committed file is fetched to find that out."""
        self.fetch([name])
        return super().size(name)

    def stream(self, name: str) -> Iterator[bytes]:
        """An object's bytes in pieces, from the user's repository if it is a committed file."""
        self.fetch([name])
        return super().stream(name)
