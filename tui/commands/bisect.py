"""The `bisect` command, which finds the session, turn and step that broke a check."""

import os
import sys
from collections.abc import Iterator

import click

from turnback.engine.files.branch_files import open_files
from turnback.engine.files.diff import FileDiff
from turnback.engine.files.records.path_mapper import workspace_of
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.latest import latest_in_project
from turnback.engine.trials.bisect import bisect, bisect_project
from turnback.engine.trials.bisect_checker import Watcher
from turnback.engine.trials.bisect_result import Bisection
from turnback.engine.trials.bisect_sightings import NamedTurn, Point
from turnback.engine.trials.check import Bare
from turnback.storage.errors import BadRequest
from turnback.storage.files import is_within
from turnback.storage.notices import as_json, texts
from turnback.storage.strings import count
from turnback.storage.threads import reading
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.directory import Workspace
from turnback.tui.commands.checking import last_command, timeout_option
from turnback.tui.commands.diff_output import readable
from turnback.tui.commands.frame import FAILED, REFUSED, Console, command, id_argument
from turnback.tui.drawing import bisect_wording

_NOTHING: dict[str, object] = {
    "id": None,
    "turn": None,
    "step": None,
    "by": "unknown",
    "checks": 0,
    "notices": [],
}
_NOTHING_TO_FIND = ("start_fails", "never_passes", "end_passes", "unrecorded")
_EXIT_STATUS = {"found": 0} | dict.fromkeys(_NOTHING_TO_FIND, REFUSED)
_OUTPUT_LINES, _DIFF_LINES = 15, 200


@command("bisect", on_error=_NOTHING)
@id_argument()
@click.option(
    "--check",
    "shell_command",
    metavar="CMD",
    help="The command to test with. Exit 0 passes, 125 skips, 128 and over aborts. Default: the "
    "project's last check.",
)
@click.option(
    "--from",
    "first",
    type=click.IntRange(0),
    default=0,
    metavar="N",
    help="A turn after which the check passed. Default: the start.",
)
@click.option(
    "--to",
    "last",
    type=click.IntRange(1),
    metavar="M",
    help="A turn after which the check fails. Default: the last.",
)
@click.option(
    "--all-sessions",
    is_flag=True,
    help="Go back from today's files, through all sessions, until the check passes.",
)
@timeout_option
async def bisect_command(
    console: Console,
    name: str | None,
    shell_command: str | None,
    first: int,
    last: int | None,
    all_sessions: bool,
    timeout: float | None,
) -> None:
    """Find the session, turn and step that broke a command."""
    if all_sessions and (first or last):
        raise BadRequest("--all-sessions finds its own start and end. Leave out --from and --to.")
    place: Branch | Workspace
    if all_sessions and name is None:
        place = await _project_here(console)
    else:
        place = await console.find(name)
    catalog, watch = console.catalog, _watcher(console)
    console.warn(*catalog.unfinished_operations())
    check = last_command(console, place) if shell_command is None else shell_command
    if isinstance(place, Workspace):
        result = await bisect_project(
            _from_here(catalog, place), check, timeout=timeout, watch=watch
        )
    elif all_sessions:
        files = await open_files(catalog, place)
        result = await bisect_project(files, check, timeout=timeout, watch=watch)
    else:
        result = await bisect(
            catalog, place, check, first=first, last=last, timeout=timeout, watch=watch
        )
    await _report(console, result)


def _from_here(catalog: Catalog, workspace: Workspace) -> Bare:
    """Say where checks run when no session does: in the current directory, if that is inside."""
    here = os.getcwd()
    return Bare(catalog, workspace, here if is_within(here, workspace.root) else "")


async def _report(console: Console, result: Bisection) -> None:
    """Print what a bisect found. The exit status is 0 only if it found what broke the check."""
    console.exit_status = _EXIT_STATUS.get(result.ending, FAILED)
    lines = [] if console.as_json else await reading(lambda: list(_lines(result)))
    console.result(_fields(result), lines)


async def _project_here(console: Console) -> Workspace:
    """Find the workspace to bisect from the current directory, by its latest session.

    Outside git, that is the nearest folder that has a session. If there is none, it is the
    workspace of the agent that runs the command, or else a refusal.
    """
    await console.refresh()
    await console.catalog.projects.locate()
    latest = latest_in_project(console.catalog, os.getcwd())
    return workspace_of(console.catalog, latest or await console.find(None))


