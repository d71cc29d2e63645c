"""What is known about a branch as a whole: its models, tokens, cost, git branches and more."""

from collections.abc import Iterable
from functools import lru_cache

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
    """Of all its turns, inherited ones included. What was not recorded is empty, or None."""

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
        """What started it, such as "a person, from VS Code"."""
        sender = next((words for name, words in SENDERS.items() if name == self.started_by), "")
        program = _PROGRAMS.get(self.entrypoint, self.entrypoint)
        return f"{sender}, from {program}" if sender and program else sender

    def labelled(self) -> dict[str, str]:
        """Those that are known, each as one harmless line."""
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


async def load_facts(catalog: Catalog, history: History, *, tokens: bool = True) -> Facts:
    """Only `tokens` reads the transcript: each turn once, in a thread, and it can be cancelled."""
    if not history.turns:
        return Facts()
    turns = [turn.as_run for turn in history.turns]
    outline = await catalog.outline(history.branch)
    costs = [turn.cost for turn in turns if turn.answered]
    cost = sum(filter(None, costs)) or None
    if None in costs and not history.branch.abandoned:  # one total was saved for several turns
        cost = max(cost or 0.0, outline.cost) or None
    copies = [copy.turn for turn in history.turns for copy in turn.copies]
    facts = Facts(
        models=_each_once(turn.models for turn in turns),
        cost=cost,
        git_branches=_each_once(turn.git_branches for turn in turns),
        pull_requests=_each_once(turn.pull_requests for turn in copies),
        started_by=turns[0].sender,
        entrypoint=outline.entrypoint,
    )
    if not tokens:
        return facts
    counts: list[tuple[int, int]] = []
    for at in range(0, len(turns), _TURNS_AT_ONCE):
        counts += await reading(list, map(_tokens_of, history.turns[at : at + _TURNS_AT_ONCE]))
    read, written = map(sum, zip(*counts, strict=True))
    return replace(facts, tokens_in=read, tokens_out=written) if read or written else facts


def _each_once(groups: Iterable[tuple[str, ...]]) -> tuple[str, ...]:
    return tuple({name: None for group in groups for name in group})


def _tokens_of(turn: NumberedTurn) -> tuple[int, int]:
    return _counted(turn.original.file, turn.as_run)


@lru_cache(maxsize=4096)
def _counted(file: str, turn: Turn) -> tuple[int, int]:
    effort = read_effort(file, turn)
    return effort.tokens_in, effort.tokens_out
