"""How commands carry out a plan: their flags answer its questions, and then they report it."""

import os
from collections.abc import Awaitable, Callable, Iterator, Sequence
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

# The JSON fields that a command with a plan prints even when it fails.
NO_CHANGE: dict[str, object] = {
    "changed": [],
    "conflicts": [],
    "uncovered": [],
    "notices": [],
    "git": [],
}
plan_flags = options(
    click.option("--dry-run", is_flag=True, help="Show the plan, and change nothing."),
    click.option("--yes", "-y", is_flag=True, help="Go ahead even if the plan has warnings."),
    click.option(
        "--git",
        is_flag=True,
        help="Also change git to match: commits, branches, the stash and the index.",
    ),
    click.option(
        "--on-conflict",
        type=click.Choice(get_args(OnConflict)),
        default="stop",
        show_default=True,
        help="What to do with a file that cannot be merged.",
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
        help="Include this file's change, though it is not the agent's. Repeatable.",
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
    """Make a plan as a command's flags say, apply it unless it is a dry run, and print the result.

    `act` carries the plan out, where there is more to do than to apply it. Returns None after a dry
    run or a refusal.
    """
    choice = Choice(on_conflict, also=frozenset(include), hunks=frozenset(hunks), git=git or None)
    prompter = _AnsweringByFlags(console, yes, choice, paths)
    if dry_run:
        console.warn(*console.catalog.unfinished_operations())
        plan, _ = await prompter.decide(make)
        _report_unapplied(console, plan)
        return None
    outcome = await perform(console.catalog, place, [Option("", make, act=act)], prompter)
    if outcome and outcome.plan:
        _report_applied(console, outcome.plan, outcome.fork)
    return outcome


def workspace_here(console: Console) -> Workspace:
    """Find the workspace that a command means: that of the current project's latest session.

    If no session ran in this project, it is the workspace that holds the current directory.
    """
    here = os.getcwd()
    latest = latest_in_project(console.catalog, here)
    return Workspace(console.catalog.folders.data, workspace_root(latest.cwd if latest else here))


@dataclass
class Unattended:
    """The prompter of a command that prints its own result. It refuses whatever needs an answer."""

    console: Console
    yes: bool
    plans_made: int = field(default=0, init=False)

    async def review(
        self, options: Sequence[Option], earlier: Decision | None, *, stale: bool
    ) -> Decision | None:
        """Make the plan and accept it, or refuse if it has conflicts, or doubts and no --yes."""
        plan = await self._next_planner(options)(NO_CHOICE)
        if plan.undecided:
            raise Refusal(
                f"Nothing was changed, since {some(plan.conflicts)} changed meanwhile. Run the "
                "command again."
            )
        if refusal := _why_refused(plan, yes=self.yes):
            raise Refusal("\n".join([*plan.doubts, *plan.uncovered, refusal]))
        return Decision(0, plan, NO_CHOICE)

    async def hear_of_recovery(self, told: list[str]) -> None:
        """Print what was rolled back of an earlier operation that was killed halfway."""
        self.console.warn(*told)

    def busy(self, activity: str, *, cancellable: bool = True) -> AbstractContextManager[object]:
        """Wrap a slow step of an operation, and clear the status line when it ends."""
        return self.console.busy(activity)

    def _next_planner(self, options: Sequence[Option]) -> MakePlan:
        """Return the function that makes the plan, or refuse if the files keep changing under it.

        Nobody has seen a plan that went stale, so a command may plan again without asking.
        """
        self.plans_made += 1
        if self.plans_made > MOST_REPLANS:
            raise Refusal("The files keep changing, so nothing was changed. Try again later.")
        (option,) = options
        assert option.make
        return option.make


@dataclass
class _AnsweringByFlags(Unattended):
    """The prompter of a command whose result is the plan, which it prints even when refusing."""

    choice: Choice
    paths: tuple[str, ...]

    async def decide(self, make: MakePlan) -> tuple[Plan, Choice]:
        """Make the plan that the flags ask for, and return it with the choice that led to it.

        With --path, a first plan tells which files there are, and a second skips the others.
        """
        whole = await make(self.choice)
        if not self.paths:
            return whole, self.choice
        offered = {step.path for step in whole.steps} | {offer.step.path for offer in whole.offers}
        skipped = only_paths(offered, [*self.paths, *self.choice.also], whole.root)
        choice = replace(self.choice, skip=skipped)
        plan = await make(choice)
        # Whoever names a path vouches for it, so an unsure author is no reason for doubt.
        notices = tuple(notice for notice in plan.notices if notice.kind is not Kind.UNSURE)
        return replace(plan, notices=notices), choice

    async def review(
        self, options: Sequence[Option], earlier: Decision | None, *, stale: bool
    ) -> Decision | None:
        """Make the plan and accept it, or print it with the reason to refuse and return None."""
        plan, choice = await self.decide(self._next_planner(options))
        # An action that does more than write files, such as to fork, goes on with an empty plan.
        goes_on_anyway = options[0].act and not (plan.undecided or plan.doubts)
        if not goes_on_anyway and (refusal := _why_refused(plan, yes=self.yes)):
            self.console.exit_status = REFUSED
            _report_unapplied(self.console, plan, refusal)
            return None
        return Decision(0, plan, choice)


def _why_refused(plan: Plan, *, yes: bool) -> str:
    """Say why a command may not apply a plan, and which flag would let it. Empty if it may."""
    if plan.undecided:
        return f"Nothing was changed. {_how_to_settle(plan)}"
    if plan.is_empty:
        return "Nothing could be changed." if plan.uncovered else ""
    if plan.doubts and not yes:
        return "Nothing was changed. Add --yes to go ahead all the same."
    return ""


def _how_to_settle(plan: Plan) -> str:
    """Name the flags that would settle a plan's conflicts, and how to see them in the app."""
    ways = "keep, merge or overwrite" if can_merge_by_lines(plan) else "keep or overwrite"
    choose = (
        "Add --git to undo the changes to git too. Or choose" if _leaves_git(plan) else "Choose"
    )
    return f"{choose} --on-conflict {ways}, or see both sides in `turnback {_short_id(plan)}`."


def can_merge_by_lines(plan: Plan) -> bool:
    """Whether every conflict that is still open in a plan could be merged line by line."""
    return all(offer.by_lines for offer in plan.offers if offer.step.path in plan.undecided)


def _leaves_git(plan: Plan) -> bool:
    """Whether a plan could also take back commits, branches or the like, but was not asked to."""
    return bool(plan.git_rows) and not plan.git


def _report_applied(console: Console, plan: Plan, fork: Branch | None) -> None:
    """Print what a plan did, what it left out, and how to take it back.

    `fork` is where the conversation goes on, if the action made one.
    """
    fields = _plan_fields(plan, applied=True)
    lines = [wording.outcome(plan, console.catalog.branches), *_caveat_lines(plan)]
    if fork:
        fields["id"] = fork.id
        lines.append(f"The conversation goes on in the fork {fork.id}.")
    if plan.can_be_redone:
        lines.append(f"`turnback redo {_short_id(plan)}` {wording.what_redo_does(plan)}.")
    elif plan.has(Kind.UNADOPTED):
        lines.append(f"`turnback adopt {_short_id(plan)}` brings it back.")
    console.result(fields, lines)


def _report_unapplied(console: Console, plan: Plan, refusal: str = "") -> None:
    """Print what a plan would do, for a dry run, or with the reason why it was refused."""
    fields = _plan_fields(plan, applied=False)
    if refusal:
        fields |= {"changed": [], "error": refusal}
    title = f"Plan: {wording.titled(plan, console.catalog.branches)}"
    console.result(fields, [title, *_preview_lines(plan), *_caveat_lines(plan)])
    if refusal:
        console.warn(refusal)


def _plan_fields(plan: Plan, *, applied: bool) -> dict[str, object]:
    """Describe a plan for the JSON of `undo`, `redo`, `rewind` and `adopt`."""
    return {
        "changed": plan.changed,
        "conflicts": [*plan.conflicts, *(() if applied else plan.paths_of(Kind.RIVAL_CLASHES))],
        "uncovered": plan.uncovered,
        "planned": plan.changed,
        "unattributed": [offer.step.path for offer in plan.offers if offer.why == "unattributed"],
        "doubts": plan.doubts,
        "notes": plan.notes,
        "notices": as_json(plan.notices),
        "git": [{"text": row, "applied": applied and bool(plan.git)} for row in plan.git_rows],
    }


def _preview_lines(plan: Plan) -> Iterator[str]:
    """Yield a line for each file that a plan would change, each conflict, git change and doubt."""
    changed = set(plan.changed)
    for step in plan.steps:
        if step.path in changed:
            yield f"  {wording.verb(step):7} {step.path}"
    for offer in plan.offers:
        if offer.conflict:
            yield f"  conflict {offer.step.path}: {offer.conflict}"
    if plan.git:
        yield from (f"  git     {row}" for row in plan.git_rows)
    yield from (f"Warning: {doubt}" for doubt in plan.doubts)


def _caveat_lines(plan: Plan) -> Iterator[str]:
    """Yield what a plan does not cover, its notes, and what --git would add to it."""
    yield from (f"Not covered: {reason}" for reason in plan.uncovered)
    yield from plan.notes
    if _leaves_git(plan):
        yield f"git is left as it is. --git would also {'; '.join(plan.git_rows)}."


def _short_id(plan: Plan) -> str:
    """The start of the id of a plan's session, to suggest a command with. Empty if it has none."""
    return plan.branches[0][:8] if plan.branches else ""
