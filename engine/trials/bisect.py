"""Finding the change after which a command fails, and whose it was, away from the workspace.

The search is git bisect's, over snapshots in place of commits. The `bisect_` modules each do a
step:

  sightings    what each turn and each operation saw of the files
  spans        which of those lie in the stretch of time that is searched
  replay       one row of points, made from sightings that overlap
  moments      the different sets of files among those points
  going_back   where to start, if no start was given
  search       the search itself, with `halving` to pick the next moment and `checker` to run it

Once a step is found, today's files are checked without it, to tell whether undoing it would help.
"""

import time
from collections.abc import Awaitable

from turnback.engine.files.branch_files import BranchFiles, open_files
from turnback.engine.files.now import snapshot_now
from turnback.engine.files.project_history import read_project
from turnback.engine.files.tree import Tree
from turnback.engine.operations.undo import plan_without_step
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.trials.bisect_checker import Aborted, Checker, Watcher
from turnback.engine.trials.bisect_going_back import go_back, recorded_turns
from turnback.engine.trials.bisect_result import Bisection
from turnback.engine.trials.bisect_search import search
from turnback.engine.trials.bisect_sightings import TODAY, NamedTurn, Point
from turnback.engine.trials.bisect_spans import span_between, span_of_session, turns_of_session
from turnback.engine.trials.check import Place
from turnback.storage.errors import BadRequest, Refusal, explain
from turnback.storage.notices import Kind
from turnback.storage.snapshots.trees import Trees
from turnback.storage.strings import some
from turnback.storage.threads import reading
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.plan import Choice


async def bisect(
    catalog: Catalog,
    branch: Branch,
    command: str,
    *,
    first: int = 0,
    last: int | None = None,
    timeout: float | None = None,
    watch: Watcher = lambda _, __: None,
) -> Bisection:
    """Finds the change in a session after which `command` fails. Cancelling stops the command.

    It searches from the end of turn `first` to that of `last`. If the session's last turn passes
    and today's files fail, it goes on with what has happened since.
    """
    _require_command(command)
    files = await open_files(catalog, branch)
    if not files.history.turns:
        raise Refusal("This session has no turns yet.")
    last = files.history.turn(len(files.history.turns) if last is None else last).number
    if not 0 <= first < last:
        raise BadRequest(
            f"The bisect must start before turn {last}, where it ends. Choose 0 to {last - 1}."
        )
    checker = Checker(Bisection(files, command), timeout, watch)
    return await _finish(checker, _through_session(checker, files, first, last))


async def bisect_project(
    place: Place, command: str, *, timeout: float | None = None, watch: Watcher = lambda _, __: None
) -> Bisection:
    """Finds the change, in any session of a project, after which `command` fails.

    It goes back from today's files until the command passes, and then searches from there.
    """
    _require_command(command)
    checker = Checker(Bisection(place, command), timeout, watch)
    return await _finish(checker, _through_project(checker))


def _require_command(command: str) -> None:
    if not command.strip():
        raise BadRequest("Give a command that fails now and passed before, such as pytest -q.")


async def _finish(checker: Checker, searching: Awaitable[None]) -> Bisection:
    """Awaits a bisect's search, and completes its result.

    If one step is to blame, today's files are checked without it. The checks' notices are gathered.
    """
    result = checker.result
    try:
        await searching
    except Aborted as aborted:
        result.ending, result.evidence = "aborted", aborted.trial
    if result.turn and result.step:
        await _check_without(checker, result.turn, result.step)
    of_checks = (notice for trial in result.trials for notice in trial.checked.notices)
    result.notices = list(dict.fromkeys((*result.notices, *of_checks)))
    return result


async def _through_session(checker: Checker, files: BranchFiles, first: int, last: int) -> None:
    """Searches a session's turns, and then the time since, if they pass and today's files fail."""
    result = checker.result
    await search(checker, await span_of_session(files, first, last))
    end = result.last_pass
    if result.ending != "end_passes" or end is None or last < len(files.history.turns):
        return
    try:
        today = await reading(_files_now, files)
    except (Refusal, OSError) as error:
        result.today_unchecked = explain(error)
        return
    result.checks_left = 1
    result.today = await checker.check(TODAY, today)
    if result.today.verdict == "fail":
        project = await read_project(files.catalog, files.workspace, end.time)
        now, own = Point("today", time.time(), today), turns_of_session(files)
        result.moments -= 1  # the end is a moment of both spans
        await search(checker, await reading(span_between, project, end, now, own))


async def _through_project(checker: Checker) -> None:
    """Goes back through the project's turns to one that passes, and searches from there."""
    result, place = checker.result, checker.result.place
    project = await read_project(place.catalog, place.workspace)
    turns = await reading(recorded_turns, project)
    if not turns:
        result.ending = "unrecorded"
        return
    today = await reading(_files_now, place)
    bracket = await go_back(checker, turns, Point("today", time.time(), today))
    result.moments = len(result.trials)
    if bracket:
        result.moments -= len(bracket)  # they are the ends of the span
        await search(checker, await reading(span_between, project, *bracket))
    elif result.ending == "end_passes":
        result.today = result.trials[0]


async def _check_without(checker: Checker, turn: NamedTurn, step: int) -> None:
    """Runs the check on today's files as undoing the guilty step would leave them.

    That tells the person whether the undo would mend the break. If the undo cannot be planned, the
    result says why.
    """
    result, files = checker.result, turn.owned.files
    result.today = None
    try:
        today = await reading(_files_now, files)
        plan = await plan_without_step(
            files.catalog, files.branch, turn.number, step, Choice("merge")
        )
    except (Refusal, OSError) as error:
        result.today_unchecked = explain(error)
        return
    result.conflicts = plan.conflicts
    result.notices += [notice for notice in plan.notices if notice.kind is Kind.NOTHING_LEFT]
    if plan.undecided:
        result.today_unchecked = f"Later edits to {some(list(plan.undecided))} are in the way."
        return
    result.checks_left = 1
    without = today.with_paths({planned.path: planned.after for planned in plan.steps})
    result.today = await checker.check(f"{TODAY} without it", without)


def _files_now(place: Place) -> Tree:
    """Snapshots the workspace as it is on disk, to check today's files."""
    return Tree(Trees(place.workspace.store), snapshot_now(place.catalog, place.workspace))
