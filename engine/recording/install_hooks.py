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
OFF = "Recording is off: undo misses your own claude's commands."
BACKUPS = "settings-backups"
_NO_FOLDER = "no-folder"  # among the backups: turnback made Claude's folder
RECORDS_FROM = (2, 1, 196)  # the first version that sends hooks a `prompt_id`
_TOLERANT_FROM = (2, 1, 101)  # before it, one unknown hook event voided settings.json
_ANSWERED = ("UserPromptSubmit", "PreToolUse")  # Claude must get what the hook prints for these
Json = dict[str, Any]


class HookStatus(Struct, frozen=True):
    """Whether turnback's hooks are in Claude's settings, and whether Claude will run them."""

    installed: bool
    current: bool  # the hooks are those that `install` would write now
    settings: str
    disabled_by: str | None  # a setting that keeps Claude from running them here
    claude_version: str | None = None  # of the user's own `claude`, if one was found
    needs_version: str = dotted(RECORDS_FROM)
    too_old: bool = False  # that `claude` cannot record
    harmful: bool = False  # the hooks are in, and may make it ignore the whole settings file

    @property
    def version_note(self) -> str:
        """The message that compares the user's `claude` with the version that recording needs."""
        needs = f"Recording needs Claude Code {self.needs_version} or later"
        if not self.claude_version:
            return f"{needs}. No `claude` was found, or it did not give its version."
        note = f"{needs}, and this `claude` is {self.claude_version}."
        if self.harmful:
            note += " It may ignore all of settings.json over a hook event that it does not know."
        if self.too_old:
            note += " Run `claude update`, and then `turnback hooks install`."
        return note


def hook_status(folders: Folders) -> HookStatus:
    """Returns the state of the hooks. It starts `claude --version`, so it can take a second."""
    return _status(folders, installed_version())


def install_hooks(folders: Folders) -> HookStatus:
    """Adds the recording hooks to Claude's settings, or updates them.

    Refuses if `claude` is too old.
    """
    status = _status(folders, version := installed_version())
    if status.too_old:
        raise Refusal(f"{status.version_note} The settings were not changed.")
    if not status.current:
        _rewrite(folders, partial(_installed, folders))
    return _status(folders, version)


def uninstall_hooks(folders: Folders) -> HookStatus:
    """Removes turnback's hooks, and Claude's folder too if turnback made it and it is empty.

    Unless the settings were changed since the install, they become byte for byte what they had
    been.
    """
    if has_our_hooks(folders):
        _rewrite(folders, partial(_uninstalled, folders))
    if (mark := folders.data / BACKUPS / _NO_FOLDER).exists():
        mark.unlink()
        with suppress(OSError):  # Claude has begun to use it
            folders.claude.rmdir()
    return hook_status(folders)


def note_missing_folder(folders: Folders) -> None:
    """Leaves a mark if Claude's folder does not exist. Call it before writing in that folder.

    The mark tells `uninstall_hooks` that turnback made the folder, and so may remove it.
    """
    if not folders.claude.exists():
        write_private(folders.data / BACKUPS / _NO_FOLDER, b"")


def has_our_hooks(folders: Folders) -> bool:
    settings = read_settings(_settings_path(folders))
    return _without_ours(settings) != settings


def recording_problem(folders: Folders) -> str:
    """Returns why plain `claude` is not recorded in full, as a sentence for the person.

    It is empty if recording works, even through another installation of turnback.
    """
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
        return "Recording has stopped: turnback is not installed in the hooks' Python."
    return (
        ""
        if _has_current_hooks(settings, folders, python)
        else "The recording hooks are out of date."
    )


def _python_in(settings: Json) -> str:
    """Returns the Python that turnback's installed hooks run, or "" if there are no such hooks."""
    for event in MOMENTS:
        for group in _groups_of(settings, event):
            for hook in filter(_is_ours, _hooks_of(group)):
                try:
                    return shlex.split(str(hook["command"]))[0]
                except ValueError:  # a line that was edited by hand
                    return ""
    return ""


@cache
def has_turnback(python: str) -> bool:
    """Whether another Python can import turnback's hook, which it cannot after an uninstall."""
    with suppress(OSError, subprocess.SubprocessError):
        command = [python, "-P", "-c", f"import {_MODULE}"]
        return subprocess.run(command, capture_output=True, timeout=10).returncode == 0
    return False


def _has_current_hooks(settings: Json, folders: Folders, python: str) -> bool:
    """Whether the settings hold every hook exactly as an install for `python` would write it."""
    wanted = _our_groups(folders, python)
    return all(group in _groups_of(settings, event) for event, group in wanted.items())


def read_settings(path: Path) -> Json:
    """Reads a settings file of Claude's.

    A missing file is empty, and a malformed one is refused.
    """
    try:
        return _parsed(path.read_bytes(), path)
    except FileNotFoundError:
        return {}


def _parsed(data: bytes, path: Path) -> Json:
    """Parses the bytes of a settings file, and refuses any that hooks cannot safely be added to."""
    text = decode_saved(data)
    try:
        settings = json.loads(text) if text.strip() else {}
    except json.JSONDecodeError as error:
        raise Refusal(
            f"{path} is not valid JSON at line {error.lineno}, column {error.colno} "
            f"({error.msg}). Fix that and try again; the file was not changed."
        ) from error
    if not _has_expected_shape(settings):
        raise Refusal(
            f'{path} should be a JSON object whose "hooks" maps events to lists. '
            "Fix that and try again; the file was not changed."
        )
    return dict(settings)


