"""Which `claude` processes have a plugin that takes letters.

Being installed proves nothing: a process may be older than the plugin, or have it turned off. So
each plugin rewrites a file named after its own process every few seconds, which is its pulse.
"""

import time
from contextlib import suppress
from pathlib import Path

from turnback.storage.claude.processes import Process, live_processes
from turnback.storage.files import private_folder
from turnback.storage.folders import Folders

_PULSE_LASTS = 15  # seconds; the plugin beats every 5
_LONG_DEAD = 7 * 86400


def start_pulse(folders: Folders, pid: int) -> Path:
    """Make and return the file that a process's plugin keeps rewriting to show that it runs.

    The files of processes that ended long ago are deleted.
    """
    pulse = _pulse(folders, pid)
    for other in private_folder(pulse.parent).iterdir():
        with suppress(FileNotFoundError):
            if time.time() - other.stat().st_mtime > _LONG_DEAD:
                other.unlink()
    pulse.touch(0o600)
    return pulse


def listeners(folders: Folders) -> list[Process]:
    """The running `claude` processes whose plugin takes prompts, the one last used first."""
    found = [process for process in live_processes(folders.claude) if _listens(folders, process)]
    return sorted(found, key=lambda process: (-process.status_updated_at, process.pid))


def last_beat(folders: Folders, pid: int) -> float:
    """When the plugin of a process last showed that it runs, or 0."""
    try:
        return _pulse(folders, pid).stat().st_mtime
    except OSError:
        return 0.0


def _listens(folders: Folders, process: Process) -> bool:
    """Whether a process's plugin has shown lately that it runs, so that it will take a letter.

    For a busy process, lately means when it became busy, since it may have lent its terminal.
    """
    busy_since = process.status_updated_at / 1000 if process.is_amid_turn else 0
    return (busy_since or time.time()) - last_beat(folders, process.pid) < _PULSE_LASTS


def _pulse(folders: Folders, pid: int) -> Path:
    """The file that a process's plugin rewrites every few seconds."""
    return folders.data / "outbox" / "pulses" / str(pid)
