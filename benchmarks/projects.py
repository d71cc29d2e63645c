"""Making the projects that are measured: their files, their commits and their recorded turns."""

import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.sizes import sized
from turnback.engine.recording.recorder import Recorder

SOURCE_FILES = sized(20_000, tiny=700)


def git(project: Path, *arguments: str) -> str:
    done = subprocess.run(["git", *arguments], cwd=project, check=True, capture_output=True)
    return os.fsdecode(done.stdout)


def commit_everything(project: Path, *add_options: str) -> None:
    """Make the folder a repository, with one commit on main."""
    git(project, "init", "--initial-branch=main")
    git(project, "add", *add_options, ".")
    git(project, "commit", "-m", "Start")


def let_files_age() -> None:
    """Neither git nor turnback trusts the status of a file that is brand new."""
    time.sleep(sized(2.5, tiny=0))


def source_file(number: int) -> str:
    return f"package{number // 600}/module{number // 20}/file{number}.py"


def make_large_project(project: Path) -> None:
    for number in range(SOURCE_FILES):
        path = project / source_file(number)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(f"value_{number} = {line:>7}\n" for line in range(195)))
    (project / ".gitignore").write_text("*.pyc\n")
    let_files_age()
    commit_everything(project)


def hook_event(name: str, project: Path, prompt: str) -> dict[str, str]:
    """What Claude sends to a hook. The turn's one shell call has the id of its prompt."""
    call = {"tool_name": "Bash", "tool_use_id": prompt} if "Tool" in name else {}
    return {"hook_event_name": name, "prompt_id": prompt, "cwd": str(project), **call}


def record_turn(recorder: Recorder, project: Path, prompt: str, call: Callable[[], object]) -> None:
    """Record a turn whose one shell call does what `call` does."""
    for name in ("UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop"):
        if name == "PostToolUse":
            call()
        assert recorder.record(hook_event(name, project, prompt)) is None
