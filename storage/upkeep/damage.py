"""Finding damage in what turnback stores. It reads everything and changes nothing."""

from pathlib import Path

from turnback.storage.claude.inherited import damaged_inheritance
from turnback.storage.conversations import damaged_conversations
from turnback.storage.errors import Failure, explain
from turnback.storage.moved_paths import load_moves
from turnback.storage.snapshots import git_dir
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.upkeep.packing import Inventory
from turnback.storage.upkeep.records import Records
from turnback.storage.upkeep.reference_counts import ReferenceCounts


def find_damage(data: Path) -> list[str]:
    """Check all that the data folder stores, and return a sentence for each damaged thing."""
    store, records = ObjectStore(data), Records(data)
    found = _damaged_records(records) + _unreadable_formats(store, data)
    sizes = Inventory(store).sizes
    found += [f"The pack {path} is damaged." for path in store.packs.unreadable]
    if lost := _lost_objects(store, sizes, records):
        found += [f"The object {store.path_of(name)} is missing or damaged." for name in lost]
        found.insert(
            0,
            "Run `turnback gc`. The next snapshot then repairs each saved file that is still in "
            "your project.",
        )
    return found


def _damaged_records(records: Records) -> list[str]:
    """A sentence for each damaged turn log, journal entry, or record of a fork or a session."""
    found = records.problems
    for log, turn in records.turns.items():
        if turn.damaged:
            found.append(f"The turn log {log} is damaged.")
    for path in (*damaged_conversations(records.data), *damaged_inheritance(records.data)):
        found.append(f"{path} is damaged. Delete it; turnback works without it.")
    return found


def _unreadable_formats(store: ObjectStore, data: Path) -> list[str]:
    """The errors in reading the list of moved projects and the store's format, as sentences."""
    found = []
    for check in (lambda: load_moves(data), lambda: git_dir.read_format(store.git_dir)):
        try:
            check()
        except (Failure, OSError) as error:
            found.append(explain(error))
    return found


def _lost_objects(store: ObjectStore, sizes: dict[str, int], records: Records) -> list[str]:
    """The ids of the objects that records need and that are missing or damaged."""
    needed = ReferenceCounts(store, sizes)
    needed.hold(records.required)
    lost = sorted(name for name in needed.counts if not store.is_sound(name))
    if not lost:
        return []
    # Upkeep may have pruned some while they were being read.
    still_needed = ReferenceCounts(store, sizes)
    still_needed.hold(Records(records.data).required)
    return [name for name in lost if name in still_needed]
