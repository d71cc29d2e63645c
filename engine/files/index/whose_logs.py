"""Which turns, of all sessions, changed some paths, without reading those sessions.

Transcripts name only the files of edit tools. The logs have the rest, but a log names no session.
So it is sought once in the transcripts that were active when it began, and the index remembers.
"""

import zlib
from bisect import bisect_left, bisect_right
from contextlib import suppress
from functools import partial

from turnback.engine.files.index.logs import Entry, LogIndex, TurnName
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.cache.lookup import sessions_editing
from turnback.storage.errors import Failure
from turnback.storage.strings import harmless
from turnback.storage.threads import reading
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.spelling import fold

_SLACK = 120  # seconds that a hook's clock and a transcript's may be apart
_Logs = dict[str, Entry]  # by prompt id


async def changed_by_turn(catalog: Catalog, part: str) -> dict[TurnName, list[str]]:
    """Finds the turns whose agent changed a file with `part` in its path, for `file:` search.

    Each comes with those absolute paths. They are from snapshots, and so include commands' work.
    """
    index, part = LogIndex(catalog), harmless(part).lower()

    def matching() -> _Logs:
        """The logs in which the agent changed a path that has the searched text in it."""
        logs = index.every_log.items()
        return {name: log for name, log in logs if part in log.summary.agents_files.lower()}

    logs = await reading(matching)
    await _find_turns(catalog, index, logs)
    changed: dict[TurnName, list[str]] = {}
    for log in logs.values():
        paths = [path for path in log.summary.agents_files.split("\0") if part in path.lower()]
        for turn in log.turns:
            changed.setdefault(turn, []).extend(paths)
    return changed


async def sessions_changing(catalog: Catalog, index: LogIndex, path: str) -> set[str]:
    """The ids of all the sessions that changed a relative path in any workspace, and a few more.

    Blame then loads only these. The turn logs name the sessions that have snapshots, and the cache
    of transcripts names those whose edit tools wrote a file of that name.
    """

    def matching() -> _Logs:
        """The logs of the turns during which the path may have changed."""
        logs, folded = index.every_log.items(), fold(path)
        return {name: log for name, log in logs if log.summary.may_hold(folded)}

    logs = await reading(matching)
    await _find_turns(catalog, index, logs)
    by_edit_tools = partial(sessions_editing, name=path.rpartition("/")[2])
    editing = await catalog.from_cache(lambda: catalog.database.use(by_edit_tools))
    return editing | {session for log in logs.values() for session, _ in log.turns}


async def _find_turns(catalog: Catalog, index: LogIndex, logs: _Logs) -> None:
    """Finds out which turn of which session each log belongs to, and saves that in the index.

    A log is sought only if no session that still exists is known for it, and only if the
    transcripts that could hold it have changed since the last search.
    """
    orphans = _without_session(catalog, logs)
    if not orphans:
        return
    candidates = await reading(_active_during, list(catalog.branches.values()), orphans)
    stamps = {name: _stamp(branches) for name, branches in candidates.items()}
    to_seek = {name: candidates[name] for name in stamps if stamps[name] != orphans[name].sought_in}
    found = await _turns_of(catalog, to_seek)
    for name in to_seek:
        orphans[name].turns = tuple(found.get(name, ()))
        orphans[name].sought_in = stamps[name]
    if to_seek:
        await reading(index.save)


def _without_session(catalog: Catalog, logs: _Logs) -> _Logs:
    """The logs whose turn is not known yet, or is known only in sessions that are gone."""
    sessions = {branch.session for branch in catalog.branches.values()}
    return {
        name: log
        for name, log in logs.items()
        if sessions.isdisjoint(session for session, _ in log.turns)
    }


async def _turns_of(
    catalog: Catalog, where_to_seek: dict[str, list[Branch]]
) -> dict[str, set[TurnName]]:
    """Reads transcripts to find the turns that some logs belong to, by each log's prompt id.

    Each log is given with the branches in which to look. It can have several turns, since a fork
    copies its parent's.
    """
    by_file = {branch.file: branch for branches in where_to_seek.values() for branch in branches}
    found: dict[str, set[TurnName]] = {}
    for branch in by_file.values():
        with suppress(Failure):  # it has just been deleted
            for turn in (await catalog.outline(branch)).turns:
                for name in filter(where_to_seek.__contains__, turn.prompt_ids):
                    found.setdefault(name, set()).add((branch.session, turn.started))
    return found


def _active_during(branches: list[Branch], logs: _Logs) -> dict[str, list[Branch]]:
    """For each log, the branches that were active when it began, and so may hold its turn."""
    names = sorted(logs, key=lambda name: logs[name].summary.time)
    times = [logs[name].summary.time for name in names]
    active: dict[str, list[Branch]] = {}
    for branch in branches:
        first = bisect_left(times, branch.started - _SLACK)
        for name in names[first : bisect_right(times, branch.updated + _SLACK)]:
            if branch.file and not branch.unread:
                active.setdefault(name, []).append(branch)
    return active


def _stamp(branches: list[Branch]) -> int:
    """A checksum of the branches in which a turn log's turn is sought, with their files' lengths.

    While it stays the same, a search that found no turn for that log need not be repeated.
    """
    return zlib.crc32(repr([(branch.id, branch.length) for branch in branches]).encode())
