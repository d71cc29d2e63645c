"""Saved texts as lines of bytes, so that parts of them can be moved without touching the rest."""

import codecs
import io
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from turnback.storage.diffs import diff_lines
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.state import State

MAX_TEXT_BYTES = 50 * 2**20
_WIDE = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


class Replacement(NamedTuple):
    """Lines [start, end) give way to `lines`."""

    start: int
    end: int
    lines: tuple[bytes, ...]

    def meets(self, other: "Replacement") -> bool:
        """Whether they share a line, or one inserts inside the other. Neighbours do not meet."""
        return self.start < other.end and other.start < self.end


class Texts(NamedTuple):
    """Versions of one file. UTF-16 is held as UTF-8, so that a line ends at a newline byte."""

    contents: list[bytes]
    wide: str | None

    @classmethod
    def of(cls, contents: list[bytes]) -> "Texts | None":
        """None if any is binary."""
        marks = {content[:2] for content in contents}
        if len(marks) == 1 and (wide := _WIDE.get(marks.pop())):
            with suppress(UnicodeError):
                return cls([content.decode(wide).encode() for content in contents], wide)
        return None if any(b"\0" in content for content in contents) else cls(contents, None)

    @classmethod
    def read(cls, store: ObjectStore, *states: State | None) -> "Texts | None":
        """None unless all are text files of a size that can be merged."""
        blobs = [state.blob for state in states if state and state.kind == "file"]
        if len(blobs) < len(states) or max(map(store.size, blobs)) > MAX_TEXT_BYTES:
            return None
        return cls.of([store.get(blob) for blob in blobs])

    @property
    def lines(self) -> list[list[bytes]]:
        return [io.BytesIO(content).readlines() for content in self.contents]

    def save(self, store: ObjectStore, content: bytes) -> str:
        return store.put(content.decode().encode(self.wide) if self.wide else content)


def replacements(old: list[bytes], new: list[bytes]) -> list[Replacement]:
    return [
        Replacement(edit.old_start, edit.old_end, tuple(new[edit.new_start : edit.new_end]))
        for edit in diff_lines(old, new)
    ]


def replaced(old: list[bytes], changes: Iterable[Replacement]) -> bytes:
    lines: list[bytes] = []
    at = 0
    for start, end, new in sorted(changes, key=lambda change: change[:2]):
        lines += [*old[at:start], *new]
        at = max(at, end)
    lines += old[at:]
    # A last line without a newline needs one if something now follows it.
    ended = [line if line.endswith(b"\n") else line + b"\n" for line in lines[:-1]]
    return b"".join(ended + lines[-1:])
