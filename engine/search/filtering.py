"""Choosing branches by what the catalog knows of them, without reading a transcript."""

from collections.abc import Iterable
from functools import partial

from turnback.engine.search.query import PULL_REQUEST, Query
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.transcripts.model import STOPPED, Branch, Turn


def chosen_branches(catalog: Catalog, query: Query) -> list[Branch] | None:
    """Returns the branches that a query's filters let through, or None if it has no such filter."""
    if not (query.project or query.status or query.tag or query.filters_facts):
        return None
    return _chosen(catalog, catalog.branches.values(), query)


def filtered(catalog: Catalog, branches: Iterable[Branch], query: Query) -> list[Branch]:
    """Returns the branches that match a query by their own row, without a search of their turns.

    Each word must be in a branch's title, tag, project or git branch, or be one of its names.
    """
    chosen = [
        branch
        for branch in _chosen(catalog, branches, query)
        if query.since <= branch.updated and branch.started < query.until
    ]
    for term, pattern in zip(query.terms, query.patterns, strict=True):
        chosen = [b for b in chosen if pattern.search(_described(catalog, b)) or _goes_by(b, term)]
    return chosen


def _goes_by(branch: Branch, term: str) -> bool:
    """Whether a word names a branch: as the start of its id, or as one of its pull requests."""
    return (len(term) >= 4 and branch.id.startswith(term)) or bool(pull_requests(branch, term))


def facts_asked_for(holder: Branch | Turn, query: Query) -> list[str]:
    """Returns the git branches, models and pull requests of a branch or turn that match a query.

    It is empty unless each of those filters that the query has finds a match.
    """
    found = []
    if query.git_branch:
        found.append(
            [f"git branch {name}" for name in _containing(holder.git_branches, query.git_branch)]
        )
    if query.model:
        found.append(_containing(holder.models, query.model))
    if query.pull_request:
        found.append(pull_requests(holder, query.pull_request))
    return [fact for facts in found for fact in facts] if all(found) else []


def pull_requests(holder: Branch | Turn, name: str) -> list[str]:
    """Returns the addresses of a branch's or turn's pull requests that match `name`, as #12."""
    wanted = PULL_REQUEST.fullmatch(name.lower()) if holder.pull_requests else None
    if wanted is None:
        return []
    repository = f"/{wanted['repository']}" if wanted["repository"] else ""
    return [
        address
        for address in holder.pull_requests
        if (found := PULL_REQUEST.fullmatch(address.lower()))
        and found["number"] == wanted["number"]
        and f"/{found['repository']}".endswith(repository)
    ]


def _chosen(catalog: Catalog, branches: Iterable[Branch], query: Query) -> list[Branch]:
    """Returns the branches that pass a query's filters on status, tag, facts and project."""
    if query.status:
        statuses = STOPPED if query.status == "stopped" else (query.status,)
        branches = (branch for branch in branches if branch.shown_status in statuses)
    if query.tag:
        branches = (branch for branch in branches if branch.tag.casefold() == query.tag.casefold())
    if query.filters_facts:
        branches = filter(partial(facts_asked_for, query=query), branches)
    if query.project:
        branches = filter(partial(_is_in_project, catalog, query.project), branches)
    return list(branches)


def _is_in_project(catalog: Catalog, part: str, branch: Branch) -> bool:
    """Whether the path of a branch's project or directory contains `part`, in any case."""
    return bool(_containing((catalog.project(branch), catalog.directory(branch)), part))


def _containing(names: Iterable[str], part: str) -> list[str]:
    return [name for name in names if part.casefold() in name.casefold()]


def _described(catalog: Catalog, branch: Branch) -> str:
    """Returns the text of a branch's row that a filter's words are looked for in."""
    project = catalog.projects.name(catalog.project(branch))
    return "\n".join((branch.title, branch.tag, project, *branch.git_branches))
