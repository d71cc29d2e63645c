"""Asking the index which turns hold some words."""

from collections.abc import AsyncGenerator
from typing import NamedTuple

import aiosqlite
import msgspec

from turnback.storage.strings import harmless
from turnback.storage.transcripts.lines import Span
from turnback.storage.transcripts.model import session_of

_PAGE = 60
_AMONG = "IN (SELECT value FROM json_each(?))"
_WITH_PHRASE = """
    SELECT file, node FROM words JOIN passages ON passages.id = words.rowid WHERE words MATCH ?
"""


class Candidate(NamedTuple):
    branch: str
    turn: int
    started: float
    touched: str
    file: str
    spans: list[Span]  # of the records whose text was indexed


async def candidates(
    db: aiosqlite.Connection,
    phrases: list[str],
    branches: list[str] | None,
    between: tuple[float, float],
    touched: str,
    or_started: list[float],
) -> AsyncGenerator[list[Candidate]]:
    """Turns that match every FTS phrase, newest first. A turn that forks share comes once.

    A turn must have `touched` in the path of an edit, or else have started at one of these times.
    """
    matching = " INTERSECT ".join([_WITH_PHRASE] * len(phrases))
    source = f"({matching}) CROSS JOIN places USING (file, node)" if phrases else "places"
    among = "" if branches is None else f"AND branch {_AMONG}"
    query = f"""
        SELECT file, node, branch, number, started, touched FROM {source}
        WHERE started >= ? AND started < ? {among}
            AND (instr(lower(touched), lower(?)) OR round(started * 1000) {_AMONG})
        ORDER BY started DESC, number DESC
    """
    chosen = [] if branches is None else [msgspec.json.encode(branches).decode()]
    # In whole milliseconds, as transcripts have them, since JSON may not keep a fraction exactly.
    times = msgspec.json.encode([round(time * 1000) for time in or_started]).decode()
    async with db.execute(query, [*phrases, *between, *chosen, touched, times]) as cursor:
        while page := list(await cursor.fetchmany(_PAGE)):
            records = await _records(db, [(row[0], row[1]) for row in page])
            yield [
                Candidate._make((*row[2:], *records[row[0], row[1]]))
                for row in map(tuple, page)
                if (row[0], row[1]) in records
            ]


async def turns_with(
    db: aiosqlite.Connection, phrase: str, between: tuple[float, float]
) -> set[tuple[str, int]]:
    """The branch and number of each turn that matches an FTS phrase."""
    query = f"""
        SELECT DISTINCT branch, number FROM ({_WITH_PHRASE}) CROSS JOIN places USING (file, node)
        WHERE started >= ? AND started < ?
    """
    return {(row[0], row[1]) for row in await db.execute_fetchall(query, [phrase, *between])}


async def sessions_editing(db: aiosqlite.Connection, name: str) -> set[str]:
    """The sessions whose edit tools changed a path with `name` in it."""
    query = """
        SELECT DISTINCT files.path FROM places JOIN files ON files.id = file
        WHERE instr(lower(touched), lower(?))
    """
    return {session_of(row[0]) for row in await db.execute_fetchall(query, [harmless(name)])}


async def _records(
    db: aiosqlite.Connection, nodes: list[tuple[int, int]]
) -> dict[tuple[int, int], tuple[str, list[Span]]]:
    query = """
        SELECT file, node, files.path, spans FROM json_each(?) AS wanted
        CROSS JOIN passages
            ON file = json_extract(wanted.value, '$[0]')
            AND node = json_extract(wanted.value, '$[1]')
        JOIN files ON files.id = file
    """
    found: dict[tuple[int, int], tuple[str, list[Span]]] = {}
    for file, node, path, packed in await db.execute_fetchall(
        query, [msgspec.json.encode(nodes).decode()]
    ):
        edges = msgspec.msgpack.decode(packed, type=list[int])
        spans = found.setdefault((file, node), (path, []))[1]
        spans += zip(edges[::2], edges[1::2], strict=True)
    return found
