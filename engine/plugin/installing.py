"""Copying the plugin into Claude's folder, keeping it current, and taking it out again.

Claude loads whatever plugin lies in its `skills` folder, so no setting changes. Beside the shipped
files go a launcher, which names this Python and turnback's folders, and a receipt of what was
written. Only what the receipt names is ever replaced or removed.
"""

import os
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from turnback.engine.recording.install_hooks import has_turnback, note_missing_folder
from turnback.storage.claude.settings import what_disables_hooks
from turnback.storage.claude.version import Version, dotted, installed_version
from turnback.storage.errors import Refusal
from turnback.storage.files import locked, write_private
from turnback.storage.folders import Folders
from turnback.storage.strings import from_home
from turnback.storage.transcripts.records import decode_or

LOADS_FROM = (2, 1, 337)  # the oldest tried that hands a plugin's program the terminal
SHIPPED = Path(__file__).parent / "mod"
_LAUNCHER = "turnback"
_RECEIPT = "installed.json"
_LAID_BY_CLAUDE = ".claude-plugin/types"


class PluginStatus(Struct, frozen=True):
    installed: bool
    current: bool  # its files are those that `install_plugin` would write now
    path: str
    problem: str | None = None  # why it does not work, if it is installed, and what to do


class _Receipt(Struct, frozen=True):
    """What an install of the plugin wrote, and for which installation of turnback."""

    python: str = ""
    folders: tuple[str, ...] = ()  # turnback's own, as the launcher names them
    files: tuple[str, ...] = ()
    made_skills_folder: bool = False


def plugin_folder(folders: Folders) -> Path:
    return folders.claude / "skills" / "turnback"


def is_plugin_installed(folders: Folders) -> bool:
    return (plugin_folder(folders) / _RECEIPT).exists()


def plugin_status(folders: Folders) -> PluginStatus:
    """Returns whether the plugin is installed, current and working. It may start `claude`."""
    path = str(plugin_folder(folders))
    if not is_plugin_installed(folders):
        return PluginStatus(installed=False, current=False, path=path)
    return PluginStatus(True, _is_current(folders), path, _problem(folders) or None)


def install_plugin(folders: Folders) -> PluginStatus:
    """Installs or updates the plugin. Refuses if `claude` is too old, or the folder is taken."""
    if too_old := _too_old(installed_version()):
        raise Refusal(f"{too_old} It was not installed.")
    folder = plugin_folder(folders)
    if not is_plugin_installed(folders) and _holds_something(folder):
        raise Refusal(
            f"{from_home(str(folder))} holds something that turnback did not put there. "
            "Move it away and try again; nothing was changed."
        )
    _write(folders)
    return PluginStatus(True, True, str(folder), _turned_off(folders) or None)


def uninstall_plugin(folders: Folders) -> PluginStatus:
    """Removes what was installed, if anything. Files that someone else put there stay."""
    folder = plugin_folder(folders)
    if is_plugin_installed(folders):
        receipt = _read_receipt(folders)
        shutil.rmtree(folder / _LAID_BY_CLAUDE, ignore_errors=True)
        _remove(folder, [*receipt.files, *_wanted_files(folders), _RECEIPT])
        with suppress(OSError):  # not empty
            folder.rmdir()
            if receipt.made_skills_folder:
                folder.parent.rmdir()
    return plugin_status(folders)


def keep_plugin_current(folders: Folders) -> None:
    """Replaces the plugin's files after an upgrade, unless another installation put it there."""
    receipt = _read_receipt(folders)
    is_ours = receipt.python == sys.executable and receipt.folders == _own_folders(folders)
    if is_ours and not _is_current(folders):
        _write(folders)


def _problem(folders: Folders) -> str:
    """Returns why the installed plugin does not work and what to do, or "" if it works."""
    python = _read_receipt(folders).python
    stopped = "/turnback has stopped working: {}. Run `turnback plugin install`."
    if not os.access(python, os.X_OK):
        return stopped.format("the Python that it runs is gone")
    if python != sys.executable and not has_turnback(python):
        return stopped.format("turnback is no longer installed in the Python that it runs")
    if not all((plugin_folder(folders) / name).exists() for name in _read_receipt(folders).files):
        return stopped.format("some of the plugin's files are gone")
    return _turned_off(folders) or _not_loaded(folders, installed_version())


def _not_loaded(folders: Folders, version: Version | None) -> str:
    """Returns why the user's `claude` will not load the plugin: it is too old, or rejects it."""
    if version is None or version < LOADS_FROM:
        return _too_old(version)
    if not _is_refused(plugin_folder(folders), version, folders.cache):
        return ""
    return (
        f"/turnback has stopped working: Claude Code {dotted(version)} rejects the plugin. "
        "Upgrade turnback, and run `turnback plugin install`."
    )


