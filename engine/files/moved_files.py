"""A diff's moved files, each as one entry."""

from collections.abc import Sequence

from turnback.engine.files.diff import FileDiff
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.state import Change, is_folder
from turnback.storage.text.moves import find_moves


def with_moves(store: ObjectStore, diffs: Sequence[FileDiff]) -> list[FileDiff]:
    """Joins each deletion and addition in a diff that are one move, under the file's new path.

    What the agent did is never joined with what somebody else did.
    """
    agents = _joined(store, [diff for diff in diffs if diff.by_agent])
    others = _joined(store, [diff for diff in diffs if not diff.by_agent])
    entries = ((agents if diff.by_agent else others).get(diff.change, diff) for diff in diffs)
    return [entry for entry in entries if entry]


def _joined(store: ObjectStore, diffs: Sequence[FileDiff]) -> dict[Change, FileDiff | None]:
    """Finds the moves among some diffs, and says what replaces each half, by that half's change.

    The addition becomes the whole move, and the deletion None. If only one of the two paths has
    been undone, the halves stay apart.
    """
    by_path = {diff.path: diff for diff in diffs}
    entries: dict[Change, FileDiff | None] = {}
    for target, source in find_moves(store, (diff.change for diff in by_path.values())).items():
        deleted, added = by_path[source], by_path[target]
        is_back = _has_file(deleted)
        if is_back != _has_file(added):
            entries[deleted.change] = None
            entries[added.change] = added._replace(
                change=added.change._replace(before=deleted.change.before),
                rest=deleted.rest if is_back else added.rest,
                moved_from=source,
                is_moved_back=is_back,
            )
    return entries


def _has_file(diff: FileDiff) -> bool:
    """Whether a diff's path has a file, once whatever was undone of the change is counted."""
    return diff.rest is not None and not is_folder(diff.rest)
