"""Writing scans into the cache. Each batch is one transaction, so a reader never sees half."""

import asyncio
import os
from collections.abc import AsyncGenerator, Callable, Iterable, Mapping
from contextlib import aclosing

import aiosqlite
import msgspec
from msgspec.structs import replace

from turnback.storage.cache.index import OnDisk, OnProgress
from turnback.storage.cache.packing import unpack
from turnback.storage.cache.scanning import Job, Scanned, kin_number, scan_file
from turnback.storage.cache.workers import scan_in_workers
from turnback.storage.forks import Fork
from turnback.storage.transcripts.lineage import place_branches
from turnback.storage.transcripts.model import Branch, Outline

_WORTH_WORKERS = 8 * 2**20  # of new bytes
_FIRST_ROWS = 20
_FIRST_BATCH = 2**20  # read at once, so that the newest sessions show before workers have started
_BATCH = 8 * 2**20
_FILE_WEIGHT = 2**15  # what opening and storing a file costs, as bytes
_AMONG = "IN (SELECT value FROM json_each(?))"

_Place = tuple[int, int, str, int, float, str]


class Update:
    def __init__(
        self,
        db: aiosqlite.Connection,
        forks: Mapping[str, Fork],
        on_disk: Mapping[bytes, OnDisk],
        known: Mapping[bytes, str],
    ) -> None:
        self.db = db
        self.forks = forks
        self.on_disk = on_disk
        self.known = known
        self.partial = 0  # bytes read of files that are not finished

    async def run(
        self, stale: Mapping[bytes, OnDisk], gone: list[bytes], on_progress: OnProgress | None
    ) -> list[str]:
        await self.db.execute("PRAGMA synchronous = OFF")
        if gone:
            await self._store([], gone)
        weights = {path: self._unread(path, file) + _FILE_WEIGHT for path, file in stale.items()}
        total, done, problems = sum(weights.values()), 0, []
        newest_first = sorted(stale, key=lambda path: -stale[path].modified)
        reports: set[asyncio.Future[None]] = set()

        def report(read: int) -> None:
            self.partial += read
            if on_progress:
                task = asyncio.ensure_future(
                    on_progress(min(1, (done + self.partial) / total), False)
                )
                reports.add(task)

        async with aclosing(self._scan(newest_first, weights, report)) as batches:
            async for batch in batches:
                problems += [scanned.problem for scanned in batch if scanned.problem]
                await self._store([scanned for scanned in batch if not scanned.problem], [])
                weight = sum(weights[scanned.path] for scanned in batch)
                done, self.partial = done + weight, max(0, self.partial - weight)
                if on_progress and done < total:
                    await on_progress(done / total, True)
        await asyncio.gather(*reports)
        return problems

    def _unread(self, path: bytes, file: OnDisk) -> int:
        inode, size = self.known[path].split()[:2] if path in self.known else ("", "0")
        grew = file.stamp.startswith(f"{inode} ") and file.size > int(size)
        return file.size - int(size) if grew else file.size

    async def _scan(
        self, paths: list[bytes], weights: Mapping[bytes, int], report: Callable[[int], None]
    ) -> AsyncGenerator[list[Scanned]]:
        jobs = [Job(path, await self._last_progress(path)) for path in paths]
        room = _FIRST_BATCH if sum(weights.values()) > _WORTH_WORKERS else _WORTH_WORKERS
        here: list[Job] = []
        batches: list[list[Job]] = []
        filled = _BATCH
        for number, job in enumerate(jobs):
            # Even a short append to a huge session is work enough to slow the screen.
            is_quick = weights[job.path] <= room and len(job.progress or b"") < 2**20
            if is_quick and (not batches or number < _FIRST_ROWS):
                here.append(job)
                room -= weights[job.path]
                continue
            if filled >= _BATCH:
                batches.append([])
                filled = 0
            batches[-1].append(job)
            filled += weights[job.path]
        if here:
            yield await asyncio.to_thread(lambda: [scan_file(job) for job in here])
        async with aclosing(scan_in_workers(batches, report)) as results:
            async for batch in results:
                yield batch

    async def _last_progress(self, path: bytes) -> bytes | None:
        if path not in self.known:
            return None
        query = "SELECT progress FROM scans JOIN files ON files.id = scans.file WHERE path = ?"
        return next((row[0] for row in await self.db.execute_fetchall(query, [path])), None)

    async def _store(self, batch: list[Scanned], gone: list[bytes]) -> None:
        db = self.db
        await db.execute("BEGIN IMMEDIATE")
        paths = [scanned.path for scanned in batch] + gone
        stored: dict[bytes, tuple[int, str]] = {}
        for start in range(0, len(paths), 500):
            some = paths[start : start + 500]
            query = f"SELECT path, id, stamp FROM files WHERE path IN ({','.join('?' * len(some))})"
            stored |= {row[0]: (row[1], row[2]) for row in await db.execute_fetchall(query, some)}
        # Another copy of turnback may have stored a file meanwhile. Then its work stands.
        batch = [s for s in batch if stored.get(s.path, (0, None))[1] == self.known.get(s.path)]
        ids = {path: file for path, (file, _) in stored.items()}
        removed = [ids[path] for path in gone if path in ids]
        changed = removed + [ids[s.path] for s in batch if s.path in ids]
        former_family = await self._family(changed)
        replaced = removed + [ids[s.path] for s in batch if s.from_start and s.path in ids]
        await self._delete(replaced, ["passages"])  # their words stay, but lead nowhere
        await self._delete(changed, ["kin", "scans", "branches", "places"])
        await db.execute(f"DELETE FROM files WHERE id {_AMONG}", [_listed(removed)])
        next_file = await self._next_id("files")
        for number, scanned in enumerate(s for s in batch if s.path not in ids):
            ids[scanned.path] = next_file + number
        await self._insert(batch, ids)
        await self._place(await self._family([*former_family, *(ids[s.path] for s in batch)]))
        await db.execute("COMMIT")

    async def _insert(self, batch: list[Scanned], ids: Mapping[bytes, int]) -> None:
        db = self.db
        files = [(ids[s.path], s.path, self.on_disk[s.path].stamp) for s in batch]
        await db.executemany("REPLACE INTO files VALUES (?, ?, ?)", files)
        scans = [(ids[s.path], s.outline, s.progress) for s in batch]
        await db.executemany("INSERT INTO scans VALUES (?, ?, ?)", scans)
        kin = [(name, ids[s.path]) for s in batch for name in s.kin + self._recorded_kin(s.path)]
        await db.executemany("INSERT OR IGNORE INTO kin VALUES (?, ?)", kin)
        found = [(ids[s.path], *passage) for s in batch for passage in s.passages]
        numbered = list(enumerate(found, await self._next_id("passages")))
        passages = [(number, *passage[:3]) for number, passage in numbered]
        await db.executemany("INSERT INTO passages VALUES (?, ?, ?, ?)", passages)
        words = [(number, passage[3]) for number, passage in numbered]
        await db.executemany("INSERT INTO words (rowid, text) VALUES (?, ?)", words)

    def _recorded_kin(self, path: bytes) -> list[int]:
        fork = self.forks.get(os.fsdecode(os.path.basename(path)).removesuffix(".jsonl"))
        return [kin_number(fork.parent_session)] if fork else []

    async def _next_id(self, table: str) -> int:
        rows = await self.db.execute_fetchall(
            "SELECT seq FROM sqlite_sequence WHERE name = ?", [table]
        )
        return next((int(row[0]) + 1 for row in rows), 1)

    async def _delete(self, files: list[int], tables: list[str]) -> None:
        for table in tables if files else ():
            await self.db.execute(f"DELETE FROM {table} WHERE file {_AMONG}", [_listed(files)])

    async def _family(self, files: list[int]) -> list[int]:
        query = """
            WITH RECURSIVE family (file) AS (
                SELECT value FROM json_each(?) UNION
                SELECT other.file FROM family JOIN kin USING (file) JOIN kin AS other USING (name)
            ) SELECT file FROM family
        """
        return [row[0] for row in await self.db.execute_fetchall(query, [_listed(files)])]

    async def _place(self, family: list[int]) -> None:
        query = f"SELECT file, outline FROM scans WHERE file {_AMONG}"
        outlines = await self.db.execute_fetchall(query, [_listed(family)])
        branches, places = await asyncio.to_thread(self._lineage, map(tuple, outlines))
        await self._delete(family, ["branches", "places"])
        await self.db.executemany("INSERT INTO branches VALUES (?, ?)", branches)
        await self.db.executemany("REPLACE INTO places VALUES (?, ?, ?, ?, ?, ?)", places)

    def _lineage(
        self, rows: Iterable[tuple[int, bytes]]
    ) -> tuple[list[tuple[int, bytes]], list[_Place]]:
        outlines = {file: unpack(packed, Outline) for file, packed in rows}
        ids = {outline.file: file for file, outline in outlines.items()}
        branches: dict[int, list[Branch]] = {}
        places: list[_Place] = []
        for branch, own in place_branches(outlines.values(), self.forks):
            file = ids[branch.file]
            if found := self.on_disk.get(os.fsencode(branch.file)):
                updated = branch.updated or found.modified
                branch = replace(
                    branch, updated=updated, modified=found.modified, archived=found.archived
                )
            branches.setdefault(file, []).append(branch)
            for number, turn in own:
                touched = "\n".join(change.path for change in turn.files)
                lead = outlines[file].lead_nodes if turn.parent < 0 and not branch.parent else ()
                for node in (*turn.nodes, *lead):
                    places.append((file, node, branch.id, number, turn.started, touched))
        return [(file, msgspec.msgpack.encode(rows)) for file, rows in branches.items()], places


def _listed(numbers: list[int]) -> str:
    return msgspec.json.encode(numbers).decode()
