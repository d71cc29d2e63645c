"""How commands answer the questions of an operation, which is by their flags, and report it."""

import os
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import get_args

import click
from msgspec.structs import replace

from turnback.engine.operations.flow import (
    MOST_REPLANS,
    Decision,
    MakePlan,
    Option,
    Outcome,
    perform,
)
from turnback.engine.operations.pick_hunks import only_paths
from turnback.engine.sessions.latest import latest_in_project
from turnback.storage.errors import Refusal
from turnback.storage.notices import Kind, as_json
from turnback.storage.strings import some
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.directory import Workspace, workspace_root
from turnback.storage.workspace.plan import NO_CHOICE, Choice, OnConflict, Plan
from turnback.tui import wording
from turnback.tui.commands.frame import REFUSED, Console, id_argument, options

NO_CHANGE: dict[str, object] = {
    "changed": [],
    "conflicts": [],
    "uncovered": [],
    "notices": [],
    "git": [],
}
plan_flags = options(
    click.option("--dry-run", is_flag=True, help="Show the plan, and change nothing."),
    click.option("--yes", "-y", is_flag=True, help="Go ahead even where turnback is in doubt."),
    click.option(
        "--git",
        is_flag=True,
        help="Also apply the rows about git: its commits, branches, stash and index.",
    ),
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
        help="Also this change that is not the agent's. Repeatable.",
    ),
)
plan_options = options(id_argument(), plan_flags)
hunk_option = click.option(
    "--hunk",
    "hunks",
    metavar="ID",
    multiple=True,
    help="Only this hunk of `turnback diff`. Repeatable.",
)


async def plan_and_apply(
    console: Console,
    place: Branch | Workspace,
    make: MakePlan,
    act: Callable[[Plan | None], Awaitable[Outcome]] | None = None,
    *,
    dry_run: bool,
    yes: bool,
    git: bool,
    on_conflict: OnConflict,
    paths: tuple[str, ...],
    include: tuple[str, ...],
    hunks: tuple[str, ...] = (),
) -> Outcome | None:
    """None if nothing was applied. The result has been printed either way."""
    choice = Choice(on_conflict, also=frozenset(include), hunks=frozenset(hunks), git=git or None)
    flags = _Flags(console, yes, choice, paths)
    if dry_run:
        console.warn(*console.catalog.unfinished_operations())
        _report(console, (await flags.decide(make))[0], None, applied=False)
        return None
    outcome = await perform(console.catalog, place, [Option("", make, act=act)], flags)
    if outcome and outcome.plan:
        _report(console, outcome.plan, outcome.fork, applied=True)
    return outcome


def workspace_here(console: Console) -> Workspace:
    latest = latest_in_project(console.catalog, here := os.getcwd())
    return Workspace(console.catalog.folders.data, workspace_root(latest.cwd if latest else here))


@dataclass
class Unattended:
    """For a command with a result of its own. Whatever would need an answer is a refusal."""

    console: Console
    yes: bool
    plans_made: int = field(default=0, init=False)

    async def review(
        self, options: Sequence[Option], earlier: Decision | None, *, stale: bool
    ) -> Decision | None:
        plan = await self._maker_in(options)(NO_CHOICE)
        if plan.undecided:
            raise Refusal(
                f"Nothing was changed, since {some(plan.conflicts)} changed meanwhile. Look again."
            )
        if refusal := _refusal(plan, self.yes):
            raise Refusal("\n".join([*plan.doubts, *plan.uncovered, refusal]))
        return Decision(0, plan, NO_CHOICE)

    async def hear_of_recovery(self, told: list[str]) -> None:
        self.console.warn(*told)

    def busy(self, activity: str, *, cancellable: bool = True) -> AbstractContextManager[object]:
        return self.console.busy(activity)

    def _maker_in(self, options: Sequence[Option]) -> MakePlan:
        """Nobody has seen a plan that went stale, so a new one is as good, up to a limit."""
        self.plans_made += 1
        if self.plans_made > MOST_REPLANS:
            raise Refusal("The files keep changing, so nothing was changed. Try again later.")
        (option,) = options
        assert option.make
        return option.make


