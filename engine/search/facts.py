"""Hits for a session's facts: its git branches, pull requests and models."""

from contextlib import suppress

from turnback.engine.search.filtering import facts_asked_for, pull_requests
from turnback.engine.search.hits import Hit
from turnback.engine.search.query import Query
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.errors import Failure
from turnback.storage.strings import harmless
from turnback.storage.transcripts.model import Branch


async def fact_hits(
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
