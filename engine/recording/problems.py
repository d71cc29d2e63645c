"""The log of what went wrong where nobody could be told, as in a hook."""

import time
from contextlib import suppress

from turnback.storage.errors import explain
from turnback.storage.files import append_private
from turnback.storage.folders import Folders

LOG = "hooks.log"
_LOG_LIMIT = 2**18


def log_problem(folders: Folders, error: BaseException) -> None:
    """Appends an error to the log that `turnback doctor` shows, and rotates a log that is full."""
    with suppress(OSError):
        path = folders.data / LOG
        if path.exists() and path.stat().st_size > _LOG_LIMIT:
            path.replace(path.with_suffix(".log.old"))
        line = f"{time.strftime('%Y-%m-%d %H:%M:%S')} {' '.join(explain(error).split())}\n"
        append_private(path, line.encode(errors="replace"))
