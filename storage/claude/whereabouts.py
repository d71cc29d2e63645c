"""Where a person finds a running Claude process: its tmux pane or terminal, and its directory."""

import subprocess
from contextlib import suppress
from typing import NamedTuple

from turnback.storage import tmux
from turnback.storage.claude.processes import Process
from turnback.storage.strings import from_home, one_line

_PATIENCE = 2  # seconds


class Whereabouts(NamedTuple):
    text: str  # such as "terminal pts/3, in ~/shop"
    pane: tmux.Pane | None  # another one than ours, on the same server


def whereabouts(process: Process) -> Whereabouts:
    """Find the tmux pane or terminal and the directory of a Claude process, to tell the person.

    This runs other programs, so it blocks.
    """
    family = _with_ancestors(process.pid)
    pane = tmux.pane_running(family)
    if pane and pane.is_ours:
        place, pane = "this tmux pane", None
    elif pane:
        place = f"tmux pane {pane.name}"
    elif terminal := _terminal_of(family):
        place = f"terminal {terminal}"
    else:
        place = f"process {process.pid} with no terminal"
    directory = f", in {from_home(process.cwd)}" if process.cwd else ""
    return Whereabouts(one_line(place + directory, 400), pane)


def _with_ancestors(pid: int) -> list[int]:
    """A pid, then its parent's and so on, since a shell may stand between Claude and its pane."""
    import psutil  # slow to import, and few listings need it

    with suppress(psutil.Error):
        return [pid, *(parent.pid for parent in psutil.Process(pid).parents())]
    return [pid]


def _terminal_of(pids: list[int]) -> str:
    """The terminal of the first of these processes that has one, such as "pts/3", or "".

    This asks `ps`, since psutil misses terminals that were opened since it first looked.
    """
    command = ["ps", "-o", "pid=", "-o", "tty=", "-p", ",".join(map(str, pids))]
    try:
        listed = subprocess.run(command, capture_output=True, text=True, timeout=_PATIENCE).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ""
    rows = (line.strip().partition(" ") for line in listed.splitlines())
    terminals = {pid: name.strip(" ?") for pid, _, name in rows}  # "?" stands for none
    return next((name for pid in pids if (name := terminals.get(str(pid)))), "")
