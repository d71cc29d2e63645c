"""Searching through the word index."""

import asyncio
import re
from collections.abc import Iterable
from contextlib import aclosing, suppress
from itertools import islice

import aiosqlite

from turnback.engine.catalog import Catalog
from turnback.engine.search.hits import Hit, snippet_of
from turnback.engine.search.query import Query, chosen_branches
from turnback.storage.cache.lookup import Candidate, candidates
from turnback.storage.cache.words import index_query
from turnback.storage.text import harmless
from turnback.storage.transcripts.lines import read_spans
from turnback.storage.transcripts.model import Branch
from turnback.storage.transcripts.records import details_of
from turnback.storage.transcripts.searchable import searchable


async def search(catalog: Catalog, query: Query, limit: int) -> list[Hit]:
    """Titles first, then turns, newest first. Text that forks share is found once."""
    if query == Query():
        return []
    patterns, chosen = query.patterns, chosen_branches(catalog, query)
    titled = []
    if not query.filters_turns:
        titled = await asyncio.to_thread(_titled, catalog, chosen, query, limit)
        if not query.terms:
            return titled
    phrases = list(filter(None, map(index_query, query.terms)))
    names = None if chosen is None else [branch.id for branch in chosen]

    async def look_up(db: aiosqlite.Connection) -> list[Hit]:
        hits = {(hit.id, hit.turn): hit for hit in titled}
        pages = candidates(db, phrases, names, (query.since, query.until), query.file)
        async with aclosing(pages):
            async for page in pages:
                room = limit - len(hits)
                for hit in await asyncio.to_thread(_confirm, page, patterns, query.file, room):
                    if hit.id in catalog.branches:
                        hits.setdefault((hit.id, hit.turn), hit)
                if len(hits) >= limit:
                    break
        return list(hits.values())[:limit]

    return await catalog.from_cache(lambda: catalog.database.use(look_up))


def _titled(catalog: Catalog, chosen: list[Branch] | None, query: Query, limit: int) -> list[Hit]:
    branches: Iterable[Branch] = catalog.branches.values() if chosen is None else chosen
    for word in " ".join(query.terms).lower().split():
        if word.isascii():  # a quick look rules out most titles
            branches = [b for b in branches if word in b.title.lower() or not b.title.isascii()]
    patterns = query.patterns
    first = islice((b for b in branches if all(p.search(b.title) for p in patterns)), limit)
    return [Hit(b.id, min(b.shared_turns + 1, b.turns), b.title, b.updated) for b in first]


def _confirm(
    page: list[Candidate], patterns: list[re.Pattern[str]], file: str, room: int
) -> list[Hit]:
    """The index holds only words, so the transcript has the last say, and gives the snippet."""
    hits: list[Hit] = []
    for candidate in page:
        if len(hits) >= room:
            break
        snippet = None
        if file and not patterns:
            paths = [path for path in candidate.touched.split("\n") if file.lower() in path.lower()]
            snippet = harmless(", ".join(paths))
        with suppress(OSError):
            snippet = snippet or _snippet_in(candidate, patterns)
        if snippet:
            hits.append(Hit(candidate.branch, candidate.turn, snippet, candidate.started))
    return hits


def _snippet_in(candidate: Candidate, patterns: list[re.Pattern[str]]) -> str | None:
    """Reads the turn's records only until every term has been seen."""
    text = ""
    for _, _, record, data in read_spans(candidate.file, candidate.spans):
        part = searchable(record)
        matching = [pattern for pattern in patterns if pattern.search(part)]
        if patterns and not matching:
            continue
        if cwd := details_of(data).cwd:  # the project's own path only crowds the snippet
            short = part.replace(f"{cwd}/", "")
            part = short if all(pattern.search(short) for pattern in matching) else part
        text += f"{part}\n"
        if snippet := snippet_of(text, patterns):
            return snippet
    return None
