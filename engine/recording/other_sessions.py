"""Telling a command's changes from what other sessions and turnback wrote while it ran.

Workspaces nest, so the other session may be recorded in any of them. One short list names the
prompts that edited lately, and their own logs hold the proof. The list can be deleted.
"""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from turnback.storage.errors import Failure
from turnback.storage.files import append_private
from turnback.storage.snapshots.state import Change, State
from turnback.storage.snapshots.trees import Trees
from turnback.storage.snapshots.turn_log import Observation, read_logs
from turnback.storage.workspace.directory import Workspace

_LIST, _OLDER_LIST = "recent-edits", "recent-edits.old"
_LIST_LIMIT = 2**15
_TICK = 2  # seconds by which a file's time may lag the clock


class _TimedEdit(NamedTuple):
    time: float
    change: Change


def announce_edit(data: Path, prompt_id: str) -> None:
    """Adds a prompt to the list of those that edited a file lately.

    Another session's command that is running meanwhile finds the edit through this list, and so
    does not take it for its own work.
    """
    with suppress(OSError):  # without it, undo asks instead of knowing
        append_private(data / _LIST, f"\n{time.time()} {prompt_id}".encode())
        if (data / _LIST).stat().st_size > _LIST_LIMIT:
            (data / _LIST).replace(data / _OLDER_LIST)


def edited_by_others(
    workspace: Workspace, prompt_id: str, opened: Observation, closed: Observation
) -> list[str]:
    """Returns the paths whose change during a command is all others' edits, or turnback's writes.

    If a command found A and left C, edits from A to B and from B to C prove that it did nothing
    there. An edit from B to C alone does not: the command may have made B.
    """
    if not (opened.tree and closed.tree):
        return []
    others = _editors_since(workspace.data, opened.time) - {prompt_id}
    edits = [edit for other in others for edit in _edits(workspace, other, opened.time)]
    edits += _operations_writes(workspace, opened.time)
    trees = Trees(workspace.store)
    explained: dict[str, State | None] = {}
    for _, edit in sorted(edits, key=lambda timed: timed.time):
        if edit.before == explained.get(edit.path, trees.lookup(opened.whole, edit.path)):
            explained[edit.path] = edit.after
    return [path for path, state in explained.items() if state == trees.lookup(closed.whole, path)]


def _operations_writes(workspace: Workspace, since: float) -> list[_TimedEdit]:
    """Returns what turnback itself wrote since a time, as when a command was `turnback undo`."""
    with suppress(OSError, Failure):
        if (workspace.folder / "journal").stat().st_mtime >= since - _TICK:
            from turnback.storage.workspace.journal import Journal  # seldom needed, and slow

            return [
                _TimedEdit(operation.time, step.change)
                for operation in Journal(workspace).since(since)
                for step in operation.steps
            ]
    return []


def _editors_since(data: Path, since: float) -> set[str]:
    """Returns the ids of the prompts, of any session, that announced an edit since a time."""
    found = set()
    for path in (data / _LIST, data / _OLDER_LIST):
        with suppress(OSError):
            if path.stat().st_mtime >= since - _TICK:
                for line in path.read_bytes().split(b"\n"):
                    with suppress(ValueError):
                        moment, prompt_id = line.decode().split()
                        if float(moment) >= since:
                            found.add(prompt_id)
    return found


def _edits(workspace: Workspace, prompt_id: str, since: float) -> Iterator[_TimedEdit]:
    """Yields what a prompt's edit tools changed in this workspace since a time, from its log."""
    at_open: dict[str, dict[str, State | None]] = {}  # the files as each call found them
    for seen in read_logs(workspace.data, [prompt_id]):
        if seen.moment == "open" and seen.files:
            at_open[seen.call] = seen.files
        elif seen.moment == "close" and seen.files and seen.time >= since:
            for name, before in at_open.pop(seen.call, {}).items():
                path = workspace.relative(os.path.join(seen.workspace, name))
                if not os.path.isabs(path) and seen.files.get(name, before) != before:
                    yield _TimedEdit(seen.time, Change(path, before, seen.files[name]))
