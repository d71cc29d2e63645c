"""Which files each recorded turn changed, by whatever tool.

Transcripts name only the files of edit tools. Snapshots have the rest, but comparing them takes
milliseconds a turn, so the paths are worked out once for each turn log and kept in the cache.
"""

import os
import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from turnback.engine.files.records.from_snapshots import flaw_in
from turnback.engine.files.records.stretches import stretches_of
from turnback.engine.files.records.unreturned import with_every_command_closed
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.cache.sidecar import Sidecar
from turnback.storage.errors import Failure
from turnback.storage.git.repository import is_linked_worktree
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.state import State
from turnback.storage.snapshots.trees import Trees
from turnback.storage.snapshots.turn_log import log_path, read_log
from turnback.storage.strings import harmless
from turnback.storage.threads import reading, stop_if_abandoned
from turnback.storage.transcripts.model import Branch

TurnName = tuple[str, float]  # its session, and when it started
_SLACK = 120  # seconds that a hook's clock and a transcript's may be apart


class _Log(Struct, array_like=True, gc=False):
    size: int
    time: float = 0.0
    paths: str = ""  # with NUL between them, which no name holds
    turns: tuple[TurnName, ...] = ()  # with the copies that forks made
    sought_in: int = 0  # stands for the transcripts in which its turn was not found


async def changed_by_turn(catalog: Catalog, part: str) -> dict[TurnName, list[str]]:
    """The paths with `part` in them that snapshots saw each turn's agent change."""
    sidecar = Sidecar(catalog.database, "nul.changes", dict[str, _Log])
    logs = await reading(_current_logs, catalog.folders.data, sidecar)
    part = harmless(part).lower()
    matching = {name: log for name, log in logs.items() if part in log.paths.lower()}
    if await _find_turns(catalog, matching):
        await reading(sidecar.save, logs)
    changed: dict[TurnName, list[str]] = {}
    for log in matching.values():
        paths = [path for path in log.paths.split("\0") if part in path.lower()]
        for turn in log.turns:
            changed.setdefault(turn, []).extend(paths)
    return changed


def _current_logs(data: Path, sidecar: Sidecar[dict[str, _Log]]) -> dict[str, _Log]:
    logs, sizes = sidecar.load() or {}, dict(_sizes(data))
    stale = [name for name, size in sizes.items() if name not in logs or logs[name].size != size]
    if not stale and len(logs) == len(sizes):
        return logs
    logs, store = {name: log for name, log in logs.items() if name in sizes}, ObjectStore(data)
    try:
        for name in stale:
            stop_if_abandoned()
            logs[name] = _summary(log_path(data, name), sizes[name], Trees(store))
    finally:  # each letter that is typed abandons the search, and the next goes on from here
        sidecar.save(logs)
    return logs


def _sizes(data: Path) -> Iterator[tuple[str, int]]:
    with suppress(FileNotFoundError), os.scandir(log_path(data, "any").parent) as entries:
        for entry in entries:
            with suppress(FileNotFoundError):
                if entry.name.endswith(".jsonl"):
                    yield entry.name.removesuffix(".jsonl"), entry.stat().st_size


def _summary(path: Path, size: int, trees: Trees) -> _Log:
    if not (seen := read_log(path)) or flaw_in(seen):
        return _Log(size)
    root, first, last = seen[0].workspace, dict[str, State | None](), dict[str, State | None]()
    stopped = {one.call: 0.0 for one in seen if one.is_late}
    seen = with_every_command_closed(seen, lambda: stopped)
    try:
        found = stretches_of(
            seen, trees, lambda _: 0, lambda f: is_linked_worktree(f"{root}/{f}"), lambda _: ""
        )
    except Failure:  # Changes says what is wrong with its snapshots
        return _Log(size)
    for change in (
        c for stretch in found if stretch.author in ("agent", "unsure") for c in stretch.changes
    ):
        if change.is_recorded and change.is_of_a_file:
            first.setdefault(change.path, change.before)
            last[change.path] = change.after
    paths = (harmless(os.path.join(root, path)) for path in first if first[path] != last[path])
    return _Log(size, seen[0].time, "\0".join(paths))


async def _find_turns(catalog: Catalog, logs: dict[str, _Log]) -> bool:
    """A log names no session, so it is sought in those that were active when it began.

    Returns whether any transcript was asked.
    """
    sessions = {branch.session for branch in catalog.branches.values()}
    lost = {n: log for n, log in logs.items() if sessions.isdisjoint(s for s, _ in log.turns)}
    if not lost:
        return False
    suspects = await reading(_active_during, list(catalog.branches.values()), lost)
    stamps = {name: _stamp(branches) for name, branches in suspects.items()}
    wanted = {name for name, stamp in stamps.items() if stamp != lost[name].sought_in}
    found: dict[str, set[TurnName]] = {}
    for branch in {branch.file: branch for name in wanted for branch in suspects[name]}.values():
        with suppress(Failure):  # it has just been deleted
            for turn in (await catalog.outline(branch)).turns:
                for name in wanted.intersection(turn.prompt_ids):
                    found.setdefault(name, set()).add((branch.session, turn.started))
    for name in wanted:
        lost[name].turns, lost[name].sought_in = tuple(found.get(name, ())), stamps[name]
    return bool(wanted)


def _active_during(branches: list[Branch], logs: dict[str, _Log]) -> dict[str, list[Branch]]:
    names = sorted(logs, key=lambda name: logs[name].time)
    times = [logs[name].time for name in names]
    active: dict[str, list[Branch]] = {}
    for branch in branches:
        first = bisect_left(times, branch.started - _SLACK)
        for name in names[first : bisect_right(times, branch.updated + _SLACK)]:
            if branch.file and not branch.unread:
                active.setdefault(name, []).append(branch)
    return active


def _stamp(branches: list[Branch]) -> int:
    return zlib.crc32(repr([(branch.id, branch.length) for branch in branches]).encode())
