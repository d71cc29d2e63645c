"""The plan that takes out one step, and keeps all that was done before and after it."""

from collections import defaultdict
from itertools import pairwise

from msgspec.structs import replace

from turnback.engine.files.branch_files import BranchFiles, open_files
from turnback.engine.files.shifts import Move
from turnback.engine.files.steps import require_step, steps_of
from turnback.engine.files.trail import changes_between, trail_of
from turnback.engine.operations.safety import git_findings, overlap_doubts, present_doubts
from turnback.engine.operations.taking_out import take_out
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.directory import require_directory
from turnback.engine.sessions.history import NumberedTurn
from turnback.storage.notices import Kind
from turnback.storage.snapshots.carry import carry
from turnback.storage.snapshots.state import Change
from turnback.storage.threads import reading
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.plan import NO_CHOICE, Choice, Plan
from turnback.storage.workspace.planner import Planner


async def plan_without_step(
    catalog: Catalog, branch: Branch, number: int, step: int, choice: Choice = NO_CHOICE
) -> Plan:
    """Whatever changed the step's own lines later, be it the next step, is met as a conflict."""
    require_directory(branch)
    files = await open_files(catalog, branch)
    turn, reader = files.history.turn(number), files.reader
    planner = Planner(files.workspace, choice, reader.journal)

    def build() -> None:
        made = _changes_of(files, turn, step)
        _take_out(planner, files, turn, made)
        # Snapshots say which paths a gap is about. Without them, any gap may be this step's.
        delta = files.delta(turn)
        planner.notices += [
            notice
            for notice in delta.notices
            if delta.coverage != "workspace" or not notice.paths or made.keys() & notice.paths
        ]
        if not planner.marks and (made or not planner.notices):
            planner.notices.append(Kind.STEP_IS_OUT.about(step=step, turn=number))
        planner.notices += git_findings(reader, turn)
        planner.notices += present_doubts(catalog, files.workspace)

    await reading(build)
    ran_here = [turn] if reader.ran_here(turn) else []
    planner.notices += await overlap_doubts(catalog, files.workspace, files.history, ran_here)
    title = f"take out step {step} of turn {number}"
    return replace(await reading(planner.finish, "rewind", title, [branch.id]), picked=True)


def _take_out(
    planner: Planner, files: BranchFiles, turn: NumberedTurn, made: dict[str, list[Change]]
) -> None:
    moves = []
    for path, whole in files.changes(turn).items():
        have = files.reader.journal.undone.rest(files.store, turn.key, whole)
        if path not in made or have == whole.before:
            continue
        want, is_written_over = have, False
        for change in reversed(made[path]):
            want, met = carry(files.store, want, change.after, change.before)
            is_written_over |= met
        move = Move(turn, whole, have, want)
        if is_written_over:  # `want` has lost a later step's lines, so the merge must see both
            planner.marks.append(move.mark)
            for change in reversed(made[path]):
                planner.add(change.inverted())
        elif have != want:
            moves.append(move)
    take_out(planner, files, [turn], moves)


def _changes_of(files: BranchFiles, turn: NumberedTurn, step: int) -> dict[str, list[Change]]:
    """By path, oldest first. Unlike `steps_of`, the trail tells apart calls that ran together."""
    steps, trail = steps_of(files, turn), trail_of(files, turn)
    require_step(steps, turn, step)
    own, others = defaultdict[str, list[Change]](list), set[str]()
    for earlier, point in pairwise(trail):
        if earlier.tree and point.tree:
            for change in changes_between(earlier.tree, point.tree):
                if any(number == step for number, _ in point.calls):
                    own[change.path].append(change)
                else:
                    others.add(change.path)
    # The trail has only what snapshots hold: no ignored file, and nothing of a checkpoint.
    beyond = {p: [change] for p, change in steps[step - 1].changes.items() if p not in others}
    return beyond | own
