"""Snapshots, the hook process and undo on 20,000 files, beside `git status`."""

import asyncio
import json
import shutil
import statistics
import subprocess
import sys
import time
import uuid
from itertools import count
from pathlib import Path

from benchmarks.measuring import SCRATCH, inside, medians, show, table, timed, versus


def report() -> None:
    home = SCRATCH / "snapshots"
    shutil.rmtree(home, ignore_errors=True)
    home.mkdir(parents=True)
    first, status, snapshot, hook, undo = inside(__name__, home)
    rows = [
        ("first snapshot", show(first)),
        ("snapshot after a small change / `git status` (goal 1.5)", versus(snapshot, status, 1.5)),
        ("whole hook process / `git status` (2.5)", versus(hook, status, 2.5)),
        ("`u` / `git status` (4)", versus(undo, status, 4)),
    ]
    table(["20,000 files, 85 MB", ""], rows)


def make_project(project: Path) -> None:
    for number in range(20_000):
        path = project / f"package{number // 600}" / f"module{number // 20}" / f"file{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(f"value_{number} = {line:>7}\n" for line in range(195)))
    (project / ".gitignore").write_text("*.pyc\n")
    time.sleep(2.5)  # neither git nor turnback trusts the status of a file that is brand new
    author = ["-c", "user.name=bench", "-c", "user.email=bench@example.invalid", "-c", "gc.auto=0"]
    for arguments in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "start"]):
        subprocess.run(["git", *arguments], cwd=project, check=True)


def _add_ignored_files(project: Path) -> None:
    dependencies = (f"node_modules/p{number // 25}/f{number}.js" for number in range(50_000))
    others = (
        f"data/set{n // 20}/{n}.csv" if n < 150 else f"package{n % 30}/{n}.local"
        for n in range(200)
    )
    for name in (*dependencies, *others):
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(name * 20)
    (project / ".git/info/exclude").write_text("node_modules/\ndata/\n*.local\n")
    time.sleep(2.5)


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
    make_project(project)
    _add_ignored_files(project)
    recorder = Recorder(catalog.folders, Limits())

    def event(name: str, prompt: str = "timing") -> dict[str, str]:
        call = {"tool_name": "Bash", "tool_use_id": "call"} if "Tool" in name else {}
        return {"hook_event_name": name, "prompt_id": prompt, "cwd": str(project), **call}

    def record(name: str, prompt: str = "timing") -> None:
        assert recorder.record(event(name, prompt)) is None

    def after_a_change(work: object) -> float:
        (project / "package0" / "module0" / "file0.py").write_text(f"changed = {next(edits)}\n")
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
                hook, input=json.dumps(event("PostToolUse")).encode(), check=True
            )
        ),
    )
    assert not (catalog.folders.data / "hooks.log").exists()

    for name in ("UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop"):
        record(name, "turn")
        for number in range(5) if name == "PreToolUse" else ():
            (project / "package0" / "module0" / f"file{number}.py").write_text("by the agent\n")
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
        statistics.median(asyncio.run(undo_and_redo()) for _ in range(9)),
    )


if __name__ == "__main__":
    _measure()
