"""The few things turnback reads in Claude's own settings."""

import getpass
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
        given = self.permissions or _Permissions()
        return {"deny": list(map(str, given.deny)), "ask": list(map(str, given.ask))}


def settings_in(claude: Path, cwd: str) -> list[tuple[Path, _Settings]]:
    return [(path, _read(path)) for path in _by_rank(claude, cwd)]


def expected_mode(claude: Path, cwd: str) -> PermissionMode:
    """The mode that Claude will most likely choose. For display: a run asks Claude itself."""
    of_project = _of_project(cwd)
    for path in _by_rank(claude, cwd):
        mode = (_read(path).permissions or _Permissions()).default_mode
        if mode and (path not in of_project or mode not in ("auto", "bypassPermissions")):
            return known_mode(mode)
    return "default"


def known_mode(name: object) -> PermissionMode:
    """A name that is not known, such as "manual", counts as the mode that asks about everything."""
    return cast(PermissionMode, name if name in get_args(PermissionMode) else "default")


def cleanup_days(claude: Path, directories: Iterable[str] = ()) -> float:
    """The shortest time that Claude keeps sessions, when started in any of these or elsewhere.

    Its cleanup covers all projects, so one project's short period counts for every session.
    """

    def first(paths: list[Path]) -> float | None:
        given = (_read(path).cleanup_period_days for path in paths)
        return next((days for days in given if days is not None), None)

    if (managed := first(_managed(claude))) is not None:
        return managed
    own = first([claude / "settings.json"])
    periods = [_DEFAULT_CLEANUP_DAYS if own is None else own]
    return min(periods + [d for cwd in directories if (d := first(_of_project(cwd))) is not None])


def what_disables_hooks(claude: Path, cwd: str) -> str | None:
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
    """The first to name a setting wins."""
    return [*_managed(claude), *_of_project(cwd), claude / "settings.json"]


def _managed(claude: Path) -> list[Path]:
    """Claude's copy of the server's settings, macOS profiles, drop-ins (last first), the file."""
    paths = [claude / "remote-settings.json"]
    with suppress(OSError, KeyError):  # a user id with no name
        paths.append(MANAGED_PREFERENCES / getpass.getuser() / _PROFILE)
    paths.append(MANAGED_PREFERENCES / _PROFILE)
    with suppress(OSError):
        paths += sorted(MANAGED.with_name("managed-settings.d").glob("[!.]*.json"), reverse=True)
    return [*paths, MANAGED]


def _of_project(cwd: str) -> list[Path]:
    """A repository's local settings are in its main checkout."""
    if not cwd:
        return []
    return [
        Path(main_checkout(workspace_root(cwd)), ".claude", "settings.local.json"),
        Path(cwd, ".claude", "settings.local.json"),
        Path(cwd, ".claude", "settings.json"),
    ]


def _read(path: Path) -> _Settings:
    try:
        data = path.read_bytes()
    except (OSError, ValueError):
        return _Settings()
    if path.suffix != ".plist":
        return decode_or(decode_saved(data).encode(), _Settings, _Settings())
    import plistlib

    with suppress(Exception):  # its parsers raise errors of many kinds
        return msgspec.convert(plistlib.loads(data), _Settings)
    return _Settings()
