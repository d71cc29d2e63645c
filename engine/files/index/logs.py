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
    """What the cache keeps for one turn's logs."""

    size: int  # of the log that was summarized; of several, the sum
    modified: int  # when it was last written, in nanoseconds
    summary: Summary
    turns: tuple[TurnName, ...] = ()  # whose log it is, with the copies that forks made
    sought_in: int = 0  # a checksum of the transcripts that were last searched for its turn


class _Stored(Struct, array_like=True):
    """The index as it is saved. The checksum is seeded with `_LAYOUT`."""

    checksum: int
    entries: msgspec.Raw


class LogIndex:
    """Gives the summaries of turn logs, from the cache where they are still good.

    An instance looks at each log once, so make a new one to see newer turns. Call its methods in a
    thread.
    """

    def __init__(self, catalog: Catalog) -> None:
        """Prepares to read the turn logs and their cached summaries. Nothing is loaded yet."""
        self._data = catalog.folders.data
        self._store = ObjectStore(self._data)
        self._folder = str(log_path(self._data, "any").parent)
        self._sidecar = Sidecar(catalog.database, "nul.changes", _Stored)
        self._checked: dict[str, Entry | None] = {}
        self._is_saved = True
        self._is_saving_later = False

    def summaries(self, turns: Iterable[Sequence[str]]) -> list[Summary | None]:
        """Returns the summary of each turn's logs, where a turn is given by its prompt ids.

        A turn that has no log gets an empty summary, and one whose logs or snapshots cannot be read
        gets None.
        """
        with self.saving_once():
            keys = ("/".join(filter(is_plain_name, prompt_ids)) for prompt_ids in turns)
            return [entry.summary if entry else None for entry in map(self._entry, keys)]

    @cached_property
    def every_log(self) -> dict[str, Entry]:
        """The entries of all readable turn logs, of all workspaces, by prompt id."""
        with self.saving_once():
            return {name: entry for name in self._names_on_disk() if (entry := self._entry(name))}

    @contextmanager
    def saving_once(self) -> Iterator[None]:
        """Saves the summaries made inside the block once, at its end, even if it is abandoned.

        Each letter that is typed abandons a search, and the next one goes on from there. Where
        blocks are nested, the outermost saves.
        """
        was_later, self._is_saving_later = self._is_saving_later, True
        try:
            yield
        finally:
            self._is_saving_later = was_later
            if not (was_later or self._is_saved):
                self.save()

    def save(self) -> None:
        """Writes the index to the cache, without the turns whose logs are gone."""
        on_disk = self._names_on_disk()
        entries = self._entries.copy()  # another thread may be adding to them
        kept = {key: entries[key] for key in entries if not on_disk.isdisjoint(key.split("/"))}
        packed = msgspec.msgpack.encode(kept)
        self._sidecar.save(_Stored(zlib.crc32(packed, _LAYOUT), msgspec.Raw(packed)))
        self._is_saved = True

    @cached_property
    def _entries(self) -> dict[str, Entry]:
        """Loads the saved entries, keyed by a turn's prompt ids with a slash in between.

        A cache that is missing, damaged or of another layout counts as empty.
        """
        stored = self._sidecar.load()
        if stored and stored.checksum == zlib.crc32(stored.entries, _LAYOUT):
            with suppress(msgspec.DecodeError):
                return msgspec.msgpack.decode(stored.entries, type=dict[str, Entry])
        return {}

    def _entry(self, key: str) -> Entry | None:
        """The summary of a turn's logs, brought up to date once. None if they cannot be read.

        `key` is the turn's prompt ids, with a slash in between.
        """
        if key not in self._checked:
            try:
                self._checked[key] = self._up_to_date(key)
            except (Failure, OSError):  # it may pass, and the turn's record says what is wrong
                self._checked[key] = None
        return self._checked[key]

    def _up_to_date(self, key: str) -> Entry | None:
        """Returns the cached entry for a turn's logs, or summarizes them anew if they changed.

        None if they are damaged. They are measured before they are read, so that one which grows
        meanwhile is read again next time.
        """
        names = key.split("/")
        size, modified = self._measure(names)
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

    def _measure(self, names: Sequence[str]) -> tuple[int, int]:
        """The total size of the logs with these prompt ids, and when the last was written.

        The two tell whether a cached summary still holds. A missing log counts for nothing.
        """
        size = modified = 0
        for name in names:
            try:
                status = os.stat(f"{self._folder}/{name}.jsonl")
            except FileNotFoundError:
                continue
            size, modified = size + status.st_size, max(modified, status.st_mtime_ns)
        return size, modified

    def _names_on_disk(self) -> set[str]:
        """The prompt ids of all the turn logs that exist."""
        try:
            files = os.listdir(self._folder)
        except OSError:
            return set()
        return {name.removesuffix(".jsonl") for name in files if name.endswith(".jsonl")}
