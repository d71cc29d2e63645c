"""Timing whole processes, in a terminal or not, each with a scratch home and no network."""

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
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

ROOT = Path(__file__).parents[1]
SCRATCH = ROOT / ".bench"
TURNBACK = str(Path(sys.executable).with_name("turnback"))


def environment(home: Path) -> dict[str, str]:
    return {
        "PATH": "/usr/bin:/bin",
        "HOME": str(home),
        "TERM": "xterm-256color",
        "COLORTERM": "truecolor",
        "LANG": "C.UTF-8",
        "PYTHONPATH": str(ROOT),
    }


def offline(command: Sequence[str]) -> list[str]:
    as_root = ["--map-root-user"] if os.geteuid() else []
    return ["unshare", "--net", *as_root, *command]


def run(command: Sequence[str], home: Path, stdin: bytes = b"") -> tuple[float, float]:
    """Seconds, and the peak megabytes of the process or of its largest child."""
    began = time.perf_counter()
    process = subprocess.Popen(
        offline(command),
        env=environment(home),
        cwd=home,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    assert process.stdin
    with process.stdin:
        process.stdin.write(stdin)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    assert status == 0, command
    return time.perf_counter() - began, usage.ru_maxrss / 1000


def inside(module: str, home: Path, *arguments: str) -> list[float]:
    """The numbers that one of these modules measures in a process of its own."""
    command = offline([sys.executable, "-m", module, *arguments])
    output = subprocess.run(
        command, env=environment(home), cwd=home, stdout=subprocess.PIPE, check=True
    )
    return [float(word) for word in output.stdout.split()]


def medians(times: int, *measures: Callable[[], float]) -> list[float]:
    """Taken in turns, so that a slow spell of the machine falls on all of them."""
    rounds = [[measure() for measure in measures] for _ in range(times)]
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def show(seconds: float) -> str:
    return (
        f"{seconds:.2f} s"
        if seconds >= 1
        else f"{seconds * 1000:.{0 if seconds > 0.01 else 1}f} ms"
    )


def verdict(figure: float, goal: float) -> str:
    return " **miss**" if figure > goal else ""


def versus(ours: float, theirs: float, goal: float) -> str:
    return f"{show(ours)} / {show(theirs)} = {ours / theirs:.2f}{verdict(ours / theirs, goal)}"


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print()
    for row in (head, ["---"] * len(head), *rows):
        print(f"| {' | '.join(row)} |", flush=True)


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

    def wait_for(self, text: str) -> float:
        """Seconds from the start until the program prints `text`."""
        seen = b""
        while text.encode() not in seen:
            left = max(0, self.began + 120 - time.perf_counter())
            assert left and select.select([self.master], [], [], left)[0], f"never printed {text}"
            seen = seen[-100:] + os.read(self.master, 2**16)
        return time.perf_counter() - self.began

    def drain(self, quiet: float) -> None:
        while select.select([self.master], [], [], quiet)[0]:
            os.read(self.master, 2**16)

    def key_to_frame(self, keys: Sequence[bytes]) -> float:
        """The 95th percentile of the time from a key to the frame that it causes."""
        times = []
        for key in keys:
            self.drain(0.15)
            began = time.perf_counter()
            os.write(self.master, key)
            assert select.select([self.master], [], [], 5)[0], "the key drew nothing"
            times.append(time.perf_counter() - began)
        return statistics.quantiles(times, n=20)[-1]

    def close(self) -> float:
        """Quits, and returns the peak megabytes."""
        os.write(self.master, b"\x11")
        try:
            self.drain(30)
        except OSError:
            os.close(self.master)
        _, self.process.returncode, usage = os.wait4(self.process.pid, 0)
        return usage.ru_maxrss / 1000
