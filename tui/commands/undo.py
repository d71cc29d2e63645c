"""The `undo` and `redo` commands, and `operations`, which lists what redo can take back."""

import time
from functools import partial
from typing import Any

import click

from turnback.engine.operations.flow import MakePlan
from turnback.engine.operations.redo import (
    operations_of,
    plan_latest_redo,
    plan_redo,
    plan_reversal,
)
from turnback.engine.operations.undo import plan_undo
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.errors import BadRequest
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.journal import Operation
from turnback.storage.workspace.plan import changed_paths
from turnback.tui import wording
from turnback.tui.commands.frame import Console, command, id_argument
from turnback.tui.commands.planning import (
    NO_CHANGE,
    hunk_option,
    plan_and_apply,
    plan_options,
    workspace_here,
)
from turnback.tui.commands.rows import timestamp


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
    "--operation",
    type=int,
    metavar="N",
    help="Take back this operation instead (see `turnback operations`).",
)
async def redo_command(
    console: Console, name: str | None, operation: int | None, **flags: Any
) -> None:
    """Take back the newest undo, rewind, adopt or commit.

    It takes the project's newest, or with an ID or in a session's own shell, that session's.
    """
    place, catalog = await _session_or_project(console, name), console.catalog
    make: MakePlan
    if operation is not None:
        make = partial(plan_reversal, catalog, _find_operation(catalog, place, operation, name))
    elif isinstance(place, Workspace):
        make = partial(plan_latest_redo, catalog, place)
    else:
        make = partial(plan_redo, catalog, place)
    await plan_and_apply(console, place, make, **flags)


def _find_operation(
    catalog: Catalog, place: Branch | Workspace, number: int, typed_id: str | None
) -> Operation:
    """Find the operation that `turnback operations` lists under a number, or refuse."""
    logged = {entry.number: entry.operation for entry in operations_of(catalog, place)}
    if number not in logged:
        listing = f"turnback operations {typed_id or ''}".strip()
        raise BadRequest(f"There is no operation {number}. `{listing}` lists them.")
    return logged[number]


@command("operations")
@id_argument()
async def operations_command(console: Console, name: str | None) -> None:
    """List what turnback has done in this project.

    With an ID, it lists what turnback has done in that session's project.
    """
    catalog, now = console.catalog, time.time()
    newest_first = operations_of(catalog, await _session_or_project(console, name))[::-1]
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
        for entry in newest_first
    ]
    lines = [wording.operation_line(entry, catalog.branches, now) for entry in newest_first]
    console.result(rows, lines or ["No operations yet."])


async def _session_or_project(console: Console, name: str | None) -> Branch | Workspace:
    """Find whose operations a command is about.

    That is the session that was named, else the one whose shell runs the command, else the current
    directory's whole project.
    """
    await console.refresh()
    if name is not None:
        return console.catalog.find(name)
    return console.own_session() or workspace_here(console)
