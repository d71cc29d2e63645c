"""Which sessions are open in a Claude process right now."""

import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

PROC = Path("/proc")  # macOS has none
# The plugin sets this to the session whose /turnback opened the app. Claude calls that session
# busy for as long as the app is open, though it only waits.
OPENED_FROM = "TURNBACK_OPENED_FROM"
_ROUNDING = 3  # seconds: `ps` and some disks give only whole ones


class Process(NamedTuple):
    """A running Claude process, as its file in Claude's `sessions` folder describes it."""

    pid: int = 0
    proc_start: str | int | None = None  # tells it from a later process with the same pid
    session_id: str = ""
    cwd: str = ""
    status: str = ""
    status_updated_at: float = 0  # in milliseconds
    waiting_for: str | None = None

    @property
    def is_amid_turn(self) -> bool:
        """Whether a turn is under way. With the status "shell", only a background command runs."""
        return self.status not in ("idle", "shell")


def calling_session() -> str:
    """The id of the Claude session in whose shell this program runs, or "" if there is none."""
    return os.environ.get("CLAUDE_CODE_SESSION_ID", "")


def live_sessions(claude: Path) -> dict[str, Process]:
    """The running Claude processes, by the id of the session that each has open."""
    return {process.session_id: process for process in live_processes(claude)}


def live_processes(claude: Path) -> list[Process]:
    """Every running Claude process. Files that are damaged or left by a kill are passed over."""
    live = []
    with suppress(OSError):
        for entry in os.scandir(claude / "sessions"):
            if entry.name.endswith(".json"):
                with suppress(OSError, ValueError, TypeError, AttributeError, RecursionError):
                    process = _parse(Path(entry.path).read_bytes())
                    if _is_alive(process, entry.stat().st_mtime):
                        live.append(process)
    return live


def _parse(data: bytes) -> Process:
    """The process that a file of Claude's `sessions` folder describes.

    This uses json, since hooks read these files too, and msgspec is slow to import.
    """
    fields = json.loads(data)
    if (opener := os.environ.get(OPENED_FROM)) and fields.get("sessionId") == opener:
        fields["status"] = "idle"
    return Process(
        pid=int(fields.get("pid", 0)),
        proc_start=fields.get("procStart"),
        session_id=str(fields.get("sessionId", "")),
        cwd=str(fields.get("cwd", "")),
        status=str(fields.get("status", "")),
        status_updated_at=float(fields.get("statusUpdatedAt", 0)),
        waiting_for=str(fields.get("waitingFor") or "") or None,
    )


def is_running(process: Process) -> bool:
    """Whether a process that was live just now still runs, even if it has removed its file."""
    try:
        return _is_alive(process, time.time())
    except OSError:
        return False


def _is_alive(process: Process, written: float) -> bool:
    """Whether the process that wrote its file at the time `written` still runs. May raise OSError.

    The file outlives a kill, and its pid may since have gone to another program.
    """
    if not 0 < process.pid < 2**31:
        return False
    if not (PROC / "self" / "stat").exists():
        os.kill(process.pid, 0)
        return _could_have_written(process.pid, written)
    fields = (PROC / f"{process.pid}/stat").read_bytes().rpartition(b")")[2].decode().split()
    state, started = fields[0], fields[19]
    return state != "Z" and str(process.proc_start or started) == started


def _could_have_written(pid: int, written: float) -> bool:
    """Whether the process with this pid is old enough to have written a file at that time.

    A younger one has only inherited the pid. Its age needs no time zone or locale, which a start
    date would. If `ps` does not tell, the answer is yes: taking a live session for a closed one
    would let a second writer in.
    """
    asked, listed = time.time(), _listed_by_ps(pid)
    return listed is None or (not listed.is_zombie and asked - listed.age <= written + _ROUNDING)


def seconds_running(pid: int) -> int | None:
    """A process's age, rounded down. None if `ps` does not tell."""
    listed = _listed_by_ps(pid)
    return listed.age if listed else None


class _Listed(NamedTuple):
    is_zombie: bool
    age: int  # seconds


def _listed_by_ps(pid: int) -> _Listed | None:
    """What `ps` says of a process's age and state, or None if it does not tell."""
    import subprocess

    try:
        command = ["ps", "-o", "stat=", "-o", "etime=", "-p", str(pid)]
        state, age = subprocess.run(command, capture_output=True, timeout=5).stdout.split()
        numbers = map(int, reversed(age.replace(b"-", b":").split(b":")))  # [[dd-]hh:]mm:ss
        seconds = sum(n * unit for n, unit in zip(numbers, (1, 60, 3600, 86400), strict=False))
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return None
    return _Listed(state.startswith(b"Z"), seconds)
