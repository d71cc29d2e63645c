"""The `list` and `tree` commands. What only some flags need is imported late, to start quickly."""

import os
import time
from collections.abc import Container, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import click

from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.needs import waiting_need
from turnback.storage.claude.whereabouts import whereabouts
from turnback.storage.errors import Failure
from turnback.storage.strings import one_line
from turnback.storage.transcripts.model import STOPPED, Branch
from turnback.tui import wording
from turnback.tui.commands.frame import Console, command, cut, options, room_on_line
from turnback.tui.commands.rows import rows
from turnback.tui.tree_order import by_project

_filters = options(
    click.option(
        "--project", metavar="DIR", type=click.Path(), help="Only sessions in or below DIR."
    ),
    click.option("--waiting", is_flag=True, help="Only sessions that wait for you."),
    click.option("--stopped", is_flag=True, help="Only runs that stopped early."),
    click.option("--expiring", is_flag=True, help="Only sessions that Claude will soon delete."),
)


@command("list")
@_filters
async def list_command(console: Console, **filters: Any) -> None:
    """List the sessions of every project, newest first."""
    branches = await _filtered_sessions(console, **filters)
    catalog, marks = console.catalog, read_marks(console)
    waiting = [] if console.as_json else [branch for branch in branches if branch.waiting_for]
    requests = {branch.id: await _request_lines(console, branch) for branch in waiting}

    def lines() -> Iterator[str]:
        for branch in branches:
            project = one_line(catalog.projects.name(catalog.project(branch)), 14)
            yield session_line(branch, marks, f" {project:14} ")
            yield from requests.get(branch.id, ())

    console.result(rows(branches), lines())


async def _request_lines(console: Console, branch: Branch) -> list[str]:
    """Say what a waiting session asks and where to answer it, to go under its line in `list`."""
    first, *rest = wording.whole_wish(await waiting_need(console.catalog, branch)).split("\n")
    lines = [f"  {first}", *(f"    {line}" for line in rest)]
    if process := console.catalog.processes.get(branch.session):
        lines.append(f"  answer in {whereabouts(process).text}")
    return lines


@command("tree")
@_filters
async def tree_command(console: Console, **filters: Any) -> None:
    """Draw each project's sessions, with their forks."""
    branches = await _filtered_sessions(console, **filters, needs_projects=True)
    projects, marks = by_project(branches, console.catalog.project), read_marks(console)

    def lines() -> Iterator[str]:
        for name, tree_rows in projects.items():
            yield name
            for tree_row in tree_rows:
                yield f"  {session_line(tree_row.branch, marks, tree_row.guide)}"

    in_order = (tree_row.branch for tree_rows in projects.values() for tree_row in tree_rows)
    console.result(rows(in_order), lines())


async def _filtered_sessions(
    console: Console,
    *,
    project: str | None,
    waiting: bool,
    stopped: bool,
    expiring: bool,
    needs_projects: bool = False,
) -> list[Branch]:
    """Read the sessions, and return those that pass the filters of `list` and `tree`.

    With `needs_projects`, each session's project is located even if no filter asks for it.
    """
    await console.refresh()
    catalog = console.catalog
    console.warn(*catalog.unfinished_operations())
    if project or needs_projects:
        await catalog.projects.locate()
    branches = _sessions_in(console, project)
    if waiting:
        branches = _only_waiting(console, branches)
    if expiring:
        branches = _only_expiring(catalog, branches)
    if stopped:
        branches = [branch for branch in branches if branch.status in STOPPED]
    return branches


def _sessions_in(console: Console, project: str | None) -> list[Branch]:
    """Return the sessions in or below a directory, or all. Tell a person why there are none."""
    catalog = console.catalog
    branches = catalog.in_project(project) if project else list(catalog.branches.values())
    if console.as_json:
        return branches
    if not catalog.branches:
        console.warn(f"No sessions in {catalog.folders.projects}. Try `turnback demo`.")
    elif project and not branches:
        console.warn(f"No session ran in {os.path.abspath(project)}. --project takes a directory.")
    return branches


def _only_waiting(console: Console, branches: list[Branch]) -> list[Branch]:
    """Keep the sessions that wait for a permission or an answer. Tell a person if none does."""
    waiting = [branch for branch in branches if branch.waiting_for]
    if not waiting and not console.as_json:
        console.warn("No session waits for you.")
    return waiting


def _only_expiring(catalog: Catalog, branches: list[Branch]) -> list[Branch]:
    """Keep the sessions that Claude will delete within a week, and that are not archived."""
    from turnback.engine.sessions.archive import expiring

    dates = expiring(catalog, time.time())
    return [branch for branch in branches if branch.id in dates]


class Marks(NamedTuple):
    """What a session's line shows that its transcript does not tell."""

    adopted: Container[str] = ()  # the ids of the forks that were adopted
    kept: Mapping[str, float] = {}  # by id, when the transcript that was archived was last modified


def read_marks(console: Console) -> Marks:
    """Read which sessions are adopted or archived. JSON shows neither, so it skips the imports."""
    catalog = console.catalog
    if console.as_json or not catalog.folders.data.exists():
        return Marks()
    from turnback.engine.files.ledger.adopts import adopted_branches
    from turnback.engine.sessions.archive import kept_versions

    marks = Marks(adopted_branches(catalog))
    with suppress(Failure):  # the refresh has named a damaged archive
        return marks._replace(kept={} if catalog.config.archive.auto else kept_versions(catalog))
    return marks


def session_line(branch: Branch, marks: Marks, guide: str = "") -> str:
    """Write a session as one line: its id, age, symbol, title and remarks.

    `guide` stands before the symbol: the project's name in `list`, and the tree's lines in `tree`.
    """
    age = wording.age(time.time() - branch.updated)
    head = f"{branch.id[:8]} {age:>4} {guide}{wording.symbol_of(branch)} "
    tail = "".join(f"  {remark}" for remark in _remarks_on(branch, marks))
    return head + cut(branch.title, min(56, room_on_line(len(head + tail) + 2))) + tail


def _remarks_on(branch: Branch, marks: Marks) -> Iterator[str]:
    """Yield the words after a session's title, such as "@3" for a fork after turn 3."""
    if branch.parent:
        yield f"@{branch.shared_turns}"
    if status := wording.STATUS[branch.shown_status][1]:
        yield status
    if branch.tag:
        yield f"#{branch.tag}"
    states = {
        "worktree": branch.worktree,
        "discarded": branch.discarded,
        "abandoned": branch.abandoned,
        "adopted": branch.id in marks.adopted,
        "archived": not branch.archived and marks.kept.get(branch.id) == branch.modified,
        "only in the archive": branch.archived,
    }
    yield from (state for state, holds in states.items() if holds)
