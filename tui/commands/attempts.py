"""try: several attempts from one turn, ranked."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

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
from turnback.storage.notices import as_json
from turnback.storage.strings import count
from turnback.tui import wording
from turnback.tui.commands.checking import timeout_option
from turnback.tui.commands.frame import FAILED, Console, command, id_argument
from turnback.tui.commands.run import (
    FilesByFlag,
    Reporter,
    after_option,
    files_option,
    fork_point,
    limit_options,
    settings_for_fork,
    stop_on_signals,
)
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
@click.option("--model", "models", metavar="M", multiple=True, help="A model. Repeatable.")
@click.option("--check", default="", metavar="CMD", help="Rank them by CMD, run on a copy of each.")
@timeout_option
@click.option("--at-once", type=click.IntRange(1), metavar="K", help="Run at most K at a time.")
@click.option(
    "--total-budget-usd",
    type=click.FloatRange(0, min_open=True),
    metavar="USD",
    help="What they may spend together. Each gets an equal share.",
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
    told = batch.described(next_number(catalog, branch))
    if dry_run:
        model = batch.settings.model
        planned = [{"prompt": text, "model": named or model} for text, named in batch.runs]
        console.result({"attempts": [], "planned": planned, "notices": []}, told)
        return
    console.warn(*told)
    person = FilesByFlag(console, which)
    forks = await fork_attempts(catalog, branch, after, batch, person)

    stop = stop_on_signals()
    reporters = {fork.id: Reporter(console, batch.settings.allow) for fork in forks}

    def ended(result: RunResult) -> None:
        status = wording.STATUS[result.status][1] or "done"
        if denied := reporters[result.id].denied:
            status += f", but {count(len(denied), 'call')} denied"
        title = catalog.branches[result.id].title[:60]
        console.warn(f"{title}: {status}. {result.problem}".rstrip(), *result.warnings)

    entrants = [Entrant(fork, reporters[fork.id], stop) for fork in forks]
    results = {result.id: result for result in await run_attempts(catalog, batch, entrants, ended)}
    ranking = Ranking(catalog, Siblings(tuple(results), after))
    await ranking.load()
    await _until(stop, ranking.check_due(console.progress, timeout))
    standings, start = ranking.standings, ranking.fork_point
    if start and start.error:
        console.warn(f"The fork point could not be checked. {start.problem}")
    console.warn(*(f"{s.branch.title[:60]}: {s.problem}" for s in standings if s.problem))

    rows = [
        _row(s, results[s.branch.id]) | {"denied": reporters[s.branch.id].denied} for s in standings
    ]
    lines = ranking_lines(ranking)
    best = standings[0]
    is_sound = best.branch.status == "done" and (best.check is None or best.check.passed)
    if is_sound and best.side and best.side.changes:
        lines += ["", f"`turnback adopt {best.branch.id[:8]} --continue` goes on with the first."]
    checked = start.check.as_json() if start and start.check else None
    fields = {"attempts": rows, "fork_point": {"check": checked}}
    console.result(fields | {"notices": as_json(person.notices)}, lines)
    if stop.is_set() or all(result.status != "done" for result in results.values()):
        console.exit_status = FAILED


async def _until(stop: asyncio.Event, work: Coroutine[None, None, None]) -> None:
    working, stopped = asyncio.create_task(work), asyncio.create_task(stop.wait())
    await asyncio.wait([working, stopped], return_when=asyncio.FIRST_COMPLETED)
    stopped.cancel()
    working.cancel()
    with suppress(asyncio.CancelledError):
        await working


def _row(standing: Standing, result: RunResult) -> dict[str, object]:
    branch, side = standing.branch, standing.side
    problem = result.problem or standing.problem
    return {
        "id": branch.id,
        "title": branch.title,
        "cwd": branch.cwd,
        "status": result.status,
        "reply": result.reply,
        "check": standing.check and standing.check.as_json(),
        "files": list(side.changes) if side else [],
        "since_fork": side and msgspec.to_builtins(side.figures),
        "same_as": standing.same_as and standing.same_as.id,
    } | ({"error": problem} if problem else {})
