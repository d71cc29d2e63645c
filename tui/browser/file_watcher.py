"""Noticing that transcripts have changed."""

import threading
from collections.abc import Callable

from turnback.storage.folders import Folders

_POLL = 2.0  # seconds, where there is nothing to watch yet or the system will not allow it


class FileWatcher(threading.Thread):
    def __init__(self, folders: Folders, changed: Callable[[], None]) -> None:
        super().__init__(daemon=True)
        self._places = [folders.projects, folders.claude / "sessions", folders.data / "forks"]
        self._changed = changed
        self._stopping = threading.Event()

    def run(self) -> None:
        from watchfiles import watch  # late: loaded here, it does not delay the first frame

        while not self._stopping.is_set():
            present = [place for place in self._places if place.is_dir()]
            try:
                changes = watch(
                    *present,
                    watch_filter=None,
                    debounce=400,
                    stop_event=self._stopping,
                    rust_timeout=int(_POLL * 1000),
                    yield_on_timeout=True,
                    raise_interrupt=False,
                )
                for number, changed in enumerate(changes):
                    appeared = present != [place for place in self._places if place.is_dir()]
                    # The first covers the time before watching began.
                    if changed or appeared or number == 0:
                        self._changed()
                    if appeared:
                        break
            except (OSError, RuntimeError):
                if not self._stopping.wait(_POLL):
                    self._changed()

    def stop(self) -> None:
        self._stopping.set()
        if self.is_alive():
            self.join(1)
