"""One session's parts inside an open archive, and what a refresh does to each.

Invariant: a refresh never drops a byte of a transcript or checkpoint. A part that only grew is
appended to. Otherwise both versions stay: the fuller one is the part, and the other is set aside
under `aside/TIME/PART`.

Example: the archive has records A B C. Claude's file is cut to A, which changes nothing. It goes on
to A D: that is set aside, since A B C is fuller. At A D E F the two trade places.
"""

import sqlite3
import time
import zlib
from collections import Counter
from typing import Literal, NamedTuple

from turnback.storage.archive.logs import identities
from turnback.storage.transcripts.records import decode_or

ASIDE = "aside/"
_PIECE = 16 * 2**20
_OF_SESSION = "WHERE project = ? AND session = ?"


class Divergence(NamedTuple):
    """A file of Claude's that no longer holds all that its archived copy does."""

    part: str
    fuller: Literal["archive", "claude"]  # whose version the archive uses from now on


class Pieces:
    """One session's parts in an open archive. Each part is stored as a run of compressed pieces."""

    def __init__(self, db: sqlite3.Connection, project: str, session: str) -> None:
        self._db, self._key = db, (project, session)

    def names(self) -> dict[str, int]:
        """Every part and every version set aside, each with a number that never changes."""
        query = f"SELECT part, min(id) FROM pieces {_OF_SESSION} GROUP BY part ORDER BY 2"
        return dict(self._db.execute(query, self._key))

    def read(self, part: str) -> bytes | None:
        """The whole bytes of a part or of a version set aside, or None if there is no such."""
        query = f"SELECT data FROM pieces {_OF_SESSION} AND part = ? ORDER BY id"
        pieces = [zlib.decompress(row[0]) for row in self._db.execute(query, (*self._key, part))]
        return b"".join(pieces) if pieces else None

    def append(self, part: str, data: bytes) -> None:
        """Add bytes to the end of a part, which is made if it is new, even if they are empty."""
        for start in range(0, len(data) or 1, _PIECE):
            piece = zlib.compress(data[start : start + _PIECE], 3)
            self._db.execute(
                "INSERT INTO pieces VALUES (NULL, ?, ?, ?, ?)", (*self._key, part, piece)
            )

    def delete(self, part: str | None) -> None:
        """Delete one part, or with None all of this session's."""
        query = f"DELETE FROM pieces {_OF_SESSION} AND part = coalesce(?, part)"
        self._db.execute(query, (*self._key, part))

    def refresh(self, part: str, new: bytes) -> Divergence | None:
        """Bring an archived part up to date with Claude's file, whose bytes are `new`.

        Returns a `Divergence` if the file has lost something that the archive has.
        """
        old = self.read(part)
        if old is None:
            self.append(part, new)
        elif new.startswith(old):
            self._grow(part, old, new)
        elif part.endswith(".json") and decode_or(new, dict, None):  # a task, rewritten in place
            self.delete(part)
            self.append(part, new)
        elif old.startswith(new):
            return Divergence(part, "archive")
        else:
            return self._keep_both(part, old, new)
        return None

    def _grow(self, name: str, old: bytes, new: bytes) -> None:
        """Append to a stored part or version whatever `new` has beyond its bytes `old`."""
        if new != old:
            self.append(name, new[len(old) :])

    def _keep_both(self, part: str, old: bytes, new: bytes) -> Divergence | None:
        """Store two versions of a part that have gone different ways, and use the fuller one.

        Returns None if the new version is a transcript that still has every record of the old.
        """
        version = self._set_aside(part, new)
        before, now = _contents(part, old), _contents(part, new)
        is_lossless = part.endswith(".jsonl") and before <= now
        if not is_lossless and now.total() <= before.total():
            return Divergence(part, "archive")
        self.promote(version)
        return None if is_lossless else Divergence(part, "claude")

    def promote(self, version: str) -> None:
        """Make a version the part, and set aside what was the part."""
        part = part_in(version)
        if version != part:
            query = f"UPDATE pieces SET part = ? {_OF_SESSION} AND part = ?"
            self._db.execute(query, (_aside_name(part), *self._key, part))
            self._db.execute(query, (part, *self._key, version))

    def _set_aside(self, part: str, new: bytes) -> str:
        """Store another version of a part, and return the name that it is kept under.

        If it only adds to a version that is set aside already, that one grows instead.
        """
        for name in self.names():
            if name != part and part_in(name) == part:
                held = self.read(name) or b""
                if new.startswith(held):
                    self._grow(name, held, new)
                    return name
        name = _aside_name(part)
        self.append(name, new)
        return name


def part_in(name: str) -> str:
    """The part that a stored name is a version of: `PART` for `aside/TIME/PART` or `PART`."""
    return name.split("/", 2)[2] if name.startswith(ASIDE) else name


def set_aside_at(name: str) -> float | None:
    """When a version was set aside, going by its name. None for the version in use."""
    return int(name.split("/")[1]) / 1e9 if name.startswith(ASIDE) else None


def _aside_name(part: str) -> str:
    """A new name under which to keep a version of a part that is not in use."""
    return f"{ASIDE}{time.time_ns()}/{part}"


def _contents(part: str, data: bytes) -> Counter[str]:
    """What makes one version fuller than another: a transcript's readable records, else size."""
    return identities(data) if part.endswith(".jsonl") else Counter(size=len(data))
