"""Opening a git branch of 30 commits beside `git log -p`, and a fold beside git's own way.

Each commit is a recorded turn that changes five places in each of five files.
"""

import asyncio
import os
import statistics
import time
import uuid
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from benchmarks.long_session import Transcript
from benchmarks.measuring import fresh_home, inside, show, table, timed, versus
from benchmarks.projects import commit_everything, git, record_turn
from benchmarks.sizes import rounds, sized

if TYPE_CHECKING:
    from turnback.engine.review.review import Review

_FILES, _COMMITS = sized((500, 30), tiny=(30, 3))


def report() -> None:
    home = fresh_home("rewriting")
    log, opened, authors, rebase, folded = inside(__name__, home)
    rows = [
        ("the list and its newest commit / `git log -p` (goal 3)", versus(opened, log, 3)),
        ("then the sessions of all commits", show(authors)),
        ("a fold into the oldest / a fixup and a rebase (2)", versus(folded, rebase, 2)),
    ]
    table([f"A git branch of {_COMMITS} commits", ""], rows)


def _git(*arguments: str) -> None:
    git(Path.cwd(), *arguments)


def _path(number: int) -> Path:
    return Path(f"module{number // 20}/file{number}.py")


def _change(path: Path, lines: range, word: str) -> None:
    text = path.read_text().splitlines(keepends=True)
    for at in lines:
        text[at] = f"{word}_{at} = {time.time()}\n"
    path.write_text("".join(text))


def _make_commit(commit: int) -> None:
    for number in range(commit % 6, 30, 6):
        _change(_path(number), range(commit * 2, 300, 60), f"step{commit}")
    _git("commit", "-am", f"Step {commit}")


def _make_branch() -> None:
    from turnback.engine.recording.recorder import Recorder
    from turnback.engine.sessions.catalog import Catalog
    from turnback.storage.snapshots.limits import Limits

    for number in range(_FILES):
        _path(number).parent.mkdir(exist_ok=True)
        _path(number).write_text("".join(f"value_{number}_{n} = {n}\n" for n in range(300)))
    commit_everything(Path.cwd())
    _git("switch", "-c", "work")
    folders, project = Catalog().folders, Path.cwd()
    recorder, transcript = Recorder(folders, Limits()), Transcript(folders.projects, project)
    for commit in range(_COMMITS):
        prompt, began = str(uuid.uuid4()), time.time()
        record_turn(recorder, project, prompt, partial(_make_commit, commit))
        transcript.add_turn(prompt, f"Step {commit}", began, time.time())


async def _review() -> "Review":
    from turnback.engine.review.review import read_review
    from turnback.engine.sessions.catalog import Catalog
    from turnback.storage.workspace.directory import Workspace

    await (catalog := Catalog()).refresh()
    return await read_review(catalog, Workspace(catalog.folders.data, os.getcwd()))


async def _open_and_fold() -> list[float]:
    """Seconds for the opening, for the sessions, and for placing, planning and making a fold."""
    from turnback.engine.review.committing import carry_out_commits
    from turnback.engine.review.folding import place_hunks
    from turnback.engine.review.git_branch import read_git_branch
    from turnback.storage.git.habits import SILENT

    _change(_path(0), range(1), "fixed")
    review = await _review()
    await review.find_writers()
    began = time.perf_counter()
    branch = read_git_branch(review)
    first = branch.review_of(branch.head, review.notes)
    branch.progress(review.notes)
    opened = time.perf_counter()
    sessions = await branch.sessions_of(branch.by_name)
    named = time.perf_counter()
    picked = {path: file.pick(file.hunks) for path, file in review.files.items()}
    rewriting = await (await place_hunks(review, branch, picked)).plan()
    made = await carry_out_commits(review.workspace, rewriting.plan, SILENT)
    folded = time.perf_counter()
    assert (len(first.files), len(sessions), len(made)) == (5, 1, _COMMITS)
    return [opened - began, named - opened, folded - named]


def _fold_with_git() -> float:
    _change(_path(0), range(1), "fixed")
    _git("status")  # as the review has had its look too

    def fold() -> None:
        _git("commit", "-a", f"--fixup=HEAD~{_COMMITS - 1}")
        _git("-c", "sequence.editor=:", "rebase", "-i", "--autosquash", "main")

    return timed(fold)


def _measure() -> None:
    (project := Path.home() / "project").mkdir()
    os.chdir(project)
    _make_branch()
    taken = []
    for _ in range(rounds(7)):
        log = timed(lambda: _git("log", "-p", "main.."))
        opened, authors, folded = asyncio.run(_open_and_fold())
        taken.append([log, opened, authors, _fold_with_git(), folded])
    print(*map(statistics.median, zip(*taken, strict=True)))


if __name__ == "__main__":
    _measure()
