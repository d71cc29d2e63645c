"""What the turns of a workspace did to one path."""

from typing import NamedTuple

from turnback.engine.files.branch_files import OwnedTurn
from turnback.engine.files.records.from_snapshots import SnapshotRecord
from turnback.engine.files.records.record import Authored
from turnback.engine.files.versions.texts import VersionStore
from turnback.storage.snapshots.one_path import OnePath
from turnback.storage.snapshots.state import Change
from turnback.storage.snapshots.trees import Trees
from turnback.storage.text.moves import find_moves

_MOST_COMPARED = 200  # deleted files that a new one is compared with, line by line


class TurnEdit(NamedTuple):
    by: OwnedTurn
    made: Authored
    moved_from: Change | None = None  # the deletion, in the same turn, of what this file was


def edits_by(
    store: VersionStore, owned: OwnedTurn, trees: OnePath, path: str
) -> list[TurnEdit] | None:
    """None if the turn edited the file, and nothing tells how."""
    runs, is_inexact = owned.mapper.by_path.runs(owned.turn, path), False
    if runs is None:
        record = owned.record(trees)
        if isinstance(record, SnapshotRecord) and record.root != owned.mapper.workspace.root:
            record = owned.record(Trees(store))  # the path had another name there
        runs = [run for run in record.authored if run.change.path == path]
        is_inexact = path in record.inexact
    explained = (run for run in runs if run.is_own or run.author == "git")
    exact = [run for run in explained if run.change.is_recorded]
    if is_inexact and not exact:
        return None
    return [TurnEdit(owned, run, _moved_from(store, owned, run.change)) for run in exact]


def _moved_from(store: VersionStore, owned: OwnedTurn, made: Change) -> Change | None:
    """The deletion, in the same turn, of the file that a new one is a move of."""
    if made.before or not made.after or made.after.kind != "file":
        return None
    changes = owned.mapper.record(owned.turn).own  # read once for all the files that it moved
    gone = {c.path: c for c in changes if c.before and not c.after and c.path != made.path}
    source = find_moves(store, [*gone.values(), made], _MOST_COMPARED).get(made.path)
    return gone[source] if source else None
