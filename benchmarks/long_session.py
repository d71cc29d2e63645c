"""A session of 500 recorded turns on 20,000 files, and a git commit for each turn.

Each turn is one shell call that changes three files. Two turns in five also change `BUSY_FILE`, in
one to three places. Only the first snapshot reads the disk: the others are derived from it.
"""

import json
import random
import subprocess
import sys
import time
import uuid
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from benchmarks.measuring import built_home, inside
from benchmarks.projects import SOURCE_FILES, git, make_large_project, source_file
from benchmarks.sizes import sized

if TYPE_CHECKING:
    from turnback.storage.snapshots.trees import Trees

TURNS = sized(500, tiny=12)
SESSION = "00000000-0000-4000-8000-000000000500"
BUSY_FILE = source_file(0)


def long_session_home(turns: int = TURNS) -> Path:
    """A scratch home that holds the session, and its files in `project`. It is built once."""
    return built_home(
        f"session-of-{turns}", lambda home: inside("benchmarks.long_session", home, str(turns))
    )


class Transcript:
    """A session whose every turn is one shell call, which has the id of its prompt."""

    def __init__(self, projects: Path, cwd: Path, session: str = SESSION) -> None:
        self._path, self._cwd = projects / "project" / f"{session}.jsonl", str(cwd)
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._tip: str | None = None

    def add_turn(self, prompt_id: str, prompt: str, began: float, ended: float) -> None:
        call = {"type": "tool_use", "id": prompt_id, "name": "Bash", "input": {"command": "make"}}
        result = {"type": "tool_result", "tool_use_id": prompt_id, "content": "ok"}
        self._add("user", prompt, began, promptId=prompt_id)
        self._add("assistant", [call], began)
        self._add("user", [result], ended)
        self._add("assistant", [{"type": "text", "text": "Done."}], ended)

    def _add(self, kind: str, content: object, when: float, **more: str) -> None:
        parent, self._tip = self._tip, str(uuid.uuid4())
        record = {
            "type": kind,
            "parentUuid": parent,
            "uuid": self._tip,
            "sessionId": self._path.stem,
            "cwd": self._cwd,
            "timestamp": datetime.fromtimestamp(when, UTC).isoformat(),
            "message": {"role": kind, "id": self._tip, "content": content},
        }
        with self._path.open("a") as file:
            file.write(json.dumps(record | more, separators=(",", ":")) + "\n")


def _build(turns: int) -> None:
    from turnback.storage.capture.walk import take_snapshot
    from turnback.storage.folders import find_folders
    from turnback.storage.snapshots.limits import Limits
    from turnback.storage.snapshots.trees import Trees
    from turnback.storage.snapshots.turn_log import Observation, append
    from turnback.storage.workspace.directory import Workspace

    project, folders, chance = Path.home() / "project", find_folders(), random.Random(0)
    make_large_project(project)
    workspace = Workspace(folders.data, str(project))
    with workspace.lock("snapshot"):
        tree = take_snapshot(workspace, Limits())
    trees, transcript = Trees(workspace.store), Transcript(folders.projects, project)
    commits, first = list[bytes](), time.time() - 60 * (turns + 1)
    for turn in range(1, turns + 1):
        numbers = chance.sample(range(1, SOURCE_FILES), 3)
        paths = [source_file(number) for number in numbers]
        before, began = tree, first + 60 * turn
        commits.append(
            b"commit refs/heads/turns\ncommitter b <b@example.invalid> %d +0000\n" % began
        )
        commits.append(b"data 0\nfrom HEAD^0\n" if turn == 1 else b"data 0\n")
        for path in [*paths, BUSY_FILE] if turn % 5 < 2 else paths:
            data = _edit(project / path, turn, chance)
            tree = with_file(trees, tree, path, workspace.store.put(data))
            commits.append(b"M 644 inline %s\ndata %d\n%s\n" % (path.encode(), len(data), data))
        for seen in (
            Observation("start", began, workspace.root, tree=before),
            Observation("open", began + 1, workspace.root, f"turn-{turn}", before),
            Observation("close", began + 2, workspace.root, f"turn-{turn}", tree),
            Observation("end", began + 3, workspace.root, tree=tree),
        ):
            append(folders.data, f"turn-{turn}", seen)
        transcript.add_turn(f"turn-{turn}", f"Make change number {turn}", began, began + 3)
    subprocess.run(
        ["git", "fast-import", "--quiet"], input=b"".join(commits), cwd=project, check=True
    )
    git(project, "reset", "turns")


def _edit(path: Path, turn: int, chance: random.Random) -> bytes:
    lines = path.read_text().splitlines(keepends=True)
    for place in range(chance.randint(1, 3)):
        at = chance.randrange(len(lines))
        added = [f"turn_{turn}_{place} = {n}\n" for n in range(chance.randint(1, 4))]
        lines[at : at + chance.randint(0, 2)] = added
    path.write_text("".join(lines))
    return path.read_bytes()


def with_file(trees: "Trees", tree: str, path: str, blob: str) -> str:
    from turnback.storage.snapshots.trees import write_tree

    name, _, rest = path.partition("/")
    entry = trees.listing(tree)[name]
    entry = entry._replace(blob=with_file(trees, entry.blob, rest, blob) if rest else blob)
    return write_tree(trees.store, {**trees.listing(tree), name: entry})


if __name__ == "__main__":
    _build(int(sys.argv[1]))
