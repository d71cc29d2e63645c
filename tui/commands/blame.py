"""The `blame` command, which says which turn wrote each line of a file."""

import os
import re
from collections.abc import Iterator
from datetime import datetime

import click

from turnback.engine.files.blame import BlamedLine, blame
from turnback.storage.errors import BadRequest
from turnback.storage.notices import texts
from turnback.storage.strings import count, one_line
from turnback.tui.commands.frame import Console, command

_PROMPT_WIDTH = 24  # characters


@command("blame")
@click.argument("target", metavar="PATH[:LINE]", type=click.Path(readable=False))
async def blame_command(console: Console, target: str) -> None:
    """Say which turn wrote each line of a file.

    It looks through all sessions of the file's workspace. A line that no recorded turn is known to
    have written has a dash, and null in the JSON.
    """
    path, number = _path_and_line(target)
    await console.refresh()
    console.warn(*console.catalog.unfinished_operations())
    lines, notices = await blame(console.catalog, path)
    if number is not None:
        if not 1 <= number <= len(lines):
            raise BadRequest(f"There is no line {number}: {path} has {count(len(lines), 'line')}.")
        lines = [lines[number - 1]]
    console.warn(*texts(notices))
    console.result(
        [_fields(line) for line in lines], _about_one_line(lines[0]) if number else _table(lines)
    )


def _path_and_line(target: str) -> tuple[str, int | None]:
    """Split PATH:LINE into a path and a line, if any. A file really called `a:3` comes first."""
    named = re.fullmatch(r"(.+):([0-9]{1,12})", target, re.DOTALL)
    return (named[1], int(named[2])) if named and not os.path.exists(target) else (target, None)


def _fields(line: BlamedLine) -> dict[str, object]:
    """Describe a line and the turn that wrote it, if one is known, for `blame --json`."""
    by = line.by
    return {
        "line": line.number,
        "text": line.text,
        "id": by.branch.id if by else None,
        "turn": by.turn.number if by else None,
        "prompt": by.turn.prompt if by else None,
        "by": line.author,
    }


def _table(lines: list[BlamedLine]) -> Iterator[str]:
    """Yield each line of a file after columns for its session, turn, prompt and line number."""
    turn_width = max((len(str(line.by.turn.number)) for line in lines if line.by), default=1)
    number_width = len(str(len(lines)))
    for number, text, by, author in lines:
        who, prompt = "-", ""
        if by:
            who = f"{by.branch.id[:8]} {by.turn.number:>{turn_width}}"
            doubt = "(unsure) " if author == "unsure" else ""
            prompt = one_line(doubt + by.turn.prompt, _PROMPT_WIDTH)
        yield f"{who:{9 + turn_width}} {prompt:{_PROMPT_WIDTH}} {number:>{number_width}}  {text}"


def _about_one_line(line: BlamedLine) -> Iterator[str]:
    """Yield the answer to `blame PATH:LINE`: the line, the turn that wrote it, and its prompt."""
    yield f"{line.number}  {line.text}"
    if line.by is None:
        yield "No recorded turn is known to have written this line."
        return
    branch, turn = line.by.branch, line.by.turn
    when = datetime.fromtimestamp(turn.started).strftime("%Y-%m-%d %H:%M")
    yield f"Turn {turn.number} of {branch.id[:8]}, “{one_line(branch.title, 60)}”, {when}"
    yield f"❯ {turn.prompt}"
