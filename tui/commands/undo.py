"""undo, redo, rewind, adopt and operations: the commands that make a plan and apply it."""

import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, get_args

import click

from turnback.engine.operations import undo as rewind
from turnback.engine.operations.adopt import only, plan_adopt
from turnback.engine.operations.claude_rewind import carry_out_native, plan_native
from turnback.engine.operations.redo import operations_of, plan_redo, plan_reversal
from turnback.engine.sessions.fork import require_fork_point
from turnback.engine.sessions.summarize import Direction, summarize
from turnback.storage.errors import BadRequest
from turnback.storage.notices import as_json
from turnback.storage.text import some
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.apply import StalePlan
from turnback.storage.workspace.plan import Choice, OnConflict, Plan, changed_paths
from turnback.tui import wording
from turnback.tui.commands.frame import FAILED, REFUSED, Console, command, id_argument, options
from turnback.tui.commands.rows import timestamp

_ON_ERROR: dict[str, object] = {"changed": [], "conflicts": [], "uncovered": [], "notices": []}
_MOST_REPLANS = 5
_plan_options = options(
    id_argument(),
    click.option("--dry-run", is_flag=True, help="Show the plan, and change nothing."),
    click.option("--yes", "-y", is_flag=True, help="Go ahead even where turnback is in doubt."),
    click.option(
        "--on-conflict",
        type=click.Choice(get_args(OnConflict)),
        default="stop",
        show_default=True,
        help="For a file that cannot be merged.",
    ),
    click.option(
        "--path",
        "paths",
        metavar="PATH",
        multiple=True,
        help="Only this file or folder. Repeatable.",
    ),
    click.option(
        "--include",
        metavar="PATH",
        multiple=True,
        help="Also this change of unknown author. Repeatable.",
    ),
)
_Apply = Callable[[Plan], Awaitable[tuple[Plan, Branch | None]]]


@command("undo", on_error=_ON_ERROR)
@_plan_options
async def undo_command(console: Console, name: str, **flags: Any) -> None:
    """Take out the file changes of a branch's latest turn."""
    branch = await console.find(name)
    await _plan_and_apply(
        console, branch, partial(rewind.plan_undo, console.catalog, branch), **flags
    )


@command("redo", on_error=_ON_ERROR)
@_plan_options
@click.option(
    "--operation", type=int, metavar="N", help="Reverse this one instead (see `operations`)."
)
async def redo_command(console: Console, name: str, operation: int | None, **flags: Any) -> None:
    """Reverse a branch's newest undo, rewind or adopt."""
    branch, catalog = await console.find(name), console.catalog
    make: rewind.MakePlan = partial(plan_redo, catalog, branch)
    if operation is not None:
        logged = operations_of(catalog, branch)[::-1]
        if not 1 <= operation <= len(logged):
            raise BadRequest(
                f"There is no operation {operation}. `turnback operations {name}` lists them."
            )
        make = partial(plan_reversal, catalog, logged[operation - 1].operation)
    await _plan_and_apply(console, branch, make, **flags)


@command("adopt", on_error=_ON_ERROR)
@_plan_options
async def adopt_command(console: Console, name: str, **flags: Any) -> None:
    """Bring a fork's file changes into the original workspace."""
    branch = await console.find(name)
    await _plan_and_apply(console, branch, partial(plan_adopt, console.catalog, branch), **flags)


@command("rewind", on_error=_ON_ERROR)
@click.option(
    "--before",
    type=click.IntRange(1),
    required=True,
    metavar="N",
    help="The first turn to take out.",
)
@click.option(
    "--restore",
    type=click.Choice(get_args(rewind.Restore)),
    default="files",
    show_default=True,
    help="Restoring the conversation makes a fork.",
)
@click.option(
    "--only-turn", is_flag=True, help="Take out turn N's file changes, and keep later turns'."
)
@click.option(
    "--native", is_flag=True, help="Use Claude's own rewind, which overwrites. Needs --yes."
)
@click.option(
    "--summarize",
    "direction",
    type=click.Choice(get_args(Direction)),
    help="Instead, make a branch with a summary of the turns from N on, or of those before it.",
)
@click.option("--instructions", default="", metavar="TEXT", help="What the summary should keep.")
@_plan_options
async def rewind_command(
    console: Console,
    name: str,
    before: int,
    restore: rewind.Restore,
    only_turn: bool,
    native: bool,
    direction: Direction | None,
    instructions: str,
    **flags: Any,
) -> None:
    """Take a branch back to before a turn."""
    if sum(map(bool, (restore != "files", only_turn, native, direction))) > 1:
        raise BadRequest("Choose one of --restore, --only-turn, --native and --summarize.")
    if instructions and not direction:
        raise BadRequest("--instructions goes with --summarize.")
    if native and (flags["paths"] or flags["include"]):
        raise BadRequest(
            "Claude's own rewind cannot choose files. Drop --native, or --path and --include."
        )
    branch, catalog = await console.find(name), console.catalog
    if direction or restore == "conversation":
        require_fork_point(branch, before)
        fork = None
        if direction and not flags["dry_run"]:
            fork = await summarize(catalog, branch, before, direction, instructions)
        elif not flags["dry_run"]:
            fork = await rewind.rewind_conversation(catalog, branch, before)
        told = f"Made the branch {fork.id}." if fork else "Would make a branch."
        console.result(_ON_ERROR | {"id": fork and fork.id}, [f"{told} No file changes."])
        return

    async def make(choice: Choice) -> Plan:
        if native:
            return await plan_native(catalog, branch, before)
        return await rewind.plan_rewind(catalog, branch, before, choice, only=only_turn)

    async def apply(plan: Plan) -> tuple[Plan, Branch | None]:
        if not native:
            return plan, await rewind.rewind_conversation(catalog, branch, before, plan)
        done = await carry_out_native(catalog, branch, before, plan)
        console.exit_status = FAILED if done.uncovered != plan.uncovered else 0
        return done, None

    await _plan_and_apply(
        console, branch, make, apply if native or restore == "both" else None, **flags
    )


