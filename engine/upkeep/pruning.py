"""Packing and pruning the snapshot store, when asked or by itself.

At the end of a turn it may be started as `-m turnback.engine.upkeep.pruning CACHE DATA CONFIG`.
"""

import asyncio
import math
import os
import sys
from contextlib import suppress
from pathlib import Path

from turnback.engine.recording.problems import log_problem
from turnback.engine.sessions.archive import archive_automatically
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.config import load_config, require_sound
from turnback.storage.errors import Failure, explain
from turnback.storage.folders import Folders, claude_folder
from turnback.storage.strings import count
from turnback.storage.upkeep.prune import Pruned, prune


def prune_snapshots(
    folders: Folders,
    keep_days: float | None = None,
    keep_mb: float | None = None,
    *,
    dry_run: bool = False,
) -> Pruned:
    """Packs the snapshot store, and drops the snapshots that are past the limits of age and size.

    A limit that is not given is the config's. This blocks, so an interface runs it in a thread.
    """
    config, mistakes = load_config(folders.config)
    if keep_days is None or keep_mb is None:
        require_sound(mistakes)
    settings = config.snapshots
    keep_days = settings.keep_days if keep_days is None else keep_days
    keep_mb = settings.keep_mb if keep_mb is None else keep_mb
    return prune(folders.data, keep_days, keep_mb, dry_run=dry_run)


def budget_notes(pruned: Pruned) -> list[str]:
    """Returns sentences on what the size limit cost in a pruning, or on why it was not met."""
    notes = [lost_coverage(pruned.turns_for_space)] if pruned.turns_for_space else []
    if pruned.is_over_budget and not pruned.problems:
        notes.append(
            "That is over the limit, since snapshots that redo or a worktree needs are never "
            "pruned."
        )
    return notes


def lost_coverage(turns: int) -> str:
    """Returns the warning that recent turns lost their snapshots to the size limit."""
    return (
        f"The size limit pruned the snapshots of {count(turns, 'recent turn')}, so undo no longer "
        "covers their shell commands. To keep more, raise keep_mb under [snapshots] in the "
        "config."
    )


def prune_unasked(folders: Folders) -> None:
    """Does the background upkeep: archives sessions if the config says so, then packs and prunes.

    Nobody is watching, so whatever goes wrong is written to the log that `doctor` shows.
    """
    try:
        config, mistakes = load_config(folders.config)
        limits: tuple[float, float] = config.snapshots.keep_days, config.snapshots.keep_mb
        if config.archive.auto:  # the app may not be opened within Claude's 30 days
            for warning in asyncio.run(_archive(folders)):
                log_problem(folders, Failure(warning))
        if any(mistake.stops_work for mistake in mistakes):  # then only pack
            limits = math.inf, math.inf
        with suppress(BlockingIOError):
            for problem in prune(folders.data, *limits, unasked=True).problems:
                log_problem(folders, Failure(problem))
    except Exception as error:
        log_problem(folders, error)


async def _archive(folders: Folders) -> list[str]:
    """Runs the automatic archiving on a fresh catalog, and returns its warnings."""
    catalog = Catalog(folders)
    try:
        await catalog.refresh()
    except (Failure, OSError) as error:
        return [f"Automatic archiving stopped. {explain(error)}"]
    return await archive_automatically(catalog)


if __name__ == "__main__":
    os.nice(10)
    prune_unasked(Folders(claude_folder(), *map(Path, sys.argv[1:4])))
