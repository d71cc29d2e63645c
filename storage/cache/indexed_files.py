"""The cache's table of files, held in memory during an update, and who may be related to whom."""

from collections.abc import Iterable

import aiosqlite
import msgspec
from msgspec import Struct

PREVIEW = 0  # the stamp of a file of which only the start has been read

_decode_kin = msgspec.msgpack.Decoder(list[int]).decode


class Entry(Struct, frozen=True, gc=False):
    """One transcript's row in the table of files."""

    id: int
    path: str
    stamp: int  # the listing's, when the file was read
    length: int  # how far it has been read
    kin: list[int]  # checksums of the ids that it may have in common with its parent and forks


class IndexedFiles:
    """The table of files by path, and by the kin numbers through which relatives are found."""

    def __init__(self) -> None:
        self.entries: dict[str, Entry] = {}
        self._holders: dict[int, list[str]] = {}  # the paths that have each kin number
        self._version = -1

    async def catch_up(self, db: aiosqlite.Connection) -> None:
        """Read the table of files, at first and whenever another process has written to it."""
        ((version,),) = await db.execute_fetchall("PRAGMA data_version")
        if version != self._version:
            rows = await db.execute_fetchall("SELECT id, path, stamp, length, kin FROM files")
            self.entries, self._holders, self._version = {}, {}, version
            for number, path, stamp, length, kin in rows:
                self.put(Entry(number, path, stamp, length, _decode_kin(kin)))

    def put(self, entry: Entry) -> None:
        """Add a file to the copy in memory. The caller writes its row."""
        self.entries[entry.path] = entry
        for name in entry.kin:
            self._holders.setdefault(name, []).append(entry.path)

    def remove(self, entry: Entry) -> None:
        """Take a file out of the copy in memory. The caller deletes its row."""
        del self.entries[entry.path]
        for name in entry.kin:
            self._holders[name].remove(entry.path)

    def families(self, paths: Iterable[str]) -> list[list[Entry]]:
        """Group these files with all their possible relatives. Unknown paths are left out.

        When one file changes, the branches of its whole family have to be worked out again.
        """
        families = []
        seen: set[str] = set()
        for path in paths:
            if path in self.entries and path not in seen:
                families.append(self._family_of(path, seen))
        return families

    def _family_of(self, path: str, seen: set[str]) -> list[Entry]:
        """Collect the files that shared kin numbers link to this one, and add them to `seen`."""
        seen.add(path)
        family, followed = [self.entries[path]], set()
        for member in family:  # which grows meanwhile
            for number in member.kin:
                if len(self._holders[number]) > 1 and number not in followed:
                    followed.add(number)
                    relatives = [other for other in self._holders[number] if other not in seen]
                    seen.update(relatives)
                    family += (self.entries[other] for other in relatives)
        return family
