"""Writing scans into the cache. Each batch is one transaction, so a reader never sees half."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager

import aiosqlite
import msgspec
from msgspec.structs import replace

from turnback.storage.cache.indexed_files import PREVIEW, Entry, IndexedFiles
from turnback.storage.cache.listing import OnDisk
from turnback.storage.cache.packing import pack, unpack
from turnback.storage.cache.scanning import Part, Scanned, kin_number, outline_up_to
from turnback.storage.forks import Fork
from turnback.storage.threads import reading
from turnback.storage.transcripts.lineage import place_branches
from turnback.storage.transcripts.model import Branch, Outline, session_of

_AMONG = "IN (SELECT value FROM json_each(?))"
_Place = tuple[int, int, str, int, float, str]


class Storer:
    def __init__(
        self, db: aiosqlite.Connection, forks: Mapping[str, Fork], on_disk: Mapping[int, OnDisk]
    ) -> None:
        self.db = db
        self.forks = forks
        self.on_disk = on_disk
        self.stamps = {file[0]: stamp for stamp, file in on_disk.items()}
        self.indexed = IndexedFiles()
        self.known: dict[str, Entry] = {}  # the files as they were when the update began
        self._reserved: dict[str, int] = {}
        self._writing = asyncio.Lock()

    async def begin(self) -> dict[str, Entry]:
        await self.db.execute("PRAGMA synchronous = OFF")
        await self.db.execute("PRAGMA cache_size = -16000")
        await self.indexed.catch_up(self.db)
        self.known = dict(self.indexed.entries)
        return self.known

    async def store(self, batch: list[Scanned], gone: list[str]) -> None:
        async with self._transaction():
            await self.indexed.catch_up(self.db)
            batch = [scanned for scanned in batch if self._is_ours_to_store(scanned.path)]
            paths = [scanned.path for scanned in batch] + list(filter(self._is_ours_to_store, gone))
            former = [member.path for family in self.indexed.families(paths) for member in family]
            kept_ids = await self._forget(paths, {s.path for s in batch if not s.from_start})
            await self._insert(batch, self._reserved | kept_ids)
            await self._place(self.indexed.families(former + paths), batch)

    async def store_part(self, part: Part) -> None:
        """Its passages go under an id that the file takes on once all of it has been read."""
        async with self._transaction():
            if part.passages and part.path not in self._reserved:
                row = await self.db.execute_insert("INSERT INTO files DEFAULT VALUES")
                assert row
                await self._delete("files", "id", [row[0]])
                self._reserved[part.path] = row[0]
            await self._add_passages(
                [(self._reserved[part.path], *found) for found in part.passages]
            )

    @asynccontextmanager
    async def _transaction(self) -> AsyncIterator[None]:
        async with self._writing:
            await self.db.execute("BEGIN IMMEDIATE")
            yield
            await self.db.execute("COMMIT")

    def _is_ours_to_store(self, path: str) -> bool:
        """If another copy of turnback has stored a file meanwhile, its work stands."""
        now, before = self.indexed.entries.get(path), self.known.get(path)
        return (now.stamp if now else PREVIEW) == (before.stamp if before else PREVIEW)

    async def _forget(self, paths: list[str], continued: set[str]) -> dict[str, int]:
        """Returns the ids of files that were only added to, which keep their passages."""
        old = [self.indexed.entries[path] for path in paths if path in self.indexed.entries]
        for entry in old:
            self.indexed.remove(entry)
        ids = [entry.id for entry in old]
        # Their words stay in the index, but lead nowhere.
        await self._delete("passages", "file", [e.id for e in old if e.path not in continued])
        await self._delete("files", "id", ids)
        await self._delete("branches", "file", ids)
        await self._delete("places", "file", ids)
        await self._delete("scans", "path", [entry.path for entry in old])
        return {entry.path: entry.id for entry in old if entry.path in continued}

    async def _insert(self, batch: list[Scanned], kept_ids: Mapping[str, int]) -> None:
        files, scans, passages = [], [], []
        for new_id, scanned in enumerate(batch, await self._last_id("files") + 1):
            path, file = scanned.path, kept_ids.get(scanned.path, new_id)
            stamp = PREVIEW if scanned.is_preview else self.stamps[path]
            kin = list({*scanned.kin, *self._recorded_kin(path)}) if self.forks else scanned.kin
            self.indexed.put(Entry(file, path, stamp, scanned.length, kin))
            files.append((file, path, stamp, scanned.length, msgspec.msgpack.encode(kin)))
            if isinstance(scanned.outline, bytes):
                scans.append((path, scanned.outline, scanned.progress))
            passages += [(file, *found) for found in scanned.passages]
        await self.db.executemany("INSERT INTO files VALUES (?, ?, ?, ?, ?)", files)
        await self.db.executemany("INSERT INTO scans VALUES (?, ?, ?)", scans)
        await self._add_passages(passages)

    async def _add_passages(self, passages: list[tuple[int, int, bytes, str]]) -> None:
        numbered = list(enumerate(passages, await self._last_id("passages") + 1))
        rows = [(number, *passage[:3]) for number, passage in numbered]
        await self.db.executemany("INSERT INTO passages VALUES (?, ?, ?, ?)", rows)
        words = [(number, passage[3]) for number, passage in numbered]
        await self.db.executemany("INSERT INTO words (rowid, text) VALUES (?, ?)", words)

    def _recorded_kin(self, path: str) -> list[int]:
        fork = self.forks.get(session_of(path))
        return [kin_number(fork.parent_session)] if fork else []

    async def _last_id(self, table: str) -> int:
        query = "SELECT seq FROM sqlite_sequence WHERE name = ?"
        return next((int(row[0]) for row in await self.db.execute_fetchall(query, [table])), 0)

    async def _delete(self, table: str, column: str, values: list[int] | list[str]) -> None:
        if values:
            await self.db.execute(f"DELETE FROM {table} WHERE {column} {_AMONG}", [_json(values)])

    async def _place(self, families: list[list[Entry]], batch: list[Scanned]) -> None:
        """Work out the branches of these families anew."""
        outlines = {scanned.path: scanned.outline for scanned in batch}
        relatives = [m for family in families for m in family if m.path not in outlines]
        query = f"SELECT path, outline FROM scans WHERE path {_AMONG}"
        rows = await self.db.execute_fetchall(query, [_json([m.path for m in relatives])])
        outlines |= {row[0]: row[1] for row in rows}
        unkept = [member for member in relatives if member.path not in outlines]
        read_again = await reading(_outlines_of, unkept)
        await self.db.executemany("INSERT INTO scans VALUES (?, ?, x'')", read_again.items())
        branches, places = await reading(self._lineage, families, outlines | read_again)
        await self._delete("branches", "file", [member.id for member in relatives])
        await self._delete("places", "file", [member.id for member in relatives])
        await self.db.executemany("INSERT INTO branches VALUES (?, ?)", branches)
        await self.db.executemany("INSERT INTO places VALUES (?, ?, ?, ?, ?, ?)", places)

    def _lineage(
        self, families: list[list[Entry]], held: Mapping[str, Outline | bytes]
    ) -> tuple[list[tuple[int, bytes]], list[_Place]]:
        branches: dict[int, list[Branch]] = {}
        places: dict[tuple[int, int], _Place] = {}
        for family in families:
            outlines = {m.path: _unpacked(held[m.path]) for m in family if m.path in held}
            for branch, own in place_branches(outlines.values(), self.forks):
                entry = self.indexed.entries[branch.file]
                branches.setdefault(entry.id, []).append(self._as_on_disk(branch, entry))
                for number, turn in own:
                    touched = "\n".join([change.path for change in turn.files])
                    is_first = turn.parent < 0 and not branch.parent
                    for node in turn.nodes + (outlines[entry.path].lead_nodes if is_first else ()):
                        place = (entry.id, node, branch.id, number, turn.started, touched)
                        places[entry.id, node] = place
        # In the order of their keys, rows fill the pages of a table.
        rows = [(file, msgspec.msgpack.encode(branches[file])) for file in sorted(branches)]
        return rows, sorted(places.values())

    def _as_on_disk(self, branch: Branch, entry: Entry) -> Branch:
        stamp = self.stamps.get(entry.path)
        modified, archived = self.on_disk[stamp][2:] if stamp is not None else (0.0, False)
        unread = entry.stamp == PREVIEW
        updated = modified if unread else branch.updated or modified
        return replace(
            branch,
            updated=updated,
            modified=modified,
            archived=archived,
            length=entry.length,
            unread=unread,
        )


def _outlines_of(entries: Iterable[Entry]) -> dict[str, bytes]:
    outlines = {entry.path: outline_up_to(entry.path, entry.length) for entry in entries}
    return {path: pack(outline) for path, outline in outlines.items() if outline}


def _unpacked(outline: Outline | bytes) -> Outline:
    return unpack(outline, Outline) if isinstance(outline, bytes) else outline


def _json(values: list[int] | list[str]) -> str:
    return msgspec.json.encode(values).decode()