@command("operations")
@id_argument()
async def operations_command(console: Console, name: str) -> None:
    """List what turnback has done in a branch's workspace."""
    branch = await console.find(name)
    console.warn(*console.catalog.unfinished_operations())
    rows, lines = [], []
    for number, logged in enumerate(operations_of(console.catalog, branch)[::-1], 1):
        operation = logged.operation
        paths = changed_paths(operation.steps)
        fields = {"number": number, "kind": operation.kind, "title": operation.title}
        rows.append(
            fields
            | {"time": timestamp(operation.time), "changed": paths, "reversed": logged.reversed}
        )
        age, state = wording.age(time.time() - operation.time), wording.operation_state(logged)
        title = wording.titled(operation, console.catalog.branches)
        lines.append(f"{number:>3} {age:>4}  {title}{state}  {some(paths)}")
    console.result(rows, lines or ["No operations yet."])


async def _plan_and_apply(
    console: Console,
    branch: Branch,
    make: rewind.MakePlan,
    apply: _Apply | None = None,
    *,
    dry_run: bool,
    yes: bool,
    on_conflict: OnConflict,
    paths: tuple[str, ...],
    include: tuple[str, ...],
) -> None:
    catalog = console.catalog
    if dry_run:
        console.warn(*catalog.unfinished_operations())
    else:
        console.warn(*await rewind.recover_workspaces(catalog, branch))
    for attempt in range(_MOST_REPLANS + 1):
        choice = Choice(on_conflict, also=frozenset(include))
        plan = await make(choice)
        if paths:
            plan = await make(only(plan, [*paths, *include], choice))
        refusal = _refusal(plan, yes) if apply is None or plan.undecided or plan.doubts else ""
        if dry_run or refusal:
            console.exit_status = 0 if dry_run else REFUSED
            _report(console, plan, None, applied=False, refusal="" if dry_run else refusal)
            return
        try:
            fork = None
            if apply:
                plan, fork = await apply(plan)
            else:
                await rewind.carry_out(catalog, plan)
            _report(console, plan, fork, applied=True)
            return
        except StalePlan:  # nobody has seen this plan yet, so a new one is as good
            if attempt == _MOST_REPLANS:
                raise


def _refusal(plan: Plan, yes: bool) -> str:
    if plan.undecided:
        can_merge = all(o.by_lines for o in plan.offers if o.step.path in plan.undecided)
        ways = "keep, merge or overwrite" if can_merge else "keep or overwrite"
        app = f"`turnback {plan.branches[0][:8]}`"
        return f"Nothing was changed. Choose --on-conflict {ways}, or see both sides in {app}."
    if plan.is_empty:
        return "Nothing could be restored." if plan.uncovered else ""
    if plan.doubts and not yes:
        return "Nothing was changed. Add --yes to go ahead all the same."
    return ""


def _report(
    console: Console, plan: Plan, fork: Branch | None, *, applied: bool, refusal: str = ""
) -> None:
    fields: dict[str, object] = {
        "changed": [] if refusal else plan.changed,
        "conflicts": plan.conflicts,
        "uncovered": plan.uncovered,
        "planned": plan.changed,
        "unattributed": [offer.step.path for offer in plan.offers if offer.why == "unattributed"],
        "doubts": plan.doubts,
        "notes": plan.notes,
        "notices": as_json(plan.notices),
    }
    fields |= {"error": refusal} if refusal else {}
    fields |= {"id": fork.id} if fork else {}
    known = console.catalog.branches
    lines = [wording.outcome(plan, known) if applied else f"Plan: {wording.titled(plan, known)}"]
    if not applied:
        lines += [f"  {wording.verb(s):7} {s.path}" for s in plan.steps if s.path in plan.changed]
        lines += [f"  conflict {o.step.path}: {o.conflict}" for o in plan.offers if o.conflict]
        lines += [f"In doubt: {doubt}" for doubt in plan.doubts]
    lines += [*(f"Not covered: {reason}" for reason in plan.uncovered), *plan.notes]
    lines += [f"The conversation goes on in the branch {fork.id}."] if fork else []
    if applied and plan.changed and plan.kind != "redo":
        does = "un-adopts it" if plan.kind == "adopt" else "reverses this"
        lines.append(f"`turnback redo {plan.branches[0][:8]}` {does}.")
    elif applied and wording.plainly(plan.title).startswith("reverse “adopt"):
        lines.append(
            f"That un-adopted a fork. `turnback adopt {plan.branches[0][:8]}` brings it back."
        )
    console.result(fields, lines)
    console.warn(*filter(None, [refusal]))
