"""What the disk tells of projects. Transcripts name any path, so some may never answer."""

import os
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

from turnback.storage.files import is_within
from turnback.storage.git.repository import git_folder, main_checkout
from turnback.storage.workspace.directory import workspace_root
from turnback.storage.workspace.spelling import true_path

PATIENCE = 0.3  # seconds, for one directory
_MOST_STALLS = 3


class Sighting(NamedTuple):
    """What the disk says of one directory that a session ran in."""

    spelled: str  # with links resolved, and in the disk's own case
    project: str = ""  # only if the directory exists
    worktrees: tuple[str, ...] = ()  # that git lists for it, which includes some that are gone


def look_at(directory: str) -> Sighting:
    """Asks the disk for a directory's true spelling, its project, and its git worktrees.

    For a directory in a linked worktree, the project is the same place in the main checkout.
    """
    spelled = true_path(directory)
    if not os.path.isdir(spelled):
        return Sighting(spelled)
    top = workspace_root(spelled)
    main = main_checkout(top)
    if main != top:  # a bare repository may hide in the folder that holds its worktrees
        main = true_path(main).removesuffix("/.bare")
    worktrees = []
    if spelled == top and (folder := git_folder(top)):
        for pointer in folder.glob("worktrees/*/gitdir"):
            marker = pointer.parent / os.fsdecode(pointer.read_bytes()).strip()
            worktrees.append(os.path.dirname(os.path.normpath(marker)))
    return Sighting(spelled, main + spelled[len(top) :], tuple(worktrees))


def look_at_all(directories: Iterable[str], report: Callable[[str, Sighting], None]) -> None:
    """Looks at each directory in a thread and reports it, waiting only while answers keep coming.

    A call on a dead mount cannot be interrupted, so its thread is left behind, as a daemon that
    does not hold up the exit, and a new one goes on. An answer that comes late is still reported.
    """
    waiting = sorted(directories, reverse=True)
    for stall in range(1, _MOST_STALLS + 1):
        looker = _Looker(waiting, report)
        looker.start()
        while True:
            before = looker.current
            looker.join(PATIENCE)
            if not looker.is_alive():
                return
            if looker.current == before:
                break
        waiting = looker.hand_over() if stall < _MOST_STALLS else []


class _Looker(threading.Thread):
    """A thread that looks at directories one by one, and may hang on any of them."""

    def __init__(self, waiting: list[str], report: Callable[[str, Sighting], None]) -> None:
        super().__init__(daemon=True)
        self._waiting, self._report = waiting, report
        self.current = waiting[-1] if waiting else ""

    def run(self) -> None:
        while waiting := self._waiting:
            self.current = waiting.pop()
            with suppress(OSError, ValueError):
                self._report(self.current, look_at(self.current))

    def hand_over(self) -> list[str]:
        """Gives up the waiting directories for another thread, since this one has hung.

        It keeps the neighbours of the directory that it hangs on, which would likely hang too.
        """
        hung = os.path.dirname(self.current).rstrip("/") or self.current
        waiting = self._waiting.copy()
        self._waiting = [path for path in waiting if is_within(path, hung)]
        return [path for path in waiting if not is_within(path, hung)]
