"""Trying one turn several ways at once, each in a worktree of its own."""

import asyncio
import uuid
from collections.abc import Callable, Sequence
from itertools import product
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from turnback.engine.agent.contract import Listener, RunResult
from turnback.engine.forking.start import ForkPrompter, choose_tree, fork_into_worktree
from turnback.engine.forking.worktree_setup import worktree_notices
from turnback.engine.runs.model_and_mode import keep_from_flags
from turnback.engine.runs.resume import execute, resumed_run
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.fork import discard_fork
from turnback.storage.config import RunSettings
from turnback.storage.errors import BadRequest, Failure, explain
from turnback.storage.forks import Attempt, last_attempt_number, save_fork, take_attempt_numbers
from turnback.storage.strings import count, one_line
from turnback.storage.threads import writing
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.directory import Workspace
from turnback.storage.worktrees import lifecycle

MOST_ATTEMPTS = 20


class Batch(Struct, frozen=True):
    """Attempts that start together. Each prompt runs `times` times on each model."""

    prompts: tuple[str, ...]
    settings: RunSettings
    times: int
    at_once: int
    models: tuple[str, ...] = ()  # with none, the one in `settings`
    total_budget_usd: float | None = None
    check: str = ""

    def __post_init__(self) -> None:
        if not self.prompts or not all(prompt.strip() for prompt in self.prompts):
            raise BadRequest("A prompt is empty. Say what the agent should do.")
        if self.size > MOST_ATTEMPTS:
            raise BadRequest(
                f"That makes {self.size:,} attempts, and at most {MOST_ATTEMPTS} start together. "
                "Give fewer prompts, models or times."
            )

    @property
    def size(self) -> int:
        return len(self.prompts) * max(1, len(self.models)) * self.times

    @property
    def runs(self) -> list[tuple[str, str]]:
        """Each attempt's prompt and model. Every pairing comes once before any comes again."""
        return list(product(self.prompts, self.models or ("",))) * self.times

    @property
    def budget_each(self) -> float | None:
        """The most that one attempt may spend, in dollars, or None for no limit.

        The total is shared equally, so that one which starts late is not judged on what was left.
        """
        share = self.total_budget_usd / self.size if self.total_budget_usd else None
        return min(filter(None, [share, self.settings.max_budget_usd]), default=None)

    def described(self, first_number: int) -> list[str]:
        """Lists the attempts and what they may cost, for a person to read before they start."""
        lines = [f"{count(self.size, 'attempt')}, {min(self.at_once, self.size)} at a time:"]
        for number, (prompt, model) in enumerate(self.runs, first_number):
            model = model or self.settings.model or "default model"
            lines.append(f"  #{number} {one_line(model, 24)} · {one_line(prompt, 46)}")
        if each := self.budget_each:
            lines.append(f"Each stops at ${each:.4g}, which makes ${each * self.size:.4g} in all.")
        else:
            lines.append("There is no limit on what they spend.")
        if self.check:
            lines.append(f"Then each is checked with: {self.check}")
        return lines


class Entrant(NamedTuple):
    """An attempt that is ready to run, with who follows it and what stops it."""

    branch: Branch
    listener: Listener
    stop: asyncio.Event


def default_times(catalog: Catalog, prompts: Sequence[str], models: Sequence[str]) -> int:
    """Returns how often to run each prompt: once if prompts or models vary, else as configured."""
    return 1 if len(prompts) > 1 or len(models) > 1 else catalog.config.attempts.count


def next_number(catalog: Catalog, parent: Branch) -> int:
    """Returns the number for a branch's next attempt. That of a deleted one is not given again."""
    attempts = (fork.attempt for fork in catalog.forks.values() if fork.parent == parent.id)
    given = last_attempt_number(catalog.folders.data, parent.session)
    return 1 + max([given, *(attempt.number for attempt in attempts if attempt)])


