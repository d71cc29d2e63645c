"""Making sure that nothing of turnback's is under way."""

import fcntl
import os
from pathlib import Path

from turnback.storage.claude.idle import open_sessions
from turnback.storage.claude.whereabouts import whereabouts
from turnback.storage.errors import Refusal
from turnback.storage.folders import Folders

_TRY_AGAIN = "Nothing was removed. Try again when it has ended."


def require_at_rest(folders: Folders) -> None:
    """Refuses while an agent is amid a turn, or another turnback is at work."""
    for session, process in open_sessions(folders).items():
        if process.is_amid_turn:
            place = whereabouts(process).text
            raise Refusal(f"The session {session[:8]} is running ({place}). {_TRY_AGAIN}")
    locks = {
        "A run": folders.data.glob("conversations/*.lock"),
        "An operation or a snapshot": folders.data.glob("gc.lock"),
        "Making or removing a fork": folders.data.glob("unfinished/*.lock"),
        "Upkeep of the snapshots": folders.data.glob("upkeep.lock"),
        "A check": folders.cache.glob("checks/*/"),
    }
    for what, paths in locks.items():
        if any(map(_is_held, paths)):
            raise Refusal(f"{what} is under way. {_TRY_AGAIN}")


def _is_held(lock: Path) -> bool:
    """Whether some process holds a lock file right now. It never waits, and creates no file."""
    try:
        descriptor = os.open(lock, os.O_RDONLY)
    except FileNotFoundError:
        return False
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(descriptor)
    return False
