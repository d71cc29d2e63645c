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
    """A sentence for each damaged thing, which names it by its path."""
    store, records = ObjectStore(data), Records(data)
    found = records.problems
    found += [f"The turn log {log} is damaged." for log, t in records.turns.items() if t.damaged]
    for path in (*damaged_conversations(data), *damaged_inheritance(data)):
        found.append(f"{path} is damaged. Delete it, and turnback does without.")
    for check in (lambda: load_moves(data), lambda: git_dir.read_format(store.git_dir)):
        try:
            check()
        except (Failure, OSError) as error:
            found.append(explain(error))
    held = ReferenceCounts(store, Inventory(store).sizes)
    found += [f"The pack {path} is damaged." for path in store.packs.unreadable]
    held.hold(records.required)
    lost = sorted(name for name in held.counts if not store.is_sound(name))
    # Upkeep may have pruned some while they were being read.
    if lost:
        held = ReferenceCounts(store, held.sizes)
        held.hold(Records(data).required)
    if lost := [name for name in lost if name in held]:
        found += [f"The object {store.path_of(name)} is missing or damaged." for name in lost]
        found.insert(0, "After `turnback gc`, the next snapshot mends objects whose files remain.")
    return found
