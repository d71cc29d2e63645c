"""Prompts between the composer and the agent: drafts, queues, and the one on its way."""

from collections import defaultdict
from collections.abc import Awaitable, Callable

from turnback.tui.browser.active_runs import ActiveRuns
from turnback.tui.browser.conversation.intent import Intent
from turnback.tui.browser.jobs import Jobs

Name = tuple[str, ...]


class Outbox:
    """Queues prompts, and sends each when the run before it is done, as a turn of its own."""

    def __init__(
        self, runs: ActiveRuns, jobs: Jobs, on_no_run: Callable[[Intent, str], Awaitable[None]]
    ) -> None:
        """`on_no_run` hears of a prompt that began no run, with any text that has come back."""
        self._runs, self._jobs, self._on_no_run = runs, jobs, on_no_run
        self.drafts: dict[Name, str] = {}
        self.queued: defaultdict[Name, list[str]] = defaultdict(list)
        self.held: set[Name] = set()  # a prompt is on its way, or a run is just ending
        self._delivering: Intent | None = None  # jobs run one at a time

    def is_busy(self, intent: Intent) -> bool:
        """Whether a prompt for this intent would have to wait in the queue."""
        return intent.draft in self.held or intent.session in self._runs.by_branch

    def post(self, intent: Intent, prompt: str) -> None:
        self.queued[intent.draft].append(prompt)
        self.send_next(intent)

    def send_next(self, intent: Intent) -> None:
        if self.queued[intent.draft] and not self.is_busy(intent):
            prompt = self.queued[intent.draft].pop(0)
            self.held.add(intent.draft)
            self._jobs.enqueue(lambda: self._deliver(intent, prompt))

    def take_back(self, intent: Intent, *first: str) -> str:
        """Empties an intent's queue into one text, which begins with `first`."""
        return joined(*first, *self.queued.pop(intent.draft, ()))

    def began_run(self, going_on: Intent) -> Name | None:
        """Notes that the prompt being sent began a run, and returns the name of its draft.

        The prompts that wait behind it now wait for `going_on`. None if no prompt was being sent.
        """
        sent, self._delivering = self._delivering, None
        if sent is None:
            return None
        self.held.discard(sent.draft)
        self.move(sent.draft, going_on.draft)
        return sent.draft

    def move(self, old: Name, new: Name) -> None:
        """Moves a queue and a draft to another name, as when a new session gets its id."""
        waiting = self.queued.pop(old, [])
        self.queued[new] += waiting
        self.drafts[new] = joined(self.drafts.pop(old, ""), self.drafts.get(new, ""))

    async def _deliver(self, intent: Intent, prompt: str) -> None:
        """Sends one prompt. If that begins no run, it and the queue go back to the composer."""
        if intent.session in self._runs.by_branch:  # the agent woke by itself meanwhile
            self.queued[intent.draft].insert(0, prompt)
            self.held.discard(intent.draft)
            return
        self._delivering, used = intent, False
        try:
            used = await intent.send(prompt, intent.settings)
        finally:
            if self._delivering:
                self._delivering = None
                self.held.discard(intent.draft)
                await self._on_no_run(intent, self.take_back(intent, "" if used else prompt))


def joined(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))
