"""Undo and rewind: each makes a plan, and `carry_out` applies it."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Literal

from msgspec.structs import replace

from turnback.engine.files.deltas.delta import Delta
from turnback.engine.files.deltas.placing import workspace_of
from turnback.engine.files.deltas.reader import DeltaReader
from turnback.engine.operations.safety import (
    commits_made,
    git_findings,
    overlap_doubts,
    present_doubts,
)
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.directory import require_directory
from turnback.engine.sessions.fork import discard_fork, make_fork, require_fork_point
from turnback.engine.sessions.history import History, NumberedTurn, load_history
from turnback.storage.errors import Failure, Refusal
from turnback.storage.notices import Kind, texts
from turnback.storage.snapshots.state import Change, is_folder
from turnback.storage.text import some
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.apply import apply, recover
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.journal import KEPT, UNATTRIBUTED, Journal, Mark, OperationKind
from turnback.storage.workspace.plan import Choice, Plan
from turnback.storage.workspace.planner import Planner

MakePlan = Callable[[Choice], Awaitable[Plan]]
Restore = Literal["files", "conversation", "both"]
NO_CHOICE = Choice()
_WHOLE_TURN = ""  # the path in the mark of a turn that had nothing undo could restore


def workspaces_of(catalog: Catalog, branch: Branch) -> list[Workspace]:
    """A branch's own workspace, and for a worktree fork the one that adopt writes to."""
    worktree = catalog.worktree(branch)
    origins = [worktree.origin] if worktree else []
    return [workspace_of(catalog, branch), *(Workspace(catalog.folders.data, o) for o in origins)]


async def recover_workspaces(catalog: Catalog, branch: Branch) -> list[str]:
    """Every action that writes starts with this. Returns what to tell the person."""
    workspaces = workspaces_of(catalog, branch)
    return await asyncio.to_thread(lambda: [told for w in workspaces for told in recover(w)])


async def plan_undo(catalog: Catalog, branch: Branch, choice: Choice = NO_CHOICE) -> Plan:
    """Take out the branch's latest turn that is still applied."""
    require_directory(branch)
    history = await load_history(catalog, branch)
    reader = DeltaReader(catalog, branch)
    turn, idle = await asyncio.to_thread(_latest_applied, reader, history)
    plan = await _plan_turns(reader, history, [turn], choice, "undo", f"undo turn {turn.number}")
    if not idle:
        return plan
    which = f"Turn {idle[0]}" if len(idle) == 1 else f"Turns {min(idle)} to {max(idle)}"
    return replace(plan, notices=(Kind.IDLE_TURNS.about(turns=which), *plan.notices))


async def plan_rewind(
    catalog: Catalog, branch: Branch, before: int, choice: Choice = NO_CHOICE, *, only: bool = False
) -> Plan:
    """Take out a turn and all later ones, or with `only` that turn alone."""
    require_directory(branch)
    history = await load_history(catalog, branch)
    turns = [history.turn(before), *(() if only else history.turns[before:])]
    title = f"take out turn {before}" if only else f"rewind to before turn {before}"
    return await _plan_turns(DeltaReader(catalog, branch), history, turns, choice, "rewind", title)


async def carry_out(catalog: Catalog, plan: Plan) -> None:
    if not plan.is_empty:
        await asyncio.to_thread(apply, Workspace(catalog.folders.data, plan.root), plan)


async def rewind_conversation(
    catalog: Catalog, branch: Branch, before: int, files: Plan | None = None
) -> Branch:
    """Fork before a turn. With `files`, apply that plan too; redo then works from either branch."""
    require_fork_point(branch, before)
    fork = await make_fork(catalog, branch, before - 1)
    try:
        if files:
            await carry_out(catalog, replace(files, branches=(*files.branches, fork.id)))
    except Failure:
        await discard_fork(catalog, fork)
        raise
    return fork


def rewound_since(workspace: Workspace, moment: float) -> str:
    """What to tell an agent about files that turnback changed after its last turn."""
    net: dict[str, Change] = {}
    for operation in Journal(workspace).operations:
        for step in operation.steps if operation.time > moment else ():
            net[step.path] = Change(step.path, net.get(step.path, step).before, step.after)
    names = [
        f"{change.path}{'' if change.after else ' (deleted)'}"
        for change in net.values()
        if change.before != change.after and not is_folder(change.after or change.before)
    ]
    if not names:
        return ""
    return (
        "Since your last turn the user rewound or replaced these files, so they no longer hold "
        f"what you last saw. Read them again before relying on them: {some(names, 100)}"
    )


