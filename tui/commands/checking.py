"""The flags and the output of commands that run a check."""

import sys
from collections.abc import Mapping

import click

from turnback.engine.trials.check import Checked
from turnback.engine.trials.check_command import remembered_command
from turnback.storage.errors import BadRequest
from turnback.storage.notices import texts
from turnback.storage.strings import count
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.directory import Workspace
from turnback.tui.commands.frame import Console, options
from turnback.tui.drawing.verdicts import ending, verdict_in_full

_AS_LAST_TIME = "\0"  # what a bare --check gives, and no argument can be
_LINES_IN_A_TERMINAL = 20

timeout_option = click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    metavar="SECONDS",
    help="The time limit of each check. Default: the config's, 600.",
)


# They add `shell_command`, which goes through `chosen_command`, `timeout` and `again`.
check_options = options(
    click.option(
        "--check",
        "shell_command",
        metavar="[CMD]",
        is_flag=False,
        flag_value=_AS_LAST_TIME,
        help="Run CMD on a copy of each side's files. Default: the project's last.",
    ),
    timeout_option,
    click.option("--again", is_flag=True, help="Run even a check that is remembered."),
)


def chosen_command(console: Console, branch: Branch, given: str | None) -> str:
    """Empty if no check was asked for."""
    if given == _AS_LAST_TIME:
        return last_command(console, branch)
    return given or ""


def last_command(console: Console, place: Branch | Workspace) -> str:
    if not (command := remembered_command(console.catalog, place)):
        raise BadRequest("This project has had no check yet. Give one: --check 'pytest -q'")
    console.warn(f"Checking with: {command}")
    return command


def check_lines(sides: Mapping[str, Checked], start: Checked | None) -> list[str]:
    """Each output, and then the verdicts together, where a terminal leaves them in view."""
    lines, results = [], {**sides, **({"fork point": start} if start else {})}
    for name, checked in results.items():
        most = _LINES_IN_A_TERMINAL if sys.stdout.isatty() else sys.maxsize
        skipped, end = ending(checked.output, most)
        lines += ["", f"── {name}: exit {checked.exit_code} in {checked.seconds:.1f} s"]
        lines += [f"… {count(skipped, 'earlier line')}; a pipe gets all", end] if skipped else [end]
    lines.append("")
    for name, checked in results.items():
        lines.append(f"{name:12}{verdict_in_full(checked, start)}")
        lines += [f"{'':12}{text}" for text in texts(checked.notices)]
    return lines
