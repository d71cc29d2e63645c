"""bisect."""

import sys
from collections.abc import Iterator

import click

from turnback.engine.files.diff import FileDiff
from turnback.engine.trials.bisect import bisect
from turnback.engine.trials.bisect_moments import Point
from turnback.engine.trials.bisect_result import Bisection
from turnback.storage.notices import as_json, texts
from turnback.storage.strings import count
from turnback.storage.threads import reading
from turnback.tui.commands.changes import readable
from turnback.tui.commands.checking import last_command, timeout_option
from turnback.tui.commands.frame import FAILED, REFUSED, Console, command, id_argument
from turnback.tui.drawing import bisect_wording

_NOTHING: dict[str, object] = {
    "turn": None,
    "step": None,
    "by": "unknown",
    "checks": 0,
    "notices": [],
}
_STATUS = {"found": 0, "start_fails": REFUSED, "end_passes": REFUSED, "unrecorded": REFUSED}
_OUTPUT_LINES, _DIFF_LINES = 15, 200


@command("bisect", on_error=_NOTHING)
@id_argument()
@click.option(
    "--check",
    "shell_command",
    metavar="CMD",
    help="Exit 0 passes, 125 skips, 128 and over aborts. By default, the project's last one.",
)
@click.option(
    "--from",
    "first",
    type=click.IntRange(0),
    default=0,
    metavar="N",
    help="A turn after which it passed. By default, the start.",
)
@click.option(
    "--to",
    "last",
    type=click.IntRange(1),
    metavar="M",
    help="A turn after which it fails. By default, the last.",
)
@timeout_option
async def bisect_command(
    console: Console,
    name: str | None,
    shell_command: str | None,
    first: int,
    last: int | None,
    timeout: float | None,
) -> None:
    """Find the turn and the step after which a command fails."""
    branch, catalog = await console.find(name), console.catalog
    console.warn(*catalog.unfinished_operations())
    if shell_command is None:
        shell_command = last_command(console, branch)
    told = 0

    def watch(so_far: Bisection, doing: str) -> None:
        nonlocal told
        if sys.stderr.isatty():
            console.warn(*map(bisect_wording.trial_line, so_far.trials[told:]))
        told = len(so_far.trials)
        console.progress(bisect_wording.progress(so_far, doing))

    result = await bisect(
        catalog, branch, shell_command, first=first, last=last, timeout=timeout, watch=watch
    )
    console.exit_status = _STATUS.get(result.ending, FAILED)
    lines = [] if console.as_json else await reading(lambda: list(_lines(result)))
    console.result(_fields(result), lines)


def _fields(result: Bisection) -> dict[str, object]:
    fields: dict[str, object] = {
        "turn": result.culprit.turn if result.culprit else None,
        "step": result.step,
        "by": result.by,
        "checks": len(result.trials),
        "outcome": result.ending,
        "moments": result.moments,
        "last_pass": _point(result.last_pass),
        "first_fail": _point(result.first_fail),
        "changed": [change.path for change in result.changes],
        "today": result.today.verdict if result.today else None,
        "conflicts": result.conflicts,
        "take_out": _take_out(result),
        "output": result.evidence.checked.output if result.evidence else "",
        "tried": [
            {"moment": t.name, "verdict": t.verdict, "exit_code": t.checked.exit_code}
            for t in result.trials
        ],
        "notices": as_json(result.notices),
    }
    return fields if result.culprit else fields | {"error": bisect_wording.headline(result)}


def _point(point: Point | None) -> dict[str, object] | None:
    if point is None:
        return None
    steps = [number for number, _ in point.calls]
    return {"turn": point.turn, "at": point.at, "steps": steps, "text": point.name}


def _take_out(result: Bisection) -> str | None:
    if not (result.culprit and result.step) or result.is_out:
        return None
    where = f"{result.files.branch.id[:8]} --before {result.culprit.turn} --step {result.step}"
    merging = " --on-conflict merge" if result.conflicts and result.today else ""
    return f"turnback rewind {where} --only-step{merging}"


def _lines(result: Bisection) -> Iterator[str]:
    """What matters most comes last, where a terminal leaves it."""
    evidence = result.evidence
    if evidence and result.ending != "end_passes" and (output := evidence.checked.output.rstrip()):
        yield from ("", f"── The end of the output at {evidence.name}")
        yield from output.split("\n")[-_OUTPUT_LINES:]
    if result.changes:
        store = result.files.store
        diff = [line for c in result.changes for line in readable(store, FileDiff(c, c.after))]
        yield from ("", *diff[:-1][:_DIFF_LINES])
        if rest := diff[_DIFF_LINES:-1]:
            yield f"… and {count(len(rest), 'more line')}"
    yield from ("", bisect_wording.headline(result), *bisect_wording.explanation(result))
    yield from texts(result.notices)
    if result.ending == "start_fails":
        yield "If it passed after some turn N, add --from N."
    if result.step:
        yield bisect_wording.without_the_step(result)
    if take_out := _take_out(result):
        yield f"To undo only that step: {take_out}"
