"""Claude's task lists: a folder for each session, a file for each task."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from turnback.storage.files import write_private
from turnback.storage.transcripts.records import decode_or


class Task(Struct, frozen=True):
    subject: str = ""
    status: str = ""


def task_files(claude: Path, session: str) -> dict[str, bytes]:
    """The bytes of each file of a session's task list, by name and in order of number."""
    paths = sorted((claude / "tasks" / session).glob("[0-9]*.json"), key=lambda p: (len(p.name), p))
    return {path.name: path.read_bytes() for path in paths}


def open_tasks(files: dict[str, bytes]) -> dict[str, Task]:
    """The tasks in these files that are neither completed nor deleted, by file name."""
    found = {}
    for name, data in files.items():
        task = decode_or(data, Task, Task())
        if task.subject and task.status not in ("completed", "deleted"):
            found[name] = task
    return found


def with_texts(task: bytes, change: Callable[[str], str]) -> str:
    """A task's JSON with `change` applied to each of its texts, as when secrets are masked."""
    fields = json.loads(task.decode(errors="replace"), strict=False)
    return json.dumps({k: change(v) if isinstance(v, str) else v for k, v in fields.items()})


def give_tasks(claude: Path, session: str, files: dict[str, bytes]) -> int:
    """Add task files to a session, never over its own. Returns how many open ones arrived."""
    for name, data in files.items():
        with suppress(FileExistsError):
            write_private(claude / "tasks" / session / Path(name).name, data, replace=False)
    now = open_tasks(task_files(claude, session))
    return sum(now.get(name) == task for name, task in open_tasks(files).items())
