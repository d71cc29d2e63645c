"""Erasing what turnback recorded of a deleted session's files."""

import math
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from turnback.storage.capture.stat_cache import STAT_CACHE
from turnback.storage.checks import pool, results
from turnback.storage.errors import Failure
from turnback.storage.files import is_plain_name, locked
from turnback.storage.folders import Folders
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.turn_log import log_path, read_log
from turnback.storage.upkeep.round import Round
from turnback.storage.workspace import open_calls
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.journal import read_operation


def erase_records(
    folders: Folders, session: str, prompt_ids: Collection[str], operations: Collection[str]
) -> None:
    """Delete a session's turn logs, its journal entries, and its checks' copies and results.

    `operations` are the tokens of those entries. The file contents stay in the store until
    `erase_unused`, but nothing refers to those that only this session had.
    """
    data = folders.data
    with locked(data / "gc.lock"):  # alone, so no operation or snapshot runs meanwhile
        for log in (log_path(data, name) for name in prompt_ids if is_plain_name(name)):
            for root in {seen.workspace for seen in read_log(log)}:  # it holds the last snapshot
                (Workspace(data, root).folder / STAT_CACHE).unlink(missing_ok=True)
                open_calls.forget_prompts(Workspace(data, root), prompt_ids)
            log.unlink(missing_ok=True)
        for entry in data.glob("workspaces/*/journal/[0-9]*.json") if operations else ():
            with suppress(Failure):
                if read_operation(entry).token in operations:
                    entry.unlink()
    pool.erase(folders.cache, session)
    results.erase(folders.cache, session)


def erase_unused(data: Path) -> list[str]:
    """Delete every object that nothing refers to. Returns the problems that stood in the way."""
    store = ObjectStore(data)
    if not store.git_dir.exists():
        return []
    with locked(data / "upkeep.lock"):
        store.prepare()
        return Round(store, -math.inf, math.inf, unasked=False).carry_out().problems
