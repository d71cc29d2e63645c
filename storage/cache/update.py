"""Bringing the cache up to date: which files to read, in what order, and where."""

from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing

import aiosqlite

from turnback.storage.cache.listing import OnDisk
from turnback.storage.cache.scanning import Job, Part, Scanned, scan_file
from turnback.storage.cache.storing import Storer
from turnback.storage.cache.workers import scan_in_workers
from turnback.storage.forks import Fork
from turnback.storage.progress import Doing, Progress
from turnback.storage.threads import reading

_WORTH_WORKERS = 8 * 2**20  # of new bytes
_BATCH = 8 * 2**20
_FILE_WEIGHT = 2**15  # what opening and storing a file costs, as bytes
_LONG_PROGRESS = 2**20  # past this, even a short append is work enough to slow the screen


class Update:
    def __init__(
        self,
        db: aiosqlite.Connection,
        forks: Mapping[str, Fork],
        on_disk: Mapping[int, OnDisk],
        progress: Progress,
        on_new_rows: Callable[[], None],
    ) -> None:
        self.db = db
        self.on_disk = on_disk
        self.progress, self.on_new_rows = progress, on_new_rows
        self.storer = Storer(db, forks, on_disk)
        self.weights: dict[str, int] = {}
        self.total = self.done = 0
        self.partial = 0  # bytes read of files that are not finished

    async def run(self) -> list[str]:
        known = await self.storer.begin()
        present = {file[0] for file in self.on_disk.values()}
        if gone := [path for path in known if path not in present]:
            await self.storer.store([], gone)
        jobs = await self._jobs()
        self.total, problems = sum(self.weights.values()), []
        async with aclosing(self._scan(jobs)) as batches:
            async for batch in batches:
                problems += [scanned.problem for scanned in batch if scanned.problem]
                await self.storer.store([scanned for scanned in batch if not scanned.problem], [])
                weight = sum(self.weights[scanned.path] for scanned in batch)
                self.done, self.partial = self.done + weight, max(0, self.partial - weight)
                if self.done < self.total:
                    self._report(self.done)
                    self.on_new_rows()
        return problems

    async def _jobs(self) -> list[Job]:
        """One for each file that has changed, newest first."""
        known, jobs = self.storer.known, []
        stamps = {entry.stamp for entry in known.values()}
        stale = [file for stamp, file in self.on_disk.items() if stamp not in stamps]
        for path, size, _, _ in sorted(stale, key=lambda file: -file[2]):
            progress = await self._last_progress(path) if path in known else b""
            read = known[path].length if progress and known[path].length <= size else 0
            self.weights[path] = size - read + _FILE_WEIGHT
            jobs.append(Job(path, progress))
        return jobs

    async def _last_progress(self, path: str) -> bytes:
        rows = await self.db.execute_fetchall("SELECT progress FROM scans WHERE path = ?", [path])
        return next((row[0] for row in rows), b"")

    async def _scan(self, jobs: list[Job]) -> AsyncGenerator[list[Scanned]]:
        if self.total <= _WORTH_WORKERS:
            here = [job for job in jobs if len(job.progress) < _LONG_PROGRESS]
            jobs = [job for job in jobs if len(job.progress) >= _LONG_PROGRESS]
            yield await reading(list, map(scan_file, here))
        batches: list[list[Job]] = []
        filled = _BATCH
        for job in jobs:
            if filled >= _BATCH:
                batches.append([])
                filled = 0
            batches[-1].append(job)
            filled += self.weights[job.path]
        async with aclosing(scan_in_workers(batches, self._store_part)) as results:
            async for batch in results:
                yield batch

    async def _store_part(self, part: Part) -> None:
        await self.storer.store_part(part)
        self.partial += part.length
        self._report(self.done + self.partial)

    def _report(self, done: int) -> None:
        self.progress(Doing("Reading transcripts", done, self.total))
