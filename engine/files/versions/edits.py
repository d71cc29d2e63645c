"""What the turns of a workspace did to one path."""

from typing import NamedTuple

from turnback.engine.files.branch_files import OwnedTurn
from turnback.engine.files.records.from_snapshots import SnapshotRecord
from turnback.engine.files.records.record import Authored, TurnRecord
from turnback.engine.files.versions.texts import VersionStore
from turnback.storage.snapshots.one_path import OnePath
from turnback.storage.snapshots.state import Change
from turnback.storage.snapshots.trees import Trees
from turnback.storage.text.moves import find_moves

_MOST_COMPARED = 200  # deleted files that a new one is compared with, line by line


class TurnEdit(NamedTuple):
    """One recorded change that a turn made to one file."""

    by: OwnedTurn
    made: Authored
    moved_from: Change | None = None  # the deletion, in the same turn, of what this file was


def edits_by(
    store: VersionStore, owned: OwnedTurn, trees: OnePath, path: str
) -> list[TurnEdit] | None:
    """Returns the recorded changes to a file by one turn, or by git during that turn, for blame.

    The index answers if it can, which saves reading the turn's record. None means that the turn
    edited the file, and nothing tells how.
    """
    runs = owned.files.by_path.runs(owned.turn, path)
    is_inexact = False
    if runs is None:
        record = _record_for_path(store, owned, trees)
        runs = [run for run in record.authored if run.change.path == path]
        is_inexact = path in record.inexact
    exact = [run for run in runs if _is_exact_edit(run)]
    if is_inexact and not exact:
        return None
    return [TurnEdit(owned, run, _moved_from(store, owned, run.change)) for run in exact]


def _record_for_path(store: VersionStore, owned: OwnedTurn, trees: OnePath) -> TurnRecord:
    """Reads a turn's record through `trees`, which is quick because it looks at one path only.

    If the turn ran under another root, the path had another name there, so whole trees are read.
    """
    record = owned.record(trees)
    if isinstance(record, SnapshotRecord) and record.root != owned.files.workspace.root:
        return owned.record(Trees(store))
    return record


def _is_exact_edit(run: Authored) -> bool:
    """Whether a change is the turn's own or git's, and both of its sides were recorded."""
    return (run.is_own or run.author == "git") and run.change.is_recorded


def _moved_from(store: VersionStore, owned: OwnedTurn, change: Change) -> Change | None:
    """Finds the deletion, in the same turn, that makes a newly created file a move.

    Blame then follows the file's lines back to the old path. None if `change` is no such move.
    """
    if change.before or not change.after or change.after.kind != "file":
        return None
    changes = owned.files.record(owned.turn).own  # read once for all the files that it moved
    gone = {c.path: c for c in changes if c.before and not c.after and c.path != change.path}
    source = find_moves(store, [*gone.values(), change], _MOST_COMPARED).get(change.path)
    return gone[source] if source else None
