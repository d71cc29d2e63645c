"""What the rest of turnback asks of the cache."""

from collections.abc import Callable, Mapping
from itertools import chain
from typing import NamedTuple

import aiosqlite
import msgspec

from turnback.storage.cache.database import Database
from turnback.storage.cache.listing import OnDisk
from turnback.storage.cache.packing import unpack
from turnback.storage.forks import Fork
from turnback.storage.progress import Progress
from turnback.storage.threads import reading
from turnback.storage.transcripts.model import Branch, Outline

_PREVIEWS = 24
_decode_branches = msgspec.msgpack.Decoder(list[Branch]).decode


class Stored(NamedTuple):
    stamps: list[int]  # of the files that the branches were read from
    branches: list[Branch]

    def is_of(self, on_disk: Mapping[int, OnDisk]) -> bool:
        return len(self.stamps) == len(on_disk) and all(map(on_disk.__contains__, self.stamps))


async def load(database: Database) -> Stored:
    async def work(db: aiosqlite.Connection) -> Stored:
        await db.executescript("PRAGMA cache_size = 16; BEGIN")  # each page is read only once
        ((stamps,),) = await db.execute_fetchall("SELECT json_group_array(stamp) FROM files")
        db.row_factory = _branches_of_row  # type: ignore[assignment]
        branches = list(chain.from_iterable(await db.execute_fetchall("SELECT rows FROM branches")))
        return Stored(msgspec.json.decode(stamps, type=list[int]), branches)

    return await database.use(work)


def _branches_of_row(_: object, row: tuple[bytes]) -> list[Branch]:
    """Decoding each row as it is read is quicker than holding them all first."""
    return _decode_branches(row[0])


async def update(
    database: Database,
    on_disk: Mapping[int, OnDisk],
    forks: Mapping[str, Fork],
    progress: Progress,
    on_new_rows: Callable[[], None],
) -> list[str]:
    """Bring the cache up to date. Returns what could not be read."""
    from turnback.storage.cache.update import Update  # slow to import, and often not needed

    return await database.use(lambda db: Update(db, forks, on_disk, progress, on_new_rows).run())


async def preview(database: Database, on_disk: Mapping[int, OnDisk]) -> None:
    """Give the newest transcripts a row each, at a cost that does not depend on their size."""
    from turnback.storage.cache.scanning import preview_of
    from turnback.storage.cache.storing import Storer

    async def work(db: aiosqlite.Connection) -> None:
        newest = sorted(on_disk, key=lambda stamp: -on_disk[stamp][2])[:_PREVIEWS]
        storer = Storer(db, {}, {stamp: on_disk[stamp] for stamp in newest})
        known = await storer.begin()
        previews = (preview_of(path) for path in storer.stamps if path not in known)
        await storer.store(await reading(list, filter(None, previews)), [])

    await database.use(work)


async def load_outline(database: Database, branch: Branch) -> Outline | None:
    """A short transcript's outline is not kept: reading it again takes a few milliseconds."""

    async def work(db: aiosqlite.Connection) -> Outline | None:
        query = "SELECT outline FROM scans WHERE path = ?"
        for (packed,) in await db.execute_fetchall(query, [branch.file]):
            return await reading(unpack, packed, Outline)
        return await reading(read_again)

    def read_again() -> Outline | None:
        from turnback.storage.cache.scanning import SHORT, outline_up_to

        return outline_up_to(branch.file, branch.length) if branch.length <= SHORT else None

    return await database.use(work)


async def load_flaws(database: Database) -> list[tuple[str, int, dict[str, int]]]:
    """Each session that has damaged records or unknown record types, with their counts."""

    async def work(db: aiosqlite.Connection) -> list[tuple[str, int, dict[str, int]]]:
        rows = await db.execute_fetchall("SELECT outline FROM scans")
        outlines = (unpack(packed, Outline) for (packed,) in rows)
        return [
            (outline.session, outline.damaged, outline.unknown_types)
            for outline in outlines
            if outline.damaged or outline.unknown_types
        ]

    return await database.use(work)
