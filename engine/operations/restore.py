"""A plan that gives one file the bytes of one of its versions."""

from turnback.engine.files.branch_files import OwnedTurn
from turnback.engine.files.ledger.replay_turns import Rewrite
from turnback.engine.files.records.path_mapper import workspace_of
from turnback.engine.files.versions.version import Version
from turnback.engine.operations.doubts import present_doubts
from turnback.engine.operations.pick_hunks import picked
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.require_directory import require_directory
from turnback.storage.errors import Refusal
from turnback.storage.snapshots.state import Change, is_folder, unknown_reason
from turnback.storage.threads import reading
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.journal import Journal
from turnback.storage.workspace.plan import NO_CHOICE, Choice, Plan
from turnback.storage.workspace.planner import Planner


async def plan_restore(
    catalog: Catalog, branch: Branch, path: str, version: Version, choice: Choice = NO_CHOICE
) -> Plan:
    """Plan to give one file in the branch's workspace the bytes of one of its earlier versions.

    Unlike an undo, it replaces the file whole, and marks no turn as taken out.
    """
    require_directory(branch)
    return await reading(_plan, catalog, branch, path, version, choice)


def _plan(catalog: Catalog, branch: Branch, path: str, version: Version, choice: Choice) -> Plan:
    """Plan to replace a file by one of its versions, less any hunks that the person skips.

    Refuses if either side is a folder, or if that version's bytes were not saved.
    """
    workspace, wanted = workspace_of(catalog, branch), version.state
    now = workspace.observe(path)
    if is_folder(now):
        raise Refusal(f"{path} is a folder now. Move it aside to bring the file back.")
    if is_folder(wanted):
        raise Refusal(f"{path} was a folder then. Choose a version in which it is a file.")
    if wanted and (unknown_reason(wanted) or not workspace.store.has(wanted.blob)):
        raise Refusal(f"That version of {path} is not saved, so it cannot come back.")
    planner = Planner(workspace, choice, Journal(workspace))
    change = planner.pickable[path] = Change(path, now, wanted)
    for rewrite in picked(workspace.store, {path: Rewrite(change)}, (), choice.skip_hunks).values():
        planner.add(rewrite.change)
    planner.notices += present_doubts(catalog, workspace)
    return planner.finish("restore", f"rewind {path} {_as_of(version, branch)}", [branch.id])


def _as_of(version: Version, branch: Branch) -> str:
    """The end of a restore's title, which names the version, as in "to turn 3"."""
    if not isinstance(cause := version.cause, OwnedTurn):
        return "to an earlier version"
    whose = "" if cause.branch.id == branch.id else f" of {cause.branch.id[:8]}"
    return f"to turn {cause.turn.number}{whose}"
