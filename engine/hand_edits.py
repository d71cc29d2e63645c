"""What a person changed between a turn's end and a later moment."""

import asyncio

from msgspec.structs import replace

from turnback.engine.catalog import Catalog
from turnback.engine.evidence.witness import Witness
from turnback.engine.history import History, NumberedTurn
from turnback.engine.states import Files, snapshot_now, turns_in_workspace
from turnback.storage.errors import Refusal
from turnback.storage.workspace.state import unknown_reason


async def with_edits_until_now(catalog: Catalog, history: History, files: Files) -> Files:
    """`files` are those after the branch's last turn."""
    witness = Witness(catalog, history.branch)
    if not files.tree:
        return files
    try:
        now = await asyncio.to_thread(snapshot_now, catalog, witness.workspace)
    except Refusal:
        return files
    return await _with_edits(witness, history.turns[-1], files, now, float("inf"))


async def with_edits_until_fork(
    catalog: Catalog, sides: tuple[History, History], shared: int, files: Files
) -> Files:
    """`files` are those after the last shared turn. Both sides found later edits in place."""
    witness, other = (Witness(catalog, side.branch) for side in sides)
    firsts = [side.turns[shared] for side in sides if side.turns[shared:]]
    if not (shared and files.tree and firsts) or witness.workspace.root != other.workspace.root:
        return files
    first = min(firsts, key=lambda turn: turn.original.turn.started)
    seen = await asyncio.to_thread(witness.observations, first)
    if not seen or seen[0].moment != "start" or not witness.workspace.store.has(seen[0].tree):
        return files
    until = first.original.turn.started
    return await _with_edits(witness, sides[0].turns[shared - 1], files, seen[0].tree, until)


async def _with_edits(
    witness: Witness, last: NumberedTurn, files: Files, tree: str, until: float
) -> Files:
    """Paths that a related turn or an operation wrote meanwhile stay as they were."""
    since = last.original.turn.started
    relatives = await turns_in_workspace(witness)

    def edited() -> Files:
        turns = (turn for turn in relatives if since < turn.original.turn.started < until)
        written = {change.path for turn in turns for change in witness.evidence(turn).by_agent}
        operations = (op for op in witness.journal.in_force if since < op.time < until)
        written |= {step.path for op in operations if op.reverses is None for step in op.steps}
        edits = {
            change.path: change.after
            for change in witness.trees.diff(files.tree, tree)
            if change.path not in written
            and not (unknown_reason(change.before) or unknown_reason(change.after))
        }
        return replace(files, overlay=files.overlay | edits)

    return await asyncio.to_thread(edited)
