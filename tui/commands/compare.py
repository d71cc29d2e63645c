"""compare and worktree."""

from string import ascii_uppercase

import click
import msgspec

from turnback.engine.files.compare import Difference, differences
from turnback.engine.forking.worktrees import bring_back, mend_note, plan_removal, remove_worktree
from turnback.engine.trials.ranking import Ranking, Standing
from turnback.storage.errors import BadRequest, Refusal
from turnback.storage.notices import as_json, texts
from turnback.storage.strings import count
from turnback.storage.threads import reading
from turnback.tui import wording
from turnback.tui.commands.checking import check_lines, check_options, chosen_command
from turnback.tui.commands.frame import Console, command, id_argument, yes_option
from turnback.tui.commands.rows import row
from turnback.tui.drawing.standings import difference_cells, figures_in_full, ranking_lines


@command("compare")
@id_argument("first", "A", required=True)
@id_argument("second", "B", required=True)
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
    """Compare sessions from the turn where they part, and rank them."""
    if 2 + len(more) > len(ascii_uppercase):
        raise BadRequest(f"At most {len(ascii_uppercase)} sessions can be compared at once.")
    branch, catalog = await console.find(first), console.catalog
    console.warn(*catalog.unfinished_operations())
    ranking = await Ranking.of_chosen(catalog, [branch, *map(catalog.find, (second, *more))])
    ranking.check_with(chosen_command(console, branch, shell_command), again=again)
    await ranking.check_due(console.progress, timeout)
    ranking.raise_errors()
    standings, start = ranking.standings, ranking.fork_point.check if ranking.fork_point else None
    letters = dict(zip(ranking.ids, ascii_uppercase, strict=False))
    rows = dict(sorted((letters[standing.branch.id], standing) for standing in standings))
    sides = {letter: standing.side for letter, standing in rows.items() if standing.side}
    files = [file for file in await reading(differences, sides["A"], sides["B"]) if file.differs]

    lines = []
    for letter, side in sides.items():
        named = rows[letter].branch
        lines += [f"{letter}  {named.id[:8]}  {named.title}", f"   {figures_in_full(side.figures)}"]
    lines += [f"They share {count(ranking.shared_turns, 'turn')}.", "", *ranking_lines(ranking)]
    if not more:
        lines += [
            "",
            *(["".join(difference_cells(file)) for file in files] or ["No file differs."]),
        ]
    for letter, side in sides.items():
        lines += [f"{letter} is only partly known. {gap}" for gap in side.result.gaps]
        lines += [f"{letter}: {note}" for note in texts(side.result.notices, "note")]
    if checks := {letter: standing.check for letter, standing in rows.items() if standing.check}:
        lines += check_lines(checks, start)

    fields = [_side_fields(standing, standings.index(standing) + 1) for standing in rows.values()]
    result = {
        "shared_turns": ranking.shared_turns,
        "a": fields[0],
        "b": fields[1],
        "sides": fields,
        "files": list(map(_file_fields, files)),
        "notices": as_json(n.under(name) for name, s in sides.items() for n in s.result.notices),
    }
    if start:
        result["fork_point"] = {"check": start.as_json()}
    console.result(result, lines)


def _file_fields(file: Difference) -> dict[str, object]:
    moved = {"from": file.moved_from} if file.moved_from else {}
    return {"path": file.path, **moved, "changed_in": file.changed_in, "known": file.known}


def _side_fields(standing: Standing, rank: int) -> dict[str, object]:
    side = standing.side
    assert side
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
@id_argument(required=True)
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
@id_argument(required=True)
async def _restore(console: Console, name: str) -> None:
    """Bring back a worktree that turnback removed."""
    branch = await console.find(name)
    if mend_note(console.catalog, branch):
        console.result({"path": branch.cwd}, [f"Wrote the note of {branch.cwd} again."])
        return
    if not await bring_back(console.catalog, branch):
        raise Refusal("This session has no worktree that turnback removed.")
    console.result({"path": branch.cwd}, [f"Restored {branch.cwd}."])


worktree_command.add_command(_remove)
worktree_command.add_command(_restore)
