"""Two branches side by side, from the turn where they part."""

import asyncio
from typing import Literal

from msgspec import Struct

from turnback.engine.files.contents import text_of_state
from turnback.engine.files.deltas.reader import DeltaReader
from turnback.engine.files.drift import with_edits_until_fork
from turnback.engine.files.states import Files, files_after, files_of_branch
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.history import History, NumberedTurn, load_history
from turnback.storage.diffs import count_changes
from turnback.storage.errors import BadRequest
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.state import State, is_folder, same, unknown_reason
from turnback.storage.transcripts.effort import read_effort
from turnback.storage.transcripts.model import Branch


class Figures(Struct, frozen=True):
    """Since the fork. None is unknown."""

    turns: int
    tool_calls: int
    failures: int
    seconds: float | None
    tokens_in: int | None
    tokens_out: int | None
    added: int
    removed: int
    cost_usd: float | None


class Side(Struct, frozen=True):
    history: History
    turns: tuple[NumberedTurn, ...]  # since the fork
    figures: Figures
    files: Files


class Difference(Struct, frozen=True):
    path: str
    changed_in: Literal["a", "b", "both"]
    base_a: State | None  # the two bases differ only for unrelated sessions
    base_b: State | None
    a: State | None
    b: State | None

    @property
    def known(self) -> bool:
        return not unknown_reason(self.a) and not unknown_reason(self.b)

    @property
    def differs(self) -> bool:
        return not self.known or not same(self.a, self.b)


class Comparison(Struct, frozen=True):
    shared_turns: int
    a: Side
    b: Side
    files: tuple[Difference, ...]  # changed on either side, even if alike


async def compare(catalog: Catalog, first: Branch, second: Branch) -> Comparison:
    if first.id == second.id:
        raise BadRequest("That is the same branch twice. Choose two different ones.")
    a, b = await load_history(catalog, first), await load_history(catalog, second)
    shared = a.shared_with(b)
    for child, parent in ((first, second), (second, first)):
        shared = min(shared, child.shared_turns) if child.parent == parent.id else shared
    bases = [await files_after(catalog, history, shared) for history in (a, b)]
    if bases[0] == bases[1]:
        bases = [await with_edits_until_fork(catalog, (a, b), shared, bases[0])] * 2
    return await asyncio.to_thread(_compare, catalog, (a, b), shared, bases)


def _compare(
    catalog: Catalog, histories: tuple[History, History], shared: int, bases: list[Files]
) -> Comparison:
    readers = [DeltaReader(catalog, history.branch) for history in histories]
    trees = readers[0].trees
    ends = [
        files_of_branch(w, h, shared, base)
        for w, h, base in zip(readers, histories, bases, strict=True)
    ]
    differences = []
    for path in sorted({*ends[0].overlay, *ends[1].overlay}):
        starts = [base.get(path, trees) for base in bases]
        states = [end.get(path, trees) for end in ends]
        changed = [
            path in end.overlay and (not same(start, state) or bool(unknown_reason(state)))
            for end, start, state in zip(ends, starts, states, strict=True)
        ]
        for side in (0, 1):  # a side that never touched the file still has it as at the fork
            if unknown_reason(starts[side]) and not changed[side]:
                starts[side] = states[side] = starts[1 - side]
        if any(changed) and not all(
            state is None or is_folder(state) for state in (*starts, *states)
        ):
            where: Literal["a", "b", "both"] = (
                "both" if all(changed) else "a" if changed[0] else "b"
            )
            differences.append(Difference(path, where, starts[0], starts[1], states[0], states[1]))
    store = readers[0].workspace.store
    pairs = (
        [(d.base_a, d.a) for d in differences if d.changed_in != "b"],
        [(d.base_b, d.b) for d in differences if d.changed_in != "a"],
    )
    a, b = (
        Side(history, history.turns[shared:], _figures(history.turns[shared:], changes, store), end)
        for history, changes, end in zip(histories, pairs, ends, strict=True)
    )
    return Comparison(shared, a, b, tuple(differences))


def _figures(
    numbered: tuple[NumberedTurn, ...],
    changes: list[tuple[State | None, State | None]],
    store: ObjectStore,
) -> Figures:
    turns = [turn.as_run for turn in numbered]
    answered = [turn for turn in turns if turn.answered]
    if any(unknown_reason(state) for pair in changes for state in pair):
        lines = [(file.added, file.removed) for turn in turns for file in turn.files]
    else:
        lines = [
            count_changes(*(text_of_state(store, state) for state in pair)) for pair in changes
        ]
    efforts = [read_effort(turn.original.file, turn.as_run) for turn in numbered]
    counted = all(
        effort.tokens_out or not turn.answered or turn.status == "error"
        for turn, effort in zip(turns, efforts, strict=True)
    )
    costs = [turn.cost for turn in answered]
    return Figures(
        turns=len(turns),
        tool_calls=sum(effort.calls for effort in efforts),
        failures=sum(effort.failures for effort in efforts),
        seconds=round(sum(t.ended - t.started for t in turns), 3)
        if all(t.started for t in turns)
        else None,
        tokens_in=sum(effort.tokens_in for effort in efforts) if counted else None,
        tokens_out=sum(effort.tokens_out for effort in efforts) if counted else None,
        added=sum(added for added, _ in lines),
        removed=sum(removed for _, removed in lines),
        cost_usd=None if None in costs else round(sum(cost or 0 for cost in costs), 6),
    )
