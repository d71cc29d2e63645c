"""One round of upkeep: decide what stays, pack it, and delete the rest.

The slow part, finding and packing what is needed, holds up no one. Only the deleting takes the
lock that snapshots and operations share, and it first catches up with what they did meanwhile.
"""

import math
import time
from contextlib import suppress
from pathlib import Path

from turnback.storage.capture.stat_cache import IGNORED_CACHE, STAT_CACHE, StatCache
from turnback.storage.errors import Failure, explain
from turnback.storage.files import locked, write_private
from turnback.storage.snapshots import git_dir
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.pruned import note_pruned
from turnback.storage.snapshots.state import State
from turnback.storage.snapshots.trees import write_tree
from turnback.storage.strings import some
from turnback.storage.upkeep.budget import Budget, log_size
from turnback.storage.upkeep.packing import Inventory, disk_use
from turnback.storage.upkeep.records import Records
from turnback.storage.upkeep.reference_counts import ReferenceCounts

_IN_USE_FOR = 3600  # seconds that an open plan or comparison can count on what it stored


def store_size(data: Path) -> int:
    """What counts against the budget."""
    return disk_use(ObjectStore(data).git_dir) + disk_use(data / "turns")


class Round:
    """Making one decides what stays. It changes nothing until it is carried out."""

    def __init__(self, store: ObjectStore, oldest: float, budget: float, *, unasked: bool) -> None:
        self.store, self.data = store, store.git_dir.parent
        self.thorough = not unasked or budget < math.inf
        self.pins = git_dir.pins(store.git_dir)
        self.inventory = inventory = Inventory(store)
        self.records = records = Records(self.data)
        self.held = held = ReferenceCounts(store, inventory.sizes)
        # Some ids are the project's own commits. A worktree's snapshot must be there.
        held.hold({*filter(store.has, records.lasting), *records.saved_worktrees})
        self.problems = records.problems
        if lost := held.lost & (held.trees | records.saved_worktrees):
            self.problems.append(_lost_objects(store, lost))
        self.problems += [f"The pack {path} is damaged." for path in store.packs.unreadable]
        archived: set[str] = set()
        may_prune = budget < math.inf or any(t.time < oldest for t in records.turns.values())
        try:
            archived = records.archived() if may_prune else archived
        except Failure as error:
            self.problems.append(str(error))
        needs_unknown = bool(self.problems)
        self.choice = choice = Budget(held, records.turns.values(), archived)
        unclaimed = [name for name in inventory.sizes if name not in held]
        if needs_unknown:
            self.problems.append("Nothing is pruned until that is repaired or moved aside.")
        else:
            choice.drop_older_than(oldest)
            logs = sum(map(log_size, records.turns.values()))
            waiting = disk_use(store.git_dir / git_dir.PINS)
            choice.fit_into(budget, max(store_size(self.data) - inventory.size - logs - waiting, 0))
        damaged = [turn.log for turn in choice.kept if turn.damaged]
        self.problems += [f"The turn log {log} is damaged." for log in damaged]
        if needs_unknown or damaged or held.lost:
            held.hold(unclaimed)  # what is damaged may have referred to any of these
        self.in_use = self._hold_what_is_in_use(oldest, budget, unasked)
        self.reasons = {turn.log.stem: reason for turn, reason in choice.dropped.items()}

    def _hold_what_is_in_use(self, oldest: float, budget: float, unasked: bool) -> set[str]:
        """What no record names: a plan that is being shown, and each workspace's last snapshot."""
        named = self.records.lasting.union(*(turn.objects for turn in self.records.turns.values()))
        for cache in self._stat_caches():
            with suppress(FileNotFoundError):
                tree, is_recent = StatCache.load(cache).tree, cache.stat().st_mtime >= oldest
                if budget == math.inf and is_recent and tree not in named and self.store.has(tree):
                    self.held.hold([tree])
        since = (time.time() - _IN_USE_FOR) * 1e9 if unasked else math.inf
        recent = {name for name, used in self.pins.items() if used > since} - named
        self.held.hold(in_use := set(filter(self.store.has, recent)))
        return in_use

    def unused(self) -> set[str]:
        return self.inventory.sizes.keys() - self.held.counts.keys()

    def would_free(self) -> int:
        logs = sum(map(log_size, self.choice.dropped))
        return logs + sum(self.inventory.sizes[name] for name in self.unused())

    def check_packed_objects(self) -> None:
        """Loose ones are checked anyway, as they are packed."""
        packed = self.held.counts.keys() - self.inventory.loose.keys()
        self.inventory.unsound |= {name for name in packed if not self.store.is_sound(name)}

    def carry_out(self) -> "Round":
        try:
            self.inventory.repack(self.held, thorough=self.thorough)
        except (Failure, OSError) as error:  # pruning still works, and a full disk needs it most
            self.problems.append(f"The store could not be packed: {explain(error)}")
        if lost := self.held.lost | self.inventory.unsound:
            self.problems.append(_lost_objects(self.store, lost))
        stale = [cache for cache in self._stat_caches() if lost and self._relies_on(cache, lost)]
        with locked(self.data / "gc.lock"):
            pins = self._catch_up()
            # What refers to an object goes before the object, so a kill leaves nothing dangling.
            for name in self.reasons:
                (self.data / "turns" / f"{name}.jsonl").unlink(missing_ok=True)
            for cache in self._stat_caches():
                if cache in stale or StatCache.load(cache).tree not in self.held:
                    cache.unlink(missing_ok=True)
            for cache in self.data.glob(f"workspaces/*/{IGNORED_CACHE}"):
                cache.unlink()
            with suppress(OSError):
                note_pruned(self.data, self.reasons)
            try:
                self._write_refs(pins)
            except OSError:  # no room even for the refs, so make some
                self.inventory.sweep(self.held)
                self._write_refs(pins)
            else:
                self.inventory.sweep(self.held)
        return self

    def _catch_up(self) -> set[str]:
        """Hold what has come to be needed since the round began. Returns the pins it has seen."""
        records, turns = self.records, dict(self.records.turns)
        lasting = set(records.lasting)
        records.refresh()
        self.held.hold(filter(self.store.has, records.lasting - lasting))
        for log, turn in records.turns.items():
            if turn != turns.get(log):
                self.held.hold(turn.objects)
                self.reasons.pop(log.stem, None)
        pins = git_dir.pins(self.store.git_dir)
        used = {name for name in pins if pins[name] != self.pins.get(name) and self.store.has(name)}
        self.held.hold(used)
        self.in_use |= used
        return set(pins)

    def _write_refs(self, pins: set[str]) -> None:
        """One tree lists all that is held, and one ref to it takes the place of the pins."""
        store, folder = self.store, self.store.git_dir
        roots = (+self.held.roots).keys() - self.held.lost
        listing = {
            f"{number:x}": State("folder", 0, name)
            if name in self.held.trees
            else State("file", 0o644, name)
            for number, name in enumerate(sorted(roots))
        }
        with store.without_pins():
            kept = write_tree(store, listing)
        self.held.counts.setdefault(kept, 1)
        self.held.paths.setdefault(kept, b"")
        store.make_durable([kept])
        write_private(folder / git_dir.KEPT, f"{kept}\n".encode())
        (folder / "packed-refs").unlink(missing_ok=True)  # older refs, which `git gc` gathered
        for name in pins - self.in_use:
            (folder / git_dir.PINS / name).unlink(missing_ok=True)
        with suppress(OSError):  # an emptied folder keeps its size
            (folder / git_dir.PINS).rmdir()
        git_dir.write_config(folder, precious=False)

    def _stat_caches(self) -> list[Path]:
        return list(self.data.glob(f"workspaces/*/{STAT_CACHE}"))

    def _relies_on(self, cache: Path, lost: set[str]) -> bool:
        """Without its stat cache, the next snapshot reads every file and so mends the objects."""
        parts = ReferenceCounts(self.store, self.inventory.sizes)
        parts.hold([StatCache.load(cache).tree])
        return not lost.isdisjoint(parts.counts)


def _lost_objects(store: ObjectStore, names: set[str]) -> str:
    return f"Missing or damaged in {store.git_dir}: {some(sorted(name[:12] for name in names))}."
