"""compare and worktree."""

from string import ascii_uppercase

import click
import msgspec

from turnback.engine.files.compare import Comparison, Side, load_sides, side_by_side
from turnback.engine.forking.worktrees import bring_back, mend_note, plan_removal, remove_worktree
from turnback.engine.trials.board import Standing, ranked
from turnback.engine.trials.sides import FORK_POINT
from turnback.storage.errors import BadRequest, Refusal
from turnback.storage.notices import as_json, texts
from turnback.storage.strings import count
from turnback.storage.threads import reading
from turnback.tui import wording
from turnback.tui.commands.checking import check_lines, check_options, check_sides, chosen_command
from turnback.tui.commands.frame import Console, command, id_argument, yes_option
from turnback.tui.commands.rows import row
from turnback.tui.drawing.standings import board_lines


@command("compare")
@id_argument("first", "A")
@id_argument("second", "B")
@click.argument("more", metavar="[C]...", nargs=-1)
@check_options
async def compare_command(
    console: Console,
    first: str,
    second: str,
    more: tuple[str, ...],
    shell_command: str | None,
    timeout: float | None,
    again: bool,
) -> None:
    """Compare branches from the turn where they part. More than two are ranked."""
    if 2 + len(more) > len(ascii_uppercase):
        raise BadRequest(f"At most {len(ascii_uppercase)} branches can be compared at once.")
    branch, catalog = await console.find(first), console.catalog
    console.warn(*catalog.unfinished_operations())
    shared, loaded = await load_sides(catalog, [branch, *map(catalog.find, (second, *more))])
    comparison = await reading(side_by_side, shared, *loaded[:2])
    checks = {}
    if to_run := chosen_command(console, branch, shell_command):
        checks = await check_sides(console, loaded, to_run, timeout, again)
    sides = dict(zip(ascii_uppercase, loaded, strict=False))
    standings = ranked([Standing(s.history.branch, s, checks.get(n)) for n, s in sides.items()])

    lines = [f"{n}  {s.history.branch.id[:8]}  {s.history.branch.title}" for n, s in sides.items()]
    lines += [f"They share {count(shared, 'turn')}.", ""]
    lines += board_lines(standings, checks.get(FORK_POINT)) if more else _pair_lines(comparison)
    for name, side in sides.items():
        lines += [f"{name} is only partly known. {gap}" for gap in side.result.gaps]
        lines += [f"{name}: {note}" for note in texts(side.result.notices, "note")]
    lines += check_lines(checks) if checks else []

    fields = [_side_fields(side, standings) for side in loaded]
    differing = (file for file in comparison.files if file.differs)
    result = {
        "shared_turns": shared,
        "a": fields[0],
        "b": fields[1],
        "sides": fields,
        "files": [
            {"path": f.path, "changed_in": f.changed_in, "known": f.known} for f in differing
        ],
        "notices": as_json(n.under(name) for name, s in sides.items() for n in s.result.notices),
    }
    if FORK_POINT in checks:
        result["fork_point"] = {"check": checks[FORK_POINT].as_json()}
    console.result(result, lines)


def _pair_lines(comparison: Comparison) -> list[str]:
    figures = [("", "A", "B"), *wording.figure_rows(comparison.a.figures, comparison.b.figures)]
    files = [
        f"{wording.CHANGED_IN[f.changed_in]:8}{f.path}{'' if f.known else ' (not recorded)'}"
        for f in comparison.files
        if f.differs
    ]
    return [*(f"{n:14}{a:>14}{b:>14}" for n, a, b in figures), "", *(files or ["No file differs."])]


def _side_fields(side: Side, standings: list[Standing]) -> dict[str, object]:
    rank, standing = next((n, s) for n, s in enumerate(standings, 1) if s.side is side)
    fields = row(standing.branch) | {
        "since_fork": msgspec.to_builtins(side.figures),
        "files": list(side.changes),
        "rank": rank,
        "same_as": standing.same_as and standing.same_as.id,
        "gaps": side.result.gaps,
        "notices": as_json(side.result.notices),
    }
    return fields | ({"check": standing.check.as_json()} if standing.check else {})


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
