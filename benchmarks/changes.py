"""Changes in a session of 500 turns on 20,000 files, beside a bare list and `git diff`."""

import asyncio
import statistics
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from benchmarks.long_session import SESSION, TURNS, long_session_home
from benchmarks.measuring import FRAME, TURNBACK, inside, medians, table, timed, versus
from benchmarks.projects import SOURCE_FILES
from benchmarks.sizes import sized
from benchmarks.terminal import DOWN, PRESSES, UP, Terminal, bare_list_keys

if TYPE_CHECKING:
    from turnback.engine.sessions.catalog import Catalog
    from turnback.engine.sessions.history import History

_FEW_TURNS = sized(50, tiny=6)


def report() -> None:
    home = long_session_home()
    by_git, engine, on_screen = inside(__name__, home)
    long, short = medians(5, *(partial(_patch_in, turns) for turns in (TURNS, _FEW_TURNS)))

    def keys(first: bytes, presses: list[bytes]) -> float:
        terminal = Terminal([TURNBACK, SESSION], home)
        seconds = terminal.time_keys(f"number {TURNS}", first, presses)
        terminal.close()
        return seconds

    bare = bare_list_keys(home)
    lists = {
        "in Turns": (b"\t", [UP] * PRESSES),
        "in Changes, beside the diff": (b"d", [DOWN, UP] * (PRESSES // 2)),
        "to another turn, beside the diff": (b"d", [b"K"] * PRESSES),
    }
    rows = [
        (
            f"key to frame {where}, p95 / bare list (goal 2)",
            versus(keys(*how), bare, 2),
        )
        for where, how in lists.items()
    ]
    goal = 2 * by_git + FRAME
    rows += [
        ("a turn's whole patch / 2 times `git diff` plus a frame (1)", versus(engine, goal, 1)),
        (
            f"a turn's whole patch / in a session of {_FEW_TURNS} turns (1.3)",
            versus(long, short, 1.3),
        ),
        ("a turn's list and first diff, drawn / the same (1)", versus(on_screen, goal, 1)),
    ]
    table([f"Changes, {TURNS} turns on {SOURCE_FILES:,} files", ""], rows)


def _patch_in(turns: int) -> float:
    return inside(__name__, long_session_home(turns), "patches")[0]


def _patch(catalog: "Catalog", history: "History", turn: int) -> None:
    """From a fresh reading, which loads the index from the cache."""
    from turnback.engine.files.branch_files import BranchFiles
    from turnback.engine.files.diff import turn_changes
    from turnback.storage.text.patches import git_patch

    files = BranchFiles(catalog, history, [])
    changes = turn_changes(files, turn).files
    assert len([git_patch(files.store, diff.change) for diff in changes]) >= 3


async def _measure_patches() -> None:
    """The median of 50 turns that are spread over the session, of which 20 change the busy file."""
    from turnback.engine.sessions.catalog import Catalog
    from turnback.engine.sessions.history import load_history

    await (catalog := Catalog()).refresh()
    history = await load_history(catalog, catalog.find(SESSION))
    step = len(history.turns) // _FEW_TURNS
    turns = [1 + at * step + at % min(step, 5) for at in range(_FEW_TURNS)]
    print(statistics.median(timed(partial(_patch, catalog, history, turn)) for turn in turns))


async def _measure() -> None:
    """A patch starts afresh, as the command does. The panes share a reading, as in the app."""
    from textual.app import App, ComposeResult

    from turnback.engine.recording.first_run import note_welcomed
    from turnback.engine.sessions.catalog import Catalog
    from turnback.engine.sessions.history import load_history
    from turnback.tui.browser.changes_reading import read_branch
    from turnback.tui.browser.panes.changes import ChangeList, Scope
    from turnback.tui.widgets.diff_view import DiffView, Subject

    catalog, project = Catalog(), Path.home() / "project"
    note_welcomed(catalog.folders)
    await catalog.refresh()
    history = await load_history(catalog, catalog.find(SESSION))
    reading, listed, view = await read_branch(catalog, history), ChangeList(), DiffView()
    log = ["git", "rev-list", "--reverse", "turns"]
    commits = subprocess.check_output(log, cwd=project, text=True).split()

    class Host(App[None]):
        CSS = "ChangeList { height: 12; } DiffView { height: 1fr; }"

        def compose(self) -> ComposeResult:
            yield from (listed, view)

    def by_git(turn: int) -> None:
        assert subprocess.check_output(["git", "diff", *commits[turn - 1 : turn + 1]], cwd=project)

    async def drawn(turn: int) -> float:
        await pilot.pause(0.1)
        began = time.perf_counter()
        _, files, notices = await reading.listing(Scope(SESSION, (turn, turn)))
        listed.show(files, notices)
        first = files[0].diff
        await view.load_subject(Subject(first.path, "", lambda: reading.labelled(first)))
        text = "".join(w.render_line(y).text for w in (listed, view) for y in range(w.size.height))
        assert first.path in text and f"turn_{turn}_" in text
        return time.perf_counter() - began

    async with Host().run_test(size=(100, 60)) as pilot:
        taken = [
            (
                timed(lambda t=turn: by_git(t)),
                timed(partial(_patch, catalog, history, turn)),
                await drawn(turn),
            )
            for turn in range(10, TURNS, 21)
        ]
    print(*map(statistics.median, zip(*taken, strict=True)))


if __name__ == "__main__":
    asyncio.run(_measure_patches() if sys.argv[1:] else _measure())
