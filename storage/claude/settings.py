"""The few things turnback reads in Claude's own settings."""

import getpass
import plistlib
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import cast, get_args

import msgspec
from msgspec import Struct

from turnback.storage.config import PermissionMode
from turnback.storage.files import decode_saved
from turnback.storage.git.repository import main_checkout
from turnback.storage.transcripts.records import decode_or
from turnback.storage.workspace.directory import workspace_root

MANAGED = Path(
    "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code",
    "managed-settings.json",
)
MANAGED_PREFERENCES = Path("/Library/Managed Preferences")  # where macOS puts a company's profiles
_PROFILE = "com.anthropic.claudecode.plist"
_DEFAULT_CLEANUP_DAYS = 30


class _Permissions(Struct, rename="camel"):
    default_mode: str = ""
    deny: list[object] = []
    ask: list[object] = []


class _Settings(Struct, rename="camel"):
    permissions: _Permissions | None = None
    cleanup_period_days: float | None = None
    disable_all_hooks: bool | None = None
    allow_managed_hooks_only: bool | None = None
    auto_memory_directory: str | None = None

    @property
    def restrictions(self) -> dict[str, list[str]]:
        """The `deny` and `ask` rules of one settings file, under those two keys."""
        given = self.permissions or _Permissions()
        return {"deny": list(map(str, given.deny)), "ask": list(map(str, given.ask))}


def settings_in(claude: Path, cwd: str) -> list[tuple[Path, _Settings]]:
    """Each of Claude's settings files for a directory, with what it sets, highest rank first."""
    return [(path, _read(path)) for path in _by_rank(claude, cwd)]


def expected_mode(claude: Path, cwd: str) -> PermissionMode:
    """The permission mode that Claude will most likely start in. For display: a run asks Claude.

    Claude does not let a project's own settings choose the two modes that ask least.
    """
    of_project = _of_project(cwd)
    for path in _by_rank(claude, cwd):
        mode = (_read(path).permissions or _Permissions()).default_mode
        if mode and (path not in of_project or mode not in ("auto", "bypassPermissions")):
            return known_mode(mode)
    return "default"


def known_mode(name: object) -> PermissionMode:
    """The permission mode of this name. An unknown one counts as the mode that always asks."""
    return cast(PermissionMode, name if name in get_args(PermissionMode) else "default")


def cleanup_days(claude: Path, directories: Iterable[str] = ()) -> float:
    """The fewest days for which Claude keeps sessions, when started in any of these or elsewhere.

    Its cleanup covers all projects, so one project's short period counts for every session.
    """
    if (managed := _cleanup_days_in(_managed(claude))) is not None:
        return managed
    own = _cleanup_days_in([claude / "settings.json"])
    periods = [_DEFAULT_CLEANUP_DAYS if own is None else own]
    for cwd in directories:
        if (days := _cleanup_days_in(_of_project(cwd))) is not None:
            periods.append(days)
    return min(periods)


def _cleanup_days_in(paths: list[Path]) -> float | None:
    """The `cleanupPeriodDays` of the first of these settings files to set it, or None."""
    given = (_read(path).cleanup_period_days for path in paths)
    return next((days for days in given if days is not None), None)


def what_disables_hooks(claude: Path, cwd: str) -> str | None:
    """The setting and file that stop Claude from running turnback's hooks, or None if none do."""
    for path in _managed(claude):
        if (only_managed := _read(path).allow_managed_hooks_only) is not None:
            if only_managed:
                return f"allowManagedHooksOnly in {path}"
            break
    for path in _by_rank(claude, cwd):
        if (disabled := _read(path).disable_all_hooks) is not None:
            return f"disableAllHooks in {path}" if disabled else None
    return None


def _by_rank(claude: Path, cwd: str) -> list[Path]:
    """The paths of Claude's settings files for a directory. The first to name a setting wins."""
    return [*_managed(claude), *_of_project(cwd), claude / "settings.json"]


def _managed(claude: Path) -> list[Path]:
    """The paths of the settings that an organisation can impose, highest rank first.

    They are Claude's copy of the server's, macOS profiles, drop-in files, and the main file.
    """
    paths = [claude / "remote-settings.json"]
    with suppress(OSError, KeyError):  # a user id with no name
        paths.append(MANAGED_PREFERENCES / getpass.getuser() / _PROFILE)
    paths.append(MANAGED_PREFERENCES / _PROFILE)
    with suppress(OSError):
        paths += sorted(MANAGED.with_name("managed-settings.d").glob("[!.]*.json"), reverse=True)
    return [*paths, MANAGED]


def _of_project(cwd: str) -> list[Path]:
    """The paths of a project's own settings files, highest rank first.

    A repository's local settings are in its main checkout, even for a linked worktree.
    """
    if not cwd:
        return []
    return [
        Path(main_checkout(workspace_root(cwd)), ".claude", "settings.local.json"),
        Path(cwd, ".claude", "settings.local.json"),
        Path(cwd, ".claude", "settings.json"),
    ]


def _read(path: Path) -> _Settings:
    """The settings in a JSON file or a macOS profile. A missing or damaged file sets nothing."""
    try:
        data = path.read_bytes()
    except (OSError, ValueError):
        return _Settings()
    if path.suffix != ".plist":
        return decode_or(decode_saved(data).encode(), _Settings, _Settings())
    with suppress(Exception):  # its parsers raise errors of many kinds
        return msgspec.convert(plistlib.loads(data), _Settings)
    return _Settings()
