"""How the app answers the questions of an operation, which is with a preview, and reports it."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

from turnback.engine.operations.flow import Decision, Option, Outcome, perform
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.plan import Choice, Plan
from turnback.tui import keys, wording
from turnback.tui.browser.context import Context
from turnback.tui.drawing.caveats import first_caveat
from turnback.tui.screens.dialogs import Menu
from turnback.tui.screens.preview import Preview


async def operate(
    context: Context,
    place: Branch | Workspace,
    title: str,
    *options: Option,
    at_once: Choice | None = None,
    preview: Callable[..., Preview] = Preview,
) -> Outcome | None:
    """Previews the options under `title`, carries out the chosen one, and says what that did.

    With `at_once`, there is a preview only if the plan is in doubt. None if the person backed out.
    """
    await context.rescan()
    prompter = _Previewing(context, title, preview)
    outcome = await perform(context.catalog, place, options, prompter, at_once=at_once)
    if outcome and outcome.plan:
        if outcome.plan.traits.brings_forks_work:
            context.mark(None)
        if not outcome.fork:  # what follows a fork says how to come back
            await tell(context, outcome.plan)
    return outcome


@dataclass
class _Previewing:
    """The app's `Prompter`, which answers the flow's questions with a preview."""

    context: Context
    title: str
    preview: Callable[..., Preview]

    async def hear_of_recovery(self, told: list[str]) -> None:
        await self.context.ask(Menu("An operation was cut short", ["Go on"], told))

    async def review(
        self, options: Sequence[Option], earlier: Decision | None, *, stale: bool
    ) -> Decision | None:
        store = ObjectStore(self.context.catalog.folders.data)
        return await self.context.ask(
            self.preview(store, self.title, options, earlier, stale=stale)
        )

    def busy(self, activity: str, *, cancellable: bool = True) -> AbstractContextManager[object]:
        return self.context.busy(activity, cancellable=cancellable)


async def tell(context: Context, plan: Plan, first: str = "", *more: str) -> None:
    """Says what an operation did and how to take it back, and brings the panes up to date.

    `first` names the keys to press before redo's, such as "esc and then ". `more` adds lines.
    """
    caveats = [notice for notice in plan.notices if notice.kind.weight != "doubt"]
    context.last_caveats = wording.titled(plan, context.catalog.branches), caveats
    lines = [
        wording.outcome(plan, context.catalog.branches, 2),
        first_caveat(caveats, "facts"),
        *more,
    ]
    worktrees = (fork.worktree for fork in context.catalog.forks.values())
    if any(worktree and worktree.path == plan.root for worktree in worktrees):
        lines.append("That was in the fork's own worktree.")
    if plan.can_be_redone:
        lines.append(f"{first}{keys.first_of('redo')} {wording.what_redo_does(plan)}.")
    context.say(*filter(None, lines), severity="warning" if plan.uncovered else "information")
    await context.show_outcome()
