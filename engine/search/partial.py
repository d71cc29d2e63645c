"""What comes closest, when no turn has all of a query's words."""

import re
from collections import defaultdict
from math import log

import aiosqlite
from msgspec.structs import replace

from turnback.engine.search.filtering import chosen_branches
from turnback.engine.search.hits import Hit
from turnback.engine.search.indexed import search, title_hits
from turnback.engine.search.query import Query
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.cache.lookup import turns_with
from turnback.storage.cache.words import index_query
from turnback.storage.threads import reading

_Place = tuple[str, int]  # a branch and a turn
_Terms = tuple[str, ...]
_MOST_SETS = 12  # of several words, each of which costs a search
_CLOSE_ENOUGH = 0.6  # of the best hit's weight
# A question is full of these. Some are rare in transcripts, and would outweigh its subject.
_FILLER = re.compile(
    r"a|about|an|and|are|at|did|do|does|for|from|had|how|i|in|is|it|me|my|of|on|or|our|that|the|"
    r"this|to|was|we|were|what|when|where|which|who|why|with|you",
    re.IGNORECASE,
)


def without_filler(query: Query) -> Query:
    """Returns a query less its repeated words, and less words such as "the" and "what"."""
    terms = (term for term in dict.fromkeys(query.terms) if not _FILLER.fullmatch(term))
    return replace(query, terms=tuple(terms))


async def partial_hits(catalog: Catalog, query: Query, limit: int) -> list[Hit]:
    """Returns the turns that have the most of a query's words, best first.

    A rare word counts for more than a common one. Each hit names the words that it lacks.
    """
    if len(set(query.terms)) < 2:
        return []
    terms = without_filler(query).terms
    hits, best = dict[_Place, Hit](), 0.0
    for weight, present in await _sets_of_terms(catalog, query, terms):
        if len(hits) >= limit or weight < best * _CLOSE_ENOUGH:
            break
        missing = tuple(term for term in terms if term not in present)
        for hit in await search(catalog, replace(query, terms=present), limit):
            hits.setdefault((hit.id, hit.turn), replace(hit, missing=missing))
            best = best or weight
    return list(hits.values())[:limit]


async def _sets_of_terms(
    catalog: Catalog, query: Query, terms: _Terms
) -> list[tuple[float, _Terms]]:
    """Returns the subsets of a query's terms that some turn seems to have, with their weights.

    The heaviest come first, and a term weighs more the rarer it is. Within a set the rarest term is
    first, since that is the one a snippet shows.
    """
    places = {term: await _places_with(catalog, query, term) for term in terms}
    turns = sum(branch.turns for branch in catalog.branches.values())
    weights = {term: log(1 + turns / len(found)) for term, found in places.items() if found}
    held: dict[_Place, _Terms] = defaultdict(tuple)
    for term in sorted(weights, key=lambda term: -weights[term]):
        for place in places[term]:
            held[place] += (term,)

    def weighed(sets: set[_Terms]) -> list[tuple[float, _Terms]]:
        return sorted(((sum(map(weights.__getitem__, one)), one) for one in sets), reverse=True)

    # The index knows neither punctuation nor `file:`, so single words are there to fall back on.
    sets = {one for _, one in weighed({*held.values()})[:_MOST_SETS]} | {(t,) for t in weights}
    return weighed(sets)


async def _places_with(catalog: Catalog, query: Query, term: str) -> set[_Place]:
    """Returns the turns, among the query's branches, whose indexed text or title has one term."""

    async def look_up(db: aiosqlite.Connection) -> set[_Place]:
        return await turns_with(db, index_query(term), (query.since, query.until))

    chosen, places = chosen_branches(catalog, query), set[_Place]()
    if index_query(term):
        places = await catalog.from_cache(lambda: catalog.database.use(look_up))
    if not query.filters_turns:
        alone = replace(query, terms=(term,))
        titled = await reading(title_hits, catalog, chosen, alone, len(catalog.branches))
        places |= {(hit.id, hit.turn) for hit in titled}
    names = catalog.branches if chosen is None else {branch.id for branch in chosen}
    return {(branch, turn) for branch, turn in places if branch in names}
