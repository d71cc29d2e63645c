"""What `/` and `@` can be completed to."""

import asyncio
import heapq
import re
from collections.abc import Awaitable, Callable, Iterable
from typing import NamedTuple, TypeVar

from turnback.engine.agent.contract import Offered
from turnback.engine.runs.conversation import offered_in
from turnback.engine.runs.mentions import mention, mentionable
from turnback.storage.threads import reading

T = TypeVar("T")
_MOST = 100
_COMMAND = re.compile(r"/\S*")
_MODEL = re.compile(r"/model +(\S*)")
_MENTION = re.compile(r"(?:^|\s)(@\S*)\Z")


class Suggestion(NamedTuple):
    text: str
    about: str = ""


class Completion(NamedTuple):
    before_cursor: str  # all the text that it was made for
    word: str  # the end of that, which a suggestion replaces
    suggestions: list[Suggestion]


class Completer:
    """For one directory. Each list is fetched once, when it is first wanted."""

    def __init__(self, cwd: str) -> None:
        self.cwd = cwd
        self._offered: asyncio.Future[Offered] | None = None
        self._files: asyncio.Future[list[str]] | None = None

    def forget_files(self) -> None:
        self._files = None

    async def complete(self, typed: str, offered: Offered | None) -> Completion | None:
        """Suggests endings for the command, model or @file at the end of what was typed.

        `offered` is the list of a connected CLI, which knows the commands of its MCP servers too.
        """
        if _COMMAND.fullmatch(typed):
            commands = (offered or await self._ask_cli()).commands
            about = {
                f"/{command.name}": f"{command.description}  {command.arguments}".strip()
                for command in commands
                if not command.name.startswith("_")
            }
            return _completion(typed, typed, about)
        if model := _MODEL.fullmatch(typed):
            return _completion(typed, model[1], (offered or await self._ask_cli()).models)
        if path := _MENTION.search(typed[-500:]):
            self._files = self._files or _started(lambda: reading(mentionable, self.cwd))
            best = await reading(_best, path[1][1:], await asyncio.shield(self._files))
            return Completion(typed, path[1], [Suggestion(mention(name)) for name in best])
        return None

    async def _ask_cli(self) -> Offered:
        """The commands and models that the CLI offers in this directory, asked for only once."""
        self._offered = self._offered or _started(lambda: offered_in(self.cwd))
        return await asyncio.shield(self._offered)


def _started(work: Callable[[], Awaitable[T]]) -> "asyncio.Future[T]":
    """Starts work that outlasts the key that asked for it, and may fail with nobody waiting."""
    future = asyncio.ensure_future(work())
    future.add_done_callback(lambda done: done.cancelled() or done.exception())
    return future


def _completion(typed: str, word: str, about: dict[str, str]) -> Completion:
    names = _best(word.removeprefix("/"), about)
    return Completion(typed, word, [Suggestion(name, about[name]) for name in names])


def _best(wanted: str, names: Iterable[str]) -> list[str]:
    """The names that contain `wanted`: an equal one first, then those that start with it."""
    wanted = wanted.casefold()

    def rank(name: str) -> tuple[bool, bool, int]:
        folded = name.casefold().removeprefix("/")
        starts = folded.startswith(wanted) or folded.rpartition("/")[2].startswith(wanted)
        return folded != wanted, not starts, folded.count("/")

    return heapq.nsmallest(_MOST, (name for name in names if wanted in name.casefold()), key=rank)
