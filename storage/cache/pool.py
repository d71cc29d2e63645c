"""Starting the processes that scan transcripts.

Plain subprocesses, because multiprocessing forks a threaded app or needs its real stderr.
"""

import os
import socket
import subprocess
import sys
from contextlib import suppress
from typing import NamedTuple

MOST_WORKERS = 8


class Worker(NamedTuple):
    """A process that scans transcripts, and the socket that is its input and output."""

    process: "subprocess.Popen[bytes]"
    channel: socket.socket


_ready: list[Worker] = []


def pool_size() -> int:
    """How many workers to run: one for each core that this process may use, up to a limit."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return min(cores, MOST_WORKERS)


def start_ahead() -> None:
    """Start the workers early, so that they are ready when a first start indexes everything.

    A worker that is never used ends with the program.
    """
    with suppress(OSError):
        _ready.extend(_start() for _ in range(pool_size()))


def take_worker() -> Worker:
    """Take a worker that was started ahead, or else start one. The caller must end it."""
    return _ready.pop() if _ready else _start()


def _start() -> Worker:
    """Start a process that scans the transcripts it is sent, at a lower priority than ours."""
    ours, theirs = socket.socketpair()
    with theirs:
        command = [sys.executable, "-P", "-m", f"{__package__}.scanning"]
        process = subprocess.Popen(
            command, stdin=theirs.fileno(), stdout=theirs.fileno(), stderr=subprocess.DEVNULL
        )
    with suppress(OSError):  # the screen, and the process that stores the results, come first
        os.setpriority(os.PRIO_PROCESS, process.pid, os.nice(0) + 5)
    return Worker(process, ours)
