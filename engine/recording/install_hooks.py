"""Installing the recording hooks in Claude's settings.json, and taking them out again."""

import json
import os
import re
import shlex
import stat
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import cache, partial
from pathlib import Path
from typing import Any

from msgspec import Struct

from turnback.engine.recording.recorder import HOOK_TIMEOUT, MOMENTS, matcher_for
from turnback.storage.claude.settings import what_disables_hooks
from turnback.storage.claude.version import Version, dotted, installed_version
from turnback.storage.errors import Refusal
from turnback.storage.files import decode_saved, locked, saved_encoding, write_private
from turnback.storage.folders import Folders

_MODULE = "turnback.engine.hook"
OFF = "Recording is off, so undo misses plain claude's commands."
BACKUPS = "settings-backups"
_NO_FOLDER = "no-folder"  # among the backups: turnback made Claude's folder
RECORDS_FROM = (2, 1, 196)  # the first version that sends hooks a `prompt_id`
_TOLERANT_FROM = (2, 1, 101)  # before it, one unknown hook event voided settings.json
_ANSWERED = ("UserPromptSubmit", "PreToolUse")  # Claude must get what the hook prints for these
Json = dict[str, Any]


class HookStatus(Struct, frozen=True):
    installed: bool
    current: bool  # the hooks are those that `install` would write now
    settings: str
    disabled_by: str | None  # a setting that keeps Claude from running them here
    claude_version: str | None = None  # of the user's own `claude`, if it was found and told
    needs_version: str = dotted(RECORDS_FROM)
    too_old: bool = False  # that `claude` cannot record
    harmful: bool = False  # and has the hooks, over which it may ignore the whole settings file

    @property
    def version_note(self) -> str:
        needs = f"Recording needs Claude Code {self.needs_version} or later"
        if not self.claude_version:
            return f"{needs}. No `claude` that tells its version was found."
        told = f"{needs}, and this `claude` is {self.claude_version}."
        if self.harmful:
            told += " It may ignore all of settings.json over a hook event that it does not know."
        if self.too_old:
            told += " Run `claude update`, and then `turnback hooks install`."
        return told


def hook_status(folders: Folders) -> HookStatus:
    """Starts `claude --version`, so it can take a second."""
    return _status(folders, installed_version())


def install_hooks(folders: Folders) -> HookStatus:
    status = _status(folders, version := installed_version())
    if status.too_old:
        raise Refusal(f"{status.version_note} The settings were not changed.")
    if not status.current:
        _rewrite(folders, partial(_installed, folders))
    return _status(folders, version)


def uninstall_hooks(folders: Folders) -> HookStatus:
    """Unless the settings were changed since, they become byte for byte what they had been."""
    if has_our_hooks(folders):
        _rewrite(folders, partial(_uninstalled, folders))
    if (mark := folders.data / BACKUPS / _NO_FOLDER).exists():
        mark.unlink()
        with suppress(OSError):  # Claude has begun to use it
            folders.claude.rmdir()
    return hook_status(folders)


def note_missing_folder(folders: Folders) -> None:
    """Call it before writing in Claude's folder. One that turnback made goes with the hooks."""
    if not folders.claude.exists():
        write_private(folders.data / BACKUPS / _NO_FOLDER, b"")


def has_our_hooks(folders: Folders) -> bool:
    settings = read_settings(_settings_path(folders))
    return _without_ours(settings) != settings


def recording_problem(folders: Folders) -> str:
    """Why plain `claude` is not recorded in full. Empty if it is, even by another installation."""
    try:
        settings = read_settings(_settings_path(folders))
    except (Refusal, OSError):
        return "Recording is off, since Claude's settings.json cannot be read."
    if not (python := _python_in(settings)):
        return OFF
    if setting := what_disables_hooks(folders.claude, os.getcwd()):
        return f"Recording is turned off by {setting}."
    if not os.access(python, os.X_OK):
        return "Recording has stopped: the Python that its hooks run is gone."
    if python != sys.executable and not has_turnback(python):
        return "Recording has stopped: the Python that its hooks run has no turnback."
    return "" if _has_hooks(settings, folders, python) else "Recording's hooks are out of date."


def _python_in(settings: Json) -> str:
    groups = (g for event in MOMENTS for g in (settings.get("hooks") or {}).get(event) or [])
    ours = (hook["command"] for group in groups for hook in _hooks_of(group) if _is_ours(hook))
    with suppress(ValueError):  # a line that was edited by hand
        return next((shlex.split(str(command))[0] for command in ours), "")
    return ""


@cache
def has_turnback(python: str) -> bool:
    with suppress(OSError, subprocess.SubprocessError):
        command = [python, "-P", "-c", f"import {_MODULE}"]
        return subprocess.run(command, capture_output=True, timeout=10).returncode == 0
    return False


