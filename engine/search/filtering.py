"""Choosing branches by what the catalog knows of them, without reading a transcript."""

from collections.abc import Iterable

from turnback.engine.search.query import PULL_REQUEST, Query
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.transcripts.model import STOPPED, Branch, Turn


def chosen_branches(catalog: Catalog, query: Query) -> list[Branch] | None:
    """Those that the filters let through, or None if no filter is about branches."""
    if not (query.project or query.status or query.tag or query.filters_facts):
        return None
    return _chosen(catalog, catalog.branches.values(), query)


def filtered(catalog: Catalog, branches: Iterable[Branch], query: Query) -> list[Branch]:
    """Each word must be in a branch's title, tag, project or git branch, or be one of its names."""
    chosen = [b for b in _chosen(catalog, branches, query) if query.since <= b.updated]
    chosen = [branch for branch in chosen if branch.started < query.until]
    for term, pattern in zip(query.terms, query.patterns, strict=True):
        chosen = [
            branch
            for branch in chosen
            if pattern.search(_described(catalog, branch))
            or (len(term) >= 4 and branch.id.startswith(term))
            or pull_requests(branch, term)
        ]
    return chosen


def facts_asked_for(holder: Branch | Turn, query: Query) -> list[str]:
    """The facts that match, or none unless each of the query's filters finds one."""
    found = []
    if query.git_branch:
        found.append(
            [f"git branch {name}" for name in _with(holder.git_branches, query.git_branch)]
        )
    if query.model:
        found.append(_with(holder.models, query.model))
    if query.pull_request:
        found.append(pull_requests(holder, query.pull_request))
    return [fact for facts in found for fact in facts] if all(found) else []


def pull_requests(holder: Branch | Turn, name: str) -> list[str]:
    """The addresses of its pull requests that go by this name."""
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
    statuses = STOPPED if query.status == "stopped" else (query.status,)
    return [
        branch
        for branch in branches
        if (not query.status or branch.shown_status in statuses)
        and (not query.tag or branch.tag.casefold() == query.tag.casefold())
        and (not query.filters_facts or facts_asked_for(branch, query))
        and (
            not query.project
            or _with((catalog.project(branch), catalog.directory(branch)), query.project)
        )
    ]


def _with(names: Iterable[str], part: str) -> list[str]:
    return [name for name in names if part.casefold() in name.casefold()]


def _described(catalog: Catalog, branch: Branch) -> str:
    project = catalog.projects.name(catalog.project(branch))
    return "\n".join((branch.title, branch.tag, project, *branch.git_branches))
