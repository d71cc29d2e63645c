"""When `u` may not do what the person has in mind, so that the app shows the plan first.

A command names its session, and has no such doubts.
"""

from turnback.engine.files.branch_files import BranchFiles, open_files
from turnback.engine.files.records.path_mapper import branches_in
from turnback.engine.operations.committed_lines import committed_since
from turnback.engine.operations.undo import plan_rewind, plan_undo
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.notices import Kind, Notice
from turnback.storage.snapshots.state import Change
from turnback.storage.threads import reading
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.plan import Choice, Plan


async def plan_undo_by_key(
    catalog: Catalog, branch: Branch, selected_at: float, choice: Choice
) -> Plan:
    """Plan an undo for a key press, with extra doubts in case it is not what the person means.

    The lines may have been committed since, or another session may have changed files since
    `selected_at`, when the person last moved the selection.
    """
    plan, files = await plan_undo(catalog, branch, choice), await open_files(catalog, branch)
    committed = await reading(_committed_by_others, files, plan)
    return plan.with_notices(*committed, *await _newer_work(files, selected_at))


async def plan_undo_of_turn(catalog: Catalog, branch: Branch, number: int, choice: Choice) -> Plan:
    """Plan to take out the one turn that the person pointed at. Later turns keep their changes."""
    plan = await plan_rewind(catalog, branch, number, choice, until=number)
    files = await open_files(catalog, branch)
    return plan.with_notices(*await reading(_committed_by_others, files, plan))


def _committed_by_others(files: BranchFiles, plan: Plan) -> list[Notice]:
    """A doubt if someone else has committed lines that a plan would take out of the files.

    A commit of the session's own does not count, since that is a git row of the plan already.
    """
    keys, turns = {mark.turn for mark in plan.marks}, files.history.turns
    undone = next((turn for turn in turns if turn.key in keys), None)
    if undone is None:
        return []
    own = {commit for turn in turns[undone.number - 1 :] for commit in files.record(turn).git.made}
    made = [Change(step.path, step.after, step.before) for step in plan.steps]
    paths = committed_since(files.workspace, undone.started, made, own)
    return [Kind.COMMITTED_SINCE.about(*paths, turn=undone.number)] if paths else []


async def _newer_work(files: BranchFiles, selected_at: float) -> list[Notice]:
    """A doubt for each other session that has changed files since this one was selected.

    The person may have seen that change, and mean to undo it instead.
    """
    catalog, ours = files.catalog, {turn.key for turn in files.history.turns}
    active = await reading(branches_in, catalog, files.workspace, selected_at)
    doubts = []
    for other in (branch for branch in active if branch.id != files.branch.id):
        theirs = await open_files(catalog, other)
        if await reading(_has_changed_files, theirs, selected_at, ours):
            doubts.append(
                Kind.OTHER_SESSION_SINCE.about(other=other.title, ours=files.branch.title)
            )
    return doubts


def _has_changed_files(files: BranchFiles, since: float, shared: set[str]) -> bool:
    """Whether a session's agent has changed a file since that time, in a turn not in `shared`."""
    own = (turn for turn in files.history.own if turn.key not in shared)
    recent = (files.record(turn) for turn in own if turn.ended >= since or turn.status != "done")
    return any(run.is_own and run.time >= since for record in recent for run in record.authored)
