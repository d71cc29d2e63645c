"""undo, redo, rewind and operations: the commands that make a plan and apply it."""

import time
from functools import partial
from typing import Any, Literal, NamedTuple, get_args

import click

from turnback.engine.operations.claude_rewind import carry_out_native, plan_native
from turnback.engine.operations.flow import MakePlan, Outcome, rewind_conversation
from turnback.engine.operations.project_rewind import plan_rewind_of_all
from turnback.engine.operations.redo import (
    operations_of,
    plan_latest_redo,
    plan_redo,
    plan_reversal,
)
from turnback.engine.operations.undo import plan_rewind, plan_undo, plan_without_step
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.fork import require_fork_point
from turnback.engine.sessions.summarize import Direction, summarize
from turnback.storage.errors import BadRequest
from turnback.storage.notices import Kind
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.plan import Plan, changed_paths
from turnback.tui import wording
from turnback.tui.commands.frame import FAILED, Console, command, id_argument
from turnback.tui.commands.planning import (
    NO_CHANGE,
    hunk_option,
    plan_and_apply,
    plan_options,
    workspace_here,
)
from turnback.tui.commands.rows import timestamp

_Restore = Literal["files", "conversation", "both"]


class _Way(NamedTuple):
    """The flags of `rewind` that say what goes back."""

    before: int
    step: int | None
    restore: _Restore
    only_turn: bool
    only_step: bool
    all_sessions: bool
    native: bool
    direction: Direction | None
    instructions: str


@command("undo", on_error=NO_CHANGE)
@plan_options
@hunk_option
async def undo_command(console: Console, name: str | None, **flags: Any) -> None:
    """Undo the file changes of a session's latest turn."""
    branch = await console.find(name)
    await plan_and_apply(console, branch, partial(plan_undo, console.catalog, branch), **flags)


@command("redo", on_error=NO_CHANGE)
@plan_options
@click.option(
    "--operation", type=int, metavar="N", help="Take back this one instead (see `operations`)."
)
async def redo_command(
    console: Console, name: str | None, operation: int | None, **flags: Any
) -> None:
    """Take back the newest undo, rewind, adopt or commit.

    That is this project's. With an ID, or in a session's own shell, it is that session's.
    """
    place, catalog = await _place(console, name), console.catalog
    make: MakePlan
    if operation is not None:
        logged = {entry.number: entry.operation for entry in operations_of(catalog, place)}
        if operation not in logged:
            listing = f"turnback operations {name or ''}".strip()
            raise BadRequest(f"There is no operation {operation}. `{listing}` lists them.")
        make = partial(plan_reversal, catalog, logged[operation])
    elif isinstance(place, Workspace):
        make = partial(plan_latest_redo, catalog, place)
    else:
        make = partial(plan_redo, catalog, place)
    await plan_and_apply(console, place, make, **flags)


@command("rewind", on_error=NO_CHANGE)
@click.option(
    "--before",
    type=click.IntRange(1),
    required=True,
    metavar="N",
    help="The first turn to undo.",
)
@click.option(
    "--step",
    type=click.IntRange(1),
    metavar="K",
    help="Keep turn N's steps before K. A step is a tool call that can write.",
)
@click.option(
    "--restore",
    type=click.Choice(get_args(_Restore)),
    default="files",
    show_default=True,
    help="What goes back. For the conversation, that makes a fork.",
)
@click.option(
    "--only-turn", is_flag=True, help="Undo turn N's file changes, and keep later turns'."
)
@click.option("--only-step", is_flag=True, help="Undo step K alone, and keep all that follows.")
@click.option(
    "--all-sessions", is_flag=True, help="Also undo all that other sessions did there since."
)
@click.option(
    "--native", is_flag=True, help="Use Claude's own rewind, which overwrites. Needs --yes."
)
@click.option(
    "--summarize",
    "direction",
    type=click.Choice(get_args(Direction)),
    help="Instead, make a fork with a summary of the turns from N on, or of those before it.",
)
@click.option("--instructions", default="", metavar="TEXT", help="What the summary should keep.")
@plan_options
@hunk_option
async def rewind_command(console: Console, name: str | None, **given: Any) -> None:
    """Take a session back to before a turn."""
    way = _Way(**{field: given.pop(field) for field in _Way._fields})
    _require_one_way(way, given)
    branch, catalog = await console.find(name), console.catalog
    if way.direction or way.restore == "conversation":
        await _fork_only(console, branch, way, dry_run=given["dry_run"])
    elif way.native:
        await _natively(console, branch, way.before, given)
    else:
        forking = partial(rewind_conversation, catalog, branch, way.before)
        act = forking if way.restore == "both" else None
        await plan_and_apply(console, branch, _planner_for(catalog, branch, way), act, **given)