async def fork_attempts(
    catalog: Catalog, branch: Branch, after: int, batch: Batch, person: ForkPrompter
) -> list[Branch]:
    """Makes a worktree fork for each attempt of a batch, all from the same files.

    If one cannot be made, the others are taken back. The list is empty if the person calls it off.
    """
    if (tree := await choose_tree(catalog, branch, after, person)) is None:
        return []
    data, lowest = catalog.folders.data, next_number(catalog, branch)
    first = await writing(take_attempt_numbers, data, branch.session, lowest, batch.size)
    batch_id, made = str(uuid.uuid4()), list[Branch]()
    try:
        for index, (prompt, model) in enumerate(batch.runs):
            with person.busy(f"Making worktree {index + 1} of {batch.size}") as progress:
                made.append(await fork_into_worktree(catalog, branch, after, tree, progress))
            attempt = Attempt(batch_id, first + index, prompt, model, batch.check)
            record = replace(catalog.forks[made[-1].id], attempt=attempt)
            await writing(save_fork, data, record)
    except (Failure, OSError, asyncio.CancelledError):
        for fork in made:
            await _take_back(catalog, fork)
        raise
    person.tell(list(dict.fromkeys(n for fork in made for n in worktree_notices(catalog, fork))))
    await catalog.refresh()
    return [catalog.find(fork.id) for fork in made]


async def run_attempts(
    catalog: Catalog,
    batch: Batch,
    entrants: Sequence[Entrant],
    on_end: Callable[[RunResult], None] = lambda _: None,
) -> list[RunResult]:
    """Runs a batch's attempts in order, `at_once` at a time. However one ends, the others go on.

    One whose turn comes after the total budget is spent does not start. `on_end` gets each result.
    """
    places, spent = asyncio.Semaphore(batch.at_once), 0.0

    async def run(entrant: Entrant) -> RunResult:
        nonlocal spent
        branch = entrant.branch
        # A run can pass its own limit by one reply, and those add up.
        if batch.total_budget_usd and spent >= batch.total_budget_usd:
            return RunResult(branch.id, branch.cwd, "budget")
        attempt = catalog.forks[branch.id].attempt
        assert attempt
        model = attempt.model or batch.settings.model
        settings = replace(batch.settings, model=model, max_budget_usd=batch.budget_each)
        keep_from_flags(catalog, branch.session, settings)  # so that a resume has the same model
        spec = await resumed_run(catalog, branch, attempt.prompt, settings)
        result = await execute(catalog, spec, entrant.listener, entrant.stop)
        spent += result.cost
        return result

    async def see_through(entrant: Entrant) -> RunResult:
        result = RunResult(entrant.branch.id, entrant.branch.cwd, "interrupted")
        try:
            if await _wait_for_place(places, entrant.stop):
                try:
                    result = await run(entrant)
                finally:
                    places.release()
        except (Failure, OSError) as error:
            result = replace(result, status="error", problem=explain(error))
        finally:
            on_end(result)
        return result

    return await asyncio.gather(*map(see_through, entrants))


async def _wait_for_place(places: asyncio.Semaphore, stop: asyncio.Event) -> bool:
    """Waits until an attempt may start, and returns True holding one of the `places`.

    If the attempt is stopped first, it returns False, and no place is held.
    """
    place, stopped = asyncio.create_task(places.acquire()), asyncio.create_task(stop.wait())
    try:
        await asyncio.wait([place, stopped], return_when=asyncio.FIRST_COMPLETED)
    finally:
        stopped.cancel()
        has_place = not place.cancel()
    if has_place and stop.is_set():
        places.release()
    return has_place and not stop.is_set()


async def _take_back(catalog: Catalog, fork: Branch) -> None:
    """Removes an attempt's fork and worktree before it has run, when its batch cannot be made."""
    worktree = catalog.worktree(fork)
    assert worktree
    await writing(
        lifecycle.destroy, Workspace(catalog.folders.data, worktree.path), worktree.origin
    )
    await discard_fork(catalog, fork)
