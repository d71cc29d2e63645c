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
    """A turn in which the index finds all the words of a search, and where to read its text."""

    branch: str
    turn: int
    started: float
    touched: str  # the paths that its transcript says it changed, one a line
    file: str
    spans: list[Span]  # of the records whose text was indexed


class _Records(NamedTuple):
    """Where the indexed records of one node lie."""

    path: str
    spans: list[Span]


async def candidates(
    db: aiosqlite.Connection,
    phrases: list[str],
    branches: list[str] | None,
    between: tuple[float, float],
    touched: str,
    or_started: list[float],
) -> AsyncGenerator[list[Candidate]]:
    """Yield the turns that match every FTS phrase, newest first, a page at a time.

    They are limited to `branches`, if given, and to those that started `between` two times. A turn
    must also have `touched` in the path of an edit, or else have started at one of the times
    `or_started`. A turn that forks share comes once.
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
            yield await _as_candidates(db, page)


async def _as_candidates(db: aiosqlite.Connection, rows: list[aiosqlite.Row]) -> list[Candidate]:
    """Add to each matching row where its records lie. A node with no indexed text is left out."""
    records_by_node = await _records(db, [(file, node) for file, node, *_ in rows])
    found = []
    for file, node, branch, number, started, touched in rows:
        if records := records_by_node.get((file, node)):
            found.append(Candidate(branch, number, started, touched, records.path, records.spans))
    return found


async def turns_with(
    db: aiosqlite.Connection, phrase: str, between: tuple[float, float]
) -> set[tuple[str, int]]:
    """Find the branch and number of each turn that matches an FTS phrase and began in a period."""
    query = f"""
        SELECT DISTINCT branch, number FROM ({_WITH_PHRASE}) CROSS JOIN places USING (file, node)
        WHERE started >= ? AND started < ?
    """
    rows = await db.execute_fetchall(query, [phrase, *between])
    return {(branch, number) for branch, number in rows}


async def sessions_editing(db: aiosqlite.Connection, name: str) -> set[str]:
    """Find the sessions whose transcripts tell of a change to a path with `name` in it."""
    query = """
        SELECT DISTINCT files.path FROM places JOIN files ON files.id = file
        WHERE instr(lower(touched), lower(?))
    """
    return {session_of(path) for (path,) in await db.execute_fetchall(query, [harmless(name)])}


async def _records(
    db: aiosqlite.Connection, nodes: list[tuple[int, int]]
) -> dict[tuple[int, int], _Records]:
    """Look up where the indexed records lie of some nodes, each given as a file's id and an index.

    The index holds only words, so a search reads a match's text from the transcript itself.
    """
    query = """
        SELECT file, node, files.path, spans FROM json_each(?) AS wanted
        CROSS JOIN passages
            ON file = json_extract(wanted.value, '$[0]')
            AND node = json_extract(wanted.value, '$[1]')
        JOIN files ON files.id = file
    """
    found: dict[tuple[int, int], _Records] = {}
    rows = await db.execute_fetchall(query, [msgspec.json.encode(nodes).decode()])
    for file, node, path, packed in rows:
        offsets = msgspec.msgpack.decode(packed, type=list[int])
        records = found.setdefault((file, node), _Records(path, []))
        records.spans.extend(zip(offsets[::2], offsets[1::2], strict=True))
    return found