@dataclass
class _Flags(Unattended):
    """For a command whose result is the plan, even if that is refused."""

    choice: Choice
    paths: tuple[str, ...]

    async def decide(self, make: MakePlan) -> tuple[Plan, Choice]:
        plan, choice = await make(self.choice), self.choice
        if not self.paths:
            return plan, choice
        offered = {step.path for step in (*plan.steps, *(offer.step for offer in plan.offers))}
        choice = replace(choice, skip=only_paths(offered, [*self.paths, *choice.also], plan.root))
        plan = await make(choice)  # to name a path is to vouch for it
        return replace(
            plan, notices=tuple(n for n in plan.notices if n.kind is not Kind.UNSURE)
        ), choice

    async def review(
        self, options: Sequence[Option], earlier: Decision | None, *, stale: bool
    ) -> Decision | None:
        plan, choice = await self.decide(self._maker_in(options))
        has_more_to_do = options[0].act and not (plan.undecided or plan.doubts)
        if not has_more_to_do and (refusal := _refusal(plan, self.yes)):
            self.console.exit_status = REFUSED
            _report(self.console, plan, None, applied=False, refusal=refusal)
            return None
        return Decision(0, plan, choice)


def _refusal(plan: Plan, yes: bool) -> str:
    if plan.undecided:
        can_merge = all(o.by_lines for o in plan.offers if o.step.path in plan.undecided)
        flags = "keep, merge or overwrite" if can_merge else "keep or overwrite"
        app = f"`turnback {_short_id(plan)}`"
        git = (
            "Add --git, to take git back too. Or choose"
            if plan.git_rows and not plan.git
            else "Choose"
        )
        return f"Nothing was changed. {git} --on-conflict {flags}, or see both sides in {app}."
    if plan.is_empty:
        return "Nothing could be changed." if plan.uncovered else ""
    if plan.doubts and not yes:
        return "Nothing was changed. Add --yes to go ahead all the same."
    return ""


def _report(
    console: Console, plan: Plan, fork: Branch | None, *, applied: bool, refusal: str = ""
) -> None:
    fields: dict[str, object] = {
        "changed": [] if refusal else plan.changed,
        "conflicts": [*plan.conflicts, *(() if applied else plan.paths_of(Kind.RIVAL_CLASHES))],
        "uncovered": plan.uncovered,
        "planned": plan.changed,
        "unattributed": [offer.step.path for offer in plan.offers if offer.why == "unattributed"],
        "doubts": plan.doubts,
        "notes": plan.notes,
        "notices": as_json(plan.notices),
        "git": [{"text": row, "applied": applied and bool(plan.git)} for row in plan.git_rows],
    }
    fields |= {"error": refusal} if refusal else {}
    fields |= {"id": fork.id} if fork else {}
    known = console.catalog.branches
    lines = [wording.outcome(plan, known) if applied else f"Plan: {wording.titled(plan, known)}"]
    if not applied:
        lines += [f"  {wording.verb(s):7} {s.path}" for s in plan.steps if s.path in plan.changed]
        lines += [f"  conflict {o.step.path}: {o.conflict}" for o in plan.offers if o.conflict]
        lines += [f"  git     {row}" for row in plan.git_rows if plan.git]
        lines += [f"In doubt: {doubt}" for doubt in plan.doubts]
    lines += [*(f"Not covered: {reason}" for reason in plan.uncovered), *plan.notes]
    if plan.git_rows and not plan.git:
        lines.append(f"git is left as it is. --git would also {'; '.join(plan.git_rows)}.")
    lines += [f"The conversation goes on in the fork {fork.id}."] if fork else []
    if applied and plan.can_be_redone:
        lines.append(f"`turnback redo {_short_id(plan)}` {wording.what_redo_does(plan)}.")
    elif applied and plan.has(Kind.UNADOPTED):
        lines.append(f"`turnback adopt {_short_id(plan)}` brings it back.")
    console.result(fields, lines)
    console.warn(*filter(None, [refusal]))


def _short_id(plan: Plan) -> str:
    return "".join(plan.branches[:1])[:8]
