"""Making one branch's files the workspace's."""

import asyncio
import os
from collections.abc import Iterator
from contextlib import suppress

from msgspec.structs import replace

from turnback.engine.files.deltas.placing import workspace_of
from turnback.engine.files.deltas.reader import DeltaReader
from turnback.engine.files.states import snapshot_now, turns_in_workspace
from turnback.engine.operations.safety import present_doubts
from turnback.engine.operations.switch import plan_switch
from turnback.engine.operations.undo import NO_CHOICE, is_applied
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.directory import require_directory
from turnback.engine.sessions.history import NumberedTurn, load_history
from turnback.storage.errors import Failure, Refusal
from turnback.storage.forks import Worktree
from turnback.storage.notices import Kind, Notice
from turnback.storage.snapshots.state import Change, State, parents_of, unknown_reason
from turnback.storage.snapshots.trees import Trees
from turnback.storage.text import one_line, some
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.journal import Adoption, Journal, read_operation
from turnback.storage.workspace.plan import Choice, Plan
from turnback.storage.workspace.planner import Planner
from turnback.storage.worktrees.contents import whole_snapshot

_MOST_LOOKED_AT = 10


async def plan_adopt(catalog: Catalog, branch: Branch, choice: Choice = NO_CHOICE) -> Plan:
    worktree = catalog.worktree(branch)
    if worktree is None:
        require_directory(branch)
    history = await load_history(catalog, branch)
    root = worktree.origin if worktree else workspace_of(catalog, branch).root
    members = [m for m in catalog.family(branch) if workspace_of(catalog, m).root == root]
    ours = {turn.key for turn in history.turns}
    rivals = {
        turn.key: turn
        for member in members
        for turn in (await load_history(catalog, member)).own
        if turn.key not in ours
    }
    newest_first = sorted(rivals.values(), key=lambda turn: -turn.started)
    if worktree is None:
        return await asyncio.to_thread(
            plan_switch, DeltaReader(catalog, branch), history, newest_first, choice
        )
    plan = await asyncio.to_thread(_from_worktree, catalog, branch, worktree, choice)
    staying = (
        await asyncio.to_thread(_still_applied, DeltaReader(catalog, members[0]), newest_first)
        if members
        else []
    )
    return plan.telling(Kind.OTHERS_STAY.about(prompts=some(staying))) if staying else plan


async def changes_beyond(catalog: Catalog, branch: Branch, after: int) -> list[str]:
    """Recent turns that a fork after `after` would not have, but whose changes it would find."""
    reader = DeltaReader(catalog, branch)
    kept = {turn.key for turn in (await load_history(catalog, branch)).turns[:after]}
    others = [t for t in await turns_in_workspace(reader) if t.key not in kept]
    others.sort(key=lambda turn: -turn.started)
    writing = [turn for turn in others if turn.as_filed.writes][:_MOST_LOOKED_AT]
    with suppress(Failure, OSError):  # only a warning, which should not stop the fork
        return await asyncio.to_thread(_still_applied, reader, writing)
    return []


def _still_applied(reader: DeltaReader, turns: list[NumberedTurn]) -> list[str]:
    applied = (turn for turn in turns if is_applied(reader.journal, turn, reader.delta(turn)))
    return [f"“{turn.prompt[:40]}”" for turn in applied]


def adopted_branches(catalog: Catalog) -> dict[str, float]:
    """When each adopt in force was. In one directory, a later adopt of a relative ends it."""
    adopted: dict[str, tuple[str, float]] = {}
    for first in catalog.folders.data.glob("workspaces/*/journal/00000001.json"):
        with suppress(Failure, OSError):  # undo names a damaged journal
            journal = Journal(Workspace(catalog.folders.data, read_operation(first).root))
            for operation in (op for op in journal.in_force if op.kind == "adopt"):
                if branch := catalog.branches.get(operation.branches[0]):
                    adoption = operation.adoption
                    place = adoption.worktree if adoption else catalog.root(branch).id
                    adopted[place] = (branch.id, operation.time)
    return dict(adopted.values())


def only(plan: Plan, paths: list[str], choice: Choice) -> Choice:
    """The choice that leaves out everything but some files or folders."""
    wanted = {os.path.normpath(path) for path in paths}
    offered = {offer.step.path for offer in plan.offers} | {step.path for step in plan.steps}
    if missing := sorted(wanted - offered - {p for path in offered for p in parents_of(path)}):
        raise Refusal(f"There is no change to {some(missing)}. Paths are relative to {plan.root}.")
    chosen = {path for path in offered if wanted & {path, *parents_of(path)}}
    return replace(
        choice, skip=frozenset(offered - chosen - {p for c in chosen for p in parents_of(c)})
    )


def _from_worktree(catalog: Catalog, branch: Branch, worktree: Worktree, choice: Choice) -> Plan:
    if not os.path.isdir(worktree.origin):
        raise Refusal(
            f"The original directory {worktree.origin} is gone. "
            "Say where it went with `turnback move`."
        )
    source, target = (
        Workspace(catalog.folders.data, root) for root in (worktree.path, worktree.origin)
    )
    tree = whole_snapshot(source, lambda: snapshot_now(catalog, source))
    trees, journal = Trees(source.store), Journal(target)
    bases: dict[str, State | None] = {}
    for operation in journal.in_force:
        if operation.adoption and operation.adoption.worktree == source.root:
            bases |= operation.adoption.bases
    planner = Planner(target, choice, journal)
    adopted, unrecorded = {}, []
    for path in sorted({change.path for change in trees.diff(worktree.base, tree)} | set(bases)):
        base, now = bases.get(path, trees.lookup(worktree.base, path)), trees.lookup(tree, path)
        if base == now:
            continue
        if unknown_reason(base) or unknown_reason(now):
            unrecorded.append(path)
        else:
            planner.add(Change(path, base, now))
            adopted[path] = now
    if unrecorded:
        planner.notices.append(Kind.NOT_ADOPTED.about(*unrecorded))
    planner.notices += present_doubts(catalog, target) + present_doubts(catalog, source)
    plan = planner.finish(
        "adopt",
        f"adopt {branch.id[:8]}",
        [branch.id, *(b.id for b in catalog.ancestors(branch) if not b.worktree)][:2],
    )
    written = {step.path for step in plan.steps}
    # The base moves on only where the fork's change is really in the workspace now.
    taken = {p: state for p, state in adopted.items() if p in written or planner.is_settled(p)}
    rivals = _rival_adopts(catalog.family(branch), journal, source.root, plan.conflicts)
    notes = (*dict.fromkeys(rivals), *plan.notices)
    return replace(plan, notices=notes, adoption=Adoption(source.root, taken))


def _rival_adopts(
    relatives: list[Branch], journal: Journal, worktree: str, conflicts: list[str]
) -> Iterator[Notice]:
    family = {branch.id: branch for branch in relatives}
    for operation in journal.in_force:
        rival = family.get(operation.branches[0])
        if rival and operation.adoption and operation.adoption.worktree != worktree:
            paths = sorted({step.path for step in operation.steps}.intersection(conflicts))
            effect = f"and changed {some(paths)}" if paths else "and stays"
            yield Kind.RIVAL_STAYS.about(title=one_line(rival.title, 40), effect=effect)
