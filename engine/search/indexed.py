"""Searching through the word index."""

import re
from collections.abc import Iterable
from contextlib import aclosing, suppress
from itertools import islice

import aiosqlite

from turnback.engine.search.filtering import chosen_branches, facts_asked_for, pull_requests
from turnback.engine.search.hits import Hit, snippet_of
from turnback.engine.search.query import Query
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.cache.lookup import Candidate, candidates
from turnback.storage.cache.words import index_query
from turnback.storage.errors import Failure
from turnback.storage.strings import harmless, some
from turnback.storage.threads import reading
from turnback.storage.transcripts.lines import read_spans
from turnback.storage.transcripts.model import Branch, session_of
from turnback.storage.transcripts.records import details_of
from turnback.storage.transcripts.searchable import searchable

Recorded = dict[tuple[str, float], list[str]]  # paths, by a turn's session and start
_MOST_PATHS = 20


async def search(catalog: Catalog, query: Query, limit: int) -> list[Hit]:
    """Returns the hits for a query from the index: facts and titles, and then turns, newest first.

    Text that forks share is found once.
    """
    if query == Query(hints=query.hints):
        return []
    chosen = chosen_branches(catalog, query)
    titled = []
    if not query.filters_turns:
        titled = await _fact_hits(catalog, chosen, query, limit)
        if query.terms or not query.filters_facts:
            titled += await reading(title_hits, catalog, chosen, query, limit - len(titled))
        if not query.terms:
            return titled
    recorded = await recorded_changes(catalog, query)
    phrases = list(filter(None, map(index_query, query.terms)))
    names = None if chosen is None else [branch.id for branch in chosen]

    async def look_up(db: aiosqlite.Connection) -> list[Hit]:
        hits = dict[tuple[str, int], Hit]()
        for hit in titled:
            hits.setdefault((hit.id, hit.turn), hit)
        times = [started for _, started in recorded]
        pages = candidates(db, phrases, names, (query.since, query.until), query.file, times)
        async with aclosing(pages):
            async for page in pages:
                listed = [found for found in page if found.branch in catalog.branches]
                await reading(_confirm, listed, query, recorded, hits, limit)
                if len(hits) >= limit:
                    break
        return list(hits.values())

    return await catalog.from_cache(lambda: catalog.database.use(look_up))


async def recorded_changes(catalog: Catalog, query: Query) -> Recorded:
    """Returns the paths matching a query's `file:` that snapshots saw each turn change.

    A transcript names only what edit tools wrote, so this adds what shell commands did.
    """
    if not query.file:
        return {}
    # Late, since it brings the snapshots.
    from turnback.engine.files.index.whose_logs import changed_by_turn

    return await changed_by_turn(catalog, query.file)


def title_hits(
    catalog: Catalog, chosen: list[Branch] | None, query: Query, limit: int
) -> list[Hit]:
    """Returns a hit for each branch whose title has all of a query's words."""
    branches: Iterable[Branch] = catalog.branches.values() if chosen is None else chosen
    for word in query.plain_words:
        branches = [b for b in branches if word in b.title.lower() or not b.title.isascii()]
    patterns = query.patterns
    first = islice((b for b in branches if all(p.search(b.title) for p in patterns)), limit)
    return [Hit(b.id, min(b.shared_turns + 1, b.turns), b.title, b.updated) for b in first]


def _confirm(
    page: list[Candidate],
    query: Query,
    recorded: Recorded,
    hits: dict[tuple[str, int], Hit],
    limit: int,
) -> None:
    """Adds to `hits` those of the index's candidates that really match, up to `limit` in all.

    The index holds only words, so the transcript has the last say, and gives the snippet.
    """
    patterns = query.patterns
    for found in page:
        if len(hits) >= limit or (found.branch, found.turn) in hits:
            continue
        snippet = None
        if query.file:
            paths = _paths_changed(found, query.file.lower(), recorded)
            if not paths:  # another session's turn started at the same time
                continue
            snippet = None if patterns else harmless(some(paths, _MOST_PATHS))
        with suppress(OSError):
            snippet = snippet or _snippet_in(found, patterns, query.plain_words)
        if snippet:
            hits[found.branch, found.turn] = Hit(found.branch, found.turn, snippet, found.started)


def _paths_changed(found: Candidate, part: str, recorded: Recorded) -> list[str]:
    """Returns the paths containing `part` that a turn changed, by its edits or its snapshots."""
    edited = [path for path in found.touched.split("\n") if part in path.lower()]
    in_snapshots = recorded.get((session_of(found.file), found.started), ())
    return list(dict.fromkeys([*edited, *in_snapshots]))


def _snippet_in(found: Candidate, patterns: list[re.Pattern[str]], words: list[str]) -> str | None:
    """Returns a snippet of a turn if it has every pattern, reading no more records than it needs.

    `words` are the query's plain words, which rule out most records quicker than the patterns do.
    """
    text = ""
    for _, _, record, data in read_spans(found.file, found.spans):
        part = searchable(record)
        if words and part.isascii() and not any(map(part.lower().__contains__, words)):
            continue
        matching = [pattern for pattern in patterns if pattern.search(part)]
        if patterns and not matching:
            continue
        text += f"{_without_cwd(part, details_of(data).cwd, matching)}\n"
        if snippet := snippet_of(text, patterns):
            return snippet
    return None


def _without_cwd(text: str, cwd: str | None, matching: list[re.Pattern[str]]) -> str:
    """Takes the project's path, which crowds a snippet, out of a text, unless a match needs it."""
    if not cwd:
        return text
    short = text.replace(f"{cwd}/", "")
    return short if all(pattern.search(short) for pattern in matching) else text


async def _fact_hits(
    catalog: Catalog, chosen: list[Branch] | None, query: Query, limit: int
) -> list[Hit]:
    """Returns a hit for each branch that has the git branch, pull request or model asked for.

    A query asks for those if it has such a filter and no words, or if its one word names a pull
    request. Any other query gets no hits here.
    """
    if len(query.terms) == 1:
        among = catalog.branches.values() if chosen is None else chosen
        chosen = [b for b in among if b.pull_requests and pull_requests(b, query.terms[0])]
        query = Query(pull_request=query.terms[0])
    elif query.terms or not query.filters_facts:
        return []
    return [await _hit(catalog, branch, query) for branch in (chosen or [])[:limit]]


async def _hit(catalog: Catalog, branch: Branch, query: Query) -> Hit:
    """Returns a branch's hit for a query about facts, on the first own turn that has them."""
    number = min(branch.shared_turns + 1, branch.turns)
    # Each of these facts is a turn's. If the branch has only one of a kind, its first turn has it.
    if query.pull_request or len(branch.git_branches if query.git_branch else branch.models) > 1:
        with suppress(Failure):  # it has just been deleted
            outline = await catalog.outline(branch)
            numbered = enumerate(outline.path_to(branch.leaf), branch.borrowed + 1)
            having = (n for n, at in numbered if facts_asked_for(outline.turns[at], query))
            number = next((n for n in having if n >= number), number)
    snippet = harmless(", ".join(dict.fromkeys(facts_asked_for(branch, query))))
    return Hit(branch.id, number, snippet, branch.updated)
