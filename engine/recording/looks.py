"""One look at a whole workspace, and what it can tell of who changed the files since the last."""

import os
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from turnback.engine.recording.other_sessions import edited_by_others
from turnback.storage.capture.git_state import record_git_state
from turnback.storage.capture.ignored_files import Aim
from turnback.storage.capture.walk import take_snapshots
from turnback.storage.errors import Failure
from turnback.storage.folders import Folders
from turnback.storage.progress import Progress, unwatched
from turnback.storage.shell_text import paths_named, throws_away
from turnback.storage.snapshots.limits import Limits
from turnback.storage.snapshots.state import parents_of
from turnback.storage.snapshots.trees import Trees
from turnback.storage.snapshots.turn_log import Observation
from turnback.storage.workspace.directory import Workspace


class Looker(NamedTuple):
    """Takes snapshots for a turn's log, within the config's limits."""

    folders: Folders
    limits: Limits
    progress: Progress = unwatched

    def with_snapshot(
        self, workspace: Workspace, seen: Observation, command: str, cwd: str
    ) -> Observation:
        """Snapshots the files and git's state, and returns `seen` with them added.

        The paths that `command` names steer which ignored files are stored. Call it holding the
        workspace's "snapshot" lock.
        """
        named = paths_named(command, workspace.root, os.path.realpath(cwd))
        aim = Aim(named, throws_away(command), is_over=seen.moment == "close" or seen.is_late)
        private = private_folders(self.folders)
        tree, whole = take_snapshots(workspace, self.limits, private, self.progress, aim)
        state = record_git_state(workspace)
        return seen._replace(tree=tree, private=whole if whole != tree else "", git=state)


def private_folders(folders: Folders) -> list[str]:
    """Returns the folders of turnback and Claude that a snapshot must leave out."""
    return [str(folders.cache), str(folders.config), str(folders.claude)]


def command_in(event: Mapping[str, Any]) -> str:
    """Returns the shell command of a hook event's tool call, or "" if it has none."""
    return str((event.get("tool_input") or {}).get("command", ""))


def with_others_parts(
    workspace: Workspace,
    prompt_id: str,
    start: Observation,
    opened: Observation,
    closed: Observation,
    command: str,
) -> Observation:
    """Returns `closed` with the changes marked that were not the tool call's own work.

    Git, other sessions and turnback itself may have changed files between the call's `opened` and
    `closed` snapshots, and undo must not take those out. `start` is the turn's first observation.
    """
    if opened.git and closed.git and (opened.git != closed.git or throws_away(command)):
        from turnback.engine.recording.through_git import with_gits_part  # seldom needed

        with suppress(Failure):  # as when the call has replaced the repository
            closed = with_gits_part(workspace, start, opened, closed, command)
    theirs = edited_by_others(workspace, prompt_id, opened, closed)
    return closed._replace(not_by_call=(*closed.not_by_call, *theirs))


def times_of_edited(
    workspace: Workspace, log: list[Observation], now: Observation
) -> dict[str, float]:
    """Returns when each file last changed that an edit tool wrote since the turn's last snapshot.

    Only files that the observation `now` looks at count. A formatter hook runs beside ours, so its
    work is told apart later by these times.
    """
    edited: set[str] = set()
    for seen in log:
        if seen.tree:
            edited.clear()
        elif seen.moment == "close" and seen.files:
            edited.add(list(seen.files)[-1])
    looked_at = edited if now.tree else edited.intersection(now.files or ())
    return {path: last_changed(workspace, path) for path in looked_at}


def changed_earlier_than(
    workspace: Workspace, opened: Observation, closed: Observation, began: float
) -> tuple[str, ...]:
    """Returns the paths that differ between two snapshots, but were last written before `began`.

    A call that began at that time, after a wait for permission, cannot have changed those.
    """
    changes = Trees(workspace.store).diff(opened.whole, closed.whole)
    return tuple(change.path for change in changes if last_changed(workspace, change.path) < began)


def last_changed(workspace: Workspace, path: str) -> float:
    """Returns when a path last changed. For a deleted one, when the nearest folder above it did."""
    for candidate in (path, *reversed(parents_of(path)), ""):
        with suppress(OSError):
            return os.lstat(workspace.absolute(candidate)).st_ctime
    return time.time()
