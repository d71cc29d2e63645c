"""Getting in an action's way at an exact moment, with no threads and no waiting."""

import fcntl
import json
import os
import stat
from contextlib import contextmanager
from pathlib import Path

import pytest


class Killed(BaseException):
    """Gets past every handler of errors."""


def kill():
    raise Killed


@contextmanager
def just_before(owner, name, action, *, on=None):
    """Run `action` before the first call of `owner.name`, or the first that is given path `on`."""
    real, waiting = getattr(owner, name), [action]

    def call(*arguments, **named):
        if waiting and (on is None or str(on) in map(str, arguments)):
            waiting.pop()()
        return real(*arguments, **named)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, name, call)
        yield
    assert not waiting, f"{name} was never reached."


def has_to_wait(action):
    """Whether `action` meets a lock that is held. If so, it stops there."""
    flock = fcntl.flock
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fcntl, "flock", lambda file, kind: flock(file, kind | fcntl.LOCK_NB))
        try:
            action()
        except BlockingIOError:
            return True
    return False


def open_in_claude(lab, session, cwd, status="busy", **more):
    """Leave the file by which a Claude process tells that it has a session open."""
    file = lab.folders.claude / "sessions" / f"{os.getpid()}.json"
    file.parent.mkdir(parents=True, exist_ok=True)
    told = {"pid": os.getpid(), "sessionId": session, "cwd": str(cwd), "status": status}
    file.write_text(json.dumps(told | more))


class PowerCut:
    """Watches the syncs from now on, to tell what a power cut would leave."""

    def __init__(self, monkeypatch):
        self._files, self._folders = set(), {}
        monkeypatch.delattr(fcntl, "F_FULLFSYNC", raising=False)
        monkeypatch.setattr(os, "fsync", self._note)

    def _note(self, descriptor):
        status = os.fstat(descriptor)
        if stat.S_ISDIR(status.st_mode):
            self._folders[status.st_ino] = _entries(descriptor)
        else:
            self._files.add(_version(status))

    def leaves(self, path):
        """Whether a path would be as it is now: with these bytes, or absent."""
        path = Path(path)
        synced = self._folders.get(path.parent.stat().st_ino)
        if synced is None or synced.get(path.name) != _entries(path.parent).get(path.name):
            return False
        return not path.is_file() or _version(path.stat()) in self._files


def _entries(folder):
    return {entry.name: entry.inode() for entry in os.scandir(folder)}


def _version(status):
    return status.st_ino, status.st_size, status.st_mtime_ns
