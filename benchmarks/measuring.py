"""Timing whole processes, each with a scratch home and no network."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from benchmarks.sizes import rounds, sized

ROOT = Path(__file__).parents[1]
SCRATCH = ROOT / sized(".bench", tiny=".bench/tiny")
FRAME = 1 / 60  # seconds
TURNBACK = str(Path(sys.executable).with_name("turnback"))


def environment(home: Path) -> dict[str, str]:
    return {
        "PATH": "/usr/bin:/bin",
        "HOME": str(home),
        "TERM": "xterm-256color",
        "COLORTERM": "truecolor",
        "LANG": "C.UTF-8",
        "PYTHONPATH": str(ROOT),
        "BENCH_TINY": sized("", tiny="1"),
    }


def fresh_home(name: str) -> Path:
    """An empty scratch home, in which git can commit."""
    home = SCRATCH / name
    shutil.rmtree(home, ignore_errors=True)
    home.mkdir(parents=True)
    (home / ".gitconfig").write_text(
        "[user]\nname = bench\nemail = bench@example.invalid\n[gc]\nauto = 0\n"
    )
    return home


def built_home(name: str, build: Callable[[Path], object]) -> Path:
    """A scratch home that is slow to build, and so is kept for later runs."""
    home = SCRATCH / name
    if not (home / "built").exists():
        build(fresh_home(name))
        (home / "built").touch()
    return home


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
    taken = [[measure() for measure in measures] for _ in range(rounds(times))]
    return [statistics.median(column) for column in zip(*taken, strict=True)]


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
