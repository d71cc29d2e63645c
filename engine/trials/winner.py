"""Picking one of several siblings: going on with it in the real project, without the rest."""

from collections.abc import Collection, Sequence
from contextlib import suppress

from msgspec.structs import replace

from turnback.engine.forking.worktrees import bring_back, plan_removal, remove_worktree
from turnback.engine.operations.flow import Outcome, carry_out
from turnback.engine.runs.model_and_mode import keep_settings, settings_for
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.fork import discard_fork, make_fork
from turnback.engine.trials.check import remembered_check
from turnback.engine.trials.ranking import Ranking, last_words
from turnback.storage.errors import Failure, Refusal
from turnback.storage.forks import Back, save_fork
from turnback.storage.notices import Kind
from turnback.storage.strings import one_line, some
from turnback.storage.threads import writing
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.plan import Plan

_NO_COMMITS = (
    "The commits and git branches that you made in the worktree are not in this repository. "
    "Their changes are here, uncommitted."
)


async def adopt_and_continue(
    catalog: Catalog, branch: Branch, plan: Plan | None, note: str = ""
) -> Outcome:
    """Apply an adopt. The outcome's fork has the branch's conversation, in the original workspace.

    `note` reaches the model with that fork's first prompt. Redo un-adopts from either branch.
    """
    if branch.status == "running":
        raise Refusal("This session is still running. Wait for it or stop it, and then go on.")
    worktree = catalog.worktree(branch)
    if worktree is None and not note:
        await carry_out(catalog, plan)
        return Outcome(plan, branch)
    left = catalog.worktrees_left(branch)
    if worktree:
        line = (catalog.worktree(member) for member in (branch, *catalog.ancestors(branch)))
        left = tuple(dict.fromkeys((*left, *(place.path for place in line if place))))
    if plan and plan.has(Kind.COMMITS_STAY_BEHIND):
        note = f"{note}\n\n{_NO_COMMITS}".strip()
    back = Back(left, f"Going on from {branch.title}", note)
    waiting = _unused_way_back(catalog, branch)
    fork = waiting or await make_fork(catalog, branch, branch.turns, back=back)
    try:
        await carry_out(catalog, plan and replace(plan, branches=(*plan.branches, fork.id)))
    except Failure:
        if not waiting:
            await discard_fork(catalog, fork)
        raise
    await writing(keep_settings, catalog, fork.session, settings_for(catalog, branch.session))
    if waiting:
        await writing(save_fork, catalog.folders.data, replace(catalog.forks[fork.id], back=back))
        await catalog.refresh()
    return Outcome(plan, fork)


def note_on(winner: Branch, ranking: Ranking) -> str:
    """What else was tried and how it did, in the person's voice. It reads, but runs no check."""
    lines, command = [], ranking.command
    for other in ranking.standings:
        side, branch = other.side, other.branch
        if side is None or not other.has_run or branch.id == winner.id:
            continue
        if other.same_as:
            lines.append(f"- “{branch.title}”: the same changes as “{other.same_as.title}”.")
            continue
        figures, paths = side.figures, some(list(side.changes), 6)
        facts = [f"changed {paths} (+{figures.added} -{figures.removed})" if paths else "no change"]
        facts += [] if branch.status == "done" else ["did not finish"]
        check = other.check or (command and remembered_check(side.files, side.result, command))
        if check and check.is_verdict:
            facts.append(f"`{command}` {'passed' if check.passed else 'failed'}")
        lines.append(f"- “{branch.title}”: {'; '.join(facts)}.")
        if reply := last_words(other):
            lines.append(f"  It said: {one_line(reply, 240)}")
        if check and not check.passed and (output := check.output.strip()):
            lines.append(f"  The check ended: {one_line(output.splitlines()[-1])}")
    head = f"I tried this several ways, and kept yours (“{winner.title}”). The others:"
    return "\n".join([head, *lines]) if lines else ""


def discardable(ranking: Ranking, winner: Branch) -> list[Branch]:
    """Those of the others that can be discarded."""
    others = (branch for branch in ranking.branches if branch.id != winner.id)
    return [other for other in others if not why_kept(ranking.catalog, other)]


def why_kept(catalog: Catalog, branch: Branch) -> str:
    """Why a branch cannot be discarded. Empty if it can."""
    worktree = catalog.worktree(branch)
    if worktree is None or branch.abandoned:
        return "Only a fork with a worktree can be discarded. This one can be deleted."
    others = (fork.worktree for fork in catalog.forks.values() if fork.id != branch.id)
    if any(other and other.path == worktree.path for other in others):
        return "Another fork uses this one's worktree, so it cannot be discarded."
    return "It is discarded already." if branch.discarded else ""


async def lost_by_discarding(catalog: Catalog, branches: Sequence[Branch]) -> list[str]:
    """The paths in their worktrees that no snapshot holds, such as ignored build output."""
    lost: set[str] = set()
    for branch in branches:
        with suppress(Refusal):  # it still runs, or has no worktree now; `discard` will look again
            lost.update((await plan_removal(catalog, branch)).unsaved)
    return sorted(lost)


async def discard(catalog: Catalog, branch: Branch, may_lose: Collection[str]) -> tuple[str, ...]:
    """Snapshot a fork's worktree and remove it. Returns the git branches that keep its commits."""
    if reason := why_kept(catalog, branch):
        raise Refusal(reason)
    record, kept = replace(catalog.forks[branch.id], discarded=True), tuple[str, ...]()
    if not record.is_discarded:  # its worktree is still there
        removal = await plan_removal(catalog, branch)
        if unseen := [path for path in removal.unsaved if path not in may_lose]:
            raise Refusal(f"No snapshot holds {some(unseen)} in its worktree.")
        kept = await remove_worktree(catalog, branch, removal)
    await writing(save_fork, catalog.folders.data, record)
    await catalog.refresh()
    return kept


async def restore(catalog: Catalog, branch: Branch) -> None:
    await bring_back(catalog, branch)
    record = replace(catalog.forks[branch.id], discarded=False)
    await writing(save_fork, catalog.folders.data, record)
    await catalog.refresh()


def _unused_way_back(catalog: Catalog, branch: Branch) -> Branch | None:
    """The fork that picking this branch made before, if neither has run since."""
    for child in catalog.children(branch):
        fork = catalog.forks.get(child.id)
        if (
            fork
            and fork.back
            and fork.back.title
            and child.turns == child.shared_turns == branch.turns
        ):
            return child
    return None
