"""The runs that this app is making, and what they are waiting for."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from turnback.storage.transcripts.entries import Entry
from turnback.storage.transcripts.model import Branch

if TYPE_CHECKING:
    from turnback.engine.agent.contract import Answer, Request
    from turnback.engine.runs.conversation import Conversation

_FRAME = 1 / 60  # seconds
_MOST_CLIENTS = 3


class Waiting(NamedTuple):
    """A run's request, which waits for the person's answer."""

    run: "ActiveRun"
    request: "Request"
    answer: "asyncio.Future[Answer]"
    since: float


class ActiveRuns:
    def __init__(self) -> None:
        self.by_branch: dict[str, ActiveRun] = {}
        self.waiting: list[Waiting] = []
        self.conversations: dict[str, Conversation] = {}  # by session, the latest to run last
        self._listeners: list[Callable[[], Awaitable[None]]] = []
        self._changed = asyncio.Event()
        self._loop: asyncio.AbstractEventLoop | None = None

    @property
    def activity(self) -> dict[str, str]:
        """What each running branch is doing, in a word, by its id."""
        running = {name: run.activity or "running" for name, run in self.by_branch.items()}
        return running | {waiting.run.branch.id: "waiting" for waiting in self.waiting}

    def begin(self, branch: Branch, prompt: str) -> "ActiveRun":
        run = self.by_branch[branch.id] = ActiveRun(self, branch, prompt)
        self.changed()
        return run

    def end(self, run: "ActiveRun") -> None:
        del self.by_branch[run.branch.id]
        run.ended.set()
        self.changed()

    async def stop_all(self) -> None:
        """Interrupts every run, waits for their ends, and closes every session's CLI."""
        runs = list(self.by_branch.values())
        for run in runs:
            run.stop.set()
        await asyncio.gather(*(run.ended.wait() for run in runs))
        await asyncio.gather(*(held.close() for held in list(self.conversations.values())))

    async def close_spare_clients(self) -> None:
        """Closes the idle CLIs of all but the latest sessions. Each takes hundreds of MB."""
        connected = [name for name, held in self.conversations.items() if held.is_connected]
        for session in connected[:-_MOST_CLIENTS]:
            held = self.conversations.get(session)
            if (
                held
                and session not in self.by_branch
                and not (held.vitals and held.vitals.background)
            ):
                await held.close()

    def subscribe(self, listener: Callable[[], Awaitable[None]]) -> None:
        self._listeners.append(listener)

    def changed(self) -> None:
        """Has the subscribers told of a change. It is safe to call often, and from any thread."""
        if self._loop:
            with suppress(RuntimeError):  # the app has closed
                self._loop.call_soon_threadsafe(self._changed.set)

    async def tell_subscribers(self) -> None:
        """Calls the subscribers after each change, at most once a frame, until the screen ends."""
        self._loop = asyncio.get_running_loop()
        while await self._changed.wait():
            self._changed.clear()
            began = time.monotonic()
            for listener in self._listeners:
                await listener()
            # A long reply is slow to draw, and that must leave time for keys.
            await asyncio.sleep(max(_FRAME, time.monotonic() - began))


class ActiveRun:
    """Listens to one run. `branch` stands in for a new session until it has a file."""

    def __init__(self, runs: ActiveRuns, branch: Branch, prompt: str) -> None:
        self._runs = runs
        self.branch = branch
        self.prompt = prompt  # empty if the agent woke by itself
        self.number = branch.turns + 1
        self.title = branch.title if branch.turns > branch.shared_turns or not prompt else prompt
        self.cwd = branch.cwd
        self.entries: list[Entry] = []
        self.activity = "starting"
        self.stop = asyncio.Event()
        self.ended = asyncio.Event()

    def interrupt(self) -> None:
        self.stop.set()
        self.report("stopping")

    def show(self, entries: list[Entry]) -> None:
        self.entries, self.activity = entries, ""
        self._runs.changed()

    def report(self, activity: str) -> None:
        self.activity = activity
        self._runs.changed()

    async def ask(self, request: "Request") -> "Answer":
        """Puts a request before the person, and waits for their answer."""
        waiting = Waiting(self, request, asyncio.get_running_loop().create_future(), time.time())
        self._runs.waiting.append(waiting)
        self._runs.changed()
        try:
            return await waiting.answer
        finally:
            self._runs.waiting.remove(waiting)
            self._runs.changed()