def _turned_off(folders: Folders) -> str:
    """Returns a sentence on the setting of Claude's that keeps the plugin from running, if any."""
    setting = what_disables_hooks(folders.claude, os.getcwd())
    return f"/turnback is turned off by {setting}." if setting else ""


def _too_old(version: Version | None) -> str:
    """Returns a sentence if `claude` is too old for the plugin. An unknown version passes."""
    if version is None or version >= LOADS_FROM:
        return ""
    return (
        f"The plugin needs Claude Code {dotted(LOADS_FROM)} or later, and this `claude` is "
        f"{dotted(version)}. Run `claude update`."
    )


def _holds_something(folder: Path) -> bool:
    """Whether a path is taken: by a folder that is not empty, or by anything else."""
    return any(folder.iterdir()) if folder.is_dir() else os.path.lexists(folder)


def _read_receipt(folders: Folders) -> _Receipt:
    """Returns the installed plugin's receipt, or an empty one if it is missing or damaged."""
    try:
        return decode_or((plugin_folder(folders) / _RECEIPT).read_bytes(), _Receipt, _Receipt())
    except OSError:
        return _Receipt()


def _own_folders(folders: Folders) -> tuple[str, ...]:
    return (str(folders.cache), str(folders.data), str(folders.config))


def _wanted_files(folders: Folders) -> dict[str, bytes]:
    """Returns the files that an install writes, by their paths in the plugin, in order.

    The manifest is last, since with it Claude loads the rest.
    """
    words = [sys.executable, "-P", "-m", "turnback.tui.commands", *_own_folders(folders)]
    launcher = (
        "#!/bin/sh\n"
        "# Runs the turnback that installed this plugin, whatever is on the PATH.\n"
        f'exec {shlex.join(words)} "$@"\n'
    )
    shipped = sorted((path for path in SHIPPED.rglob("*") if path.is_file()), reverse=True)
    files = {str(path.relative_to(SHIPPED)): path.read_bytes() for path in shipped}
    return {_LAUNCHER: os.fsencode(launcher)} | files


def _is_current(folders: Folders) -> bool:
    """Whether every installed file of the plugin is as an install would write it now."""
    folder = plugin_folder(folders)
    return all(_holds(folder / name, data) for name, data in _wanted_files(folders).items())


def _holds(path: Path, data: bytes) -> bool:
    """Whether a file of the plugin has exactly these bytes, and is executable if it must be."""
    try:
        return path.read_bytes() == data and (path.name != _LAUNCHER or os.access(path, os.X_OK))
    except OSError:
        return False


def _write(folders: Folders) -> None:
    """Writes the plugin's receipt and each file that differs, and removes obsolete ones."""
    folder, wanted = plugin_folder(folders), _wanted_files(folders)
    with locked(folders.data / "plugin.lock"):
        note_missing_folder(folders)
        earlier = _read_receipt(folders)
        _remove(folder, [name for name in earlier.files if name not in wanted])
        made_skills_folder = earlier.made_skills_folder or not folder.parent.exists()
        receipt = _Receipt(sys.executable, _own_folders(folders), tuple(wanted), made_skills_folder)
        # First, so that an install that is cut short can be finished or removed.
        write_private(folder / _RECEIPT, msgspec.json.encode(receipt))
        for name, data in wanted.items():
            if not _holds(folder / name, data):  # each write makes every open claude reload it
                write_private(folder / name, data, mode=0o700 if name == _LAUNCHER else 0o600)


def _remove(folder: Path, names: list[str]) -> None:
    """Removes these files of the plugin, and the folders inside it that this leaves empty."""
    for name in map(Path, names):
        if name.is_absolute() or ".." in name.parts:  # a damaged receipt
            continue
        (folder / name).unlink(missing_ok=True)
        with suppress(OSError):
            for parent in name.parents[:-1]:
                (folder / parent).rmdir()


def _is_refused(plugin: Path, version: Version, cache: Path) -> bool:
    """Whether Claude's validator rejects the installed plugin. If it cannot be run, it does not.

    The plugin API moves, and Claude drops a module that it cannot read without a word.
    A pass is remembered for this version and these files, so that the validator seldom runs.
    """
    changed = max(path.lstat().st_mtime_ns for path in plugin.rglob("*"))
    note, asked = cache / "plugin-passed", f"{dotted(version)} {changed}".encode()
    with suppress(OSError):
        if note.read_bytes() == asked:
            return False
    try:
        command = ["claude", "plugin", "validate", str(plugin)]
        ran = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired):
        return False
    if ran.returncode == 0:
        write_private(note, asked, durable=False)
    return ran.returncode != 0
