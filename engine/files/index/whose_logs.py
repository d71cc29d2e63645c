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
    """The absolute paths with `part` in them that snapshots saw each turn's agent change."""
    index, part = LogIndex(catalog), harmless(part).lower()

    def matching() -> _Logs:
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
    """The ids of all the sessions that changed a relative path in any workspace, and a few more."""

    def matching() -> _Logs:
        logs, folded = index.every_log.items(), fold(path)
        return {name: log for name, log in logs if log.summary.may_hold(folded)}

    logs = await reading(matching)
    await _find_turns(catalog, index, logs)
    by_edit_tools = partial(sessions_editing, name=path.rpartition("/")[2])
    editing = await catalog.from_cache(lambda: catalog.database.use(by_edit_tools))
    return editing | {session for log in logs.values() for session, _ in log.turns}


async def _find_turns(catalog: Catalog, index: LogIndex, logs: _Logs) -> None:
    """Fills in `turns` where it is not known, or names only sessions that are gone."""
    sessions = {branch.session for branch in catalog.branches.values()}
    lost = {n: log for n, log in logs.items() if sessions.isdisjoint(s for s, _ in log.turns)}
    if not lost:
        return
    suspects = await reading(_active_during, list(catalog.branches.values()), lost)
    stamps = {name: _stamp(branches) for name, branches in suspects.items()}
    wanted = {name: suspects[name] for name in stamps if stamps[name] != lost[name].sought_in}
    found = await _turns_of(catalog, wanted)
    for name in wanted:
        lost[name].turns, lost[name].sought_in = tuple(found.get(name, ())), stamps[name]
    if wanted:
        await reading(index.save)


async def _turns_of(catalog: Catalog, logs: dict[str, list[Branch]]) -> dict[str, set[TurnName]]:
    """Each log is given with the branches in which to look for it."""
    by_file = {branch.file: branch for branches in logs.values() for branch in branches}
    found: dict[str, set[TurnName]] = {}
    for branch in by_file.values():
        with suppress(Failure):  # it has just been deleted
            for turn in (await catalog.outline(branch)).turns:
                for name in filter(logs.__contains__, turn.prompt_ids):
                    found.setdefault(name, set()).add((branch.session, turn.started))
    return found


def _active_during(branches: list[Branch], logs: _Logs) -> dict[str, list[Branch]]:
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
    return zlib.crc32(repr([(branch.id, branch.length) for branch in branches]).encode())
