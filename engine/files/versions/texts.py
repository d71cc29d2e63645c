"""The lines of a file's versions, the one on disk included."""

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
        if state is None or state.kind in ("link", "folder"):
            return []
        try:
            data = self.get(state.blob) if state.kind == "file" else None
        except LostObject:
            return None
        if not (texts := data is not None and len(data) <= MAX_DIFF_BYTES and Texts.of(data)):
            return None
        text = texts.contents[0].removeprefix(b"\xef\xbb\xbf")
        lines = (text.replace(b"\r\n", b"\n") if b"\r" in text else text).split(b"\n")
        return lines if lines[-1] else lines[:-1]
