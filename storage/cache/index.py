"""Reading the cache, and finding out whether it is behind the transcripts."""

import asyncio
import os
import zlib
from collections.abc import Awaitable, Callable, Mapping
from typing import NamedTuple

import aiosqlite
import msgspec

from turnback.storage.cache.database import Database
from turnback.storage.cache.packing import unpack
from turnback.storage.errors import explain
from turnback.storage.folders import Folders
from turnback.storage.forks import Fork
from turnback.storage.transcripts.model import Branch, Outline

OnProgress = Callable[[float, bool], Awaitable[None]]  # the share done, and whether rows changed

_decode_branches = msgspec.msgpack.Decoder(list[Branch]).decode


class OnDisk(NamedTuple):
    stamp: str  # changes whenever the file, or turnback's fork record for it, does
    size: int
    modified: float
    archived: bool


async def refresh(
    database: Database, folders: Folders, forks: Mapping[str, Fork], on_progress: OnProgress | None
) -> list[str]:
    """Bring the cache up to date. Returns what could not be read."""

    async def work(db: aiosqlite.Connection) -> list[str]:
        known = dict(map(tuple, await db.execute_fetchall("SELECT path, stamp FROM files")))
        on_disk, problems = await asyncio.to_thread(_list_transcripts, folders, forks)
        stale = {path: file for path, file in on_disk.items() if known.get(path) != file.stamp}
        gone = [path for path in known if path not in on_disk]
        if stale or gone:
            from turnback.storage.cache.update import Update  # most starts find nothing new

            problems += await Update(db, forks, on_disk, known).run(stale, gone, on_progress)
        return problems

    return await database.use(work)


async def load_branches(database: Database) -> list[Branch]:
    async def work(db: aiosqlite.Connection) -> list[Branch]:
        rows = await db.execute_fetchall("SELECT rows FROM branches")
        return await asyncio.to_thread(
            lambda: [branch for (packed,) in rows for branch in _decode_branches(packed)]
        )

    return await database.use(work)


async def load_outline(database: Database, file: str) -> Outline | None:
    async def work(db: aiosqlite.Connection) -> Outline | None:
        query = "SELECT outline FROM scans JOIN files ON files.id = scans.file WHERE path = ?"
        for (packed,) in await db.execute_fetchall(query, [os.fsencode(file)]):
            return await asyncio.to_thread(unpack, packed, Outline)
        return None

    return await database.use(work)


async def load_flaws(database: Database) -> list[tuple[str, int, dict[str, int]]]:
    """Each session that has damaged records or unknown record types, with their counts."""

    async def work(db: aiosqlite.Connection) -> list[tuple[str, int, dict[str, int]]]:
        rows = await db.execute_fetchall("SELECT outline FROM scans")
        outlines = (unpack(packed, Outline) for (packed,) in rows)
        return [
            (o.session, o.damaged, o.unknown_types)
            for o in outlines
            if o.damaged or o.unknown_types
        ]

    return await database.use(work)


def _list_transcripts(
    folders: Folders, forks: Mapping[str, Fork]
) -> tuple[dict[bytes, OnDisk], list[str]]:
    found: dict[bytes, OnDisk] = {}
    problems: list[str] = []
    names = set()
    fork_stamps = {
        f"{fork.id}.jsonl".encode(): zlib.crc32(msgspec.json.encode(fork))
        for fork in forks.values()
    }

    def entries(folder: bytes) -> list[os.DirEntry[bytes]]:
        try:
            return list(os.scandir(folder))
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError as error:
            problems.append(f"Skipped a folder. {explain(error)}")
            return []

    for root, archived in ((folders.projects, False), (folders.archived_copies / "projects", True)):
        for project in entries(os.fsencode(root)):
            for entry in entries(project.path):
                name = entry.name
                if not name.endswith(b".jsonl") or name.startswith((b"agent-", b"._")):
                    continue
                try:
                    status = entry.stat()
                    if not entry.is_file() or not status.st_size or (archived and name in names):
                        continue
                    entry.path.decode()
                except (OSError, UnicodeError) as error:
                    problems.append(f"Skipped a transcript. {explain(error)}")
                    continue
                names.add(name)
                fork = fork_stamps.get(name, 0)
                stamp = f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {fork}"
                found[entry.path] = OnDisk(stamp, status.st_size, status.st_mtime, archived)
    return found, problems
