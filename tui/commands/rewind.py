"""The `rewind` command, which takes a session's files or conversation back to before a turn."""

from functools import partial
from typing import Any, Literal, NamedTuple, get_args

import click

from turnback.engine.operations.claude_rewind import carry_out_native, plan_native
from turnback.engine.operations.flow import MakePlan, Outcome, rewind_conversation
from turnback.engine.operations.project_rewind import plan_rewind_of_all
from turnback.engine.operations.undo import plan_rewind, plan_without_step
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.fork import require_fork_point
from turnback.engine.sessions.summarize import Direction, summarize
from turnback.storage.errors import BadRequest
from turnback.storage.notices import Kind
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.plan import Plan
from turnback.tui.commands.frame import FAILED, Console, command
from turnback.tui.commands.planning import (
    NO_CHANGE,
    hunk_option,
    plan_and_apply,
    plan_options,
)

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
    help="What to rewind. Rewinding the conversation makes a fork.",
)
@click.option(
    "--only-turn", is_flag=True, help="Undo turn N's file changes, and keep later turns'."
)
@click.option("--only-step", is_flag=True, help="Undo step K alone, and keep all that follows.")
@click.option(
    "--all-sessions",
    is_flag=True,
    help="Also undo all that other sessions have done in the project since.",
)
@click.option(
    "--native",
    is_flag=True,
    help="Use Claude's own rewind, which overwrites later edits. Needs --yes.",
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
    _require_one_way(way)
    _require_fitting_choice(way, given)
    _require_fitting_step(way, has_hunks=bool(given["hunks"]))
    branch = await console.find(name)
    if way.direction or way.restore == "conversation":
        await _rewind_by_forking(console, branch, way, dry_run=given["dry_run"])
    elif way.native:
        await _rewind_natively(console, branch, way.before, given)
    else:
        await _rewind_files(console, branch, way, given)


def _require_one_way(way: _Way) -> None:
    """Refuse flags of `rewind` that ask for two kinds of rewind at once, or for half of one."""
    kinds = (way.restore != "files", way.only_turn, way.native, way.direction, way.all_sessions)
    if sum(map(bool, kinds)) > 1:
        raise BadRequest(
            "Choose one of --restore, --only-turn, --all-sessions, --native and --summarize."
        )
    if way.instructions and not way.direction:
        raise BadRequest("--instructions goes with --summarize.")


def _require_fitting_choice(way: _Way, plan_flags: dict[str, Any]) -> None:
    """Refuse flags that pick a part of the changes, where that kind of rewind cannot pick one."""
    if way.native and any(plan_flags[name] for name in ("paths", "include", "hunks", "git")):
        raise BadRequest(
            "Claude's own rewind cannot choose files. Leave out --native, or else --path, "
            "--include, --hunk and --git."
        )
    if way.all_sessions and (way.step or plan_flags["hunks"]):
        raise BadRequest("--all-sessions goes with neither --step nor --hunk.")


def _require_fitting_step(way: _Way, *, has_hunks: bool) -> None:
    """Refuse --step and --only-step beside flags of `rewind` that cannot work on part of a turn."""
    if way.step and (way.restore != "files" or way.native or way.direction):
        raise BadRequest("--step rewinds only files. Leave out --restore, --native or --summarize.")
    if way.only_step and (not way.step or way.only_turn or has_hunks):
        raise BadRequest(
            "--only-step needs --step K, and goes with neither --only-turn nor --hunk."
        )


async def _rewind_files(
    console: Console, branch: Branch, way: _Way, plan_flags: dict[str, Any]
) -> None:
    """Take the files back by a plan. With `--restore both`, also fork the conversation there."""
    catalog = console.catalog
    apply_and_fork = partial(rewind_conversation, catalog, branch, way.before)
    act = apply_and_fork if way.restore == "both" else None
    await plan_and_apply(console, branch, _planner_for(catalog, branch, way), act, **plan_flags)


def _planner_for(catalog: Catalog, branch: Branch, way: _Way) -> MakePlan:
    """Choose the function that plans the rewind of files that the flags ask for."""
    if way.all_sessions:
        return partial(plan_rewind_of_all, catalog, branch, way.before)
    if way.step and way.only_step:
        return partial(plan_without_step, catalog, branch, way.before, way.step)
    until = way.before if way.only_turn else None
    return partial(plan_rewind, catalog, branch, way.before, until=until, step=way.step)


async def _rewind_by_forking(console: Console, branch: Branch, way: _Way, *, dry_run: bool) -> None:
    """Rewind only the conversation, by a fork that drops or summarizes turns. No file changes."""
    catalog = console.catalog
    require_fork_point(branch, way.before)
    if dry_run:
        fork = None
    elif way.direction:
        fork = await summarize(catalog, branch, way.before, way.direction, way.instructions)
    else:
        fork = (await rewind_conversation(catalog, branch, way.before, None)).fork
    outcome = f"Made the fork {fork.id}." if fork else "Would make a fork."
    console.result(
        NO_CHANGE | {"id": fork.id if fork else None}, [f"{outcome} The files stay as they are."]
    )


async def _rewind_natively(
    console: Console, branch: Branch, before: int, flags: dict[str, Any]
) -> None:
    """Have Claude's own rewind take the files back. The command fails if Claude missed any."""
    catalog = console.catalog

    async def carry_out(plan: Plan | None) -> Outcome:
        assert plan
        done = await carry_out_native(catalog, branch, before, plan)
        console.exit_status = FAILED if done.has(Kind.CLAUDE_MISSED) else 0
        return Outcome(done)

    await plan_and_apply(
        console, branch, lambda _: plan_native(catalog, branch, before), carry_out, **flags
    )
