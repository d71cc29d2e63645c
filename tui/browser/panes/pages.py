"""A branch's turns as the transcript reads them, each only when it is asked for."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import NamedTuple

from turnback.engine.sessions.history import History, NumberedTurn
from turnback.storage.errors import Failure, explain
from turnback.storage.threads import reading
from turnback.storage.transcripts.entries import Entry, Marker, ToolCall
from turnback.storage.transcripts.model import FileChange


class Page(NamedTuple):
    """One turn's entries, with all that drawing them needs."""

    key: tuple[str, int]  # the branch and the turn
    homes: list[str]
    entries: list[Entry]
    subagent: Callable[[ToolCall], list[Entry]] = lambda _: []
    growing: bool = False
    changed: Mapping[str, Sequence[FileChange]] = {}  # by the ids of calls that show no patch
    waits: bool = False


class Pages(NamedTuple):
    history: History
    running: Page | None  # the turn that this app is running, which the file may not have yet
    with_changes: Callable[[Page, History, NumberedTurn], Awaitable[Page]]

    @property
    def branch_id(self) -> str:
        return self.history.branch.id

    @property
    def total(self) -> int:
        return max(len(self.history.turns), self.running.key[1] if self.running else 0)

    def source(self, number: int) -> Page | History:
        """What a turn is read from. Its page stays good for as long as this is the same object."""
        return self.running if self.running and self.running.key[1] == number else self.history

    def started(self, number: int) -> float:
        turns = self.history.turns
        return turns[number - 1].started if number <= len(turns) else 0.0

    def read_text(self, number: int) -> Page:
        """Reads a turn, and blocks. One that cannot be read says so in its place."""
        if isinstance(source := self.source(number), Page):
            return source
        turn, key = source.turn(number), (self.branch_id, number)
        try:
            page = Page(key, source.homes, turn.entries(), turn.steps_of, turn.is_live)
            return page._replace(waits=turn.is_live and bool(source.branch.waiting_for))
        except (Failure, OSError) as error:
            return Page(key, [], [Marker("gap", explain(error))])

    async def read(self, number: int) -> Page:
        """Reads a turn in a thread, with the files that its shell commands changed."""
        if isinstance(source := self.source(number), Page):
            return source
        page = await reading(self.read_text, number)
        return await self.with_changes(page, source, source.turn(number))
