"""Installing the recording hooks in Claude's settings.json, and taking them out again."""

import json
import os
import re
import shlex
import stat
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from msgspec import Struct

from turnback.engine.recording.recorder import HOOK_TIMEOUT, MOMENTS, matcher_for
from turnback.storage.claude.settings import what_disables_hooks
from turnback.storage.errors import Refusal
from turnback.storage.files import decode_saved, locked, saved_encoding, write_private
from turnback.storage.folders import Folders

_MODULE = "turnback.engine.hook"
_OFFERED = "hooks-offered"
Json = dict[str, Any]


class HookStatus(Struct, frozen=True):
    installed: bool
    current: bool  # every hook is there, and points at this copy of turnback
    settings: str
    disabled_by: str | None  # a setting that keeps Claude from running them here


def hook_status(folders: Folders) -> HookStatus:
    settings = read_settings(_settings_path(folders))
    installed = _without_ours(settings) != settings
    groups = settings.get("hooks") or {}
    current = installed and all(
        group in (groups.get(event) or []) for event, group in _our_groups(folders).items()
    )
    disabled_by = what_disables_hooks(folders.claude, os.getcwd())
    return HookStatus(installed, current, str(_settings_path(folders)), disabled_by)


def install_hooks(folders: Folders) -> HookStatus:
    def with_ours(settings: Json) -> Json:
        hooks = dict(_without_ours(settings).get("hooks") or {})
        for event, group in _our_groups(folders).items():
            hooks[event] = [*(hooks.get(event) or []), group]
        return settings | {"hooks": hooks}

    if not hook_status(folders).current:
        _rewrite(folders, with_ours)
    return hook_status(folders)


def uninstall_hooks(folders: Folders) -> HookStatus:
    if hook_status(folders).installed:
        _rewrite(folders, _without_ours)
    return hook_status(folders)


def should_offer_hooks(folders: Folders) -> bool:
    try:
        return not (folders.data / _OFFERED).exists() and not hook_status(folders).installed
    except (Refusal, OSError):
        return False


def note_hooks_offered(folders: Folders) -> None:
    write_private(folders.data / _OFFERED, b"", durable=False)


def read_settings(path: Path) -> Json:
    try:
        text = decode_saved(path.read_bytes())
    except FileNotFoundError:
        return {}
    try:
        settings = json.loads(text) if text.strip() else {}
    except json.JSONDecodeError as error:
        raise Refusal(
            f"{path} is not valid JSON at line {error.lineno}, column {error.colno} "
            f"({error.msg}). Fix that and try again; the file was not changed."
        ) from error
    hooks = settings.get("hooks") or {} if isinstance(settings, dict) else None
    if not isinstance(hooks, dict) or not all(
        isinstance(hooks.get(e) or [], list) for e in MOMENTS
    ):
        raise Refusal(
            f'{path} should be a JSON object whose "hooks" maps events to lists. '
            "Fix that and try again; the file was not changed."
        )
    return dict(settings)


def _settings_path(folders: Folders) -> Path:
    return folders.claude / "settings.json"


def _our_groups(folders: Folders) -> dict[str, Json]:
    words = [sys.executable, "-P", "-m", _MODULE, *map(str, folders[1:])]
    # Silent and successful even after turnback, or its Python, has been removed.
    command = f"{shlex.join(words)} >/dev/null 2>&1 || true"
    hooks = [{"type": "command", "command": command, "timeout": HOOK_TIMEOUT}]
    matchers = {event: matcher_for(event) for event in MOMENTS}
    return {e: ({"matcher": m} if m else {}) | {"hooks": hooks} for e, m in matchers.items()}


def _without_ours(settings: Json) -> Json:
    def is_ours(hook: object) -> bool:
        return isinstance(hook, dict) and f" -m {_MODULE} " in str(hook.get("command"))

    def others(group: Any) -> list[Any]:
        hooks = group.get("hooks") if isinstance(group, dict) else None
        if not isinstance(hooks, list) or not any(map(is_ours, hooks)):
            return [group]
        rest = [hook for hook in hooks if not is_ours(hook)]
        return [group | {"hooks": rest}] if rest else []

    before = settings.get("hooks") or {}
    after = {}
    for event, groups in before.items():
        kept = (
            [g for group in groups for g in others(group)] if isinstance(groups, list) else groups
        )
        if kept or not groups:
            after[event] = kept
    if after == before:
        return settings
    return (
        settings | {"hooks": after}
        if after
        else {k: v for k, v in settings.items() if k != "hooks"}
    )


def _rewrite(folders: Folders, change: Callable[[Json], Json]) -> None:
    """Keeps the file's indentation, line ends, encoding and mode, and a link to it."""
    path = Path(os.path.realpath(_settings_path(folders)))
    with locked(folders.data / "settings.lock"):
        old = path.read_bytes() if path.exists() else b""
        text = decode_saved(old)
        indent = re.search(r'^([ \t]+)"', text, re.MULTILINE)
        new = json.dumps(
            change(read_settings(path)), indent=indent[1] if indent else 2, ensure_ascii=False
        )
        new += "\n" if not text or text.endswith("\n") else ""
        if "\r\n" in text:
            new = new.replace("\n", "\r\n")
        mode = stat.S_IMODE(path.stat().st_mode) if old else 0o600
        write_private(path, new.encode(saved_encoding(old), "backslashreplace"), mode=mode)
