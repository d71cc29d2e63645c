"""Bringing the cache up to date: which files to read, in what order, and where."""

from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing

import aiosqlite

from turnback.storage.cache.listing import OnDisk, newest_first
from turnback.storage.cache.scanning import Job, Part, Scanned, scan_file
from turnback.storage.cache.storing import Storer
from turnback.storage.cache.workers import scan_in_workers
from turnback.storage.forks import Fork
from turnback.storage.progress import Doing, Progress
from turnback.storage.threads import reading

_WORTH_WORKERS = 8 * 2**20  # new bytes; fewer are read sooner than workers can start
_BATCH = 8 * 2**20  # bytes that a worker is given at a time
_FILE_WEIGHT = 2**15  # what opening and storing a file costs, as bytes
_LONG_PROGRESS = 2**20  # past this, even a short append is work enough to slow the screen


class Update:
    """One pass that makes the cache match a listing of the transcripts."""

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
        self.weights: dict[str, int] = {}  # the work of reading each changed file, in bytes
        self.total = self.done = 0
        self.partial = 0  # bytes read of files that are not finished

    async def run(self) -> list[str]:
        """Forget the files that are gone and read those that changed. Returns what went wrong."""
        known = await self.storer.begin()
        if gone := [path for path in known if path not in self.storer.stamps]:
            await self.storer.store([], gone)
        jobs = await self._jobs()
        self.total = sum(self.weights.values())
        problems = []
        async with aclosing(self._scan(jobs)) as batches:
            async for batch in batches:
                problems += [scanned.problem for scanned in batch if scanned.problem]
                await self._store_batch(batch)
        return problems

    async def _store_batch(self, batch: list[Scanned]) -> None:
        """Store the scans that succeeded and, if more are to come, report progress and new rows."""
        await self.storer.store([scanned for scanned in batch if not scanned.problem], gone=[])
        weight = sum(self.weights[scanned.path] for scanned in batch)
        self.done += weight
        self.partial = max(0, self.partial - weight)
        if self.done < self.total:
            self._report(self.done)
            self.on_new_rows()

    async def _jobs(self) -> list[Job]:
        """Make a job for each file that is new or changed, newest first, and note its weight."""
        known, jobs = self.storer.known, []
        stamps = {entry.stamp for entry in known.values()}
        stale = {stamp: file for stamp, file in self.on_disk.items() if stamp not in stamps}
        for stamp in newest_first(stale):
            path, size = stale[stamp].path, stale[stamp].size
            progress = await self._last_progress(path) if path in known else b""
            already_read = known[path].length if progress and known[path].length <= size else 0
            self.weights[path] = size - already_read + _FILE_WEIGHT
            jobs.append(Job(path, progress))
        return jobs

    async def _last_progress(self, path: str) -> bytes:
        """Load the saved scan of a file that a new one can go on from. Empty if there is none."""
        rows = await self.db.execute_fetchall("SELECT progress FROM scans WHERE path = ?", [path])
        return next((progress for (progress,) in rows), b"")

    async def _scan(self, jobs: list[Job]) -> AsyncGenerator[list[Scanned]]:
        """Scan the jobs' files, and yield the results in batches.

        A little work is done in a thread. Much work, or a huge saved scan, goes to other processes.
        """
        for_workers = jobs
        if self.total <= _WORTH_WORKERS:
            for_thread = [job for job in jobs if len(job.progress) < _LONG_PROGRESS]
            for_workers = [job for job in jobs if len(job.progress) >= _LONG_PROGRESS]
            yield await reading(list, map(scan_file, for_thread))
        batches = self._in_batches(for_workers)
        async with aclosing(scan_in_workers(batches, self._store_part)) as results:
            async for batch in results:
                yield batch

    def _in_batches(self, jobs: list[Job]) -> list[list[Job]]:
        """Cut the jobs, in their order, into batches of about equal work for the workers."""
        batches: list[list[Job]] = []
        filled = _BATCH
        for job in jobs:
            if filled >= _BATCH:
                batches.append([])
                filled = 0
            batches[-1].append(job)
            filled += self.weights[job.path]
        return batches

    async def _store_part(self, part: Part) -> None:
        """Store a part of a long file that a worker is still reading, and report progress."""
        await self.storer.store_part(part)
        self.partial += part.length
        self._report(self.done + self.partial)

    def _report(self, done: int) -> None:
        """Tell whoever watches how many of the bytes to read are done."""
        self.progress(Doing("Reading transcripts", done, self.total))
