"""list, tree and show."""

import time
from collections.abc import Iterator

import click

from turnback.storage.transcripts.model import STOPPED, Branch
from turnback.tui import wording
from turnback.tui.commands.frame import Console, command, cut, id_argument, options, room_on_line
from turnback.tui.commands.rows import row, rows, timestamp
from turnback.tui.twigs import by_project

_COVERS = {
    "workspace": "undo covers the workspace",
    "edits": "undo covers its edits",
    "none": "cannot be undone",
}
_filters = options(
    click.option(
        "--project", metavar="DIR", type=click.Path(), help="Only sessions in or below DIR."
    ),
    click.option("--stopped", is_flag=True, help="Only runs that stopped early."),
    click.option("--expiring", is_flag=True, help="Only sessions that Claude will soon delete."),
)


@command("list")
@_filters
async def list_command(
    console: Console, project: str | None, stopped: bool, expiring: bool
) -> None:
    """List every branch of every project, newest first."""
    branches = await _chosen(console, project, stopped, expiring)
    console.result(rows(branches), (_line(branch) for branch in branches))


@command("tree")
@_filters
async def tree_command(
    console: Console, project: str | None, stopped: bool, expiring: bool
) -> None:
    """Draw each project's sessions, with forks as branches."""
    branches = await _chosen(console, project, stopped, expiring)
    projects = by_project(branches, console.catalog.project)

    def lines() -> Iterator[str]:
        for name, twigs in projects.items():
            yield name
            yield from (f"  {_line(twig.branch, twig.guide)}" for twig in twigs)

    console.result(rows(twig.branch for twigs in projects.values() for twig in twigs), lines())


@command("show")
@id_argument()
async def show_command(console: Console, name: str) -> None:
    """Print a branch's turns."""
    from turnback.engine.evidence.witness import Witness
    from turnback.engine.history import load_history
    from turnback.storage.transcripts.entries import prompt_in, reply_in

    branch = await console.find(name)
    console.warn(*console.catalog.unfinished_operations())
    witness = Witness(console.catalog, branch)
    history, lines = [], [_line(branch), branch.cwd]
    for turn in (await load_history(console.catalog, branch)).turns:
        entries, summary = turn.entries(), witness.summary(turn)
        prompt, reply = prompt_in(entries) or turn.turn.prompt, reply_in(entries)
        files = [{"path": f.path, "added": f.added, "removed": f.removed} for f in summary.files]
        history.append(
            {
                "number": turn.number,
                "prompt": prompt,
                "reply": reply,
                "status": turn.status,
                "coverage": summary.coverage,
                "files": files,
                "undone": summary.undone,
                "started": timestamp(turn.turn.started),
            }
        )
        facts = [wording.STATUS[turn.status][1] or "done", _COVERS[summary.coverage]]
        facts += ["inherited"] if turn.inherited else []
        facts += {"yes": ["undone"], "partly": ["partly undone"], "no": []}[summary.undone]
        lines += ["", f"── Turn {turn.number} ({', '.join(facts)})", f"❯ {prompt}", "", reply]
        lines += [f"  {file.path} +{file.added} -{file.removed}" for file in summary.files]
    console.result(row(branch) | {"history": history}, lines)


async def _chosen(
    console: Console, project: str | None, stopped: bool, expiring: bool
) -> list[Branch]:
    await console.refresh()
    catalog = console.catalog
    console.warn(*catalog.unfinished_operations())
    branches = catalog.in_project(project) if project else list(catalog.branches.values())
    if not catalog.branches and not console.as_json:
        console.warn(f"No sessions in {catalog.folders.projects}. Try `turnback demo`.")
    if expiring:
        from turnback.engine.archive import expiring as expiry_dates

        dates = expiry_dates(catalog, time.time())
        branches = [branch for branch in branches if branch.id in dates]
    return [branch for branch in branches if branch.status in STOPPED] if stopped else branches


def _line(branch: Branch, guide: str = "") -> str:
    symbol, word = wording.symbol_of(branch), wording.STATUS[branch.status][1]
    facts = [
        f"@{branch.shared_turns}" if branch.parent else "",
        word,
        f"#{branch.tag}" if branch.tag else "",
    ]
    flags = {
        "worktree": branch.worktree,
        "abandoned": branch.abandoned,
        "archived": branch.archived,
    }
    facts += [name for name, holds in flags.items() if holds]
    head = f"{branch.id[:8]} {wording.age(time.time() - branch.updated):>4} {guide}{symbol} "
    tail = "".join(f"  {fact}" for fact in facts if fact)
    return head + cut(branch.title, min(56, room_on_line(len(head + tail) + 2))) + tail
