"""Getting the terminal back from gpg's passphrase prompt.

The prompt is a child of gpg's agent, so ctrl+c does not reach it. It would stay on the terminal,
with echo off, and take keys that are meant for whatever runs there next.
"""

import os
import signal
import termios
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

_STANDARD_STREAMS = (0, 1, 2)
_TIME_TO_END = 1  # seconds


@contextmanager
def no_prompt_left_behind() -> Iterator[None]:
    """If the block fails, end any gpg prompt on our terminal, and restore the terminal's modes."""
    terminal = next(filter(os.isatty, _STANDARD_STREAMS), None)
    if terminal is None:
        yield
        return
    name, modes = os.ttyname(terminal), termios.tcgetattr(terminal)
    try:
        yield
    except BaseException:
        if prompts := _prompts_on(name):
            _end(prompts)
            with suppress(termios.error):  # it may have closed
                termios.tcsetattr(terminal, termios.TCSAFLUSH, modes)
        raise


def _end(prompts: list[psutil.Process]) -> None:
    """End gpg's prompts: gently at first, so that each can clear its dialog away, then by force."""
    for number in (signal.SIGTERM, signal.SIGKILL):
        for prompt in prompts:
            with suppress(psutil.Error):
                prompt.send_signal(number)
        _, prompts = psutil.wait_procs(prompts, _TIME_TO_END)


def _prompts_on(terminal: str) -> list[psutil.Process]:
    """The pinentry processes that have a terminal open. Only Linux tells that."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.name().startswith("pinentry"):
                opened = map(os.readlink, Path(f"/proc/{process.pid}/fd").iterdir())
                if terminal in opened:
                    found.append(process)
    return found
