"""Saved texts as lines of bytes, so that parts of them can be moved without touching the rest."""

import codecs
import io
from collections.abc import Iterable, Sequence
from contextlib import suppress
from operator import attrgetter
from typing import NamedTuple

from turnback.storage.files import decode_saved
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.state import State, is_folder
from turnback.storage.text.line_diff import diff_lines

MAX_TEXT_BYTES = 50 * 2**20  # the largest text that is merged
MAX_DIFF_BYTES = 8 * 2**20  # the largest text whose diff is shown
_WIDE = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


class Replacement(NamedTuple):
    """An edit that carries its new text: the old lines [start, end) become `lines`."""

    start: int
    end: int
    lines: tuple[bytes, ...]

    @property
    def is_insertion(self) -> bool:
        """Whether the edit only adds lines, and replaces none."""
        return self.start == self.end

    def overlaps(self, start: int, end: int) -> bool:
        """Whether the edit replaces one of the lines [start, end), or inserts between two."""
        return self.start < end and start < self.end

    def touches(self, start: int, end: int) -> bool:
        """Whether the edit overlaps the lines [start, end), or lies right next to them."""
        return self.start <= end and start <= self.end


class Texts(NamedTuple):
    """Versions of one file. UTF-16 is held as UTF-8, so that a line ends at a newline byte."""

    contents: list[bytes]
    wide: str | None  # the file's own encoding, if that is UTF-16

    @classmethod
    def of(cls, *contents: bytes) -> "Texts | None":
        """Take the bytes of some versions of a file as texts. None if any version is binary.

        This is the one test for binary: a NUL byte, unless all the versions are the same kind of
        UTF-16.
        """
        marks = {content[:2] for content in contents if content}
        if len(marks) == 1 and (wide := _WIDE.get(marks.pop())):
            with suppress(UnicodeError):
                return cls([content.decode(wide).encode() for content in contents], wide)
        return None if any(b"\0" in content for content in contents) else cls([*contents], None)

    @classmethod
    def read(
        cls, store: ObjectStore, *states: State | None, most: int = MAX_TEXT_BYTES
    ) -> "Texts | None":
        """Read versions of a file from the store as texts. No file, or a folder, is an empty text.

        None if any version is a link, is unknown, is binary or has more than `most` bytes.
        """
        files = [None if is_folder(state) else state for state in states]
        if any(file.kind != "file" or store.size(file.blob) > most for file in files if file):
            return None
        return cls.of(*(store.get(file.blob) if file else b"" for file in files))

    @property
    def lines(self) -> list[list[bytes]]:
        """The lines of each version, with their line ends."""
        return [byte_lines(content) for content in self.contents]

    def encoded(self, content: bytes) -> bytes:
        """Convert content that was made from these texts back to the file's own encoding."""
        return content.decode().encode(self.wide) if self.wide else content

    def save(self, store: ObjectStore, content: bytes) -> str:
        """Store content made from these texts in the file's encoding, and return its blob."""
        return store.put(self.encoded(content))


def as_text(data: bytes) -> str | None:
    """Decode a file's bytes for showing. None if the file is binary."""
    return decode_saved(data) if Texts.of(data) else None


def byte_lines(content: bytes) -> list[bytes]:
    """Split content after each newline, as git does. `splitlines` would split at a lone CR too."""
    return io.BytesIO(content).readlines()


def are_files(*states: State | None) -> bool:
    """Whether every state is a regular file, and not a link, a folder, unknown or absent."""
    return all(state and state.kind == "file" for state in states)


def replacements(old: list[bytes], new: list[bytes]) -> list[Replacement]:
    """Diff two texts into edits that carry their new lines, for `replaced` to apply."""
    return [
        Replacement(edit.old_start, edit.old_end, tuple(new[edit.new_start : edit.new_end]))
        for edit in diff_lines(old, new)
    ]


def replaced(old: list[bytes], changes: Iterable[Replacement]) -> bytes:
    """Apply the changes to the old lines, and return the new content.

    Changes of the very same lines, such as two insertions at one point, keep the order given.
    """
    lines: list[bytes] = []
    at = 0
    for start, end, new in sorted(changes, key=attrgetter("start", "end")):
        _append(lines, old[at:start])
        _append(lines, new)
        at = max(at, end)
    _append(lines, old[at:])
    return b"".join(lines)


def _append(lines: list[bytes], more: Sequence[bytes]) -> None:
    """Add more lines. A last line with no newline gets one first, so that two are never glued."""
    if more and lines and not lines[-1].endswith(b"\n"):
        lines[-1] += b"\n"
    lines += more