def _watcher(console: Console) -> Watcher:
    """Make the function that shows a bisect's progress, and on a terminal each finished check."""
    printed = 0

    def watch(so_far: Bisection, doing: str) -> None:
        nonlocal printed
        if sys.stderr.isatty():
            console.warn(*map(bisect_wording.trial_line, so_far.trials[printed:]))
        printed = len(so_far.trials)
        console.show_activity(bisect_wording.progress(so_far, doing))

    return watch


def _fields(result: Bisection) -> dict[str, object]:
    """Build the answer of `bisect --json`. It has an `error` unless the culprit was found."""
    fields: dict[str, object] = {
        **_turn_fields(result.turn),
        "step": result.step,
        "by": result.by,
        "operation": result.operation.number if result.operation else None,
        "checks": len(result.trials),
        "outcome": result.ending,
        "moments": result.moments,
        "last_pass": _point_fields(result.last_pass),
        "first_fail": _point_fields(result.first_fail),
        "changed": [change.path for change in result.changes],
        "today": result.today.verdict if result.today else None,
        "conflicts": result.conflicts,
        "take_out": _command_to_undo_step(result),
        "rewind": _command_to_rewind(result),
        "output": result.evidence.checked.output if result.evidence else "",
        "tried": [
            {"moment": t.name, "verdict": t.verdict, "exit_code": t.checked.exit_code}
            for t in result.trials
        ],
        "notices": as_json(result.notices),
    }
    return fields if result.culprit else fields | {"error": bisect_wording.headline(result)}


def _turn_fields(turn: NamedTurn | None) -> dict[str, object]:
    """Give a turn as its session's id and its number, for JSON. Both are null for no turn."""
    return {"id": turn.owned.branch.id, "turn": turn.number} if turn else {"id": None, "turn": None}


def _point_fields(point: Point | None) -> dict[str, object] | None:
    """Describe the last moment that passed, or the first that failed, for `bisect --json`."""
    if point is None:
        return None
    steps = [number for number, _ in point.calls]
    return {**_turn_fields(point.turn), "at": point.at, "steps": steps, "text": point.name}


def _command_to_undo_step(result: Bisection) -> str | None:
    """The command that undoes only the step to blame. None if no one step is, or it is undone."""
    if not (result.turn and result.step) or result.is_out:
        return None
    merging = " --on-conflict merge" if result.conflicts and result.today else ""
    return f"{_rewind_to(result.turn)} --step {result.step} --only-step{merging}"


def _command_to_rewind(result: Bisection) -> str | None:
    """The command that takes the whole project back to before the turn to blame, if any."""
    turn = result.turn_to_blame
    return f"{_rewind_to(turn)} --all-sessions" if turn else None


def _rewind_to(turn: NamedTurn) -> str:
    """The start of the `rewind` command that goes back to before a turn."""
    return f"turnback rewind {turn.owned.branch.id[:8]} --before {turn.number}"


def _lines(result: Bisection) -> Iterator[str]:
    """Yield a bisect's result as text, with the finding last, where a terminal shows it."""
    evidence = result.evidence
    if evidence and result.ending != "end_passes" and (output := evidence.checked.output.rstrip()):
        yield from ("", f"── The end of the output at {evidence.name}")
        yield from output.split("\n")[-_OUTPUT_LINES:]
    if result.changes:
        yield ""
        yield from _breaking_diff(result)
    yield from ("", bisect_wording.headline(result), *bisect_wording.explanation(result))
    yield from texts(result.notices)
    yield from _next_steps(result)


def _breaking_diff(result: Bisection) -> Iterator[str]:
    """Yield the start of the diff from the last moment that passed to the first that failed."""
    store = result.place.workspace.store
    diffs = (FileDiff(change, change.after) for change in result.changes)
    *lines, _empty_line = (line for diff in diffs for line in readable(store, diff))
    yield from lines[:_DIFF_LINES]
    if rest := lines[_DIFF_LINES:]:
        yield f"… and {count(len(rest), 'more line')}"


def _next_steps(result: Bisection) -> Iterator[str]:
    """Yield advice on what to do after a bisect, with the commands that undo the culprit."""
    if result.ending == "start_fails":
        yield (
            "If it passed after some turn N, add --from N. To look further back, add "
            "--all-sessions."
        )
    if result.step:
        yield bisect_wording.without_the_step(result)
    if take_out := _command_to_undo_step(result):
        yield f"To undo only that step: {take_out}"
    if rewind := _command_to_rewind(result):
        yield f"To go back to before that turn: {rewind}"
