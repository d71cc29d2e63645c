"""compare and worktree."""

import click
import msgspec

from turnback.engine.files.compare import compare
from turnback.engine.forking.worktrees import bring_back, mend_note, plan_removal, remove_worktree
from turnback.engine.trials.sides import FORK_POINT
from turnback.storage.errors import Refusal
from turnback.storage.notices import as_json, texts
from turnback.storage.text import count
from turnback.tui import wording
from turnback.tui.commands.checking import check_lines, check_options, check_sides, chosen_command
from turnback.tui.commands.frame import Console, command, id_argument, yes_option
from turnback.tui.commands.rows import row


@command("compare")
@id_argument("first", "A")
@id_argument("second", "B")
@check_options
async def compare_command(
    console: Console,
    first: str,
    second: str,
    shell_command: str | None,
    timeout: float | None,
    again: bool,
) -> None:
    """Compare two branches from the turn where they part."""
    branch, catalog = await console.find(first), console.catalog
    console.warn(*catalog.unfinished_operations())
    comparison = await compare(catalog, branch, catalog.find(second))
    sides = {"a": comparison.a, "b": comparison.b}
    differing = [file for file in comparison.files if file.differs]
    fields = {
        name: row(side.history.branch)
        | {
            "since_fork": msgspec.to_builtins(side.figures),
            "gaps": side.result.gaps,
            "notices": as_json(side.result.notices),
        }
        for name, side in sides.items()
    }
    lines = [f"{name.upper()}  {fields[name]['id'][:8]}  {fields[name]['title']}" for name in sides]
    lines += [f"They share {count(comparison.shared_turns, 'turn')}.", ""]
    figures = [("", "A", "B"), *wording.figure_rows(comparison.a.figures, comparison.b.figures)]
    lines += [*(f"{name:14}{a:>14}{b:>14}" for name, a, b in figures), ""]
    for file in differing:
        remark = "" if file.known else " (not recorded)"
        lines.append(f"{wording.CHANGED_IN[file.changed_in]:8}{file.path}{remark}")
    if not differing:
        lines.append("No file differs.")
    for name, side in sides.items():
        lines += [f"{name.upper()} is only partly known. {gap}" for gap in side.result.gaps]
        lines += [f"{name.upper()}: {note}" for note in texts(side.result.notices, "note")]
    at_start = {}
    if to_run := chosen_command(console, branch, shell_command):
        checks = await check_sides(console, list(sides.values()), to_run, timeout, again)
        lines += check_lines(checks)
        for name in sides:
            fields[name]["check"] = checks[name.upper()].as_json()
        if FORK_POINT in checks:
            at_start = {"fork_point": {"check": checks[FORK_POINT].as_json()}}
    files = [{"path": f.path, "changed_in": f.changed_in, "known": f.known} for f in differing]
    notices = as_json(
        n.under(name.upper()) for name, side in sides.items() for n in side.result.notices
    )
    console.result(
        {"shared_turns": comparison.shared_turns, **fields, "files": files, "notices": notices}
        | at_start,
        lines,
    )


@click.group("worktree")
def worktree_command() -> None:
    """Remove a fork's own directory, or bring it back."""


@command("remove")
@id_argument()
@yes_option
async def _remove(console: Console, name: str, yes: bool) -> None:
    """Snapshot a fork's worktree, and remove it."""
    branch = await console.find(name)
    removal = await plan_removal(console.catalog, branch)
    if removal.unsaved:
        console.confirm(
            ["No snapshot holds these:", *removal.unsaved], "Delete them for good?", yes
        )
    kept = await remove_worktree(console.catalog, branch, removal)
    lines = [f"Removed {removal.path}. Resuming the fork brings it back."]
    lines += wording.commits_kept(kept)
    branches = {"git_branch": kept[0] if kept else None, "git_branches": kept}
    console.result({"path": removal.path, **branches, "lost": removal.unsaved}, lines)


@command("restore")
@id_argument()
async def _restore(console: Console, name: str) -> None:
    """Bring back a worktree that turnback removed."""
    branch = await console.find(name)
    if mend_note(console.catalog, branch):
        console.result({"path": branch.cwd}, [f"Wrote the note of {branch.cwd} again."])
        return
    if not await bring_back(console.catalog, branch):
        raise Refusal("This branch has no worktree that turnback removed.")
    console.result({"path": branch.cwd}, [f"Restored {branch.cwd}."])


worktree_command.add_command(_remove)
worktree_command.add_command(_restore)
