"""From a wish to changed files: recover, plan, ask, apply, and plan again if the files changed.

A key and a command go the same way. They differ only in the `Prompter` that they bring.
"""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from turnback.engine.files.now import catch_up
from turnback.engine.operations.redo import workspaces_of
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.fork import discard_fork, make_fork, require_fork_point
from turnback.storage.errors import Failure
from turnback.storage.threads import reading, writing
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.apply import StalePlan, apply, recover
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.plan import Choice, Plan

MakePlan = Callable[[Choice], Awaitable[Plan]]
MOST_REPLANS = 5  # that a prompter makes without asking anyone


class Outcome(NamedTuple):
    """What an action did."""

    plan: Plan | None  # as it really went
    fork: Branch | None = None  # where the conversation goes on


class Option(NamedTuple):
    """One thing that a person may choose to do."""

    label: str
    make: MakePlan | None  # None for one that touches no file
    about: str = ""
    files_can_be_chosen: bool = True
    act: Callable[[Plan | None], Awaitable[Outcome]] | None = None  # if not just to apply the plan


class Decision(NamedTuple):
    """What the person settled on: an option by its index, and the plan and choice that they saw."""

    option: int
    plan: Plan | None
    choice: Choice


class Prompter(Protocol):
    """Answers the flow's questions: the app with a preview, and a command from its flags."""

    async def hear_of_recovery(self, told: list[str]) -> None:
        """Tell the person that an earlier operation was cut short and has been rolled back."""

    async def review(
        self, options: Sequence[Option], earlier: Decision | None, *, stale: bool
    ) -> Decision | None:
        """Decide which option to carry out, and with which plan. None means to do nothing.

        `earlier` was not carried out: it is in doubt, or `stale`, since the files changed under it.
        """

    def busy(self, activity: str, *, cancellable: bool = True) -> AbstractContextManager[object]:
        """A context in which the person is shown that slow work, such as "Planning", goes on."""


async def perform(
    catalog: Catalog,
    place: Branch | Workspace,
    options: Sequence[Option],
    prompter: Prompter,
    *,
    at_once: Choice | None = None,
) -> Outcome | None:
    """Take an action such as undo from start to end: recover, plan, ask and apply.

    If the files change under the plan, the prompter is asked again. With `at_once`, the first
    option is taken with that choice, unless its plan must be shown. None means it was declined.
    """
    await _recover(catalog, place, prompter)
    decision = await _first_decision(options, prompter, at_once)
    while decision:
        try:
            if act := options[decision.option].act:
                return await act(decision.plan)
            with prompter.busy("Writing", cancellable=False):
                await carry_out(catalog, decision.plan)
            return Outcome(decision.plan)
        except StalePlan:
            decision = await prompter.review(options, decision, stale=True)
    return None


async def _recover(catalog: Catalog, place: Branch | Workspace, prompter: Prompter) -> None:
    """Before planning, bring the records up to date, and roll back a killed operation."""
    if isinstance(place, Workspace):
        workspaces = [place]
    else:
        workspaces = await reading(workspaces_of, catalog, place)
    for workspace in workspaces:
        await writing(catch_up, catalog, workspace)
    if told := await writing(lambda: [line for one in workspaces for line in recover(one)]):
        await prompter.hear_of_recovery(told)


async def _first_decision(
    options: Sequence[Option], prompter: Prompter, at_once: Choice | None
) -> Decision | None:
    """Decide which option to carry out, asking the person unless one key may do it.

    With `at_once`, the first option is planned with that choice of files and conflicts, and is
    taken unasked if its plan need not be shown. None means that the person declined.
    """
    if at_once is None or (make := options[0].make) is None:
        return await prompter.review(options, None, stale=False)
    with prompter.busy("Planning"):
        plan = await make(at_once)
    decision = Decision(0, plan, at_once)
    return await prompter.review(options, decision, stale=False) if plan.must_be_shown else decision


async def carry_out(catalog: Catalog, plan: Plan | None) -> None:
    """Apply a plan to its workspace, in a thread. An empty plan is not even journalled."""
    if plan and not plan.is_empty:
        await writing(apply, Workspace(catalog.folders.data, plan.root), plan)


async def rewind_conversation(
    catalog: Catalog, branch: Branch, before: int, plan: Plan | None
) -> Outcome:
    """Rewind a conversation by forking it before a turn, and apply the plan for its files, if any.

    The plan is journalled for both branches, so redo works from either. If it fails, the fork goes.
    """
    require_fork_point(branch, before)
    fork = await make_fork(catalog, branch, before - 1)
    try:
        if plan:
            await carry_out(catalog, replace(plan, branches=(*plan.branches, fork.id)))
    except Failure:
        await discard_fork(catalog, fork)
        raise
    return Outcome(plan, fork)
