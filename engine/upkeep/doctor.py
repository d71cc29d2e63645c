"""The state of things, in a form that is safe to paste: no transcript text and no project paths."""

import os
import platform
import re
import sqlite3
import time
from collections import Counter
from importlib.metadata import version

from msgspec import Struct

from turnback.engine.managing.masking import masked
from turnback.engine.plugin.installing import PluginStatus, plugin_status
from turnback.engine.recording.install_hooks import (
    OFF,
    RECORDS_FROM,
    hook_status,
    recording_problem,
)
from turnback.engine.recording.problems import LOG
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.upkeep.pruning import lost_coverage
from turnback.storage.cache.index import load_flaws
from turnback.storage.claude.version import dotted
from turnback.storage.errors import Failure
from turnback.storage.folders import ARCHIVE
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


async def examine(catalog: Catalog) -> Report:
    folders, data = catalog.folders, catalog.folders.data
    unlisted = []
    try:
        await catalog.refresh()
    except Failure as error:  # the rest of the report is needed all the more
        unlisted.append(str(error))
    flaws = await catalog.from_cache(lambda: load_flaws(catalog.database))
    problems = catalog.config_mistakes + catalog.problems + unlisted
    claude, is_disabled = None, False
    try:
        status = hook_status(folders)
        claude, is_disabled = status.claude_version, bool(status.disabled_by)
        if status.too_old:
            problems.append(status.version_note)
        hooks = "installed" if status.current else "outdated"
        if not status.installed:
            hooks = "not installed"
    except (Failure, OSError) as error:
        hooks, problems = "unknown", [*problems, str(error)]
    if recording := recording_problem(folders):
        is_chosen = recording == OFF
        recording += "" if is_disabled else " Run `turnback hooks install`."
        problems += [] if is_chosen else [recording]
    plugin = await reading(plugin_status, folders)
    problems += filter(None, [plugin.problem])
    log = (data / LOG).read_text(errors="replace").splitlines() if (data / LOG).exists() else []
    damage = await reading(find_damage, data)
    since = time.time() - catalog.config.snapshots.keep_days * 86400
    early = sum(why != PrunedFor.AGE and when > since for why, when in prunings(data).values())
    problems = [problem for problem in problems if problem not in damage]
    problems += [lost_coverage(early)] if early else []
    # A path within the data folder tells nothing private, so it stays.
    problems += [sentence.replace(f"{data}/", "") for sentence in damage[:_MOST_DAMAGE]]
    problems += [f"And {len(damage) - _MOST_DAMAGE} more."] if damage[_MOST_DAMAGE:] else []
    stores = {name: data / name for name in ("snapshots.git", "workspaces", "worktrees", ARCHIVE)}
    stores["worktrees"] = worktrees_folder(data)
    return Report(
        versions={
            **{name: version(name) for name in ("turnback", "claude-agent-sdk", "textual")},
            "claude": claude or "not found",
            "claude needed to record": dotted(RECORDS_FROM),
            "python": platform.python_version(),
            "sqlite": sqlite3.sqlite_version,
            "git": git_says(["--version"], "/").removeprefix("git version ") or "not installed",
            "system": f"{platform.system()} {platform.machine()}",
        },
        folders={name: from_home(str(path)) for name, path in folders._asdict().items()},
        recording=_anonymous(recording) or "on",
        hooks=hooks,
        hook_log=tuple(map(_anonymous, log[-5:])),
        store_bytes={
            name: disk_use(path) for name, path in {"cache": folders.cache, **stores}.items()
        },
        sessions=len({branch.session for branch in catalog.branches.values()}),
        branches=len(catalog.branches),
        damaged_files={session: damaged for session, damaged, _ in flaws if damaged},
        unknown_record_types=dict(sum((Counter(types) for _, _, types in flaws), Counter[str]())),
        unfinished_operations=len(catalog.unfinished_operations()),
        problems=tuple(map(_anonymous, problems)),
        turns_pruned_for_space=early,
        plugin=_state_of(plugin),
    )


def _state_of(plugin: PluginStatus) -> str:
    if not plugin.installed:
        return "not installed"
    return "not working" if plugin.problem else "installed" if plugin.current else "outdated"


def _anonymous(line: str) -> str:
    def hidden(path: re.Match[str]) -> str:
        name = os.path.basename(path[0])
        return f"…/{name}" if name in ("settings.json", "config.toml") else "<path>"

    return masked(_PATH.sub(hidden, line))
