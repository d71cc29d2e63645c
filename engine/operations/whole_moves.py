"""A plan takes a move back whole, or leaves it whole."""

from collections.abc import Collection, Mapping

from msgspec.structs import replace

from turnback.engine.operations.flow import MakePlan
from turnback.storage.notices import Kind
from turnback.storage.snapshots.state import State, is_folder
from turnback.storage.text.moves import Move
from turnback.storage.threads import reading
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.plan import Choice, Plan


async def with_whole_moves(
    workspace: Workspace, make: MakePlan, moves: Collection[Move], choice: Choice
) -> Plan:
    """The plan that `make` gives, less each of these moves of which it would undo only one path.

    That happens if the other path is unticked, is kept in a conflict, or cannot be written.
    """
    plan = await make(choice)
    written = {step.path: step.after for step in plan.steps}
    torn = await reading(lambda: [move for move in moves if _is_torn(workspace, written, move)])
    if plan.undecided or not torn:
        return plan
    paths = {path for move in torn for path in move}
    reasons = [n for n in plan.notices if n.kind.weight == "uncovered" and paths & {*n.paths}]
    rest = await make(replace(choice, skip=choice.skip | paths))
    stays = [Kind.MOVE_STAYS.about(move.target, source=move.source) for move in torn]
    return rest.telling(*stays, *(notice for notice in reasons if notice not in rest.notices))


def _is_torn(workspace: Workspace, written: Mapping[str, State | None], move: Move) -> bool:
    """Whether these writes touch a move, and yet do not take the file back to its old path."""
    source, target = move
    if source not in written:
        return target in written
    left = written[target] if target in written else workspace.observe(target, keep=False)
    return not _is_file(written[source]) or _is_file(left)


def _is_file(state: State | None) -> bool:
    return state is not None and not is_folder(state)
