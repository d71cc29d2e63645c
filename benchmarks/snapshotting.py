"""Snapshots, the hook process and undo on 20,000 files, beside `git status`."""

import asyncio
import json
import statistics
import subprocess
import sys
import time
import uuid
from itertools import count
from pathlib import Path

from benchmarks.measuring import fresh_home, inside, medians, show, table, timed, versus
from benchmarks.projects import (
    hook_event,
    let_files_age,
    make_large_project,
    record_turn,
    source_file,
)
from benchmarks.sizes import rounds, sized


def report() -> None:
    home = fresh_home("snapshots")
    first, status, snapshot, hook, undo = inside(__name__, home)
    rows = [
        ("first snapshot", show(first)),
        ("snapshot after a small change / `git status` (goal 1.5)", versus(snapshot, status, 1.5)),
        ("whole hook process / `git status` (2.5)", versus(hook, status, 2.5)),
        ("`u` / `git status` (4)", versus(undo, status, 4)),
    ]
    table(["20,000 files, 85 MB", ""], rows)


def _add_ignored_files(project: Path) -> None:
    dependencies = (
        f"node_modules/p{number // 25}/f{number}.js" for number in range(sized(50_000, tiny=50))
    )
    others = (
        f"data/set{n // 20}/{n}.csv" if n < 150 else f"package{n % 30}/{n}.local"
        for n in range(200)
    )
    for name in (*dependencies, *others):
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(name * 20)
    (project / ".git/info/exclude").write_text("node_modules/\ndata/\n*.local\n")
    let_files_age()


def _measure() -> None:
    from turnback.engine.files.records.path_mapper import workspace_of
    from turnback.engine.operations.flow import carry_out
    from turnback.engine.operations.redo import plan_redo
    from turnback.engine.operations.undo import plan_undo
    from turnback.engine.recording.recorder import Recorder
    from turnback.engine.sessions.catalog import Catalog
    from turnback.storage.snapshots.limits import Limits
    from turnback.storage.workspace.apply import recover

    project, catalog, edits = Path.home() / "project", Catalog(), count()
    make_large_project(project)
    _add_ignored_files(project)
    recorder = Recorder(catalog.folders, Limits())

    def record(name: str) -> None:
        assert recorder.record(hook_event(name, project, "timing")) is None

    def change_five_files() -> None:
        for number in range(5):
            (project / source_file(number)).write_text("by the agent\n")

    def after_a_change(work: object) -> float:
        (project / source_file(0)).write_text(f"changed = {next(edits)}\n")
        assert callable(work)
        return timed(work)

    hook = [sys.executable, "-P", "-m", "turnback.engine.hook", *map(str, catalog.folders[1:])]
    first = timed(lambda: record("UserPromptSubmit"))
    record("PostToolUse")  # the second one indexes the files
    status, snapshot, process = medians(
        15,
        lambda: after_a_change(
            lambda: subprocess.run(["git", "status"], cwd=project, capture_output=True, check=True)
        ),
        lambda: after_a_change(lambda: record("PostToolUse")),
        lambda: after_a_change(
            lambda: subprocess.run(
                hook,
                input=json.dumps(hook_event("PostToolUse", project, "timing")).encode(),
                check=True,
            )
        ),
    )
    assert not (catalog.folders.data / "hooks.log").exists()

    record_turn(recorder, project, "turn", change_five_files)
    session = str(uuid.uuid4())
    prompt = {
        "type": "user",
        "uuid": session,
        "promptId": "turn",
        "cwd": str(project),
        "message": {"content": "Go"},
    }
    (catalog.folders.projects / "project").mkdir(parents=True)
    (catalog.folders.projects / "project" / f"{session}.jsonl").write_text(json.dumps(prompt))

    async def undo_and_redo() -> float:
        began = time.perf_counter()
        await catalog.refresh()
        branch = catalog.find(session)
        recover(workspace_of(catalog, branch))
        plan = await plan_undo(catalog, branch)
        await carry_out(catalog, plan)
        seconds = time.perf_counter() - began
        assert len(plan.changed) == 5
        await carry_out(catalog, await plan_redo(catalog, branch))
        return seconds

    print(
        first,
        status,
        snapshot,
        process,
        statistics.median(asyncio.run(undo_and_redo()) for _ in range(rounds(9))),
    )


if __name__ == "__main__":
    _measure()
