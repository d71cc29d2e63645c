"""Which sessions need the person: those that wait for them, and those that finished unread."""

from collections.abc import Container, Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.history import NumberedTurn, load_history
from turnback.storage.cache.sidecar import Sidecar
from turnback.storage.errors import Failure
from turnback.storage.threads import reading
from turnback.storage.transcripts.entries import Entry, ToolCall
from turnback.storage.transcripts.model import Branch
from turnback.storage.transcripts.subagents import entries_in, latest_subagent_files
from turnback.storage.transcripts.tool_names import WITH_AGENTS

_NEWS_LASTS = 86400  # seconds
_FIRST_LOOK = ""  # in place of an id: all that finished before then counts as read
_MOST_SUBAGENTS = 32


class Need(NamedTuple):
    """A session that waits for the person's answer, or has finished without being read."""

    branch: Branch
    since: float
    waits: bool = False  # else it has finished
    call: ToolCall | None = None  # that it waits to make

    @property
    def key(self) -> tuple[str, float]:
        """A value that tells this need from the same session's earlier and later ones."""
        return self.branch.id, self.since


class Needs:
    """Finds the sessions that need the person, and remembers which replies they have read."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._read = Sidecar(catalog.database, "read", dict[str, float])  # up to when, by session
        self._is_headless: dict[str, bool] = {}

    async def find(self, now: float, run_here: Container[str] = ()) -> list[Need]:
        """Returns the sessions that need the person: those that wait first, and then oldest first.

        `run_here` are the sessions that this app has run.
        """
        read = await reading(self._read_until, now)
        horizon, needs = max(read[_FIRST_LOOK], now - _NEWS_LASTS), []
        for branch in self._catalog.branches.values():
            is_unread = branch.updated > horizon and branch.updated > read.get(branch.id, 0)
            if branch.waiting_for:
                needs.append(await waiting_need(self._catalog, branch))
            elif is_unread and await self._is_news(branch, run_here):
                needs.append(Need(branch, branch.updated))
        return sorted(needs, key=lambda need: (not need.waits, need.since))

    def note_read(self, branches: list[Branch], now: float) -> None:
        """Marks the branches as read up to their latest activity, and drops day-old marks."""
        read = self._read_until(now) | {branch.id: branch.updated for branch in branches}
        recent = {
            name: until
            for name, until in read.items()
            if name == _FIRST_LOOK or now - until < _NEWS_LASTS
        }
        self._read.save(recent)

    def _read_until(self, now: float) -> dict[str, float]:
        """Returns up to when each session was read. At the first look, all counts as read."""
        read = self._read.load()
        if read is None:
            read = {_FIRST_LOOK: now}
            self._read.save(read)
        return read

    async def _is_news(self, branch: Branch, run_here: Container[str]) -> bool:
        """Whether a branch has finished with a reply that the person may not have seen.

        Whoever closed their own `claude` has read its reply. A session that is still open, was run
        by this app or was headless may have finished unwatched.
        """
        is_over = branch.status != "running" and branch.turns > branch.shared_turns
        if not is_over or branch.abandoned or branch.discarded or branch.unread:
            return False
        if branch.session in self._catalog.processes or branch.session in run_here:
            return True
        if branch.id not in self._is_headless:
            with suppress(Failure, OSError):
                outline = await self._catalog.outline(branch)
                self._is_headless[branch.id] = outline.entrypoint.startswith("sdk")
        return self._is_headless.get(branch.id, False)


async def waiting_need(catalog: Catalog, branch: Branch) -> Need:
    """Returns the need of a session that waits for the person, with the call that it asks about."""
    process, call = catalog.processes.get(branch.session), None
    since = branch.updated
    if process and process.status_updated_at:
        since = process.status_updated_at / 1000
    with suppress(Failure, OSError):  # it waits all the same
        if turns := (await load_history(catalog, branch)).turns:
            call = await reading(_requested_call, turns[-1], since)
    return Need(branch, since, waits=True, call=call)


def _requested_call(turn: NumberedTurn, since: float) -> ToolCall | None:
    """Returns the tool call that a waiting session most likely asks permission for.

    `turn` is the session's last, and `since` is when it began to wait. The agent and each subagent
    may be in a call, also one that an earlier turn left working in the background. A request
    follows its call at once, so it is the last call made before the wait.
    """
    found = [_current_call(turn.entries())]
    for path in latest_subagent_files(Path(turn.file), _MOST_SUBAGENTS):
        with suppress(Failure, OSError):
            status = path.stat()
            found.append(_current_call_in(path, status.st_size, status.st_mtime_ns))
    calls = [call for call in found if call]
    before = [call for call in calls if call.started <= since]
    return max(before or calls, key=lambda call: call.started, default=None)


@lru_cache(8 * _MOST_SUBAGENTS)
def _current_call_in(path: Path, _size: int, _written: int) -> ToolCall | None:
    """Returns the call that a subagent is in, from its transcript.

    The size and the time are for the cache: a file is read again only once it has changed.
    """
    return _current_call(entries_in(path))


def _current_call(entries: Iterable[Entry]) -> ToolCall | None:
    """Returns an agent's first call with no result.

    One that just waits for a subagent comes last.
    """
    calls = [entry for entry in entries if isinstance(entry, ToolCall) and entry.state == "open"]
    return min(calls, key=lambda call: call.name in WITH_AGENTS, default=None)
