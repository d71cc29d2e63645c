"""What changed in a workspace between a turn's end and a later moment, and who changed it."""

import asyncio

from msgspec import Struct
from msgspec.structs import replace

from turnback.engine.files.deltas.reader import DeltaReader
from turnback.engine.files.states import Files, snapshot_now, turns_in_workspace
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.history import History, NumberedTurn, load_history
from turnback.storage.errors import Refusal
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.plan import changed_paths


class Drift(Struct, frozen=True):
    edited: Files  # the turn's files, with the paths that only a person changed
    now: Files
    by_hand: list[str] = []
    by_operations: list[str] = []  # an adopt, an undo or a rewind
    by_relatives: list[str] = []  # other branches' turns


async def drift_since(catalog: Catalog, branch: Branch, after: int, files: Files) -> Drift:
    """`files` are those after that turn. Only the last turn's are expected to be on disk still."""
    if after != branch.turns or not after or not files.tree:
        return Drift(files, files)
    reader = DeltaReader(catalog, branch)
    try:
        now = await asyncio.to_thread(snapshot_now, catalog, reader.workspace)
    except Refusal:
        return Drift(files, files)
    last = (await load_history(catalog, branch)).turn(after)
    return await _drift(reader, last, files, now, float("inf"))


async def with_edits_until_fork(
    catalog: Catalog, sides: tuple[History, History], shared: int, files: Files
) -> Files:
    """`files` are those after the last shared turn. Both sides found later edits in place."""
    reader, other = (DeltaReader(catalog, side.branch) for side in sides)
    firsts = [side.turns[shared] for side in sides if side.turns[shared:]]
    if not (shared and files.tree and firsts) or reader.workspace.root != other.workspace.root:
        return files
    first = min(firsts, key=lambda turn: turn.started)
    seen = await asyncio.to_thread(reader.observations, first)
    if not seen or seen[0].moment != "start" or not reader.workspace.store.has(seen[0].tree):
        return files
    until = first.started
    return (await _drift(reader, sides[0].turns[shared - 1], files, seen[0].tree, until)).edited


async def _drift(
    reader: DeltaReader, last: NumberedTurn, files: Files, tree: str, until: float
) -> Drift:
    since = last.started
    relatives = await turns_in_workspace(reader)

    def sorted_out() -> Drift:
        turns = (turn for turn in relatives if since < turn.started < until)
        written = {change.path for turn in turns for change in reader.delta(turn).by_agent}
        operations = (op for op in reader.journal.in_force if since < op.time < until)
        moved = {step.path for op in operations if op.reverses is None for step in op.steps}
        changes = [change for change in reader.trees.diff(files.tree, tree) if change.is_recorded]
        not_by_hand = written | moved
        edits = {c.path: c.after for c in changes if c.path not in not_by_hand}
        named = set(changed_paths(changes))
        return Drift(
            edited=replace(files, overlay=files.overlay | edits),
            now=replace(files, tree=tree, overlay={}, commit=""),
            by_hand=sorted(named & edits.keys()),
            by_operations=sorted(named & moved),
            by_relatives=sorted(named & written - moved),
        )

    return await asyncio.to_thread(sorted_out)
