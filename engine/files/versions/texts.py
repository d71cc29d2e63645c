"""The lines of a file's versions, the one on disk included."""

from codecs import BOM_UTF8
from functools import lru_cache

from turnback.storage.snapshots.objects import LostObject
from turnback.storage.snapshots.scratch import Scratch
from turnback.storage.snapshots.state import State
from turnback.storage.text.lines import MAX_DIFF_BYTES, Texts
from turnback.storage.workspace.directory import Workspace


class VersionStore(Scratch):
    def __init__(self, workspace: Workspace, path: str) -> None:
        super().__init__(workspace.data)
        self.now = workspace.look(path, self, MAX_DIFF_BYTES)
        self.lines = lru_cache(8)(self._lines)

    def _lines(self, state: State | None) -> list[bytes] | None:
        """Without their ends, so that to convert those is to write no line.

        None if it is binary, too large or lost.
        """
        text = self.text(state)
        return None if text is None else bare_lines(text)

    def text(self, state: State | None) -> bytes | None:
        """As it was saved, but with UTF-16 as UTF-8. None if it is binary, too large or lost."""
        if state is None or state.kind in ("link", "folder"):
            return b""
        try:
            data = self.get(state.blob) if state.kind == "file" else None
        except LostObject:
            return None
        texts = Texts.of(data) if data is not None and len(data) <= MAX_DIFF_BYTES else None
        return texts.contents[0] if texts else None


def bare_lines(text: bytes) -> list[bytes]:
    """Without their ends, and without a byte order mark."""
    if not text:
        return []
    text = text.removeprefix(BOM_UTF8)
    lines = (text.replace(b"\r\n", b"\n") if b"\r" in text else text).split(b"\n")
    return lines[:-1] if text.endswith(b"\n") else lines
