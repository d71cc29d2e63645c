"""Claude processes that turnback keeps connected between two prompts.

Such a process is parked: a note in the data folder says that it is doing nothing. Whoever deletes
the note has the process, so only one of these happens: its owner sends the next prompt, or
somebody who needs the session ends it. That may be another turnback, and the owner need not help.
"""

import os
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from turnback.storage.claude.processes import Process, is_running, live_processes
from turnback.storage.files import write_private
from turnback.storage.folders import Folders
from turnback.storage.transcripts.records import decode_or
from turnback.storage.transcripts.tail import has_messages_after

_TIME_TO_LEAVE = 5.0  # seconds


class _Note(Struct, frozen=True):
    """Marks a process as parked, with what its transcript was at that time."""

    started: str | int | None = ""  # tells the process from a later one with its pid
    transcript: str = ""
    inode: int = 0
    size: int = 0


def park(folders: Folders, pid: int, transcript: str) -> bool:
    """Mark a Claude process as idle until its next prompt, noting its transcript's size.

    Returns False if that cannot be noted. Nobody could then tell later whether the process is still
    the session's only writer.
    """
    live = {process.pid: process for process in live_processes(folders.claude)}
    try:
        status = os.stat(transcript)
        note = _Note(live[pid].proc_start, transcript, status.st_ino, status.st_size)
        write_private(_path(folders, pid), msgspec.json.encode(note), durable=False)
    except (OSError, KeyError, UnicodeError):
        return False
    for left_over in _path(folders, pid).parent.glob("[0-9]*"):
        if not (folders.claude / "sessions" / left_over.name).exists():
            left_over.unlink(missing_ok=True)
    return True


def unpark(folders: Folders, pid: int) -> bool:
    """Take a parked process for the caller. Returns whether that worked and it may write on.

    If its session has been opened or added to meanwhile, the process is killed.
    """
    may_write = is_undisturbed(folders, pid)
    process = next((p for p in live_processes(folders.claude) if p.pid == pid), None)
    try:
        _path(folders, pid).unlink()
    except FileNotFoundError:
        return False
    if process and not may_write:
        _kill(process)
    return may_write


def is_undisturbed(folders: Folders, pid: int) -> bool:
    """Whether a process is still parked, and no other has opened its session or added to it."""
    live = live_processes(folders.claude)
    process = next((p for p in live if p.pid == pid), None)
    note = process and _note_of(folders, process)
    if not (process and note):
        return False
    is_alone = sum(other.session_id == process.session_id for other in live) == 1
    return is_alone and _has_no_new_messages(note)


def _has_no_new_messages(note: _Note) -> bool:
    """Whether a parked process's transcript is the same file, with no message added since."""
    try:
        status = os.stat(note.transcript)
        is_same_file = status.st_ino == note.inode and status.st_size >= note.size
        return is_same_file and not has_messages_after(note.transcript, note.size)
    except OSError:
        return False


def open_sessions(folders: Folders) -> dict[str, Process]:
    """The sessions that a process has open, other than a parked one."""
    return {p.session_id: p for p in live_processes(folders.claude) if not _note_of(folders, p)}


def close_idle(folders: Folders, is_in_the_way: Callable[[Process], bool]) -> None:
    """End the parked Claude processes that are in the way, and wait until they have gone."""
    for process in filter(is_in_the_way, live_processes(folders.claude)):
        if _note_of(folders, process) and unpark(folders, process.pid):
            with suppress(ProcessLookupError):
                os.kill(process.pid, signal.SIGTERM)
            if not _wait_for_end(process):
                _kill(process)


def close_idle_session(folders: Folders, session: str) -> None:
    """End a session's parked Claude process, if it has one, so that another can write to it."""
    close_idle(folders, lambda process: process.session_id == session)


def _path(folders: Folders, pid: int) -> Path:
    """The file whose presence marks a process as parked."""
    return folders.data / "idle" / f"{pid}.json"


def _note_of(folders: Folders, process: Process) -> _Note | None:
    """A process's note if it is parked. None if not, or if the note is of an earlier process."""
    try:
        note = decode_or(_path(folders, process.pid).read_bytes(), _Note, _Note())
    except OSError:
        return None
    return note if note.started == process.proc_start else None


def _kill(process: Process) -> None:
    """Kill a Claude process at once, end its background commands, and wait for it to go.

    If it were asked to leave, Claude would first write down where it thinks the conversation ends.
    """
    listed = b""
    with suppress(OSError, subprocess.TimeoutExpired):
        command = ["ps", "-A", "-o", "ppid=", "-o", "pid="]
        listed = subprocess.run(command, capture_output=True, timeout=5).stdout
    with suppress(ProcessLookupError):
        os.kill(process.pid, signal.SIGKILL)
    for parent, child in map(bytes.split, listed.splitlines()):
        if int(parent) == process.pid:  # each background command leads a process group
            with suppress(OSError):
                os.killpg(int(child), signal.SIGTERM)
    _wait_for_end(process)


def _wait_for_end(process: Process) -> bool:
    """Wait a few seconds for a process to end. Returns whether it did."""
    deadline = time.monotonic() + _TIME_TO_LEAVE
    while is_running(process):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return True
