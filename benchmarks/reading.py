"""Indexing, starting, moving and searching, beside fast-resume and bare Textual."""

import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.corpus import QUERIES
from benchmarks.measuring import (
    ROOT,
    TURNBACK,
    built_home,
    inside,
    medians,
    run,
    show,
    table,
    verdict,
    versus,
)
from benchmarks.terminal import BARE_TEXT, DOWN, PRESSES, UP, Terminal, bare_list_keys

_PEER = "fast-resume==2.14.0"
_DEPENDENCIES = "import aiosqlite, click, msgspec, platformdirs"


def report(corpora: list[str]) -> None:
    columns = {name: _measure(_corpus(name), _peer()) for name in corpora}
    rows = next(iter(columns.values()))[0]
    table(
        ["what", *columns],
        ([row, *(column[row] for column, _ in columns.values())] for row in rows),
    )
    if "usual" in columns and "tenfold" in columns:
        print(
            "\nCold index, tenfold / usual (goal 11): "
            f"{versus(columns['tenfold'][1], columns['usual'][1], 11)}"
        )


def _corpus(name: str) -> Path:
    return built_home(name, lambda home: inside("benchmarks.corpus", home, name, ".claude"))


def _peer() -> str:
    folder = ROOT / ".bench" / "peer"
    if not (folder / "bin" / "fr").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin" / "pip", "install", "-q", _PEER], check=True)
    return str(folder / "bin" / "fr")


def _size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def _measure(home: Path, peer: str) -> tuple[dict[str, str], float]:
    cache, data = home / ".cache" / "turnback", home / ".local" / "share" / "turnback"
    memory = []
    data.mkdir(parents=True, exist_ok=True)
    (data / "welcomed").touch()

    def ours(*arguments: str, cold: bool = False) -> float:
        if cold:
            shutil.rmtree(cache, ignore_errors=True)
        seconds, megabytes = run([TURNBACK, *arguments, "--json"], home)
        memory.append(megabytes)
        return seconds

    def theirs(*arguments: str, cold: bool = False) -> float:
        if cold:
            shutil.rmtree(home / ".cache" / "fast-resume", ignore_errors=True)
        return run([peer, "--json", *arguments], home)[0]

    def start(command: list[str]) -> float:
        terminal = Terminal(command, home)
        seconds = terminal.wait_for("project-")
        memory.append(terminal.close())
        return seconds

    def cold_start() -> float:
        aside = cache.rename(home / "warm-cache")
        try:
            return start([TURNBACK])
        finally:
            shutil.rmtree(cache, ignore_errors=True)
            aside.rename(cache)

    def keys(first: bytes, then: bytes) -> float:
        terminal = Terminal([TURNBACK], home)
        seconds = terminal.time_keys("project-", first, [then] * PRESSES)
        memory.append(terminal.close())
        return seconds

    cold = medians(5, lambda: ours("list", cold=True), lambda: theirs(cold=True))
    imports, listing, searching, peer_search = medians(
        9,
        lambda: run([sys.executable, "-c", _DEPENDENCIES], home)[0],
        lambda: ours("list"),
        lambda: ours("search", "--limit", "40", QUERIES[0]),
        lambda: theirs(QUERIES[0]),
    )
    warm, bare, first_rows = medians(
        11,
        lambda: start([TURNBACK]),
        lambda: start(BARE_TEXT),
        cold_start,
    )
    one_session = home.name == "huge"
    moving = keys(b"\t", UP) if one_session else keys(DOWN, DOWN)
    bare_moving = bare_list_keys(home)
    size = _size(cache) / _size(home / ".claude")
    query, appended, read, refresh = inside("benchmarks.querying", home)
    append_costs = (f"{appended / 1000:.0f}", f"{read / 1000:.0f}", show(refresh))
    peak = max(memory)
    rows = {
        "cold index / fast-resume (goal 0.8)": versus(*cold, 0.8),
        "warm start / bare Textual (1.5)": versus(warm, bare, 1.5),
        "first rows, cold / warm (1)": versus(first_rows, warm, 1),
        "key to frame, p95 / bare list (2)": versus(moving, bare_moving, 2),
        "query in the app / whole `fr` search (1)": versus(query, peer_search, 1),
        "`list --json` / imports (1.5)": versus(listing, imports, 1.5),
        "`search` / imports (1.5)": versus(searching, imports, 1.5),
        "a turn appended: KB added, KB read, time": ", ".join(append_costs),
        "cache size (3%)": f"{size:.1%}{verdict(size, 0.03)}",
        "peak memory of a process (200 MB)": f"{peak:.0f} MB{verdict(peak, 200)}",
    }
    return rows, cold[0]
