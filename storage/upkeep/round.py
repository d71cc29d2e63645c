"""One round of upkeep: decide what stays, pack it, and delete the rest.

The slow part, finding and packing what is needed, holds up no one. Only the deleting takes the
lock that snapshots and operations share, and it first catches up with what they did meanwhile.
"""

import math
import time
from contextlib import suppress
from functools import cached_property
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
    """The bytes that count against `keep_mb`: the snapshot store and the turn logs."""
    return disk_use(ObjectStore(data).git_dir) + disk_use(data / "turns")


class Round:
    """One pass of upkeep. Making it decides what stays, and only `carry_out` changes anything."""

    def __init__(self, store: ObjectStore, oldest: float, budget: float, *, unasked: bool) -> None:
        """Decide which turns and objects stay, given the oldest time and the bytes to keep."""
        self.store, self.data = store, store.git_dir.parent
        self.thorough = not unasked or budget < math.inf
        self.pins = git_dir.pins(store.git_dir)
        self.inventory = Inventory(store)
        self.records = Records(self.data)
        self.held = ReferenceCounts(store, self.inventory.sizes)
        # Some ids are the project's own commits. A worktree's snapshot must be there.
        self.held.hold({*filter(store.has, self.records.lasting), *self.records.saved_worktrees})
        self.problems = self._damage_to_what_lasts()
        archived = self._archived_prompts(oldest, budget)
        self.choice = Budget(self.held, self.records.turns.values(), archived)
        self._choose_turns(oldest, budget)
        if budget == math.inf:
            self._hold_last_snapshots(oldest)
        self.in_use = self._hold_recent_pins() if unasked else set()
        self.reasons = {turn.log.stem: reason for turn, reason in self.choice.dropped.items()}

    def _damage_to_what_lasts(self) -> list[str]:
        """A sentence for each damaged record, tree or pack that hides which objects are needed."""
        problems = self.records.problems
        if lost := self.held.lost & (self.held.trees | self.records.saved_worktrees):
            problems.append(_lost_objects(self.store, lost))
        return problems + [f"The pack {path} is damaged." for path in self.store.packs.unreadable]

    def _archived_prompts(self, oldest: float, budget: float) -> set[str]:
        """The prompt ids of archived sessions. Reading them is slow, so only if a turn may go."""
        has_old_turns = any(turn.time < oldest for turn in self.records.turns.values())
        if budget == math.inf and not has_old_turns:
            return set()
        try:
            return self.records.archived()
        except Failure as error:
            self.problems.append(str(error))
            return set()

    def _choose_turns(self, oldest: float, budget: float) -> None:
        """Choose the turns to prune, unless damage makes it unknown what is needed.

        While anything is damaged, the objects that no record names stay as well.
        """
        needs_are_unknown = bool(self.problems)
        unclaimed = [name for name in self.inventory.sizes if name not in self.held]
        if needs_are_unknown:
            self.problems.append("Nothing is pruned until that is repaired or moved aside.")
        else:
            self.choice.drop_older_than(oldest)
            self.choice.fit_into(budget, self._overhead())
        damaged = [turn.log for turn in self.choice.kept if turn.damaged]
        self.problems += [f"The turn log {log} is damaged." for log in damaged]
        if needs_are_unknown or damaged or self.held.lost:
            self.held.hold(unclaimed)  # what is damaged may have referred to any of these

    def _overhead(self) -> int:
        """The bytes that the store takes besides objects, turn logs and the pins that will go."""
        logs = sum(map(log_size, self.records.turns.values()))
        pins = disk_use(self.store.git_dir / git_dir.PINS)
        return max(store_size(self.data) - self.inventory.size - logs - pins, 0)

    @cached_property
    def _named_by_records(self) -> set[str]:
        """The objects that any record names, even a turn that is to be pruned."""
        return self.records.lasting.union(*(turn.objects for turn in self.records.turns.values()))

    def _hold_last_snapshots(self, oldest: float) -> None:
        """Keep each workspace's last snapshot that no record names, since the next builds on it."""
        for cache in self._stat_caches():
            with suppress(FileNotFoundError):
                tree, is_recent = StatCache.load(cache).tree, cache.stat().st_mtime >= oldest
                if is_recent and tree not in self._named_by_records and self.store.has(tree):
                    self.held.hold([tree])

    def _hold_recent_pins(self) -> set[str]:
        """Keep and return what was stored lately and no record names: a plan may be showing it."""
        since = (time.time() - _IN_USE_FOR) * 1e9
        recent = {name for name, used in self.pins.items() if used > since} - self._named_by_records
        in_use = set(filter(self.store.has, recent))
        self.held.hold(in_use)
        return in_use

    def unused(self) -> set[str]:
        """The ids of the stored objects that nothing needs, and that this round deletes."""
        return self.inventory.sizes.keys() - self.held.counts.keys()

    def would_free(self) -> int:
        """The bytes of turn logs and objects that carrying out this round would delete."""
        logs = sum(map(log_size, self.choice.dropped))
        return logs + sum(self.inventory.sizes[name] for name in self.unused())

    def check_packed_objects(self) -> None:
        """Look for damage in every needed packed object. Loose ones are checked when packed."""
        self.inventory.note_unsound(self.held.counts.keys() - self.inventory.loose.keys())

    def carry_out(self) -> "Round":
        """Pack what stays, and then delete the rest while no snapshot or operation runs."""
        try:
            self.inventory.repack(self.held, thorough=self.thorough)
        except (Failure, OSError) as error:  # pruning still works, and a full disk needs it most
            self.problems.append(f"The store could not be packed: {explain(error)}")
        stale: list[Path] = []
        if lost := self.held.lost | self.inventory.unsound:
            self.problems.append(_lost_objects(self.store, lost))
            stale = [cache for cache in self._stat_caches() if self._relies_on(cache, lost)]
        with locked(self.data / "gc.lock"):
            pins = self._catch_up()
            # What refers to an object goes before the object, so a kill leaves nothing dangling.
            self._delete_logs_and_caches(stale)
            try:
                self._write_refs(pins)
            except OSError:  # no room even for the refs, so make some
                self.inventory.sweep(self.held)
                self._write_refs(pins)
            else:
                self.inventory.sweep(self.held)
        return self

    def _delete_logs_and_caches(self, stale: list[Path]) -> None:
        """Delete the pruned turns' logs, and each cache that may name a deleted or lost object."""
        for name in self.reasons:
            (self.data / "turns" / f"{name}.jsonl").unlink(missing_ok=True)
        for cache in self._stat_caches():
            if cache in stale or StatCache.load(cache).tree not in self.held:
                cache.unlink(missing_ok=True)
        for cache in self.data.glob(f"workspaces/*/{IGNORED_CACHE}"):
            cache.unlink()
        with suppress(OSError):
            note_pruned(self.data, self.reasons)

    def _catch_up(self) -> set[str]:
        """Keep what hooks and operations have stored since the round began. Returns all pins now.

        A turn whose log has grown meanwhile is not pruned after all.
        """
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
        """Replace the pins by one ref, to a tree of all that stays, so that `git gc` keeps it."""
        store, folder = self.store, self.store.git_dir
        with store.without_pins():
            kept = write_tree(store, self._listing_of_roots())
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

    def _listing_of_roots(self) -> dict[str, State]:
        """The held snapshots and single files as the entries of one folder, named by number."""
        roots = {name for name, holds in self.held.roots.items() if holds > 0} - self.held.lost
        listing = {}
        for number, name in enumerate(sorted(roots)):
            if name in self.held.trees:
                listing[f"{number:x}"] = State("folder", 0, name)
            else:
                listing[f"{number:x}"] = State("file", 0o644, name)
        return listing

    def _stat_caches(self) -> list[Path]:
        """The file in which each workspace remembers its last snapshot."""
        return list(self.data.glob(f"workspaces/*/{STAT_CACHE}"))

    def _relies_on(self, cache: Path, lost: set[str]) -> bool:
        """Whether the snapshot that a stat cache remembers has any of the lost objects.

        Such a cache is deleted, so that the next snapshot reads every file and mends them.
        """
        parts = ReferenceCounts(self.store, self.inventory.sizes)
        parts.hold([StatCache.load(cache).tree])
        return not lost.isdisjoint(parts.counts)


def _lost_objects(store: ObjectStore, names: set[str]) -> str:
    """The sentence that names objects which are missing or damaged."""
    return f"Missing or damaged in {store.git_dir}: {some(sorted(name[:12] for name in names))}."
