"""Running a person's shell command to its end, its time limit, or a cancel."""

import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from turnback.storage.end_with_parent import tethered
from turnback.storage.git.running import users_environment

_KEPT_OUTPUT = 200_000  # bytes, from the end
_PULSE = 0.05  # seconds
_ONCE_TETHERED = 'read -r _ && exec /bin/sh -c "$0" </dev/null'


class Ran(NamedTuple):
    exit_code: int
    seconds: float
    output: str
    timed_out: bool


def run_shell(
    command: str,
    cwd: str,
    variables: Mapping[str, str],
    timeout: float,
    pulse: Callable[[], None],
    inherited: Sequence[int] = (),
) -> Ran:
    """Run a person's shell command until it ends or times out, and keep the end of its output.

    This blocks, and `pulse` can stop it by raising. Whatever the command started ends with it, or
    with turnback. `inherited` are descriptors, such as locks, that the command keeps open.
    """
    began = time.monotonic()
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            ["/bin/sh", "-c", _ONCE_TETHERED, command],
            cwd=cwd,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,
            pass_fds=inherited,
            env=users_environment() | dict(variables) | {"PWD": cwd},
        )
        waiter = threading.Thread(target=process.wait)  # a wait with a timeout would poll
        waiter.start()
        try:
            with tethered(-process.pid, "KILL"):
                assert process.stdin
                with process.stdin as gate:
                    gate.write(b"\n")
                while waiter.is_alive() and time.monotonic() - began < timeout:
                    pulse()
                    waiter.join(_PULSE)
            timed_out, seconds = waiter.is_alive(), round(time.monotonic() - began, 3)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            waiter.join()
        output.seek(max(0, os.fstat(output.fileno()).st_size - _KEPT_OUTPUT))
        return Ran(process.returncode, seconds, output.read().decode(errors="replace"), timed_out)
