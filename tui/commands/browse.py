"""list, tree and show."""

import os
import time
from collections.abc import Container, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import click

from turnback.storage.errors import Failure
from turnback.storage.strings import count, one_line
from turnback.storage.transcripts.model import SENDERS, STOPPED, Branch
from turnback.tui import wording
from turnback.tui.commands.frame import Console, command, cut, id_argument, options, room_on_line
from turnback.tui.commands.rows import row, rows, timestamp
from turnback.tui.tree_order import by_project

_COVERS = {
    "workspace": "undo covers the workspace",
    "edits": "undo covers its edits",
    "none": "cannot be undone",
}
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
    branches = await _chosen(console, **filters)
    catalog, marks, wishes = console.catalog, _marks(console), {}
    for branch in (branch for branch in branches if branch.waiting_for and not console.as_json):
        wishes[branch.id] = await _request_lines(console, branch)

    def lines() -> Iterator[str]:
        for branch in branches:
            project = one_line(catalog.projects.name(catalog.project(branch)), 14)
            yield _line(branch, marks, f" {project:14} ")
            yield from wishes.get(branch.id, ())

    console.result(rows(branches), lines())


async def _request_lines(console: Console, branch: Branch) -> list[str]:
    """What a waiting session asks, and where to answer."""
    from turnback.engine.sessions.needs import waiting_need
    from turnback.storage.claude.whereabouts import whereabouts

    first, *rest = wording.whole_wish(await waiting_need(console.catalog, branch)).split("\n")
    lines = [f"  {first}", *(f"    {line}" for line in rest)]
    if process := console.catalog.processes.get(branch.session):
        lines.append(f"  answer in {whereabouts(process).text}")
    return lines


@command("tree")
@_filters
async def tree_command(console: Console, **filters: Any) -> None:
    """Draw each project's sessions, with their forks."""
    branches = await _chosen(console, **filters, grouped=True)
    projects, marks = by_project(branches, console.catalog.project), _marks(console)

    def lines() -> Iterator[str]:
        for name, tree_rows in projects.items():
            yield name
            yield from (
                f"  {_line(tree_row.branch, marks, tree_row.guide)}" for tree_row in tree_rows
            )

    console.result(
        rows(tree_row.branch for tree_rows in projects.values() for tree_row in tree_rows), lines()
    )


@command("show")
@id_argument()
async def show_command(console: Console, name: str | None) -> None:
    """Print a session's turns."""
    from turnback.engine.files.branch_files import open_files
    from turnback.engine.files.diff import summary_of
    from turnback.engine.sessions.facts import load_facts
    from turnback.storage.transcripts.entries import ToolCall, message_in, prompt_in, reply_in

    branch = await console.find(name)
    console.warn(*console.catalog.unfinished_operations())
    recorded = await open_files(console.catalog, branch)
    whole = recorded.history
    about = await load_facts(console.catalog, whole)
    history, lines = [], [_line(branch, _marks(console)), branch.cwd]
    lines += [f"{label}: {value}" for label, value in about.labelled().items()]
    for turn in whole.turns:
        entries, summary = turn.entries(), summary_of(recorded, turn)
        message = message_in(entries) if turn.as_filed.sender != "person" else prompt_in(entries)
        prompt, reply = message or turn.prompt, reply_in(entries)
        files = [{"path": f.path, "added": f.added, "removed": f.removed} for f in summary.files]
        denied = [e.name for e in entries if isinstance(e, ToolCall) and e.state == "denied"]
        history.append(
            {
                "number": turn.number,
                "prompt": prompt,
                "reply": reply,
                "status": turn.status,
                "coverage": summary.coverage,
                "files": files,
                "undone": summary.undone,
                "started": timestamp(turn.as_filed.started),
                "sender": turn.as_filed.sender,
                "compacted": bool(turn.as_filed.compactions),
                "subagents": turn.as_filed.subagents,
                "commits": turn.as_filed.commits,
                "denied": denied,
            }
        )
        facts = [wording.STATUS[turn.status][1] or "done", _COVERS[summary.coverage]]
        facts += [f"from {SENDERS[turn.as_filed.sender]}"] * (turn.as_filed.sender != "person")
        facts += [f"{count(len(denied), 'call')} denied"] if denied else []
        facts += ["inherited"] if turn.inherited else []
        facts += {"yes": ["undone"], "partly": ["partly undone"], "no": []}[summary.undone]
        lines += ["", f"── Turn {turn.number} ({', '.join(facts)})", f"❯ {prompt}", "", reply]
        lines += [f"  {file.path} +{file.added} -{file.removed}" for file in summary.files]
    console.result(row(branch) | {"facts": about, "history": history}, lines)


async def _chosen(
    console: Console,
    *,
    project: str | None,
    waiting: bool,
    stopped: bool,
    expiring: bool,
    grouped: bool = False,
) -> list[Branch]:
    await console.refresh()
    catalog = console.catalog
    console.warn(*catalog.unfinished_operations())
    if project or grouped:
        await catalog.projects.locate()
    branches = catalog.in_project(project) if project else list(catalog.branches.values())
    if not catalog.branches and not console.as_json:
        console.warn(f"No sessions in {catalog.folders.projects}. Try `turnback demo`.")
    elif project and not branches and not console.as_json:
        console.warn(f"No session ran in {os.path.abspath(project)}. --project takes a directory.")
    if waiting:
        branches = [branch for branch in branches if branch.waiting_for]
        if not (branches or console.as_json):
            console.warn("No session waits for you.")
    if expiring:
        from turnback.engine.sessions.archive import expiring as expiry_dates

        dates = expiry_dates(catalog, time.time())
        branches = [branch for branch in branches if branch.id in dates]
    return [branch for branch in branches if branch.status in STOPPED] if stopped else branches


class _Marks(NamedTuple):
    adopted: Container[str] = ()
    kept: Mapping[str, float] = {}


def _marks(console: Console) -> _Marks:
    """Only text shows these, so JSON does not wait for their imports."""
    catalog = console.catalog
    if console.as_json or not catalog.folders.data.exists():
        return _Marks()
    from turnback.engine.files.ledger.adopts import adopted_branches
    from turnback.engine.sessions.archive import kept_versions

    marks = _Marks(adopted_branches(catalog))
    with suppress(Failure):  # the refresh has named a damaged archive
        return marks._replace(kept={} if catalog.config.archive.auto else kept_versions(catalog))
    return marks


def _line(branch: Branch, marks: _Marks, guide: str = "") -> str:
    symbol, word = wording.symbol_of(branch), wording.STATUS[branch.shown_status][1]
    facts = [
        f"@{branch.shared_turns}" if branch.parent else "",
        word,
        f"#{branch.tag}" if branch.tag else "",
    ]
    flags = {
        "worktree": branch.worktree,
        "discarded": branch.discarded,
        "abandoned": branch.abandoned,
        "adopted": branch.id in marks.adopted,
        "archived": not branch.archived and marks.kept.get(branch.id) == branch.modified,
        "only in the archive": branch.archived,
    }
    facts += [name for name, holds in flags.items() if holds]
    head = f"{branch.id[:8]} {wording.age(time.time() - branch.updated):>4} {guide}{symbol} "
    tail = "".join(f"  {fact}" for fact in facts if fact)
    return head + cut(branch.title, min(56, room_on_line(len(head + tail) + 2))) + tail
