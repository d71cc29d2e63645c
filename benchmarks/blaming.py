"""Blame beside `git blame`: how long it takes, and how often the two agree.

For the agreement, the last 40 commits of a repository are replayed as turns of one session, through
the recorder. It is this project's own, or the one that BLAME_REPOSITORY names, and is only read.
"""

import asyncio
import os
import re
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

from benchmarks.long_session import BUSY_FILE, Transcript, long_session_home
from benchmarks.measuring import (
    ROOT,
    TURNBACK,
    fresh_home,
    inside,
    medians,
    run,
    table,
    timed,
    versus,
)
from benchmarks.projects import git, record_turn
from benchmarks.sizes import TINY, sized

_COMMITS = sized(40, tiny=2)


def report() -> None:
    by_git, engine, command = inside(__name__, long_session_home())
    home = fresh_home("replay")
    repository = _small_repository(home) if TINY else _real_repository()
    agreed, changed, files = inside(__name__, home, repository)
    assert not TINY or agreed == changed == _COMMITS
    miss = " **miss**" if agreed < 0.97 * changed else ""
    rows = [
        ("200 versions in 500 turns / `git blame` (goal 2)", versus(engine, by_git, 2)),
        ("the whole `turnback blame` process / `git blame` (3)", versus(command, by_git, 3)),
        (
            f"changed lines of {_COMMITS} replayed commits on which git agrees (97%)",
            f"{agreed:,.0f} / {changed:,.0f} = {agreed / changed:.2%} in {files:.0f} files{miss}",
        ),
    ]
    table(["Blame", ""], rows)


def _real_repository() -> str:
    return os.path.abspath(os.environ.get("BLAME_REPOSITORY", ROOT))


def _small_repository(home: Path) -> str:
    """A history of its own, so that a tiny run does not depend on this checkout's."""
    (folder := home / "repository").mkdir()
    run(["git", "init", str(folder)], home)
    for number in range(_COMMITS + 1):
        with (folder / "file").open("a") as file:
            file.write(f"line {number}\n")
        run(["git", "-C", str(folder), "add", "."], home)
        run(["git", "-C", str(folder), "commit", "-m", f"Add line {number}"], home)
    return str(folder)


def _commits_of_lines(project: Path, path: str) -> list[str]:
    told = git(project, "blame", "--first-parent", "--porcelain", "--", path)
    return re.findall(r"^([0-9a-f]{40}) \d+ \d+", told, re.MULTILINE)


def _time() -> None:
    from turnback.engine.files.blame import blame
    from turnback.engine.sessions.catalog import Catalog

    project = Path.home() / "project"

    def in_the_app() -> float:
        async def timing() -> float:
            await (catalog := Catalog()).refresh()
            began = time.perf_counter()
            lines, _ = await blame(catalog, str(project / BUSY_FILE))
            seconds = time.perf_counter() - began
            assert [line.by.turn.number if line.by else 0 for line in lines] == expected
            return seconds

        return asyncio.run(timing())

    def process(*command: str) -> float:
        return timed(lambda: subprocess.run(command, cwd=project, check=True, capture_output=True))

    commits = git(project, "rev-list", "--reverse", "HEAD").split()
    expected = [commits.index(commit) for commit in _commits_of_lines(project, BUSY_FILE)]
    print(
        *medians(
            9,
            lambda: process("git", "blame", BUSY_FILE),
            in_the_app,
            lambda: process(TURNBACK, "blame", BUSY_FILE),
        )
    )


def _replay(project: Path, commits: list[str]) -> None:
    """The first commit is where the session starts."""
    from turnback.engine.recording.recorder import Recorder
    from turnback.storage.folders import find_folders
    from turnback.storage.snapshots.limits import Limits

    folders = find_folders()
    recorder, transcript = Recorder(folders, Limits()), Transcript(folders.projects, project)
    git(project, "checkout", "-q", commits[0])
    for commit in commits[1:]:
        began = time.time()
        # A checkout would count as git's work.
        record_turn(recorder, project, commit, partial(git, project, "reset", "--hard", commit))
        subject = git(project, "log", "-1", "--format=%s").strip()
        transcript.add_turn(commit, subject, began, time.time())


async def _agreement(repository: str) -> None:
    """A line is changed if either of the two gives it to one of the replayed commits."""
    from turnback.engine.files.blame import blame
    from turnback.engine.sessions.catalog import Catalog
    from turnback.storage.errors import Refusal

    project = Path.home() / "project"
    git(Path.home(), "clone", "-q", repository, str(project))
    commits = git(project, "rev-list", "--first-parent", f"-{_COMMITS + 1}", "HEAD").split()[::-1]
    _replay(project, commits)
    await (catalog := Catalog()).refresh()
    turns = {commit: number for number, commit in enumerate(commits) if number}
    touched = git(
        project, "log", "--first-parent", "-z", "--name-only", "--format=", f"{commits[0]}.."
    )
    agreed = changed = files = 0
    for path in sorted(set(touched.split("\0"))):
        if not (project / path).is_file() or (project / path).is_symlink():
            continue
        try:
            lines, _ = await blame(catalog, str(project / path))
        except Refusal:  # binary
            continue
        ours = [line.by and line.by.turn.number for line in lines]
        theirs = [turns.get(commit) for commit in _commits_of_lines(project, path)]
        pairs = [pair for pair in zip(ours, theirs, strict=True) if any(pair)]
        agreed += sum(a == b for a, b in pairs)
        changed, files = changed + len(pairs), files + 1
    print(agreed, changed, files)


if __name__ == "__main__":
    if sys.argv[1:]:
        asyncio.run(_agreement(sys.argv[1]))
    else:
        _time()
