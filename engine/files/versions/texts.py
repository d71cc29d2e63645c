"""The lines of a file's versions, the one on disk included."""

from codecs import BOM_UTF8
from functools import lru_cache

from turnback.storage.snapshots.objects import LostObject
from turnback.storage.snapshots.scratch import Scratch
from turnback.storage.snapshots.state import State
from turnback.storage.text.lines import MAX_DIFF_BYTES, Texts
from turnback.storage.workspace.directory import Workspace


class VersionStore(Scratch):
    """Reads the contents of one file's versions. `now` is the file's state on disk."""

    def __init__(self, workspace: Workspace, path: str) -> None:
        """Reads the file on disk into the store, and caches the last few versions' lines."""
        super().__init__(workspace.data)
        self.now = workspace.look(path, self, MAX_DIFF_BYTES)
        self.lines = lru_cache(8)(self._lines)

    def _lines(self, state: State | None) -> list[bytes] | None:
        """Returns a version's lines, or None if the version is binary, too large or lost.

        The lines have no ends, so that whoever converts line ends does not become their writer.
        """
        text = self.text(state)
        return None if text is None else bare_lines(text)

    def text(self, state: State | None) -> bytes | None:
        """Returns a version's bytes, with UTF-16 as UTF-8. None if it is binary, too large or lost.

        A missing file, a link and a folder count as empty.
        """
        if state is None or state.kind in ("link", "folder"):
            return b""
        try:
            data = self.get(state.blob) if state.kind == "file" else None
        except LostObject:
            return None
        texts = Texts.of(data) if data is not None and len(data) <= MAX_DIFF_BYTES else None
        return texts.contents[0] if texts else None


def bare_lines(text: bytes) -> list[bytes]:
    """Splits a text into lines without their ends, and drops a byte order mark."""
    if not text:
        return []
    text = text.removeprefix(BOM_UTF8)
    lines = (text.replace(b"\r\n", b"\n") if b"\r" in text else text).split(b"\n")
    return lines[:-1] if text.endswith(b"\n") else lines
