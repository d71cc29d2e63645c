"""What differs between a review's base and the disk."""

import os

from turnback.engine.files.now import snapshot_now
from turnback.engine.files.records.path_mapper import PathMapper, branches_in
from turnback.engine.files.records.reading import read_record
from turnback.engine.files.records.record import TurnRecord
from turnback.engine.review.since_commit import Uncommitted, changes_since, file_on_disk
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.history import load_history
from turnback.storage.errors import BadRequest
from turnback.storage.git.commits import commit_named, commit_time
from turnback.storage.git.repository import git_folder, read_head
from turnback.storage.snapshots.scratch import Scratch
from turnback.storage.snapshots.state import Change, State, is_folder, same
from turnback.storage.snapshots.trees import Trees
from turnback.storage.text.moves import find_moves, with_moves_joined
from turnback.storage.threads import reading
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.review_notes import read_notes


async def uncommitted(
    catalog: Catalog, workspace: Workspace, store: Scratch, since: str = ""
) -> Uncommitted:
    """Finds the changes that a review shows: from HEAD, or the commit `since`, to the disk.

    Outside a repository, they start at the first turn since everything was last kept.
    """
    if git_folder(workspace.root):
        return await reading(_since_commit, workspace, store, since)
    if since:
        raise BadRequest(f"{workspace.root} is not a git repository, so it has no commit {since}.")
    records = await _records_since(catalog, workspace, "")
    return await reading(_since_turns, catalog, workspace, store, records)


async def ran_unrecorded_commands(catalog: Catalog, workspace: Workspace, base: str) -> bool:
    """Whether a turn since the commit `base` ran shell commands while snapshots were off.

    If so, a line that no turn is known to have written need not be the person's.
    """
    records = await _records_since(catalog, workspace, base)
    calls = (call for record in records if record.coverage != "workspace" for call in record.steps)
    return await reading(lambda: any(call.arguments.command for call in calls))


async def _records_since(catalog: Catalog, workspace: Workspace, base: str) -> list[TurnRecord]:
    """Reads the records of a workspace's turns since the commit `base`, oldest first.

    With no commit, they are those since everything was last kept.
    """
    if base:
        since: float = await reading(commit_time, workspace.root, base)
    else:
        since = (await reading(read_notes, workspace)).kept_until
    records: dict[str, TurnRecord] = {}
    for branch in await reading(branches_in, catalog, workspace, since):
        mapper, trees = PathMapper(catalog, branch), Trees(workspace.store)
        for turn in (await load_history(catalog, branch)).own:
            if turn.started > since:
                records[turn.key] = await reading(read_record, mapper, turn, trees)
    return sorted(records.values(), key=lambda record: record.turn.started)


def _since_commit(workspace: Workspace, store: Scratch, since: str) -> Uncommitted:
    """Finds the changes from the commit `since`, or else HEAD, to the disk. Refuses a bad name."""
    head = read_head(workspace.root).commit
    base = commit_named(workspace.root, since) if since else head
    if since and not base:
        raise BadRequest(f"There is no commit {since} in this repository.")
    return changes_since(workspace, store, base, head)


def _since_turns(
    catalog: Catalog, workspace: Workspace, store: Scratch, records: list[TurnRecord]
) -> Uncommitted:
    """Finds the changes from before these turns to the disk, for a review outside a repository."""
    before = _states_before(catalog, workspace, store, records)
    changes = []
    for path in sorted(path for path in before if not os.path.isabs(path)):
        old = None if is_folder(before[path]) else before[path]
        new = file_on_disk(workspace, store, path)
        if not same(old, new):
            changes.append(Change(path, old, new))
    sources = find_moves(store, changes)
    return Uncommitted("", with_moves_joined(changes, sources), sources)


def _states_before(
    catalog: Catalog, workspace: Workspace, store: Scratch, records: list[TurnRecord]
) -> dict[str, State | None]:
    """Returns what each path that changed since these turns began held before its first change.

    The first turn with a snapshot tells that of every path, so later turns need not be read.
    Outside a repository, that is the old side of the review.
    """
    before: dict[str, State | None] = {}
    for record in records:
        if start := record.start.snapshot:
            since = Trees(store).diff(start, snapshot_now(catalog, workspace))
            return {c.path: c.before for c in since if c.is_recorded and c.is_of_a_file} | before
        before = {path: change.before for path, change in record.changes.items()} | before
    return before
