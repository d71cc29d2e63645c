"""Making sure that a process ends with turnback, even if turnback is killed."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

# Nothing is ever written to its input. That ends when the kernel closes a dead turnback's files.
_WATCH = 'read -r _; kill -s "$1" -- "$2"'


@contextmanager
def tethered(target: int, signal: Literal["TERM", "KILL"]) -> Iterator[None]:
    """Have the process `target` get a signal if this process dies inside the block.

    A `target` below 0 is a process group. A small shell waits beside it to send the signal.
    """
    command, quiet = ["/bin/sh", "-c", _WATCH, "turnback", signal, str(target)], subprocess.DEVNULL
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, cwd="/", start_new_session=True
    ) as watcher:
        try:
            yield
        finally:
            watcher.kill()
