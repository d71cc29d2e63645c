"""Saved texts as lines of bytes, so that parts of them can be moved without touching the rest."""

import codecs
import io
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from turnback.storage.files import decode_saved
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.state import State, is_folder
from turnback.storage.text.line_diff import diff_lines

MAX_TEXT_BYTES = 50 * 2**20  # to merge
MAX_DIFF_BYTES = 8 * 2**20  # to show
_WIDE = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


class Replacement(NamedTuple):
    """Lines [start, end) give way to `lines`."""

    start: int
    end: int
    lines: tuple[bytes, ...]


class Texts(NamedTuple):
    """Versions of one file. UTF-16 is held as UTF-8, so that a line ends at a newline byte."""

    contents: list[bytes]
    wide: str | None

    @classmethod
    def of(cls, *contents: bytes) -> "Texts | None":
        """None if any is binary."""
        marks = {content[:2] for content in contents if content}
        if len(marks) == 1 and (wide := _WIDE.get(marks.pop())):
            with suppress(UnicodeError):
                return cls([content.decode(wide).encode() for content in contents], wide)
        return None if any(b"\0" in content for content in contents) else cls([*contents], None)

    @classmethod
    def read(
        cls, store: ObjectStore, *states: State | None, most: int = MAX_TEXT_BYTES
    ) -> "Texts | None":
        """None unless each is a text of at most that size. No file counts as an empty one."""
        files = [None if is_folder(state) else state for state in states]
        if any(file.kind != "file" or store.size(file.blob) > most for file in files if file):
            return None
        return cls.of(*(store.get(file.blob) if file else b"" for file in files))

    @property
    def lines(self) -> list[list[bytes]]:
        return [io.BytesIO(content).readlines() for content in self.contents]

    def encoded(self, content: bytes) -> bytes:
        """Lines of these texts, as the file itself would hold them."""
        return content.decode().encode(self.wide) if self.wide else content

    def save(self, store: ObjectStore, content: bytes) -> str:
        return store.put(self.encoded(content))


def as_text(data: bytes) -> str | None:
    """None for a binary file."""
    return Texts.of(data) and decode_saved(data)


def are_files(*states: State | None) -> bool:
    return all(state and state.kind == "file" for state in states)


def replacements(old: list[bytes], new: list[bytes]) -> list[Replacement]:
    return [
        Replacement(edit.old_start, edit.old_end, tuple(new[edit.new_start : edit.new_end]))
        for edit in diff_lines(old, new)
    ]


def replaced(old: list[bytes], changes: Iterable[Replacement]) -> bytes:
    lines: list[bytes] = []
    at = 0
    for start, end, new in sorted(changes, key=lambda change: change[:2]):
        for piece in filter(None, (old[at:start], new)):
            _append(lines, piece)
        at = max(at, end)
    if at < len(old):
        _append(lines, old[at:])
    return b"".join(lines)


def _append(lines: list[bytes], more: Iterable[bytes]) -> None:
    if lines and not lines[-1].endswith(b"\n"):  # it was the last line, and no longer is
        lines[-1] += b"\n"
    lines += more
