"""Writing scans into the cache. Each batch is one transaction, so a reader never sees half."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from itertools import chain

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
from turnback.storage.transcripts.model import Branch, Outline, Turn, session_of

_AMONG = "IN (SELECT value FROM json_each(?))"
# A row of `places`, which leads from a node that search finds to its turn: the file's id, the node,
# the branch, the turn's number, when it started, and the paths that it changed.
_Place = tuple[int, int, str, int, float, str]
_Passage = tuple[int, int, bytes, str]  # the file's id, the node, its records' spans, their text


class Storer:
    """Writes the scans of one update into the cache, while other processes may do the same."""

    def __init__(
        self, db: aiosqlite.Connection, forks: Mapping[str, Fork], on_disk: Mapping[int, OnDisk]
    ) -> None:
        self.db = db
        self.forks = forks
        self.on_disk = on_disk
        self.stamps = {file.path: stamp for stamp, file in on_disk.items()}
        self.indexed = IndexedFiles()
        self.known: dict[str, Entry] = {}  # the files as they were when the update began
        self._reserved: dict[str, int] = {}  # the ids of files that are stored in parts
        self._writing = asyncio.Lock()

    async def begin(self) -> dict[str, Entry]:
        """Set the connection up for fast writing, and return the files that the cache has."""
        await self.db.execute("PRAGMA synchronous = OFF")
        await self.db.execute("PRAGMA cache_size = -16000")
        await self.indexed.catch_up(self.db)
        self.known = dict(self.indexed.entries)
        return self.known

    async def store(self, batch: list[Scanned], gone: list[str]) -> None:
        """Store a batch of scans, and forget the files that are `gone`, in one transaction.

        The branches of their relatives, former ones too, are worked out again, since a session's
        parent can change when another file does.
        """
        async with self._transaction():
            await self.indexed.catch_up(self.db)
            batch = [scanned for scanned in batch if self._is_ours_to_store(scanned.path)]
            paths = [scanned.path for scanned in batch] + list(filter(self._is_ours_to_store, gone))
            former = [member.path for family in self.indexed.families(paths) for member in family]
            continued = {scanned.path for scanned in batch if not scanned.from_start}
            kept_ids = await self._forget(paths, continued)
            await self._insert(batch, self._reserved | kept_ids)
            await self._store_branches(self.indexed.families(former + paths), batch)

    async def store_part(self, part: Part) -> None:
        """Index the text of one part of a long file whose scan is still going on.

        It goes under an id that the file takes on only once all of it has been read. Until then,
        search does not find it.
        """
        async with self._transaction():
            if part.passages and part.path not in self._reserved:
                self._reserved[part.path] = await self._reserve_id()
            await self._add_passages(
                [(self._reserved[part.path], *found) for found in part.passages]
            )

    async def _reserve_id(self) -> int:
        """Take an id for a file that no other will get, by adding a row and deleting it again."""
        row = await self.db.execute_insert("INSERT INTO files DEFAULT VALUES")
        assert row
        (file,) = row
        await self._delete("files", "id", [file])
        return int(file)

    @asynccontextmanager
    async def _transaction(self) -> AsyncIterator[None]:
        """Hold the write lock for a block, and commit at its end unless it raises.

        The tasks of an update share one connection, so they take turns here too.
        """
        async with self._writing:
            await self.db.execute("BEGIN IMMEDIATE")
            yield
            await self.db.execute("COMMIT")

    def _is_ours_to_store(self, path: str) -> bool:
        """Whether a file's row is as it was when this update began, or is only a preview.

        If another turnback process has stored the file meanwhile, its work stands.
        """
        now, before = self.indexed.entries.get(path), self.known.get(path)
        return (now.stamp if now else PREVIEW) == (before.stamp if before else PREVIEW)

    async def _forget(self, paths: list[str], continued: set[str]) -> dict[str, int]:
        """Delete what the cache holds of these files, before they are stored anew or for good.

        Files whose scan was only `continued` keep their indexed text. Returns their ids, for reuse.
        """
        old = [self.indexed.entries[path] for path in paths if path in self.indexed.entries]
        for entry in old:
            self.indexed.remove(entry)
        ids = [entry.id for entry in old]
        # Their words stay in the index, but lead nowhere.
        discontinued = [entry.id for entry in old if entry.path not in continued]
        await self._delete("passages", "file", discontinued)
        await self._delete("files", "id", ids)
        await self._delete("branches", "file", ids)
        await self._delete("places", "file", ids)
        await self._delete("scans", "path", [entry.path for entry in old])
        return {entry.path: entry.id for entry in old if entry.path in continued}

    async def _insert(self, batch: list[Scanned], kept_ids: Mapping[str, int]) -> None:
        """Write each scanned file's row, its outline if that is kept, and its text for search.

        A file gets a new id, unless some of its text is already stored under one of `kept_ids`.
        """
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

    async def _add_passages(self, passages: list[_Passage]) -> None:
        """Add text to the search index, each with a row that leads back to its file and node."""
        rows, words = [], []
        first_id = await self._last_id("passages") + 1
        for number, (file, node, spans, text) in enumerate(passages, first_id):
            rows.append((number, file, node, spans))
            words.append((number, text))
        await self.db.executemany("INSERT INTO passages VALUES (?, ?, ?, ?)", rows)
        await self.db.executemany("INSERT INTO words (rowid, text) VALUES (?, ?)", words)

    def _recorded_kin(self, path: str) -> list[int]:
        """Give the kin number of the parent that turnback's fork record names for a file.

        It puts the two in one family even if their transcripts have nothing in common.
        """
        fork = self.forks.get(session_of(path))
        return [kin_number(fork.parent_session)] if fork else []

    async def _last_id(self, table: str) -> int:
        """The highest id that a table has ever given out, or 0. Deleted ids are never reused."""
        query = "SELECT seq FROM sqlite_sequence WHERE name = ?"
        return next((int(last) for (last,) in await self.db.execute_fetchall(query, [table])), 0)

    async def _delete(self, table: str, column: str, values: list[int] | list[str]) -> None:
        """Delete the rows of a table whose `column` holds one of these values."""
        if values:
            await self.db.execute(f"DELETE FROM {table} WHERE {column} {_AMONG}", [_json(values)])

    async def _store_branches(self, families: list[list[Entry]], batch: list[Scanned]) -> None:
        """Work out the branches of these families anew, and store them in place of the old ones."""
        scanned = {each.path: each.outline for each in batch}
        relatives = [entry for entry in chain.from_iterable(families) if entry.path not in scanned]
        outlines = scanned | await self._load_outlines(relatives)
        branches, places = await reading(self._branch_rows, families, outlines)
        ids = [entry.id for entry in relatives]  # the rows of the batch are gone already
        await self._delete("branches", "file", ids)
        await self._delete("places", "file", ids)
        await self.db.executemany("INSERT INTO branches VALUES (?, ?)", branches)
        await self.db.executemany("INSERT INTO places VALUES (?, ?, ?, ?, ?, ?)", places)

    async def _load_outlines(self, entries: list[Entry]) -> dict[str, bytes]:
        """Get the packed outlines of files that have not changed, by path.

        Those that the cache lacks are read from the transcripts, and kept for the next time.
        """
        query = f"SELECT path, outline FROM scans WHERE path {_AMONG}"
        rows = await self.db.execute_fetchall(query, [_json([entry.path for entry in entries])])
        kept: dict[str, bytes] = dict(map(tuple, rows))
        unkept = [entry for entry in entries if entry.path not in kept]
        read_again = await reading(_read_outlines, unkept)
        await self.db.executemany("INSERT INTO scans VALUES (?, ?, x'')", read_again.items())
        return kept | read_again

    def _branch_rows(
        self, families: list[list[Entry]], held: Mapping[str, Outline | bytes]
    ) -> tuple[list[tuple[int, bytes]], list[_Place]]:
        """Place each family's branches from the outlines `held`, and make the rows to store.

        Returns the rows of `branches`, one for each file, and those of `places`.
        """
        branches: dict[int, list[Branch]] = {}
        places: dict[tuple[int, int], _Place] = {}
        for family in families:
            outlines = {
                each.path: _unpacked(held[each.path]) for each in family if each.path in held
            }
            for branch, own in place_branches(outlines.values(), self.forks):
                entry = self.indexed.entries[branch.file]
                branches.setdefault(entry.id, []).append(self._as_on_disk(branch, entry))
                places |= _places_of(entry.id, branch, own, outlines[entry.path])
        # In the order of their keys, rows fill the pages of a table.
        rows = [(file, msgspec.msgpack.encode(branches[file])) for file in sorted(branches)]
        return rows, sorted(places.values())

    def _as_on_disk(self, branch: Branch, entry: Entry) -> Branch:
        """Add to a branch what is known of its file: its time, its place and how far it was read.

        A preview has not seen the last turn, so the file's time stands in for that turn's.
        """
        modified, archived = 0.0, False
        if (stamp := self.stamps.get(entry.path)) is not None:
            modified, archived = self.on_disk[stamp].modified, self.on_disk[stamp].archived
        unread = entry.stamp == PREVIEW
        return replace(
            branch,
            updated=modified if unread or not branch.updated else branch.updated,
            modified=modified,
            archived=archived,
            length=entry.length,
            unread=unread,
        )


def _places_of(
    file: int, branch: Branch, own: list[tuple[int, Turn]], outline: Outline
) -> dict[tuple[int, int], _Place]:
    """Make the rows that lead search from each node of a branch's own turns to its turn.

    What a file holds before its first turn goes with that turn, unless the branch is a fork.
    """
    places = {}
    for number, turn in own:
        touched = "\n".join([change.path for change in turn.files])
        is_first = turn.parent < 0 and not branch.parent
        for node in turn.nodes + (outline.lead_nodes if is_first else ()):
            places[file, node] = (file, node, branch.id, number, turn.started, touched)
    return places


def _read_outlines(entries: Iterable[Entry]) -> dict[str, bytes]:
    """Read and pack the outlines that these files had when indexed. Unreadable ones get none."""
    outlines = {entry.path: outline_up_to(entry.path, entry.length) for entry in entries}
    return {path: pack(outline) for path, outline in outlines.items() if outline}


def _unpacked(outline: Outline | bytes) -> Outline:
    """Unpack an outline, unless it has come unpacked from a scan that does not keep it."""
    return unpack(outline, Outline) if isinstance(outline, bytes) else outline


def _json(values: list[int] | list[str]) -> str:
    """Encode values as one JSON array, which a query takes as a single parameter at any length."""
    return msgspec.json.encode(values).decode()
