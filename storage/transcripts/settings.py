"""The few things turnback reads in Claude's own settings."""

from contextlib import suppress
from pathlib import Path
from typing import cast, get_args

from msgspec import Struct

from turnback.storage.config import PermissionMode
from turnback.storage.files import decode_saved
from turnback.storage.transcripts.records import decode_or


class _Permissions(Struct, rename="camel"):
    default_mode: str = ""


class _Settings(Struct, rename="camel"):
    permissions: _Permissions | None = None
    cleanup_period_days: float = 30


def default_mode(claude: Path, cwd: str) -> PermissionMode:
    """The mode the user's settings choose. A project's own files cannot turn permissions off."""
    own = claude / "settings.json"
    for path in (*(Path(cwd, ".claude", n) for n in ("settings.local.json", "settings.json")), own):
        mode = (_read(path).permissions or _Permissions()).default_mode
        if mode in get_args(PermissionMode) and (
            path is own or mode not in ("auto", "bypassPermissions")
        ):
            return cast(PermissionMode, mode)
    return "default"


def cleanup_days(claude: Path) -> float:
    return _read(claude / "settings.json").cleanup_period_days


def _read(path: Path) -> _Settings:
    with suppress(OSError):
        return decode_or(decode_saved(path.read_bytes()).encode(), _Settings, _Settings())
    return _Settings()
