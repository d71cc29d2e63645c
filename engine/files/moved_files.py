"""A diff's moved files, each as one entry."""

from collections.abc import Sequence

from turnback.engine.files.diff import FileDiff
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.state import Change, is_folder
from turnback.storage.text.moves import find_moves


def with_moves(store: ObjectStore, diffs: Sequence[FileDiff]) -> list[FileDiff]:
    """The same diffs, with each deletion and addition that are one move joined under the new path.

    What the agent did is never joined with what somebody else did.
    """
    agents = _joined(store, [diff for diff in diffs if diff.by_agent])
    others = _joined(store, [diff for diff in diffs if not diff.by_agent])
    entries = ((agents if diff.by_agent else others).get(diff.change, diff) for diff in diffs)
    return [entry for entry in entries if entry]


def _joined(store: ObjectStore, diffs: Sequence[FileDiff]) -> dict[Change, FileDiff | None]:
    """What takes the place of each half of a move, by that half's change."""
    by_path = {diff.path: diff for diff in diffs}
    entries: dict[Change, FileDiff | None] = {}
    for target, source in find_moves(store, (diff.change for diff in by_path.values())).items():
        gone, come = by_path[source], by_path[target]
        is_back = _has_file(gone)
        if is_back != _has_file(come):  # else only one of its paths was undone
            entries[gone.change] = None
            entries[come.change] = come._replace(
                change=come.change._replace(before=gone.change.before),
                rest=gone.rest if is_back else come.rest,
                moved_from=source,
                is_moved_back=is_back,
            )
    return entries


def _has_file(diff: FileDiff) -> bool:
    return diff.rest is not None and not is_folder(diff.rest)
