"""Noticing that transcripts have changed."""

import threading
from collections.abc import Callable
from pathlib import Path

from watchfiles import watch

from turnback.storage.folders import Folders

_POLL = 2.0  # seconds, where there is nothing to watch yet or the system will not allow it


class FileWatcher(threading.Thread):
    """A thread that calls `changed` when a transcript, a process or a fork may have changed."""

    def __init__(self, folders: Folders, changed: Callable[[], None]) -> None:
        super().__init__(daemon=True)
        self._places = [folders.projects, folders.claude / "sessions", folders.data / "forks"]
        self._changed = changed
        self._stopping = threading.Event()

    def run(self) -> None:
        while not self._stopping.is_set():
            try:
                self._watch(self._present())
            except (OSError, RuntimeError):
                if not self._stopping.wait(_POLL):
                    self._changed()

    def _present(self) -> list[Path]:
        return [place for place in self._places if place.is_dir()]

    def _watch(self, places: list[Path]) -> None:
        """Reports changes in these folders, until one of the folders to watch comes or goes."""
        changes = watch(
            *places,
            watch_filter=None,
            debounce=400,
            stop_event=self._stopping,
            rust_timeout=int(_POLL * 1000),
            yield_on_timeout=True,
            raise_interrupt=False,
        )
        for number, changed in enumerate(changes):
            has_other_places = places != self._present()
            # The first report covers the time before watching began.
            if changed or has_other_places or number == 0:
                self._changed()
            if has_other_places:
                return

    def stop(self) -> None:
        self._stopping.set()
        if self.is_alive():
            self.join(1)
