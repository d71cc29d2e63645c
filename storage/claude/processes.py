"""Which sessions are open in a Claude process right now."""

import os
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from turnback.storage.transcripts.records import decode_or


class Process(Struct, frozen=True, rename="camel"):
    pid: int = 0
    proc_start: str | int | None = None
    session_id: str = ""
    cwd: str = ""
    status: str = ""


def live_sessions(claude: Path) -> dict[str, Process]:
    live = {}
    with suppress(OSError):
        for entry in os.scandir(claude / "sessions"):
            if entry.name.endswith(".json"):
                with suppress(OSError):
                    process = decode_or(Path(entry.path).read_bytes(), Process, Process())
                    if _is_alive(process):
                        live[process.session_id] = process
    return live


def _is_alive(process: Process) -> bool:
    """The file outlives a kill, and its pid may since have gone to another program."""
    if not 0 < process.pid < 2**31:
        return False
    if not os.path.exists("/proc/self/stat"):
        os.kill(process.pid, 0)
        return True
    fields = Path(f"/proc/{process.pid}/stat").read_bytes().rpartition(b")")[2].decode().split()
    return fields[0] != "Z" and str(process.proc_start or fields[19]) == fields[19]
