"""Which call a waiting session asks the person about. Claude tells only that it waits."""

from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from turnback.engine.sessions.history import NumberedTurn
from turnback.storage.errors import Failure
from turnback.storage.transcripts.entries import Entry, ToolCall
from turnback.storage.transcripts.subagents import entries_in, latest_subagent_files
from turnback.storage.transcripts.tool_names import WITH_AGENTS

_MOST_SUBAGENTS = 32


def requested_call(turn: NumberedTurn, since: float) -> ToolCall | None:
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
