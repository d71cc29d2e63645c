"""What is known about a branch as a whole: its models, tokens, cost, git branches and more."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.history import History, NumberedTurn
from turnback.storage.strings import one_line
from turnback.storage.threads import reading
from turnback.storage.transcripts.effort import read_effort
from turnback.storage.transcripts.model import SENDERS, Turn

_TURNS_AT_ONCE = 20
_PROGRAMS = {
    "cli": "the terminal",
    "claude-desktop": "the desktop app",
    "claude-vscode": "VS Code",
    "sdk-cli": "claude -p",
    "sdk-py": "the Python SDK",
    "sdk-ts": "the TypeScript SDK",
}


class Facts(Struct, frozen=True):
    """A branch's facts, over all its turns, inherited ones too.

    Unrecorded ones are empty or None.
    """

    models: tuple[str, ...] = ()
    tokens_in: int | None = None  # cached input too; a subagent's tokens are not counted
    tokens_out: int | None = None
    cost: float | None = None  # dollars
    git_branches: tuple[str, ...] = ()
    pull_requests: tuple[str, ...] = ()
    started_by: str = ""  # the sender of its first turn
    entrypoint: str = ""  # the program, as Claude names it

    @property
    def origin(self) -> str:
        """Who and what started the session, such as "a person, from VS Code"."""
        sender = next((words for name, words in SENDERS.items() if name == self.started_by), "")
        program = _PROGRAMS.get(self.entrypoint, self.entrypoint)
        return f"{sender}, from {program}" if sender and program else sender

    def labelled(self) -> dict[str, str]:
        """Returns the facts that are known, by label, each as one line that is safe to print."""
        tokens = f"{self.tokens_in or 0:,} in, {self.tokens_out or 0:,} out"
        lines = {
            "Started by": self.origin,
            "Models": ", ".join(self.models),
            "Tokens": tokens if self.tokens_in or self.tokens_out else "",
            "Cost": "" if self.cost is None else f"${self.cost:,.2f}",
            "Git branches": ", ".join(self.git_branches),
            "Pull requests": ", ".join(self.pull_requests),
        }
        return {label: one_line(text, 2000) for label, text in lines.items() if text}


class _Tokens(NamedTuple):
    read: int
    written: int


async def load_facts(catalog: Catalog, history: History, *, tokens: bool = True) -> Facts:
    """Gathers a branch's models, cost, git branches and other facts from all its turns.

    Only counting `tokens` reads the transcript: each turn once, in a thread that can be cancelled.
    """
    if not history.turns:
        return Facts()
    turns = [turn.as_run for turn in history.turns]
    outline = await catalog.outline(history.branch)
    copies = [copy.turn for turn in history.turns for copy in turn.copies]
    facts = Facts(
        models=_each_once(turn.models for turn in turns),
        cost=_cost_of(history, outline.cost),
        git_branches=_each_once(turn.git_branches for turn in turns),
        pull_requests=_each_once(turn.pull_requests for turn in copies),
        started_by=turns[0].sender,
        entrypoint=outline.entrypoint,
    )
    return await _with_tokens(facts, history) if tokens else facts


def _cost_of(history: History, saved_total: float) -> float | None:
    """Returns what a branch's turns cost in dollars, or None if nothing was recorded.

    Where a turn has no cost of its own, the total that Claude saved for the session may cover it.
    """
    costs = [turn.as_run.cost for turn in history.turns if turn.as_run.answered]
    cost = sum(filter(None, costs))
    if None in costs and not history.branch.abandoned:
        cost = max(cost, saved_total)
    return cost or None


async def _with_tokens(facts: Facts, history: History) -> Facts:
    """Adds the tokens of all a branch's turns, read a few at a time so that it can be cancelled."""
    counts: list[_Tokens] = []
    for at in range(0, len(history.turns), _TURNS_AT_ONCE):
        counts += await reading(list, map(_tokens_of, history.turns[at : at + _TURNS_AT_ONCE]))
    read, written = sum(one.read for one in counts), sum(one.written for one in counts)
    return replace(facts, tokens_in=read, tokens_out=written) if read or written else facts


def _each_once(groups: Iterable[tuple[str, ...]]) -> tuple[str, ...]:
    return tuple({name: None for group in groups for name in group})


def _tokens_of(turn: NumberedTurn) -> _Tokens:
    return _counted(turn.original.file, turn.as_run)


@lru_cache(maxsize=4096)
def _counted(file: str, turn: Turn) -> _Tokens:
    """Reads from a transcript how many tokens one turn took, once for each state of the turn."""
    effort = read_effort(file, turn)
    return _Tokens(effort.tokens_in, effort.tokens_out)
