"""The flags and the output of commands that run a check."""

import sys
from collections.abc import Mapping

import click

from turnback.engine.trials.check import Checked
from turnback.engine.trials.check_command import remembered_command
from turnback.engine.trials.ranking import Ranking
from turnback.storage.errors import BadRequest
from turnback.storage.notices import texts
from turnback.storage.strings import count
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.directory import Workspace
from turnback.tui.commands.frame import Console, options
from turnback.tui.drawing.verdicts import ending, verdict_in_full

_AS_LAST_TIME = "\0"  # the value of a bare --check; no real argument can hold a NUL
_LINES_IN_A_TERMINAL = 20

timeout_option = click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    metavar="SECONDS",
    help="The time limit of each check, in seconds. Default: from the config, else 600.",
)


# These add the parameters `shell_command` (to pass to `chosen_command`), `timeout` and `again`.
check_options = options(
    click.option(
        "--check",
        "shell_command",
        metavar="[CMD]",
        is_flag=False,
        flag_value=_AS_LAST_TIME,
        help="Run CMD on a copy of each side's files. Default: the project's last check.",
    ),
    timeout_option,
    click.option(
        "--again", is_flag=True, help="Run the check again, even if its result is remembered."
    ),
)


def chosen_command(console: Console, branch: Branch, given: str | None) -> str:
    """Return the command that --check means: the project's last if bare, and "" if absent."""
    if given == _AS_LAST_TIME:
        return last_command(console, branch)
    return given or ""


def last_command(console: Console, place: Branch | Workspace) -> str:
    """Return the command that last checked this project and name it on stderr, or refuse."""
    if not (command := remembered_command(console.catalog, place)):
        raise BadRequest("This project has had no check yet. Give one: --check 'pytest -q'")
    console.warn(f"Checking with: {command}")
    return command


def fork_point_check(ranking: Ranking) -> Checked | None:
    """The check's result on the files that the ranked sessions started from, if it ran there."""
    return ranking.fork_point.check if ranking.fork_point else None


def check_lines(sides: Mapping[str, Checked], fork_point: Checked | None) -> list[str]:
    """List each check's output, and then all the verdicts, which a terminal keeps in view."""
    results = dict(sides)
    if fork_point:
        results["fork point"] = fork_point
    most = _LINES_IN_A_TERMINAL if sys.stdout.isatty() else sys.maxsize
    lines = []
    for name, checked in results.items():
        skipped, end = ending(checked.output, most)
        lines += ["", f"── {name}: exit {checked.exit_code} in {checked.seconds:.1f} s"]
        if skipped:
            lines.append(f"… {count(skipped, 'earlier line')}; pipe the output to see all")
        lines.append(end)
    lines.append("")
    for name, checked in results.items():
        lines.append(f"{name:12}{verdict_in_full(checked, fork_point)}")
        lines += [f"{'':12}{text}" for text in texts(checked.notices)]
    return lines
