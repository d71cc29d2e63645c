"""The `try` command, which runs several attempts from one turn and ranks them."""

import asyncio
from collections.abc import Coroutine, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import click
import msgspec

from turnback.engine.agent.contract import RunResult
from turnback.engine.forking.start import Files
from turnback.engine.trials.attempts import (
    Batch,
    Entrant,
    default_times,
    fork_attempts,
    next_number,
    run_attempts,
)
from turnback.engine.trials.ranking import Ranking, Standing
from turnback.engine.trials.siblings import Siblings
from turnback.storage.notices import Notice, as_json
from turnback.storage.strings import count
from turnback.storage.transcripts.model import Branch
from turnback.tui import wording
from turnback.tui.commands.checking import fork_point_check, timeout_option
from turnback.tui.commands.fork import (
    FilesByFlag,
    after_option,
    files_option,
    fork_point,
    settings_for_fork,
)
from turnback.tui.commands.frame import FAILED, Console, command, id_argument
from turnback.tui.commands.running import Reporter, limit_options, stop_on_signals
from turnback.tui.drawing.standings import ranking_lines


@command("try", on_error={"attempts": [], "notices": []})
@id_argument()
@click.argument("prompts", metavar="PROMPT...", nargs=-1, required=True)
@after_option
@click.option(
    "-n",
    "--times",
    type=click.IntRange(1),
    metavar="K",
    help="Run each prompt K times on each model. Default: 3 for one prompt on one model, else 1.",
)
@click.option("--model", "models", metavar="M", multiple=True, help="A model to try. Repeatable.")
@click.option(
    "--check",
    default="",
    metavar="CMD",
    help="Rank the attempts by CMD, run on a copy of each one's files.",
)
@timeout_option
@click.option("--at-once", type=click.IntRange(1), metavar="K", help="Run at most K at a time.")
@click.option(
    "--total-budget-usd",
    type=click.FloatRange(0, min_open=True),
    metavar="USD",
    help="What the attempts may spend in all. Each gets an equal share.",
)
@click.option("--dry-run", is_flag=True, help="Say what would run, and run nothing.")
@files_option
@limit_options
async def try_command(
    console: Console,
    name: str | None,
    prompts: tuple[str, ...],
    after: int | None,
    times: int | None,
    models: tuple[str, ...],
    check: str,
    timeout: float | None,
    at_once: int | None,
    total_budget_usd: float | None,
    dry_run: bool,
    which: Files,
    **flags: Any,
) -> None:
    """Run several attempts at once, each in a worktree, and rank them."""
    branch, catalog = await console.find(name), console.catalog
    after = fork_point(branch, after, which, worktree=True)
    batch = Batch(
        prompts,
        settings_for_fork(catalog, branch, flags),
        times or default_times(catalog, prompts, models),
        at_once or catalog.config.attempts.at_once,
        models,
        total_budget_usd or catalog.config.attempts.total_budget_usd,
        check,
    )
    description = batch.described(next_number(catalog, branch))
    if dry_run:
        console.result({"attempts": [], "planned": _planned(batch), "notices": []}, description)
        return
    console.warn(*description)
    person = FilesByFlag(console, which)
    forks = await fork_attempts(catalog, branch, after, batch, person)

    stop = stop_on_signals()
    runs = await _run_all(console, batch, forks, stop)
    ranking = Ranking(catalog, Siblings(tuple(runs), after))
    await ranking.load()
    await _run_until(stop, ranking.check_due(console.progress, timeout))
    _warn_of_problems(console, ranking)
    _print_ranking(console, ranking, runs, person.notices)
    if stop.is_set() or all(run.result.status != "done" for run in runs.values()):
        console.exit_status = FAILED


class _Run(NamedTuple):
    """How one attempt ended."""

    result: RunResult
    denied: list[str]  # the tool of each call that was denied


def _planned(batch: Batch) -> list[dict[str, object]]:
    """List the prompt and model of each attempt that would run, for `try --dry-run --json`."""
    return [
        {"prompt": prompt, "model": model or batch.settings.model} for prompt, model in batch.runs
    ]


async def _run_all(
    console: Console, batch: Batch, forks: Sequence[Branch], stop: asyncio.Event
) -> dict[str, _Run]:
    """Run an attempt in each fork, report each as it ends, and return the runs by fork id."""
    catalog = console.catalog
    reporters = {fork.id: Reporter(console, batch.settings.allow) for fork in forks}

    def report_end(result: RunResult) -> None:
        status = wording.STATUS[result.status][1] or "done"
        if denied := reporters[result.id].denied:
            status += f", but {count(len(denied), 'call')} denied"
        title = catalog.branches[result.id].title[:60]
        console.warn(f"{title}: {status}. {result.problem}".rstrip(), *result.warnings)

    entrants = [Entrant(fork, reporters[fork.id], stop) for fork in forks]
    results = await run_attempts(catalog, batch, entrants, report_end)
    return {result.id: _Run(result, reporters[result.id].denied) for result in results}


async def _run_until(stop: asyncio.Event, work: Coroutine[None, None, None]) -> None:
    """Run `work` to its end, or cancel it as soon as `stop` is set, as by ctrl+c."""
    working, stopped = asyncio.create_task(work), asyncio.create_task(stop.wait())
    await asyncio.wait([working, stopped], return_when=asyncio.FIRST_COMPLETED)
    stopped.cancel()
    working.cancel()
    with suppress(asyncio.CancelledError):
        await working


def _warn_of_problems(console: Console, ranking: Ranking) -> None:
    """Say on stderr which attempts, or whether their fork point, could not be read or checked."""
    if ranking.fork_point and ranking.fork_point.error:
        console.warn(f"The fork point could not be checked. {ranking.fork_point.problem}")
    for standing in ranking.standings:
        if standing.problem:
            console.warn(f"{standing.branch.title[:60]}: {standing.problem}")


def _print_ranking(
    console: Console, ranking: Ranking, runs: Mapping[str, _Run], notices: Sequence[Notice]
) -> None:
    """Print the attempts, best first, and how to adopt the best if it is worth adopting."""
    standings, checked = ranking.standings, fork_point_check(ranking)
    fields = {
        "attempts": [_attempt_fields(one, runs[one.branch.id]) for one in standings],
        "fork_point": {"check": checked.as_json() if checked else None},
        "notices": as_json(notices),
    }
    lines, best = ranking_lines(ranking), standings[0]
    if _is_worth_adopting(best):
        lines += [
            "",
            f"`turnback adopt {best.branch.id[:8]} --continue` adopts the first, and continues "
            "its conversation.",
        ]
    console.result(fields, lines)


def _is_worth_adopting(standing: Standing) -> bool:
    """Whether an attempt finished, changed some file, and passed its check if it had one."""
    has_passed = standing.check is None or standing.check.passed
    has_changes = bool(standing.side and standing.side.changes)
    return standing.branch.status == "done" and has_passed and has_changes


def _attempt_fields(standing: Standing, run: _Run) -> dict[str, object]:
    """Describe one attempt, its check and its changes, for `try --json`."""
    branch, side = standing.branch, standing.side
    fields: dict[str, object] = {
        "id": branch.id,
        "title": branch.title,
        "cwd": branch.cwd,
        "status": run.result.status,
        "reply": run.result.reply,
        "check": standing.check.as_json() if standing.check else None,
        "files": list(side.changes) if side else [],
        "since_fork": msgspec.to_builtins(side.figures) if side else None,
        "same_as": standing.same_as.id if standing.same_as else None,
    }
    if problem := run.result.problem or standing.problem:
        fields["error"] = problem
    return fields | {"denied": run.denied}
