"""What the rest of turnback asks of the cache."""

from collections.abc import Callable, Mapping
from itertools import chain
from typing import NamedTuple

import aiosqlite
import msgspec

from turnback.storage.cache.database import Database
from turnback.storage.cache.listing import OnDisk, newest_first
from turnback.storage.cache.packing import unpack
from turnback.storage.forks import Fork
from turnback.storage.progress import Progress
from turnback.storage.threads import reading
from turnback.storage.transcripts.model import Branch, Outline

_PREVIEWS = 24
_decode_branches = msgspec.msgpack.Decoder(list[Branch]).decode


class Stored(NamedTuple):
    """The branches that the cache holds, which may be out of date."""

    stamps: list[int]  # of the files that the branches were read from
    branches: list[Branch]

    def is_of(self, on_disk: Mapping[int, OnDisk]) -> bool:
        """Whether the cache was made from exactly the files now on disk, and needs no update."""
        return len(self.stamps) == len(on_disk) and all(map(on_disk.__contains__, self.stamps))


class Flaws(NamedTuple):
    """How many of a session's records turnback could not make sense of."""

    session: str
    damaged: int
    unknown_types: dict[str, int]


async def load(database: Database) -> Stored:
    """Load all the cached branches, with the stamps of their files, as of one moment."""

    async def work(db: aiosqlite.Connection) -> Stored:
        await db.executescript("PRAGMA cache_size = 16; BEGIN")  # each page is read only once
        ((stamps,),) = await db.execute_fetchall("SELECT json_group_array(stamp) FROM files")
        db.row_factory = _branches_of_row  # type: ignore[assignment]
        branches = list(chain.from_iterable(await db.execute_fetchall("SELECT rows FROM branches")))
        return Stored(msgspec.json.decode(stamps, type=list[int]), branches)

    return await database.use(work)


def _branches_of_row(_: object, row: tuple[bytes]) -> list[Branch]:
    """Decode one file's branches as SQLite reads the row, which beats holding all rows first."""
    return _decode_branches(row[0])


async def update(
    database: Database,
    on_disk: Mapping[int, OnDisk],
    forks: Mapping[str, Fork],
    progress: Progress,
    on_new_rows: Callable[[], None],
) -> list[str]:
    """Read the transcripts that have changed into the cache, and describe any that could not be.

    `on_new_rows` is called each time that more branches can be loaded, until the last batch.
    """
    from turnback.storage.cache.update import Update  # slow to import, and often not needed

    return await database.use(lambda db: Update(db, forks, on_disk, progress, on_new_rows).run())


async def preview(database: Database, on_disk: Mapping[int, OnDisk]) -> None:
    """Give the newest transcripts that the cache lacks a row each, from only their first bytes.

    So a first start shows sessions at once, however large they are.
    """
    from turnback.storage.cache.scanning import preview_of
    from turnback.storage.cache.storing import Storer

    async def work(db: aiosqlite.Connection) -> None:
        newest = newest_first(on_disk)[:_PREVIEWS]
        storer = Storer(db, {}, {stamp: on_disk[stamp] for stamp in newest})
        known = await storer.begin()
        previews = (preview_of(path) for path in storer.stamps if path not in known)
        await storer.store(await reading(list, filter(None, previews)), gone=[])

    await database.use(work)


async def load_outline(database: Database, branch: Branch) -> Outline | None:
    """Load the outline of a branch's session, as it was when the branch was cached.

    A short transcript's outline is not kept, since reading it again takes a few milliseconds. None
    if the outline can be had in neither way.
    """

    async def work(db: aiosqlite.Connection) -> Outline | None:
        query = "SELECT outline FROM scans WHERE path = ?"
        for (packed,) in await db.execute_fetchall(query, [branch.file]):
            return await reading(unpack, packed, Outline)
        return await reading(read_again)

    def read_again() -> Outline | None:
        """Scan a short transcript as far as the cache had. A long one would take too long."""
        from turnback.storage.cache.scanning import SHORT, outline_up_to

        return outline_up_to(branch.file, branch.length) if branch.length <= SHORT else None

    return await database.use(work)


async def load_flaws(database: Database) -> list[Flaws]:
    """List the sessions that have damaged records or unknown types of record, for `doctor`."""

    async def work(db: aiosqlite.Connection) -> list[Flaws]:
        rows = await db.execute_fetchall("SELECT outline FROM scans")
        outlines = (unpack(packed, Outline) for (packed,) in rows)
        return [
            Flaws(outline.session, outline.damaged, outline.unknown_types)
            for outline in outlines
            if outline.damaged or outline.unknown_types
        ]

    return await database.use(work)
