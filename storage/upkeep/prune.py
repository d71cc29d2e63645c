"""Freeing the space that old snapshots take."""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from turnback.storage.capture.stat_cache import STAT_CACHE, StatCache
from turnback.storage.errors import Failure
from turnback.storage.files import locked
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.trees import Trees
from turnback.storage.snapshots.turn_log import read_log
from turnback.storage.workspace.journal import read_operation
from turnback.storage.worktrees.directories import all_notes


class Pruned(NamedTuple):
    turns: int
    objects: int
    freed_bytes: int
    kept_bytes: int


def prune(data: Path, keep_days: float, keep_mb: float, *, dry_run: bool = False) -> Pruned:
    """Drop the oldest turns' snapshots. What the journal or a worktree refers to always stays."""
    store = ObjectStore(data)
    trees = Trees(store)
    with locked(data / "gc.lock"):
        sizes = {name: os.path.getsize(store.path_of(name)) for name in store.all_names()}
        kept = _needed(data, trees)
        used = sum(sizes.get(name, 0) for name in kept)
        logs = sorted((data / "turns").glob("*.jsonl"), key=os.path.getmtime, reverse=True)
        oldest, dropped, full = time.time() - keep_days * 86400, [], False
        for log in logs:
            extra = (
                None if full or os.path.getmtime(log) < oldest else _objects_of(log, trees, kept)
            )
            cost = sum(sizes.get(name, 0) for name in extra or ())
            full = full or used + cost > keep_mb * 10**6
            if extra is None or full:
                dropped.append(log)
            else:
                kept |= extra
                used += cost
        unused = [name for name in sizes if name not in kept]
        if not dry_run:
            # What refers to an object goes before the object, so a kill leaves nothing dangling.
            for log in dropped:
                log.unlink()
            for cache in (data / "workspaces").glob(f"*/{STAT_CACHE}"):
                if StatCache.load(cache).tree not in kept:
                    cache.unlink()
            for name in unused:
                store.discard(name)
    return Pruned(len(dropped), len(unused), sum(sizes[name] for name in unused), used)


def _needed(data: Path, trees: Trees) -> set[str]:
    needed: set[str] = set()
    for path in (data / "workspaces").glob("*/journal/*.json"):
        operation = read_operation(path)
        states = [state for step in operation.steps for state in (step.before, step.after)]
        states += operation.adoption.bases.values() if operation.adoption else ()
        needed.update(state.blob for state in states if state)
    for note in all_notes(data):
        for tree in filter(None, (note.base, note.removed)):
            needed |= trees.reachable(tree, needed)
    return needed


def _objects_of(log: Path, trees: Trees, kept: set[str]) -> set[str] | None:
    """What a turn needs beyond `kept`, or None if its snapshots are damaged."""
    extra: set[str] = set()
    observations = read_log(log)
    with suppress(Failure):
        for seen in observations:
            extra |= trees.reachable(seen.tree, kept, extra) if seen.tree else set()
            extra |= {state.blob for state in (seen.files or {}).values() if state} - kept
        return extra
    return None