def take_out(planner: Planner, turn: NumberedTurn, delta: Delta, *, kept_too: bool = False) -> None:
    """Add to a plan what removes the part of a turn that is still applied."""
    key, undone = turn.key, planner.journal.undone
    for change, by_agent in reversed(delta.changes):
        mark = Mark(key if by_agent else key + UNATTRIBUTED, change.path, True)
        was_kept = by_agent and change.path in undone.get(key + KEPT, ())
        is_done = change.path in undone.get(mark.turn, ())
        if is_done and not (was_kept and kept_too):
            continue
        if by_agent:
            planner.add(change.inverted(), change.after_variants)
        if not is_done and (by_agent or planner.offer(change.inverted())):
            planner.marks.append(mark)
        if was_kept:
            planner.marks.append(Mark(key + KEPT, change.path, False))
    if not delta.by_agent and delta.uncovered and delta.coverage != "none":
        planner.marks.append(Mark(key, _WHOLE_TURN, True))


def is_applied(journal: Journal, turn: NumberedTurn, delta: Delta) -> bool:
    paths = {change.path for change in delta.by_agent} or {_WHOLE_TURN}
    undone = journal.undone.get(turn.key, set())
    return not delta.changed_nothing and not paths <= undone


def _latest_applied(reader: DeltaReader, history: History) -> tuple[NumberedTurn, list[int]]:
    """The turn to undo, and the numbers of those right after it that changed nothing."""
    idle: list[int] = []
    for turn in reversed(history.own):
        delta = reader.delta(turn)
        if delta.changed_nothing:
            idle.append(turn.number)
            continue
        after, idle = idle, []
        if delta.coverage == "none" and reader.journal.undone.get(turn.key):
            continue  # undone while its backups were still there
        if not is_applied(reader.journal, turn, delta):
            continue
        if delta.coverage == "none":
            raise Refusal(
                f"Turn {turn.number} cannot be undone. {' '.join(texts(delta.uncovered))}"
            )
        return turn, after
    for turn in reversed(history.own):
        if kept := reader.journal.kept(turn.key):
            raise Refusal(
                f"Nothing more to undo. You kept {some(sorted(kept))} when turn {turn.number} was "
                "undone; a rewind to before that turn asks again."
            )
    if history.branch.shared_turns:
        raise Refusal(
            f"Nothing to undo: this is the fork point, and turn {history.branch.shared_turns} is "
            "shared with the parent. Rewind can go further back."
        )
    raise Refusal("Nothing to undo: no turn of this branch has changes that are still applied.")


async def _plan_turns(
    reader: DeltaReader,
    history: History,
    turns: Sequence[NumberedTurn],
    choice: Choice,
    kind: OperationKind,
    title: str,
) -> Plan:
    catalog, workspace = reader.catalog, reader.workspace
    planner = Planner(workspace, choice, reader.journal)

    def build() -> list[NumberedTurn]:
        applied = []
        for turn in reversed(turns):
            delta = reader.delta(turn)
            retried = kind == "rewind" and bool(planner.journal.kept(turn.key))
            if retried or is_applied(planner.journal, turn, delta):
                applied.append(turn)
                for notice in delta.notices:
                    planner.notices.append(
                        notice.under(f"Turn {turn.number}") if turns[1:] else notice
                    )
                planner.notices += git_findings(reader, turn)
            elif delta.changed_nothing:
                planner.notices += commits_made(reader, turn)
            take_out(planner, turn, delta, kept_too=retried)
        planner.notices += present_doubts(catalog, workspace)
        return [turn for turn in applied if reader.ran_here(turn)]

    ran_here = await asyncio.to_thread(build)
    planner.notices += await overlap_doubts(catalog, workspace, history, ran_here)
    plan = await asyncio.to_thread(planner.finish, kind, title, [history.branch.id])
    if others := [o.step.path for o in plan.offers if o.why == "unattributed" and not o.ticked]:
        return plan.telling(Kind.UNKNOWN_AUTHOR.about(*others))
    return plan
