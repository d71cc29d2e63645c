"""How many checks a bisect runs, beside log2(N) + 5, and what it adds to their time."""

import json
import math
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

from benchmarks.measuring import TURNBACK, fresh_home, inside, show, table, verdict
from benchmarks.sizes import sized
from tests.support.recorded import recorded
from turnback.storage.folders import find_folders

# The steps of each turn. Uneven turns are the hard case for a search that finds the turn first.
_SHAPES = sized(
    {
        "64 turns of 1 step": [1] * 64,
        "32 turns of 8 steps": [8] * 32,
        "one turn of 65 steps among 32 of 1": [1] * 16 + [65] + [1] * 16,
    },
    tiny={"2 turns of 2 steps": [2, 2]},
)
_BREAKS = sized(7, tiny=2)  # places, spread evenly from the first step to the last


def report() -> None:
    rows = []
    for name in _SHAPES:
        home = fresh_home("bisect")
        moments, most, seconds = inside(__name__, home, name)
        goal = math.log2(moments) + 5
        figure = f"{most:.0f} / {goal:.1f}{verdict(most, goal)}"
        rows.append((name, f"{moments:.0f}", figure, show(seconds)))
    table(["bisect of", "moments", "most checks / log2(N) + 5", "slowest, in all"], rows)


def _measure(sizes: list[int]) -> None:
    project, runs = Path.home() / "project", Path.home() / "runs"
    subprocess.run(["git", "init", "--quiet", project], check=True)
    lab, session = SimpleNamespace(folders=find_folders(), project=project), None
    places = [(turn, step + 1) for turn, size in enumerate(sizes, 1) for step in range(size)]
    for turn, size in enumerate(sizes, 1):
        steps = (f"touch {turn}-{step + 1}" for step in range(size))
        session = recorded(lab, *steps, on=session)
    most, slowest = 0, 0.0
    for n in range(_BREAKS):
        turn, step = places[n * (len(places) - 1) // (_BREAKS - 1)]
        runs.write_text("")
        check = f"echo >> {runs}; test ! -e {turn}-{step}"
        began = time.perf_counter()
        output = subprocess.check_output(
            [TURNBACK, "bisect", str(session), "--check", check, "--json"],
            stderr=subprocess.DEVNULL,
        )
        slowest, found = max(slowest, time.perf_counter() - began), json.loads(output)
        assert (found["turn"], found["step"], found["moments"]) == (turn, step, len(places) + 1)
        most = max(most, len(runs.read_text()))
    print(len(places) + 1, most, slowest)


if __name__ == "__main__":
    _measure(_SHAPES[sys.argv[1]])