def _require_one_way(way: _Way, flags: dict[str, Any]) -> None:
    kinds = (way.restore != "files", way.only_turn, way.native, way.direction, way.all_sessions)
    if sum(map(bool, kinds)) > 1:
        raise BadRequest(
            "Choose one of --restore, --only-turn, --all-sessions, --native and --summarize."
        )
    if way.instructions and not way.direction:
        raise BadRequest("--instructions goes with --summarize.")
    if way.native and any(flags[name] for name in ("paths", "include", "hunks", "git")):
        raise BadRequest(
            "Claude's own rewind cannot choose files. Drop --native, or the flags that do."
        )
    if way.all_sessions and (way.step or flags["hunks"]):
        raise BadRequest("--all-sessions goes with neither --step nor --hunk.")
    _require_fitting_step(way, has_hunks=bool(flags["hunks"]))


def _require_fitting_step(way: _Way, *, has_hunks: bool) -> None:
    if way.step and (way.restore != "files" or way.native or way.direction):
        raise BadRequest("--step rewinds only files. Drop --restore, --native or --summarize.")
    if way.only_step and (not way.step or way.only_turn or has_hunks):
        raise BadRequest(
            "--only-step needs --step K, and goes with neither --only-turn nor --hunk."
        )


def _planner_for(catalog: Catalog, branch: Branch, way: _Way) -> MakePlan:
    if way.all_sessions:
        return partial(plan_rewind_of_all, catalog, branch, way.before)
    if way.step and way.only_step:
        return partial(plan_without_step, catalog, branch, way.before, way.step)
    until = way.before if way.only_turn else None
    return partial(plan_rewind, catalog, branch, way.before, until=until, step=way.step)


async def _fork_only(console: Console, branch: Branch, way: _Way, *, dry_run: bool) -> None:
    catalog, fork = console.catalog, None
    require_fork_point(branch, way.before)
    if way.direction and not dry_run:
        fork = await summarize(catalog, branch, way.before, way.direction, way.instructions)
    elif not dry_run:
        fork = (await rewind_conversation(catalog, branch, way.before, None)).fork
    told = f"Made the fork {fork.id}." if fork else "Would make a fork."
    console.result(NO_CHANGE | {"id": fork and fork.id}, [f"{told} No file changes."])


async def _natively(console: Console, branch: Branch, before: int, flags: dict[str, Any]) -> None:
    catalog = console.catalog

    async def carry_out(plan: Plan | None) -> Outcome:
        assert plan
        done = await carry_out_native(catalog, branch, before, plan)
        console.exit_status = FAILED if done.has(Kind.CLAUDE_MISSED) else 0
        return Outcome(done)

    await plan_and_apply(
        console, branch, lambda _: plan_native(catalog, branch, before), carry_out, **flags
    )


@command("operations")
@id_argument()
async def operations_command(console: Console, name: str | None) -> None:
    """List what turnback has done in this project, or in a session's."""
    catalog, now = console.catalog, time.time()
    logged = operations_of(catalog, await _place(console, name))[::-1]
    console.warn(*catalog.unfinished_operations())
    rows = [
        {
            "number": entry.number,
            "kind": entry.operation.kind,
            "title": entry.title,
            "id": next(iter(entry.branches), None),
            "time": timestamp(entry.operation.time),
            "changed": changed_paths(entry.operation.steps),
            "reversed": entry.reversed,
        }
        for entry in logged
    ]
    lines = [wording.operation_line(entry, catalog.branches, now) for entry in logged]
    console.result(rows, lines or ["No operations yet."])


async def _place(console: Console, name: str | None) -> Branch | Workspace:
    await console.refresh()
    if name is not None:
        return console.catalog.find(name)
    return console.own_session() or workspace_here(console)
