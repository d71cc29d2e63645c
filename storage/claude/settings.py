"""The few things turnback reads in Claude's own settings."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import cast, get_args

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
_DEFAULT_CLEANUP_DAYS = 30


class _Permissions(Struct, rename="camel"):
    default_mode: str = ""


class _Settings(Struct, rename="camel"):
    permissions: _Permissions | None = None
    cleanup_period_days: float | None = None
    disable_all_hooks: bool | None = None
    allow_managed_hooks_only: bool = False


def default_mode(claude: Path, cwd: str) -> PermissionMode:
    """The mode the settings choose. A project's own files cannot turn permissions off."""
    for path in _by_rank(claude, cwd):
        mode = (_read(path).permissions or _Permissions()).default_mode
        is_trusted = path in _by_rank(claude)
        if mode and (is_trusted or mode not in ("auto", "bypassPermissions")):
            # A name that is not known, such as "manual", must not let a looser one through.
            return cast(PermissionMode, mode if mode in get_args(PermissionMode) else "default")
    return "default"


def cleanup_days(claude: Path) -> float:
    given = (_read(path).cleanup_period_days for path in _by_rank(claude))
    return next((days for days in given if days is not None), _DEFAULT_CLEANUP_DAYS)


def what_disables_hooks(claude: Path, cwd: str) -> str | None:
    if _read(MANAGED).allow_managed_hooks_only:
        return f"allowManagedHooksOnly in {MANAGED}"
    for path in _by_rank(claude, cwd):
        if (disabled := _read(path).disable_all_hooks) is not None:
            return f"disableAllHooks in {path}" if disabled else None
    return None


def _by_rank(claude: Path, cwd: str = "") -> list[Path]:
    """The first to name a setting wins. A repository's local settings are in its main checkout."""
    of_project = cwd and [
        Path(main_checkout(workspace_root(cwd)), ".claude", "settings.local.json"),
        Path(cwd, ".claude", "settings.local.json"),
        Path(cwd, ".claude", "settings.json"),
    ]
    return [MANAGED, *(of_project or ()), claude / "settings.json"]


def _read(path: Path) -> _Settings:
    with suppress(OSError):
        return decode_or(decode_saved(path.read_bytes()).encode(), _Settings, _Settings())
    return _Settings()
