"""The timeline of 5,000 recorded turns in 50 sessions, beside the Turns of one of those sessions.

Four sessions run at a time. After every twentieth turn, a person edits a file and commits.
"""

import os
import subprocess
import time
from pathlib import Path

from benchmarks.long_session import Transcript, with_file
from benchmarks.measuring import TURNBACK, built_home, inside, medians, run, show, table, versus
from benchmarks.sizes import sized
from benchmarks.terminal import DOWN, PRESSES, UP, Terminal

_SESSIONS, _TURNS_EACH, _FILES = sized((50, 100, 500), tiny=(6, 5, 20))
_AT_ONCE = 4


def report() -> None:
    home = built_home("timeline", _build_home)

    def opened() -> Terminal:
        terminal = Terminal([TURNBACK], home, home / "project")
        terminal.wait_for("Changes · turn")
        terminal.drain(2)
        return terminal

    def until_shown(key: bytes, row: str) -> float:
        terminal = opened()
        terminal.began = time.perf_counter()
        terminal.press(key)
        seconds = terminal.wait_for(row)
        terminal.close()
        return seconds

    def keys(first: bytes) -> float:
        terminal = opened()
        terminal.press(first)
        terminal.drain(2)
        seconds = terminal.key_to_frame([UP] * PRESSES)
        terminal.close()
        return seconds

    timeline, turns = medians(
        7,
        lambda: until_shown(UP, f"session {_SESSIONS - 1} · {_TURNS_EACH}"),
        lambda: until_shown(DOWN, f"Change {_TURNS_EACH - 1} of"),
    )
    log = [TURNBACK, "log", str(home / "project")]
    rows = [
        (
            "from a key to its rows on screen / a session's Turns (goal 1.5)",
            versus(timeline, turns, 1.5),
        ),
        ("key to frame, p95 / in Turns (goal 1.5)", versus(keys(UP + b"\t"), keys(b"\t"), 1.5)),
        ("`log --since 2h`", show(run([*log, "--since", "2h"], home)[0])),
        ("`log`, all of it", show(run(log, home)[0])),
    ]
    table([f"The timeline, {_SESSIONS * _TURNS_EACH:,} turns in {_SESSIONS} sessions", ""], rows)


def _build_home(home: Path) -> None:
    inside(__name__, home)
    run([TURNBACK, "list"], home)


class _Project:
    """Only the first snapshot reads the disk: the others are derived from it."""

    def __init__(self) -> None:
        from turnback.storage.capture.walk import take_snapshot
        from turnback.storage.folders import find_folders
        from turnback.storage.snapshots.limits import Limits
        from turnback.storage.snapshots.trees import Trees
        from turnback.storage.workspace.directory import Workspace

        self.root, self.folders = Path.home() / "project", find_folders()
        self.clock = time.time() - 60 * (_SESSIONS * _TURNS_EACH + 1)
        for number in range(_FILES):
            file = self.root / _path(number)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text("".join(f"line_{line} = {number}\n" for line in range(100)))
        self._git("init", "-q")
        self.commit()
        workspace = Workspace(self.folders.data, str(self.root))
        with workspace.lock("snapshot"):
            self._tree = take_snapshot(workspace, Limits())
        self._trees = Trees(workspace.store)

    def edit(self, number: int, line: str) -> None:
        file = self.root / _path(number)
        file.write_text(f"{file.read_text()}{line}\n")
        blob = self._trees.store.put(file.read_bytes())
        self._tree = with_file(self._trees, self._tree, _path(number), blob)

    def commit(self) -> None:
        self._git("add", ".")
        self._git("commit", "-qm", "Keep the work so far")

    def add_turn(self, transcript: Transcript, number: int, prompt: str) -> None:
        from turnback.storage.snapshots.turn_log import Observation, append

        name, root, began, before = f"turn-{number}", str(self.root), self.clock + 30, self._tree
        self.edit(number * 7, f"turn_{number} = 1")
        for seen in (
            Observation("start", began, root, tree=before),
            Observation("open", began + 1, root, name, before),
            Observation("close", began + 2, root, name, self._tree),
            Observation("end", began + 3, root, tree=self._tree),
        ):
            append(self.folders.data, name, seen)
        transcript.add_turn(name, prompt, began, began + 3)
        self.clock += 60

    def _git(self, *arguments: str) -> None:
        environment = os.environ | {"GIT_COMMITTER_DATE": f"{self.clock:.0f} +0000"}
        subprocess.run(["git", *arguments], cwd=self.root, env=environment, check=True)


def _path(number: int) -> str:
    return f"module{number % _FILES // 20}/file{number % _FILES}.py"


def _build() -> None:
    from turnback.engine.recording.first_run import note_welcomed

    project = _Project()
    note_welcomed(project.folders)
    names = [f"{number:08}-0000-4000-8000-000000000000" for number in range(_SESSIONS)]
    transcripts = [Transcript(project.folders.projects, project.root, name) for name in names]
    order = [
        (session, turn)
        for last in range(_SESSIONS % _AT_ONCE, _SESSIONS + 1, _AT_ONCE)
        for turn in range(1, _TURNS_EACH + 1)
        for session in range(max(0, last - _AT_ONCE), last)
    ]
    for number, (session, turn) in enumerate(order):
        if number % 20 == 10:
            project.edit(number, f"mine_{number} = 1")
            project.commit()
        project.add_turn(transcripts[session], number, f"Change {turn} of session {session}")


if __name__ == "__main__":
    _build()
