"""The runs that this app is making, and what they are waiting for."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from turnback.storage.transcripts.model import Branch

if TYPE_CHECKING:
    from turnback.engine.agent.contract import Answer, Grants, Request
    from turnback.storage.transcripts.entries import Entry


class Waiting(NamedTuple):
    run: "LiveRun"
    request: "Request"
    answer: "asyncio.Future[Answer]"


class LiveRuns:
    def __init__(self, changed: Callable[[], None]) -> None:
        self.changed = changed  # safe to call often, and from any thread
        self.by_branch: dict[str, LiveRun] = {}
        self.waiting: list[Waiting] = []
        self.grants: dict[str, Grants] = {}

    @property
    def activity(self) -> dict[str, str]:
        running = {name: run.activity or "running" for name, run in self.by_branch.items()}
        return running | {waiting.run.branch.id: "waiting" for waiting in self.waiting}

    async def stop_all(self) -> None:
        runs = list(self.by_branch.values())
        for run in runs:
            run.stop.set()
        await asyncio.gather(*(run.ended.wait() for run in runs))


class LiveRun:
    """Listens to one run. `branch` stands in for a new session until it has a file."""

    def __init__(self, runs: LiveRuns, branch: Branch, prompt: str) -> None:
        self.runs = runs
        self.branch = branch
        self.prompt = prompt
        self.number = branch.turns + 1
        self.title = branch.title if branch.turns > branch.shared_turns else prompt
        self.cwd = branch.cwd
        self.entries: list[Entry] = []
        self.activity = "starting"
        self.stop = asyncio.Event()
        self.ended = asyncio.Event()

    def show(self, entries: "list[Entry]") -> None:
        self.entries, self.activity = entries, ""
        self.runs.changed()

    def report(self, activity: str) -> None:
        self.activity = activity
        self.runs.changed()

    async def ask(self, request: "Request") -> "Answer":
        waiting = Waiting(self, request, asyncio.get_running_loop().create_future())
        self.runs.waiting.append(waiting)
        self.runs.changed()
        try:
            return await waiting.answer
        finally:
            self.runs.waiting.remove(waiting)
            self.runs.changed()
