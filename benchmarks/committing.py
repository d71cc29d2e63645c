"""A commit of 50 files from the review, beside `git add` and `git commit`.

It is the real app in a terminal, from enter on the message until git has the commit, and until the
review has been read and drawn again.
"""

import json
import os
import select
import statistics
import subprocess
import time
from pathlib import Path

from benchmarks.long_session import Transcript
from benchmarks.measuring import (
    TURNBACK,
    environment,
    fresh_home,
    medians,
    show,
    table,
    timed,
    versus,
)
from benchmarks.sizes import sized
from benchmarks.terminal import Terminal

_CHANGED = sized(50, tiny=2)
_SIZES = sized((500, 20_000), tiny=(4,))


def report() -> None:
    rows = []
    for files in _SIZES:
        project = _Project(files)
        ours, theirs = medians(5, project.commit_in_the_app, project.commit_with_git)
        drawn = show(statistics.median(project.drawn))
        rows.append((f"{_CHANGED} of {files:,} files", versus(ours, theirs, 3), drawn))
    table(["Commit", "until it is made / git (goal 3)", "until it is drawn"], rows)


class _Project:
    def __init__(self, files: int) -> None:
        self.home = fresh_home("committing")
        self.drawn: list[float] = []
        self.folder = self.home / "project"
        paths = [self.folder / f"module{n // 20}/file{n}.py" for n in range(files)]
        for number, path in enumerate(paths):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("".join(f"value_{number}_{line} = {line}\n" for line in range(100)))
        self.changed: list[Path] = paths[:: files // _CHANGED][:_CHANGED]
        (welcomed := self.home / ".local/share/turnback/welcomed").parent.mkdir(parents=True)
        welcomed.touch()
        transcript = Transcript(self.home / ".claude/projects", self.folder)
        transcript.add_turn("first", "Look around", time.time() - 9000, time.time() - 8000)
        for command in ("init -q", "add -A", "commit -qm start"):
            self._run("git", *command.split())

    def commit_with_git(self) -> float:
        self._edit()
        self._run("git", "status")  # as the review has had its look too
        return timed(lambda: [self._run("git", *c.split()) for c in ("add -A", "commit -m work")])

    def commit_in_the_app(self) -> float:
        self._edit()
        files = json.loads(self._run(TURNBACK, "review", "--json"))["files"]
        self._run(TURNBACK, "review", *(f"--keep={h['id']}" for f in files for h in f["hunks"]))
        app = Terminal([TURNBACK], self.home, self.folder)
        for shown, key in (("keys", b"A"), ("kept", b"C")):
            app.wait_for(shown)
            app.drain(1)
            app.press(key)
        app.wait_for("Commit what is kept")
        app.drain(0.5)
        reflog, lock = self.folder / ".git/logs/HEAD", self.folder / ".git/index.lock"
        length, began, printed = reflog.stat().st_size, time.perf_counter(), b""
        app.press(b"\r")
        while reflog.stat().st_size == length or lock.exists():
            assert time.perf_counter() < began + 60, "nothing was committed"
            if select.select([app.master], [], [], 0.002)[0]:
                printed += os.read(app.master, 2**16)
        seconds = time.perf_counter() - began
        if b"Committed" not in printed:
            app.wait_for("Committed")
        self.drawn.append(time.perf_counter() - began)
        app.close()
        assert self._run("git", "status", "-s") == b""
        return seconds

    def _edit(self) -> None:
        for path in self.changed:
            path.write_text(f"{path.read_text()}added = {time.time()}\n")

    def _run(self, *command: str) -> bytes:
        return subprocess.check_output(command, cwd=self.folder, env=environment(self.home))
