"""Starting upkeep when a turn ends or the app closes, in a process that nobody waits for."""

import sys
from collections.abc import Mapping
from typing import Any

from turnback.engine.recording.problems import log_problem
from turnback.engine.recording.recorder import MOMENTS
from turnback.storage.folders import Folders
from turnback.storage.upkeep import schedule


def start_upkeep_if_due(folders: Folders, event: Mapping[str, Any]) -> None:
    """Starts packing and pruning in the background, if a hook event ends a turn and that is due."""
    if MOMENTS.get(event.get("hook_event_name", "")) == "end":
        start_if_due(folders)


def start_if_due(folders: Folders) -> None:
    """Starts packing and pruning the snapshot store in the background, if its schedule says so."""
    try:
        if schedule.is_due(folders.data):
            schedule.postpone(folders.data)  # so that one which fails is not started every turn
            _start(folders)
    except OSError as error:
        log_problem(folders, error)


def _start(folders: Folders) -> None:
    """Starts the upkeep process, detached so that neither Claude nor the terminal waits for it."""
    import subprocess

    command = [sys.executable, "-P", "-m", "turnback.engine.upkeep.pruning", *map(str, folders[1:])]
    # The shell ends at once and leaves no child to wait for. Claude waits for a hook's output to
    # close, so the process gets none, and a session of its own lets it outlive the terminal.
    subprocess.run(
        ["/bin/sh", "-c", '"$@" &', "sh", *command],
        cwd="/",
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
