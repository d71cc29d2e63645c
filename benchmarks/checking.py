"""How soon a check starts with 20,000 files of dependencies, beside `cp -a` and `git status`."""

import asyncio
import os
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

from benchmarks.measuring import fresh_home, inside, medians, table, timed, versus
from benchmarks.projects import commit_everything, let_files_age
from benchmarks.sizes import sized
from turnback.storage.progress import Doing


def report() -> None:
    home = fresh_home("checks")
    first, copy, second, status = inside(__name__, home)
    rows = [
        ("start of a first check / `cp -a` (goal 1.5)", versus(first, copy, 1.5)),
        ("start of a second / `git status` on as many files (3)", versus(second, status, 3)),
    ]
    table(["20,000 files of dependencies", ""], rows)


def _make_project(project: Path) -> None:
    for number in range(sized(20_000, tiny=40)):
        path = project / f"node_modules/package{number // 40}/lib{number // 10}/file{number}.js"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"exports.value = {number};\n" * 100)
    for number in range(200):
        (project / f"source{number}.js").write_text(f"exports.value = {number};\n")
    (project / ".gitignore").write_text("node_modules/\n")
    # git does not look into ignored folders, so the yardstick is a twin that tracks them.
    subprocess.run(["cp", "-a", project, project.with_name("twin")], check=True)
    let_files_age()
    commit_everything(project)
    commit_everything(project.with_name("twin"), "--force")


def _measure() -> None:
    from tests.support.recorded import recorded
    from turnback.engine.files.branch_files import open_files
    from turnback.engine.files.moments import After, resolve
    from turnback.engine.sessions.catalog import Catalog
    from turnback.engine.trials.check import check_tree

    project, catalog = Path.home() / "project", Catalog()
    _make_project(project)
    session = recorded(SimpleNamespace(folders=catalog.folders, project=project), "echo > new.js")
    asyncio.run(catalog.refresh())
    files = asyncio.run(open_files(catalog, catalog.find(session)))
    tree = resolve(files, After(1))

    def until_it_runs() -> float:
        began, reached = time.perf_counter(), {}

        def note(doing: Doing) -> None:
            reached[doing.activity] = time.perf_counter()

        command = "test -f node_modules/package0/lib0/file0.js"
        assert asyncio.run(check_tree(files, tree, command, progress=note, again=True)).passed
        return reached["running"] - began

    def set_aside(folder: Path) -> None:
        """Not removed, since a disk is slow to reuse what it has just freed."""
        if folder.exists():
            folder.rename(Path.home() / f"old-{os.urandom(4).hex()}")
        os.sync()

    def first() -> float:
        set_aside(catalog.folders.cache / "checks")
        return until_it_runs()

    def copy() -> float:
        set_aside(Path("copy"))
        return timed(lambda: subprocess.run(["cp", "-a", "project", "copy"], check=True))

    def status() -> float:
        return timed(lambda: subprocess.run(["git", "status", "-s"], cwd="twin", check=True))

    print(*medians(3, first, copy), *medians(9, until_it_runs, status))


if __name__ == "__main__":
    _measure()
