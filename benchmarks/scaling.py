"""Whether the cost of a diff and of blame follows the history of the files that are asked about.

Each turn changes one line of one long file, and after every second turn an operation takes out an
earlier one. The unrelated sessions are in the same project, and each changed another file.
"""

import asyncio
import subprocess
import sys
import time
import uuid
from pathlib import Path

from benchmarks.long_session import SESSION, Transcript
from benchmarks.measuring import fresh_home, inside, medians, show, table, versus
from benchmarks.sizes import sized

_LINES = 1600
_SESSIONS, _TURNS = sized((400, 400), tiny=(2, 4))


def report() -> None:
    few, many = (_measured(sized(40, tiny=4), sessions) for sessions in (_SESSIONS, 10 * _SESSIONS))
    short, long = (_measured(turns, 0) for turns in (_TURNS, 2 * _TURNS))
    rows = [("blame beside 4,000 / 400 unrelated sessions (goal 2)", versus(many[1], few[1], 2))]
    for at, name in enumerate(("the branch's diff", "blame")):
        rows.append((f"{name}, 400 turns and 200 operations", show(short[at])))
        rows.append((f"{name} at twice that / at that (2.2)", versus(long[at], short[at], 2.2)))
    table(["Scaling", ""], rows)


def _measured(turns: int, sessions: int) -> list[float]:
    home = fresh_home(f"scaling-{turns}-{sessions}")
    inside(__name__, home, str(turns), str(sessions))
    return inside(__name__, home)


def _build(turns: int, sessions: int) -> None:
    from turnback.storage.folders import find_folders
    from turnback.storage.snapshots import turn_log
    from turnback.storage.snapshots.state import State
    from turnback.storage.snapshots.trees import write_tree
    from turnback.storage.workspace.directory import Workspace
    from turnback.storage.workspace.journal import Journal, Mark, Operation, Write

    folders, project = find_folders(), Path.home() / "project"
    workspace, clock = Workspace(folders.data, str(project)), time.time() - 10**6
    store, lines = workspace.store, [f"line {n}\n" for n in range(_LINES)]

    def state(text: list[str]) -> State:
        return State("file", 0o644, store.put("".join(text).encode()))

    def record(transcript: Transcript, name: str, before: State, after: State) -> str:
        nonlocal clock
        prompt, clock = str(uuid.uuid4()), clock + 200
        for at, moment in enumerate(("start", "open", "close", "end")):
            tree = write_tree(store, {name: before if at < 2 else after})
            seen = turn_log.Observation(moment, clock + at, str(project), prompt, tree)
            turn_log.append(folders.data, prompt, seen)
        transcript.add_turn(prompt, "Work", clock, clock + 4)
        return prompt  # its call has that id too, which makes it the turn's key

    transcript, keys = Transcript(folders.projects, project), []
    for turn in range(turns):
        before, lines[2 * turn] = state(lines), f"turn {turn}\n"
        keys.append(record(transcript, "file", before, state(lines)))
        if turn % 2:
            before, lines[turn - 1] = state(lines), f"line {turn - 1}\n"
            steps, marks = (
                (Write("file", before, state(lines)),),
                (Mark(keys[turn // 2], "file", True),),
            )
            about = ("rewind", "take out", clock + 9, str(project), (SESSION,))
            operation = Operation(turn // 2 + 1, *about, steps, marks, None, str(turn), picked=True)
            (journal := Journal(workspace)).begin(operation)
            journal.commit(operation)
    for other in range(sessions):
        transcript = Transcript(folders.projects, project, str(uuid.uuid4()))
        record(transcript, f"other{other}", state([]), state([str(other)]))
    subprocess.run(["git", "init", "-q", project], check=True)
    (project / "file").write_text("".join(lines))


def _time() -> None:
    from turnback.engine.files.blame import blame
    from turnback.engine.files.branch_files import open_files
    from turnback.engine.files.diff import branch_changes
    from turnback.engine.sessions.catalog import Catalog

    file = Path.home() / "project/file"
    written = file.read_text().count("turn")

    async def timing(of_blame: bool) -> float:
        await (catalog := Catalog()).refresh()
        began = time.perf_counter()
        if of_blame:
            assert sum(bool(line.by) for line in (await blame(catalog, str(file)))[0]) == written
        else:
            files = await open_files(catalog, catalog.find(SESSION))
            changed = files.store.get(branch_changes(files).files[0].change.after.blob)
            assert changed == file.read_bytes()
        return time.perf_counter() - began

    print(*medians(5, lambda: asyncio.run(timing(False)), lambda: asyncio.run(timing(True))))


if __name__ == "__main__":
    _build(*map(int, sys.argv[1:])) if sys.argv[1:] else _time()
