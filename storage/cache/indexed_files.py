"""The cache's table of files, held in memory during an update, and who may be related to whom."""

from collections.abc import Iterable

import aiosqlite
import msgspec
from msgspec import Struct

PREVIEW = 0  # the stamp of a file of which only the start has been read

_decode_kin = msgspec.msgpack.Decoder(list[int]).decode


class Entry(Struct, frozen=True, gc=False):
    id: int
    path: str
    stamp: int
    length: int  # how far it has been read
    kin: list[int]


class IndexedFiles:
    def __init__(self) -> None:
        self.entries: dict[str, Entry] = {}
        self._holders: dict[int, list[str]] = {}
        self._version = -1

    async def catch_up(self, db: aiosqlite.Connection) -> None:
        """Read the table, unless no other process has written to the cache since the last time."""
        ((version,),) = await db.execute_fetchall("PRAGMA data_version")
        if version != self._version:
            rows = await db.execute_fetchall("SELECT id, path, stamp, length, kin FROM files")
            self.entries, self._holders, self._version = {}, {}, version
            for number, path, stamp, length, kin in rows:
                self.put(Entry(number, path, stamp, length, _decode_kin(kin)))

    def put(self, entry: Entry) -> None:
        self.entries[entry.path] = entry
        for name in entry.kin:
            self._holders.setdefault(name, []).append(entry.path)

    def remove(self, entry: Entry) -> None:
        del self.entries[entry.path]
        for name in entry.kin:
            self._holders[name].remove(entry.path)

    def families(self, paths: Iterable[str]) -> list[list[Entry]]:
        """These files in groups, each with all others that share a name with one in it."""
        families, seen, followed = [], set(), set()
        for path in paths:
            if path in seen or path not in self.entries:
                continue
            seen.add(path)
            families.append(family := [self.entries[path]])
            for member in family:
                for name in member.kin:
                    if len(self._holders[name]) > 1 and name not in followed:
                        followed.add(name)
                        new = [other for other in self._holders[name] if other not in seen]
                        seen.update(new)
                        family += (self.entries[other] for other in new)
        return families
