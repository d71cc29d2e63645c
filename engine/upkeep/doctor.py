"""The report of `turnback doctor`. It is safe to paste: no transcript text and no project paths."""

import os
import platform
import re
import sqlite3
import time
from collections import Counter
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from turnback.engine.managing.masking import masked
from turnback.engine.plugin.installing import PluginStatus, plugin_status
from turnback.engine.recording.install_hooks import (
    OFF,
    RECORDS_FROM,
    HookStatus,
    hook_status,
    recording_problem,
)
from turnback.engine.recording.problems import LOG
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.upkeep.pruning import lost_coverage
from turnback.storage.cache.index import load_flaws
from turnback.storage.claude.version import dotted
from turnback.storage.errors import Failure
from turnback.storage.folders import ARCHIVE, Folders
from turnback.storage.git.running import git_says
from turnback.storage.snapshots.pruned import PrunedFor, prunings
from turnback.storage.strings import from_home
from turnback.storage.threads import reading
from turnback.storage.upkeep.damage import find_damage
from turnback.storage.upkeep.packing import disk_use
from turnback.storage.worktrees.location import worktrees_folder

_MOST_DAMAGE = 20
_PATH = re.compile(r"(?<![\w.])/.*?(?= is | has |: |$)")


class Report(Struct, frozen=True):
    versions: dict[str, str]
    folders: dict[str, str]
    recording: str
    hooks: str
    hook_log: tuple[str, ...]
    store_bytes: dict[str, int]
    sessions: int
    branches: int
    damaged_files: dict[str, int]
    unknown_record_types: dict[str, int]
    unfinished_operations: int
    problems: tuple[str, ...]
    turns_pruned_for_space: int = 0  # within the last keep_days
    plugin: str = "not installed"


class _Recording(NamedTuple):
    """How the recording of plain `claude` stands."""

    hooks: str  # "installed", "outdated", "not installed" or "unknown"
    claude_version: str | None
    why_off: str  # empty if it records
    problems: list[str]


async def examine(catalog: Catalog) -> Report:
    """Checks the sessions, hooks, plugin and stored data, and returns a shareable report."""
    folders, data = catalog.folders, catalog.folders.data
    refresh_problems = await _refresh(catalog)
    flaws = await catalog.from_cache(lambda: load_flaws(catalog.database))
    problems = catalog.config_mistakes + catalog.problems + refresh_problems
    recording = _examine_recording(folders)
    problems += recording.problems
    plugin = await reading(plugin_status, folders)
    if plugin.problem:
        problems.append(plugin.problem)
    hook_log = _end_of_hook_log(data)
    damage = await reading(find_damage, data)
    pruned_early = _turns_pruned_for_space(catalog)
    problems = [problem for problem in problems if problem not in damage]
    problems += _problems_of_store(data, damage, pruned_early)
    return Report(
        versions=_versions(recording.claude_version),
        folders={name: from_home(str(path)) for name, path in folders._asdict().items()},
        recording=_anonymous(recording.why_off) or "on",
        hooks=recording.hooks,
        hook_log=tuple(map(_anonymous, hook_log)),
        store_bytes=_bytes_stored(folders),
        sessions=len({branch.session for branch in catalog.branches.values()}),
        branches=len(catalog.branches),
        damaged_files={session: damaged for session, damaged, _ in flaws if damaged},
        unknown_record_types=dict(sum((Counter(types) for _, _, types in flaws), Counter[str]())),
        unfinished_operations=len(catalog.unfinished_operations()),
        problems=tuple(map(_anonymous, problems)),
        turns_pruned_for_space=pruned_early,
        plugin=_state_of_plugin(plugin),
    )


async def _refresh(catalog: Catalog) -> list[str]:
    """Refreshes the catalog, and returns a failure as a problem for the doctor's report."""
    try:
        await catalog.refresh()
    except Failure as error:  # the rest of the report is needed all the more
        return [str(error)]
    return []


def _examine_recording(folders: Folders) -> _Recording:
    """Checks the hooks and the user's `claude`. Recording that is simply off is no problem."""
    problems = []
    hooks, claude_version, is_disabled = "unknown", None, False
    try:
        status = hook_status(folders)
    except (Failure, OSError) as error:
        problems.append(str(error))
    else:
        hooks, claude_version = _state_of_hooks(status), status.claude_version
        is_disabled = bool(status.disabled_by)
        if status.too_old:
            problems.append(status.version_note)
    why_off = recording_problem(folders)
    is_broken = why_off not in ("", OFF)
    if why_off and not is_disabled:
        why_off += " Run `turnback hooks install`."
    if is_broken:
        problems.append(why_off)
    return _Recording(hooks, claude_version, why_off, problems)


def _state_of_hooks(status: HookStatus) -> str:
    if not status.installed:
        return "not installed"
    return "installed" if status.current else "outdated"


def _end_of_hook_log(data: Path) -> list[str]:
    """Returns the last few errors that hooks logged, since they could tell nobody."""
    log = data / LOG
    return log.read_text(errors="replace").splitlines()[-5:] if log.exists() else []


def _turns_pruned_for_space(catalog: Catalog) -> int:
    """Counts the turns that lost their snapshots to the size limit within the last `keep_days`."""
    since = time.time() - catalog.config.snapshots.keep_days * 86400
    pruned = prunings(catalog.folders.data).values()
    return sum(why != PrunedFor.AGE and when > since for why, when in pruned)


def _problems_of_store(data: Path, damage: list[str], pruned_early: int) -> list[str]:
    """Words the snapshots lost to the size limit, and the first of the damage, for the report."""
    problems = [lost_coverage(pruned_early)] if pruned_early else []
    # A path within the data folder tells nothing private, so it stays.
    problems += [sentence.replace(f"{data}/", "") for sentence in damage[:_MOST_DAMAGE]]
    if len(damage) > _MOST_DAMAGE:
        problems.append(f"And {len(damage) - _MOST_DAMAGE} more.")
    return problems


def _versions(claude_version: str | None) -> dict[str, str]:
    """Returns the versions of turnback and of all that it runs on, for the doctor's report."""
    return {
        **{name: version(name) for name in ("turnback", "claude-agent-sdk", "textual")},
        "claude": claude_version or "not found",
        "claude needed to record": dotted(RECORDS_FROM),
        "python": platform.python_version(),
        "sqlite": sqlite3.sqlite_version,
        "git": git_says(["--version"], "/").removeprefix("git version ") or "not installed",
        "system": f"{platform.system()} {platform.machine()}",
    }


def _bytes_stored(folders: Folders) -> dict[str, int]:
    """Measures the disk space that each of turnback's stores takes."""
    stores = {
        "cache": folders.cache,
        "snapshots.git": folders.data / "snapshots.git",
        "workspaces": folders.data / "workspaces",
        "worktrees": worktrees_folder(folders.data),
        ARCHIVE: folders.data / ARCHIVE,
    }
    return {name: disk_use(path) for name, path in stores.items()}


def _state_of_plugin(plugin: PluginStatus) -> str:
    if not plugin.installed:
        return "not installed"
    if plugin.problem:
        return "not working"
    return "installed" if plugin.current else "outdated"


def _anonymous(line: str) -> str:
    """Hides the absolute paths and secrets in a line, so that the report is safe to paste."""

    def hidden(path: re.Match[str]) -> str:
        name = os.path.basename(path[0])
        return f"…/{name}" if name in ("settings.json", "config.toml") else "<path>"

    return masked(_PATH.sub(hidden, line))