def _has_expected_shape(settings: object) -> bool:
    """Whether parsed settings are an object whose "hooks" maps each recorded event to a list."""
    if not isinstance(settings, dict):
        return False
    hooks = settings.get("hooks") or {}
    if not isinstance(hooks, dict):
        return False
    return all(isinstance(hooks.get(event) or [], list) for event in MOMENTS)


def _settings_path(folders: Folders) -> Path:
    return folders.claude / "settings.json"


def _status(folders: Folders, version: Version | None) -> HookStatus:
    """Works out the hooks' status from Claude's settings and the given version of `claude`."""
    settings = read_settings(_settings_path(folders))
    hooked = _without_ours(settings) != settings
    return HookStatus(
        installed=hooked,
        current=_has_current_hooks(settings, folders, sys.executable),
        settings=str(_settings_path(folders)),
        disabled_by=what_disables_hooks(folders.claude, os.getcwd()),
        claude_version=dotted(version) if version else None,
        too_old=bool(version and version < RECORDS_FROM),
        harmful=bool(hooked and version and version < _TOLERANT_FROM),
    )


def _our_groups(folders: Folders, python: str) -> dict[str, Json]:
    """Returns, by event, the entry that turnback adds to Claude's settings to run its hook."""
    words = [python, "-P", "-m", _MODULE, *map(str, folders[1:])]

    def group(event: str) -> Json:
        # Silent and successful even after turnback, or its Python, has been removed.
        quiet = "2>/dev/null" if event in _ANSWERED else ">/dev/null 2>&1"
        command = f"{shlex.join(words)} {quiet} || true"
        hooks = [{"type": "command", "command": command, "timeout": HOOK_TIMEOUT}]
        matcher = matcher_for(event)
        return {"matcher": matcher, "hooks": hooks} if matcher else {"hooks": hooks}

    return {event: group(event) for event in MOMENTS}


def _is_ours(hook: object) -> bool:
    """Whether a hook in Claude's settings runs turnback's recorder, of any installation."""
    return isinstance(hook, dict) and f" -m {_MODULE} " in str(hook.get("command"))


def _groups_of(settings: Json, event: str) -> list[Any]:
    """Returns the entries that Claude's settings list for one hook event."""
    return (settings.get("hooks") or {}).get(event) or []


def _hooks_of(group: object) -> list[Any]:
    """Returns the hooks in one entry of Claude's settings, or none if the entry is malformed."""
    hooks = group.get("hooks") if isinstance(group, dict) else None
    return hooks if isinstance(hooks, list) else []


def _without_ours(settings: Json) -> Json:
    """Returns Claude's settings less turnback's hooks, and less any key that only they filled."""
    before = settings.get("hooks") or {}
    after = {}
    for event, groups in before.items():
        kept = _groups_without_ours(groups) if isinstance(groups, list) else groups
        if kept or not groups:
            after[event] = kept
    if after == before:
        return settings
    if after:
        return settings | {"hooks": after}
    return {key: value for key, value in settings.items() if key != "hooks"}


def _groups_without_ours(groups: list[Any]) -> list[Any]:
    """Takes turnback's hooks out of one event's entries, and drops an entry that this empties."""
    kept = []
    for group in groups:
        others = [hook for hook in _hooks_of(group) if not _is_ours(hook)]
        if others == _hooks_of(group):
            kept.append(group)
        elif others:
            kept.append(group | {"hooks": others})
    return kept


def _installed(folders: Folders, old: bytes) -> bytes:
    """Returns the settings file `old` with today's hooks in place of any earlier ones of ours."""
    settings = _parsed(old, _settings_path(folders))
    hooks = dict(_without_ours(settings).get("hooks") or {})
    for event, group in _our_groups(folders, sys.executable).items():
        hooks[event] = [*(hooks.get(event) or []), group]
    return _written_like(old, settings | {"hooks": hooks})


def _uninstalled(folders: Folders, old: bytes) -> bytes | None:
    """Returns the settings file `old` without turnback's hooks, or None if it should be removed.

    If nothing but the hooks has changed since the backup from before them, that backup is
    returned, so that the person gets their own formatting back.
    """
    path = _settings_path(folders)
    rest = _without_ours(_parsed(old, path))
    new = _written_like(old, rest)
    backup = _backup_without_hooks(folders)
    if backup is not None:
        installed_and_removed = _without_ours(_parsed(_installed(folders, backup), path))
        if _written_like(backup, installed_and_removed) == new:
            return backup
    return new if rest or path.is_symlink() else None


def _backup_without_hooks(folders: Folders) -> bytes | None:
    """Returns the latest backup of Claude's settings that has none of turnback's hooks."""
    for backup in sorted((folders.data / BACKUPS).glob("settings-*.json"), reverse=True):
        with suppress(Refusal, OSError):
            settings = _parsed(data := backup.read_bytes(), backup)
            if _without_ours(settings) == settings:
                return data
    return None


def _written_like(old: bytes, settings: Json) -> bytes:
    """Serializes settings with the indentation, line ends and encoding of the file `old`."""
    text = decode_saved(old)
    indent = re.search(r'^([ \t]+)"', text, re.MULTILINE)
    new = json.dumps(settings, indent=indent[1] if indent else 2, ensure_ascii=False)
    new += "\n" if not text or text.endswith("\n") else ""
    if "\r\n" in text:
        new = new.replace("\n", "\r\n")
    return new.encode(saved_encoding(old), "backslashreplace")


def _rewrite(folders: Folders, change: Callable[[bytes], bytes | None]) -> None:
    """Replaces Claude's settings file by what `change` makes of its bytes, or removes it for None.

    The file is backed up first. It keeps its mode, and a symlink to it stays a symlink.
    """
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
