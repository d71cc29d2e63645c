"""A plan takes a move back whole, or leaves it whole."""

from collections.abc import Collection, Mapping

from msgspec.structs import replace

from turnback.engine.operations.flow import MakePlan
from turnback.storage.notices import Kind, Notice
from turnback.storage.snapshots.state import State, is_folder
from turnback.storage.text.moves import Move
from turnback.storage.threads import reading
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.plan import Choice, Plan


async def with_whole_moves(
    workspace: Workspace, make: MakePlan, moves: Collection[Move], choice: Choice
) -> Plan:
    """Make a plan that takes each of these file moves back whole, or else leaves it alone.

    Half a move would lose or double the file. That could happen if one of its two paths is
    unticked, is kept in a conflict, or cannot be written.
    """
    plan = await make(choice)
    torn = await reading(_torn_moves, workspace, plan, moves)
    if plan.undecided or not torn:
        return plan
    paths = {path for move in torn for path in move}
    rest = await make(replace(choice, skip=choice.skip | paths))
    stays = [Kind.MOVE_STAYS.about(move.target, source=move.source) for move in torn]
    reasons = [notice for notice in _why_left_alone(plan, paths) if notice not in rest.notices]
    return rest.with_notices(*stays, *reasons)


def _torn_moves(workspace: Workspace, plan: Plan, moves: Collection[Move]) -> list[Move]:
    """The file moves of which a plan would undo only a half."""
    written = {step.path: step.after for step in plan.steps}
    return [move for move in moves if _is_torn(workspace, written, move)]


def _why_left_alone(plan: Plan, paths: set[str]) -> list[Notice]:
    """A plan's notices that say why it cannot write one of these paths."""
    return [n for n in plan.notices if n.kind.weight == "uncovered" and paths & {*n.paths}]


def _is_torn(workspace: Workspace, written: Mapping[str, State | None], move: Move) -> bool:
    """Whether a plan would undo only half of a file's move, and so lose or double the file.

    `written` has what the plan writes, by path. A move is undone whole if its old path gets a file,
    and its new path is left with none.
    """
    source, target = move
    if source not in written:
        return target in written
    left = written[target] if target in written else workspace.observe(target, keep=False)
    return not _is_file(written[source]) or _is_file(left)


def _is_file(state: State | None) -> bool:
    """Whether a path holds a file or a link, as one end of a move must."""
    return state is not None and not is_folder(state)
