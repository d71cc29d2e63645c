"""Upkeep: pack the store, and drop the snapshots that are too old or do not fit the budget."""

import math
import time
from pathlib import Path
from typing import NamedTuple

from turnback.storage.files import locked
from turnback.storage.snapshots import git_dir
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.pruned import PrunedFor
from turnback.storage.upkeep import schedule
from turnback.storage.upkeep.packing import mend_indexes
from turnback.storage.upkeep.round import Round, store_size

_REFILL = 1 / 10  # of the store: what may be added before upkeep is due again
_ROUNDS = 4  # a delta grows when its base goes, so one round may not free enough


class Pruned(NamedTuple):
    """What an upkeep removed and kept, or would."""

    turns: int
    objects: int
    freed_bytes: int
    kept_bytes: int
    turns_for_space: int = 0  # of `turns`, those that were young enough to stay
    problems: tuple[str, ...] = ()
    is_over_budget: bool = False


def prune(
    data: Path, keep_days: float, keep_mb: float, *, dry_run: bool = False, unasked: bool = False
) -> Pruned:
    """Pack the store, and drop the snapshots of turns that are too old or do not fit `keep_mb`.

    What the journal or a worktree refers to always stays. `unasked` is for upkeep that starts by
    itself, which raises BlockingIOError if another is running.
    """
    store, budget = ObjectStore(data), keep_mb * 10**6
    if not store.git_dir.exists() and not (data / "turns").exists():
        return Pruned(0, 0, 0, 0)
    with locked(data / "upkeep.lock", wait=not unasked):
        before, oldest = store_size(data), time.time() - keep_days * 86400
        if dry_run:
            git_dir.read_format(store.git_dir)
            planned = Round(store, oldest, budget, unasked=False)
            rounds, after = [planned], before - planned.would_free()
        else:
            rounds, after = _carry_out_rounds(store, oldest, budget, unasked=unasked)
            room = budget - after if after < budget else math.inf
            schedule.postpone(data, min(after * _REFILL, room))
    return _sum_up(rounds, before, after, budget)


def _carry_out_rounds(
    store: ObjectStore, oldest: float, budget: float, *, unasked: bool
) -> tuple[list[Round], int]:
    """Pack and prune by age, then prune until the store fits. Returns the rounds and its size."""
    store.prepare()
    mend_indexes(store)
    if unasked and _taken_over_at(store) > oldest:
        oldest = -math.inf  # an upgrade alone takes nobody's old snapshots
    # Packing comes first, since only then is it known what each turn costs.
    packing = Round(store, oldest, math.inf, unasked=unasked)
    if not unasked:
        packing.check_packed_objects()
    rounds = [packing.carry_out()]
    target = budget * (1 - _REFILL) if unasked else budget
    size = store_size(packing.data)
    while size > budget and len(rounds) < _ROUNDS:
        latest = Round(store, oldest, target, unasked=unasked).carry_out()
        rounds.append(latest)
        size = store_size(packing.data)
        if not latest.reasons:
            break
    return rounds, size


def _sum_up(rounds: list[Round], before: int, after: int, budget: float) -> Pruned:
    """Add up what the rounds of one upkeep pruned, given the store's size before and after."""
    reasons = [reason for one in rounds for reason in one.reasons.values()]
    return Pruned(
        turns=len(reasons),
        objects=len(set().union(*(one.unused() for one in rounds))),
        freed_bytes=max(before - after, 0),
        kept_bytes=after,
        turns_for_space=sum(reason != PrunedFor.AGE for reason in reasons),
        problems=tuple(dict.fromkeys(problem for one in rounds for problem in one.problems)),
        is_over_budget=after > budget,
    )


def _taken_over_at(store: ObjectStore) -> float:
    """When the store was upgraded from format 1, or minus infinity if it never was."""
    marker = store.git_dir / git_dir.TAKEN_OVER
    return marker.stat().st_mtime if marker.exists() else -math.inf
