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
_LAYOUT = 4  # raise it with any change to a summary, or to how a record tells authors


class Entry(Struct, array_like=True, gc=False):
    size: int  # of the log that was summarized; of several, the sum
    modified: int  # when it was last written, in nanoseconds
    summary: Summary
    turns: tuple[TurnName, ...] = ()  # whose log it is, with the copies that forks made
    sought_in: int = 0  # stands for the transcripts in which its turn was not found


class _Stored(Struct, array_like=True):
    checksum: int
    entries: msgspec.Raw


class LogIndex:
    """One reading: it looks at each log once. Call its methods in a thread."""

    def __init__(self, catalog: Catalog) -> None:
        self._data = catalog.folders.data
        self._store = ObjectStore(self._data)
        self._folder = str(log_path(self._data, "any").parent)
        self._sidecar = Sidecar(catalog.database, "nul.changes", _Stored)
        self._checked: dict[str, Entry | None] = {}
        self._is_saved = True
        self._is_saving_later = False

    def summaries(self, turns: Iterable[Sequence[str]]) -> list[Summary | None]:
        """One for each turn, given by its prompt ids. None where logs or snapshots are unreadable.

        A turn that has no log gets an empty summary.
        """
        with self.saving_once():
            keys = ("/".join(filter(is_plain_name, prompt_ids)) for prompt_ids in turns)
            return [entry.summary if entry else None for entry in map(self._entry, keys)]

    @cached_property
    def every_log(self) -> dict[str, Entry]:
        """By prompt id, in all workspaces. Those that cannot be read are left out."""
        with self.saving_once():
            return {name: entry for name in self._names_on_disk() if (entry := self._entry(name))}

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
        """A turn whose logs are gone is forgotten."""
        on_disk = self._names_on_disk()
        entries = self._entries.copy()  # another thread may be adding to them
        kept = {key: entries[key] for key in entries if not on_disk.isdisjoint(key.split("/"))}
        packed = msgspec.msgpack.encode(kept)
        self._sidecar.save(_Stored(zlib.crc32(packed, _LAYOUT), msgspec.Raw(packed)))
        self._is_saved = True

    @cached_property
    def _entries(self) -> dict[str, Entry]:
        """By a turn's prompt ids, with a slash in between."""
        stored = self._sidecar.load()
        if stored and stored.checksum == zlib.crc32(stored.entries, _LAYOUT):
            with suppress(msgspec.DecodeError):
                return msgspec.msgpack.decode(stored.entries, type=dict[str, Entry])
        return {}

    def _entry(self, key: str) -> Entry | None:
        if key not in self._checked:
            try:
                self._checked[key] = self._up_to_date(key)
            except (Failure, OSError):  # it may pass, and the turn's record says what is wrong
                self._checked[key] = None
        return self._checked[key]

    def _up_to_date(self, key: str) -> Entry | None:
        """The logs are measured first: one that grows while it is read is read again next time."""
        names, size, modified = key.split("/"), 0, 0
        for name in names:
            try:
                status = os.stat(f"{self._folder}/{name}.jsonl")
            except FileNotFoundError:
                continue
            size, modified = size + status.st_size, max(modified, status.st_mtime_ns)
        if not size:
            return Entry(size, modified, Summary())
        known = self._entries.get(key)
        if known and known.size == size and known.modified == modified:
            return known
        stop_if_abandoned()
        observations = read_logs(self._data, names)
        if not observations or is_damaged(observations):
            return None
        entry = Entry(size, modified, summarize(observations, Trees(self._store)))
        self._entries[key], self._is_saved = entry, False
        return entry

    def _names_on_disk(self) -> set[str]:
        try:
            files = os.listdir(self._folder)
        except OSError:
            return set()
        return {name.removesuffix(".jsonl") for name in files if name.endswith(".jsonl")}
