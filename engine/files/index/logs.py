"""The summaries of the turn logs, each worked out once and kept in the cache.

A summary is used only while its logs have the size and the time that they had. So an index that is
behind, gone or damaged costs time, and never changes an answer.
"""

import os
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property

import msgspec
from msgspec import Struct

from turnback.engine.files.index.summary import Summary, summarize
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.cache.sidecar import Sidecar
from turnback.storage.errors import Failure
from turnback.storage.files import is_plain_name
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.trees import Trees
from turnback.storage.snapshots.turn_log import is_damaged, log_path, read_logs
from turnback.storage.threads import stop_if_abandoned

TurnName = tuple[str, float]  # its session, and when it started
_LAYOUT = 3  # raise it with any change to a summary, or to how a record tells authors


class Entry(Struct, array_like=True, gc=False):
    stamp: tuple[int, ...]  # the size and the time of each log
    summary: Summary
    turns: tuple[TurnName, ...] = ()  # whose log it is, with the copies that forks made
    sought_in: int = 0  # stands for the transcripts in which its turn was not found


class _Stored(Struct, array_like=True):
    checksum: int
    entries: bytes


class LogIndex:
    """One reading: it looks at each log once. Call its methods in a thread."""

    def __init__(self, catalog: Catalog) -> None:
        self._data = catalog.folders.data
        self._folder = str(log_path(self._data, "any").parent)
        self._sidecar = Sidecar(catalog.database, "nul.changes", _Stored)
        self._checked: dict[tuple[str, ...], Entry | None] = {}  # by a turn's prompt ids
        self._is_saved = True
        self._is_saving_later = False

    def summaries(self, turns: Iterable[Sequence[str]]) -> list[Summary | None]:
        """One for each turn, given by its prompt ids. None where logs or snapshots are unreadable.

        A turn that has no log gets an empty summary.
        """
        return [entry.summary if entry else None for entry in self._current(turns)]

    @cached_property
    def every_log(self) -> dict[str, Entry]:
        """By prompt id, in all workspaces. Those that cannot be read are left out."""
        names = sorted(self._names_on_disk())
        entries = self._current([name] for name in names)
        return {name: entry for name, entry in zip(names, entries, strict=True) if entry}

    @contextmanager
    def saving_once(self) -> Iterator[None]:
        """Saves what is worked out meanwhile at the end, even if the work is abandoned.

        Each letter that is typed abandons a search, and the next one goes on from there.
        """
        was_later, self._is_saving_later = self._is_saving_later, True
        try:
            yield
        finally:
            self._is_saving_later = was_later
            if not (was_later or self._is_saved):
                self.save()

    def save(self) -> None:
        """Whatever came from a log that is gone is forgotten."""
        on_disk = self._names_on_disk()
        entries = self._entries.copy()  # another thread may be adding to them
        kept = {key: entries[key] for key in entries if on_disk.issuperset(key.split("/"))}
        packed = msgspec.msgpack.encode(kept)
        self._sidecar.save(_Stored(zlib.crc32(packed, _LAYOUT), packed))
        self._is_saved = True

    @cached_property
    def _entries(self) -> dict[str, Entry]:
        """By the names of a turn's logs, with a slash in between."""
        stored = self._sidecar.load()
        if stored and stored.checksum == zlib.crc32(stored.entries, _LAYOUT):
            with suppress(msgspec.DecodeError):
                return msgspec.msgpack.decode(stored.entries, type=dict[str, Entry])
        return {}

    def _current(self, turns: Iterable[Sequence[str]]) -> list[Entry | None]:
        store = ObjectStore(self._data)
        wanted = list(map(tuple, turns))
        with self.saving_once():
            for prompt_ids in wanted:
                if prompt_ids not in self._checked:
                    self._checked[prompt_ids] = self._entry(prompt_ids, store)
        return [self._checked[prompt_ids] for prompt_ids in wanted]

    def _entry(self, prompt_ids: Sequence[str], store: ObjectStore) -> Entry | None:
        try:
            # The stamp comes first: if a log grows while it is read, it is read again next time.
            names, stamp = self._stamped(prompt_ids)
            if not names:
                return Entry(stamp, Summary())
            key = "/".join(names)
            if (known := self._entries.get(key)) and known.stamp == stamp:
                return known
            stop_if_abandoned()
            if is_damaged(observations := read_logs(self._data, names)):
                return None
            entry = Entry(stamp, summarize(observations, Trees(store)))
        except (Failure, OSError):  # it may pass, and the turn's record says what is wrong
            return None
        self._entries[key], self._is_saved = entry, False
        return entry

    def _stamped(self, prompt_ids: Sequence[str]) -> tuple[list[str], tuple[int, ...]]:
        """Those that have a log, and the stamp of these logs."""
        names: list[str] = []
        stamp: tuple[int, ...] = ()
        for name in filter(is_plain_name, prompt_ids):
            try:
                status = os.stat(f"{self._folder}/{name}.jsonl")
            except FileNotFoundError:
                continue
            names.append(name)
            stamp += (status.st_size, status.st_mtime_ns)
        return names, stamp

    def _names_on_disk(self) -> set[str]:
        try:
            files = os.listdir(self._folder)
        except OSError:
            return set()
        return {name.removesuffix(".jsonl") for name in files if name.endswith(".jsonl")}