def _has_hooks(settings: Json, folders: Folders, python: str) -> bool:
    groups, wanted = settings.get("hooks") or {}, _our_groups(folders, python)
    return all(group in (groups.get(event) or []) for event, group in wanted.items())


def read_settings(path: Path) -> Json:
    try:
        return _parsed(path.read_bytes(), path)
    except FileNotFoundError:
        return {}


def _parsed(data: bytes, path: Path) -> Json:
    text = decode_saved(data)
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


def _status(folders: Folders, version: Version | None) -> HookStatus:
    settings = read_settings(_settings_path(folders))
    hooked = _without_ours(settings) != settings
    return HookStatus(
        installed=hooked,
        current=_has_hooks(settings, folders, sys.executable),
        settings=str(_settings_path(folders)),
        disabled_by=what_disables_hooks(folders.claude, os.getcwd()),
        claude_version=dotted(version) if version else None,
        too_old=bool(version and version < RECORDS_FROM),
        harmful=bool(hooked and version and version < _TOLERANT_FROM),
    )


def _our_groups(folders: Folders, python: str) -> dict[str, Json]:
    words = [python, "-P", "-m", _MODULE, *map(str, folders[1:])]

    def group(event: str) -> Json:
        # Silent and successful even after turnback, or its Python, has been removed.
        quiet = "2>/dev/null" if event in _ANSWERED else ">/dev/null 2>&1"
        command = f"{shlex.join(words)} {quiet} || true"
        hooks = [{"type": "command", "command": command, "timeout": HOOK_TIMEOUT}]
        return ({"matcher": matcher} if (matcher := matcher_for(event)) else {}) | {"hooks": hooks}

    return {event: group(event) for event in MOMENTS}


def _is_ours(hook: object) -> bool:
    return isinstance(hook, dict) and f" -m {_MODULE} " in str(hook.get("command"))


def _hooks_of(group: object) -> list[Any]:
    hooks = group.get("hooks") if isinstance(group, dict) else None
    return hooks if isinstance(hooks, list) else []


def _without_ours(settings: Json) -> Json:
    def others(group: Any) -> list[Any]:
        rest = [hook for hook in _hooks_of(group) if not _is_ours(hook)]
        if rest == _hooks_of(group):
            return [group]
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


def _installed(folders: Folders, old: bytes) -> bytes:
    settings = _parsed(old, _settings_path(folders))
    hooks = dict(_without_ours(settings).get("hooks") or {})
    for event, group in _our_groups(folders, sys.executable).items():
        hooks[event] = [*(hooks.get(event) or []), group]
    return _written_like(old, settings | {"hooks": hooks})


def _uninstalled(folders: Folders, old: bytes) -> bytes | None:
    """The file from before the hooks if nothing else has changed, or None if there was none."""
    path = _settings_path(folders)
    rest = _without_ours(_parsed(old, path))
    new = _written_like(old, rest)
    before = _before_hooks(folders)
    if before is not None:
        then = _without_ours(_parsed(_installed(folders, before), path))
        if _written_like(before, then) == new:
            return before
    return new if rest or path.is_symlink() else None


def _before_hooks(folders: Folders) -> bytes | None:
    """The latest backup that has none of our hooks."""
    for backup in sorted((folders.data / BACKUPS).glob("settings-*.json"), reverse=True):
        with suppress(Refusal, OSError):
            settings = _parsed(data := backup.read_bytes(), backup)
            if _without_ours(settings) == settings:
                return data
    return None


def _written_like(old: bytes, settings: Json) -> bytes:
    """With the indentation, line ends and encoding of `old`."""
    text = decode_saved(old)
    indent = re.search(r'^([ \t]+)"', text, re.MULTILINE)
    new = json.dumps(settings, indent=indent[1] if indent else 2, ensure_ascii=False)
    new += "\n" if not text or text.endswith("\n") else ""
    if "\r\n" in text:
        new = new.replace("\n", "\r\n")
    return new.encode(saved_encoding(old), "backslashreplace")


def _rewrite(folders: Folders, change: Callable[[bytes], bytes | None]) -> None:
    """Backs the file up first, and keeps its mode and a link to it. None removes it."""
    path = Path(os.path.realpath(_settings_path(folders)))
    with locked(folders.data / "settings.lock"):
        old, mode = b"", 0o600
        if path.exists():
            old, mode = path.read_bytes(), stat.S_IMODE(path.stat().st_mode)
            name = f"settings-{datetime.now():%Y-%m-%d-%H%M%S-%f}.json"
            write_private(folders.data / BACKUPS / name, old)
        note_missing_folder(folders)
        if (new := change(old)) is None:
            path.unlink()
        else:
            write_private(path, new, mode=mode)
