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
    process: "subprocess.Popen[bytes]"
    channel: socket.socket


_ready: list[Worker] = []


def pool_size() -> int:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return min(cores, MOST_WORKERS)


def start_ahead() -> None:
    """For a program that is about to index everything. One that is not used ends with it."""
    with suppress(OSError):
        _ready.extend(_start() for _ in range(pool_size()))


def take_worker() -> Worker:
    return _ready.pop() if _ready else _start()


def _start() -> Worker:
    ours, theirs = socket.socketpair()
    with theirs:
        command = [sys.executable, "-P", "-m", f"{__package__}.scanning"]
        process = subprocess.Popen(
            command, stdin=theirs.fileno(), stdout=theirs.fileno(), stderr=subprocess.DEVNULL
        )
    with suppress(OSError):  # the screen, and the process that stores the results, come first
        os.setpriority(os.PRIO_PROCESS, process.pid, os.nice(0) + 5)
    return Worker(process, ours)
