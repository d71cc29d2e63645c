"""The `compare` command, which ranks sessions and lists the files in which two of them differ."""

from collections.abc import Iterator
from operator import attrgetter
from string import ascii_uppercase
from typing import NamedTuple

import click
import msgspec

from turnback.engine.files.compare import Difference, Side, differences
from turnback.engine.trials.ranking import Ranking, Standing
from turnback.storage.errors import BadRequest
from turnback.storage.notices import as_json, texts
from turnback.storage.strings import count
from turnback.storage.threads import reading
from turnback.tui.commands.checking import (
    check_lines,
    check_options,
    chosen_command,
    fork_point_check,
)
from turnback.tui.commands.frame import Console, command, id_argument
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
    """Compare sessions from the turn where they diverge, and rank them."""
    if 2 + len(more) > len(ascii_uppercase):
        raise BadRequest(f"At most {len(ascii_uppercase)} sessions can be compared at once.")
    branch, catalog = await console.find(first), console.catalog
    console.warn(*catalog.unfinished_operations())
    ranking = await Ranking.of_chosen(catalog, [branch, *map(catalog.find, (second, *more))])
    ranking.check_with(chosen_command(console, branch, shell_command), again=again)
    await ranking.check_due(console.progress, timeout)
    ranking.raise_errors()
    compared = _lettered(ranking)
    a, b, *_ = compared
    files = [file for file in await reading(differences, a.side, b.side) if file.differs]
    console.result(_fields(ranking, compared, files), _lines(ranking, compared, files))


class _Compared(NamedTuple):
    """One of the sessions that are compared."""

    letter: str  # A for the first on the command line, B for the second, and so on
    rank: int  # 1 for the best
    standing: Standing
    side: Side


def _lettered(ranking: Ranking) -> list[_Compared]:
    """Give each ranked session its letter, and return them in the order of the command line."""
    letters = dict(zip(ranking.ids, ascii_uppercase, strict=False))
    compared = []
    for rank, standing in enumerate(ranking.standings, 1):
        assert standing.side  # or the ranking would have raised its error
        compared.append(_Compared(letters[standing.branch.id], rank, standing, standing.side))
    return sorted(compared, key=attrgetter("letter"))


def _lines(ranking: Ranking, compared: list[_Compared], files: list[Difference]) -> Iterator[str]:
    """Yield a comparison as text: each session, the ranking, the files, caveats and checks."""
    for one in compared:
        yield f"{one.letter}  {one.standing.branch.id[:8]}  {one.standing.branch.title}"
        yield f"   {figures_in_full(one.side.figures)}"
    yield f"They share {count(ranking.shared_turns, 'turn')}."
    yield ""
    yield from ranking_lines(ranking)
    if len(compared) == 2:
        yield ""
        yield from ["".join(difference_cells(file)) for file in files] or ["No file differs."]
    for one in compared:
        yield from _caveats(one)
    if checks := {one.letter: one.standing.check for one in compared if one.standing.check}:
        yield from check_lines(checks, fork_point_check(ranking))


def _caveats(one: _Compared) -> Iterator[str]:
    """Yield what is not known of a compared session's files, and the notes about them."""
    for gap in one.side.result.gaps:
        yield f"{one.letter} is only partly known. {gap}"
    for note in texts(one.side.result.notices, "note"):
        yield f"{one.letter}: {note}"


def _fields(
    ranking: Ranking, compared: list[_Compared], files: list[Difference]
) -> dict[str, object]:
    """Build the answer of `compare --json`. `files` are those in which A and B differ."""
    sides = [_side_fields(one) for one in compared]
    notices = (notice.under(one.letter) for one in compared for notice in one.side.result.notices)
    fields: dict[str, object] = {
        "shared_turns": ranking.shared_turns,
        "a": sides[0],
        "b": sides[1],
        "sides": sides,
        "files": list(map(_file_fields, files)),
        "notices": as_json(notices),
    }
    if checked := fork_point_check(ranking):
        fields["fork_point"] = {"check": checked.as_json()}
    return fields


def _file_fields(file: Difference) -> dict[str, object]:
    """Describe a file in which two sessions differ, for `compare --json`."""
    moved = {"from": file.moved_from} if file.moved_from else {}
    return {"path": file.path, **moved, "changed_in": file.changed_in, "known": file.known}


def _side_fields(one: _Compared) -> dict[str, object]:
    """Describe a session, its rank and what it did since the fork, for `compare --json`."""
    standing, side = one.standing, one.side
    fields = row(standing.branch) | {
        "since_fork": msgspec.to_builtins(side.figures),
        "files": list(side.changes),
        "rank": one.rank,
        "same_as": standing.same_as.id if standing.same_as else None,
        "gaps": side.result.gaps,
        "notices": as_json(side.result.notices),
    }
    if standing.check:
        fields["check"] = standing.check.as_json()
    return fields
