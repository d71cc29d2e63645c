"""Picking one of several siblings: going on with it in the real project, without the rest."""

from collections.abc import Collection, Sequence
from contextlib import suppress

from msgspec.structs import replace

from turnback.engine.files.compare import Side
from turnback.engine.forking.worktrees import bring_back, plan_removal, remove_worktree
from turnback.engine.operations.flow import Outcome, carry_out
from turnback.engine.runs.model_and_mode import keep_settings, settings_for
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.fork import discard_fork, make_fork
from turnback.engine.trials.check import Checked, remembered_check
from turnback.engine.trials.ranking import Ranking, Standing, last_words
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
    """Applies an adopt, and returns with it a fork that carries the conversation on in the project.

    `note` reaches the model with that fork's first prompt. Redo reverses the adopt from either
    branch. A branch with no worktree and no note needs no fork, and goes on itself.
    """
    if branch.status == "running":
        raise Refusal("This session is still running. Wait for it or stop it, and then go on.")
    if catalog.worktree(branch) is None and not note:
        await carry_out(catalog, plan)
        return Outcome(plan, branch)
    back = _way_back(catalog, branch, plan, note)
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


def _way_back(catalog: Catalog, branch: Branch, plan: Plan | None, note: str) -> Back:
    """Returns what the fork that goes on from a winner must know.

    That is the worktrees whose paths the model remembers and must keep out of, and the note for it.
    """
    left = catalog.worktrees_left(branch)
    if catalog.worktree(branch):
        line = (catalog.worktree(member) for member in (branch, *catalog.ancestors(branch)))
        left = tuple(dict.fromkeys((*left, *(worktree.path for worktree in line if worktree))))
    if plan and plan.has(Kind.COMMITS_STAY_BEHIND):
        note = f"{note}\n\n{_NO_COMMITS}".strip()
    return Back(left, f"Going on from {branch.title}", note)


def note_on(winner: Branch, ranking: Ranking) -> str:
    """Writes a note for the winner's model, in the person's voice, on what else was tried.

    It is empty if no other branch has run. This reads transcripts, but runs no check.
    """
    lines = []
    for other in ranking.standings:
        if other.side and other.has_run and other.branch.id != winner.id:
            lines += _lines_about(other, other.side, ranking.command)
    head = f"I tried this several ways, and kept yours (“{winner.title}”). The others:"
    return "\n".join([head, *lines]) if lines else ""


def _lines_about(other: Standing, side: Side, command: str) -> list[str]:
    """Describes one losing branch for the winner's note: what it did and said, and its check."""
    title = other.branch.title
    if other.same_as:
        return [f"- “{title}”: the same changes as “{other.same_as.title}”."]
    check = other.check
    if check is None and command:
        check = remembered_check(side.files, side.result, command)
    lines = [f"- “{title}”: {_how_it_did(other.branch, side, check, command)}."]
    if reply := last_words(other):
        lines.append(f"  It said: {one_line(reply, 240)}")
    if check and not check.passed and (output := check.output.strip()):
        lines.append(f"  The check ended: {one_line(output.splitlines()[-1])}")
    return lines


def _how_it_did(branch: Branch, side: Side, check: Checked | None, command: str) -> str:
    """Sums up a ranked branch, as in "changed a.py (+3 -1); `pytest` failed"."""
    figures, paths = side.figures, some(list(side.changes), 6)
    facts = [f"changed {paths} (+{figures.added} -{figures.removed})" if paths else "no change"]
    if branch.status != "done":
        facts.append("did not finish")
    if check and check.is_verdict:
        facts.append(f"`{command}` {'passed' if check.passed else 'failed'}")
    return "; ".join(facts)


def discardable(ranking: Ranking, winner: Branch) -> list[Branch]:
    """Returns the ranking's branches, other than the winner, whose worktrees can be discarded."""
    others = (branch for branch in ranking.branches if branch.id != winner.id)
    return [other for other in others if not why_kept(ranking.catalog, other)]


def why_kept(catalog: Catalog, branch: Branch) -> str:
    """Returns why a branch cannot be discarded, as a sentence for the person. Empty if it can."""
    worktree = catalog.worktree(branch)
    if worktree is None or branch.abandoned:
        return "Only a fork with a worktree can be discarded. This one can be deleted."
    others = (fork.worktree for fork in catalog.forks.values() if fork.id != branch.id)
    if any(other and other.path == worktree.path for other in others):
        return "Another fork uses this one's worktree, so it cannot be discarded."
    return "This fork is already discarded." if branch.discarded else ""


async def lost_by_discarding(catalog: Catalog, branches: Sequence[Branch]) -> list[str]:
    """Returns the paths in the branches' worktrees that no snapshot holds, such as build output."""
    lost: set[str] = set()
    for branch in branches:
        with suppress(Refusal):  # it still runs, or has no worktree now; `discard` will look again
            lost.update((await plan_removal(catalog, branch)).unsaved)
    return sorted(lost)


async def discard(catalog: Catalog, branch: Branch, may_lose: Collection[str]) -> tuple[str, ...]:
    """Snapshots a losing fork's worktree, removes it, and marks the fork as discarded.

    It refuses if more would be lost than `may_lose`. Returns the git branches that keep the fork's
    commits.
    """
    if reason := why_kept(catalog, branch):
        raise Refusal(reason)
    record, kept = replace(catalog.forks[branch.id], discarded=True), tuple[str, ...]()
    if not record.is_discarded:  # its worktree is still there
        removal = await plan_removal(catalog, branch)
        if unseen := [path for path in removal.unsaved if path not in may_lose]:
            raise Refusal(
                f"Discarding this fork would lose {some(unseen)}, which no snapshot holds."
            )
        kept = await remove_worktree(catalog, branch, removal)
    await writing(save_fork, catalog.folders.data, record)
    await catalog.refresh()
    return kept


async def restore(catalog: Catalog, branch: Branch) -> None:
    """Reverses a discard: brings the fork's worktree back, and takes its mark off."""
    await bring_back(catalog, branch)
    record = replace(catalog.forks[branch.id], discarded=False)
    await writing(save_fork, catalog.folders.data, record)
    await catalog.refresh()


def _unused_way_back(catalog: Catalog, branch: Branch) -> Branch | None:
    """Returns the fork that picking this winner made before, to reuse if neither has run since."""
    for child in catalog.children(branch):
        fork = catalog.forks.get(child.id)
        is_way_back = fork and fork.back and fork.back.title
        if is_way_back and child.turns == child.shared_turns == branch.turns:
            return child
    return None
