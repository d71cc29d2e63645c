"""Work that the main screen does in the background, and how it tells the person about it."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from textual.notifications import SeverityLevel
from textual.widget import Widget
from textual.worker import Worker, get_current_worker

from turnback.storage.errors import Failure, Refusal, explain
from turnback.storage.progress import Doing, Progress
from turnback.storage.strings import harmless
from turnback.tui import keys
from turnback.tui.widgets.rows import run_later

Job = Callable[[], Awaitable[object]]


class Jobs:
    """A job that fails says why in a notification. All of them end with their `owner`."""

    def __init__(self, owner: Widget, show_activity: Callable[[str], None]) -> None:
        self._owner, self._show_activity = owner, show_activity
        self._queued: list[str] = []
        self._one_at_a_time = asyncio.Lock()
        self._cancellable: Worker[Any] | None = None

    @property
    def queued(self) -> set[str]:
        """The names of the queue's jobs, the one that is running included."""
        return set(self._queued)

    @property
    def can_cancel(self) -> bool:
        return self._cancellable is not None

    def cancel(self) -> None:
        if self._cancellable:
            self._cancellable.cancel()

    def say(self, *lines: str, severity: SeverityLevel = "information") -> None:
        """Shows a notification in place of all others, for as long as it takes to read."""
        app, text = self._owner.app, harmless("\n".join(lines))
        app.clear_notifications()
        app.notify(text, severity=severity, timeout=4 + len(text) / 25, markup=False)

    async def run(self, job: Job) -> None:
        """Runs a job to its end, and turns a failure into a notification."""
        try:
            await job()
        except (Failure, OSError) as error:
            self.say(explain(error), severity="warning" if isinstance(error, Refusal) else "error")

    def enqueue(self, job: Job, name: str = "") -> None:
        """Queues what the person asked for, to run after all that they asked for earlier."""

        async def in_its_turn() -> None:
            try:
                async with self._one_at_a_time:
                    await self.run(job)
            finally:
                self._queued.remove(name)

        self._queued.append(name)
        self._owner.run_worker(in_its_turn(), group="action")

    def background(self, job: Job, group: str, *, alone: bool = False) -> None:
        """Starts a job beside the queue. With `alone`, earlier work of its group is cancelled."""
        run_later(self._owner, partial(self.run, job), group, alone=alone)

    def cancel_group(self, group: str) -> None:
        self._owner.workers.cancel_group(self._owner, group)

    def now_doing(self, activity: str) -> None:
        """Says how far the cancellable work in progress has got."""
        if self._cancellable:
            self._show_activity(f"{activity} · {keys.first_of('escape')} cancels")

    @contextmanager
    def busy(self, activity: str, *, cancellable: bool = True) -> Iterator[Progress]:
        """Shows work in progress, and yields a progress function that a thread may call.

        That function raises once the job is cancelled, so a long write can stop where it is safe.
        """
        worker, loop, over = get_current_worker(), asyncio.get_running_loop(), False
        hint = f" · {keys.first_of('escape')} cancels" if cancellable else ""
        shown = ""

        def report(text: str) -> None:
            if not over:
                self._show_activity(text)

        def progress(doing: Doing) -> None:
            nonlocal shown
            if over or (cancellable and worker.is_cancelled):
                raise Refusal("It was cancelled.")
            text = doing._replace(activity=activity).text
            if text != shown:
                shown = text
                loop.call_soon_threadsafe(report, text + hint)

        self._cancellable = worker if cancellable else None
        report(f"{activity}…{hint}")
        try:
            yield progress
        finally:
            over, self._cancellable = True, None
            self._show_activity("")
