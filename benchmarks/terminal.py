"""Timing a program in a terminal: until it shows something, and from a key to the next frame."""

import fcntl
import os
import pty
import select
import statistics
import struct
import subprocess
import sys
import termios
import time
from collections.abc import Sequence
from pathlib import Path

from benchmarks.measuring import environment, offline
from benchmarks.sizes import sized

DOWN, UP = b"\x1b[B", b"\x1b[A"
PRESSES = sized(60, tiny=2)
_PATIENCE = 120  # seconds
_BARE_APP = """
from textual.app import App
from textual.widgets import {widget}
class Bare(App):
    def compose(self): yield {widget}({content})
Bare().run()
"""
_ROWS = "*(f'project-{n}' for n in range(200))"
BARE_TEXT = [sys.executable, "-c", _BARE_APP.format(widget="Static", content="'project-1'")]
BARE_LIST = [sys.executable, "-c", _BARE_APP.format(widget="OptionList", content=_ROWS)]


class Terminal:
    """A program in a 160x50 pseudo-terminal."""

    def __init__(self, command: Sequence[str], home: Path, cwd: Path = Path("/")) -> None:
        """The home lies in this checkout, so started there the app would list only its sessions."""
        self.master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 50, 160, 0, 0))
        self.began = time.perf_counter()
        self.process = subprocess.Popen(
            offline(command),
            env=environment(home),
            cwd=cwd,
            stdin=slave,
            stdout=slave,
            stderr=slave,
        )
        os.close(slave)

    def press(self, key: bytes) -> None:
        os.write(self.master, key)

    def wait_for(self, text: str) -> float:
        """Seconds from `began` until the program prints `text`."""
        seen = b""
        while text.encode() not in seen:
            left = max(0, self.began + _PATIENCE - time.perf_counter())
            assert left and select.select([self.master], [], [], left)[0], f"never printed {text}"
            seen = seen[-100:] + os.read(self.master, 2**16)
        return time.perf_counter() - self.began

    def drain(self, quiet: float) -> None:
        """Read until the program has printed nothing for so many seconds."""
        while select.select([self.master], [], [], quiet)[0]:
            os.read(self.master, 2**16)

    def key_to_frame(self, keys: Sequence[bytes]) -> float:
        """The 95th percentile of the time from a key to the frame that it causes."""
        times = []
        for key in keys:
            self.drain(0.15)
            began = time.perf_counter()
            self.press(key)
            assert select.select([self.master], [], [], _PATIENCE)[0], "the key drew nothing"
            times.append(time.perf_counter() - began)
        return statistics.quantiles(times, n=20)[-1]

    def time_keys(self, shows: str, first: bytes, keys: Sequence[bytes]) -> float:
        """`key_to_frame`, once the program shows some text and is warmed up by the key `first`."""
        self.wait_for(shows)
        self.drain(2)
        self.key_to_frame([first, *keys[:2]])
        return self.key_to_frame(keys)

    def close(self) -> float:
        """Quits, and returns the peak megabytes."""
        self.press(b"\x11")
        try:
            self.drain(30)
        except OSError:
            os.close(self.master)
        _, self.process.returncode, usage = os.wait4(self.process.pid, 0)
        return usage.ru_maxrss / 1000


def bare_list_keys(home: Path) -> float:
    """From a key to its frame in Textual's own list: the yardstick for every key of the app's."""
    terminal = Terminal(BARE_LIST, home)
    seconds = terminal.time_keys("project-", DOWN, [DOWN] * PRESSES)
    terminal.close()
    return seconds
