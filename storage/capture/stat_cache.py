"""What the last snapshot saw of each folder, kept between processes. It can be deleted."""

import marshal
import os
import time
from contextlib import suppress
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

from turnback.storage.capture.ignoring import StoredMemory
from turnback.storage.files import write_private

STAT_CACHE = "stat-cache"
IGNORED_CACHE = "ignored-cache"
# A file can change twice within one tick of the file system's clock and keep its status. So the
# status of a file this fresh is not trusted next time. The coarsest common tick is two seconds.
TICK_NS = 2 * 10**9
UNTRUSTED = 0  # a signature that matches no file
identity = attrgetter("st_mode", "st_size", "st_mtime_ns", "st_ctime_ns", "st_ino")


class Known(NamedTuple):
    """What a snapshot saw of one folder."""

    signature: int = UNTRUSTED  # of the folder itself
    names: list[str] = []  # of its entries, sorted
    signatures: list[int] = []  # one for each of `names`
    ignored: list[str] = []  # the names that are left out
    folders: list[str] = []  # the subfolders that are entered
    subtrees: list[str] = []  # the id of the tree of each of `folders`
    tree: str = ""  # the id of its own tree
    size: int = 0  # the bytes of its own recorded files
    unindexed: list[int] | None = None  # the entries that the stat index lacks, or None for all


class StatCache(NamedTuple):
    """What a workspace's last snapshot saw, so that the next reads only what has changed."""

    settings: object = None  # with other settings, the cache is not used
    ignore_memory: StoredMemory | None = None
    refusal: tuple[float, str] | None = None  # when and why the workspace was found too large
    stat_index: str = ""  # the name of the index file by which git checks many files at once
    folders: dict[str, Any] = {}  # each a Known as a plain tuple, by its path with a final "/"

    @classmethod
    def load(cls, path: Path) -> "StatCache":
        """Read a stat cache. One that is missing or damaged is empty, so all files are read."""
        with suppress(OSError, EOFError, ValueError, TypeError):
            return cls(*marshal.loads(path.read_bytes()))
        return cls()

    def save(self, path: Path) -> None:
        """Write the cache. It is not synced, since losing it only costs time."""
        plain: Any = tuple(self)
        write_private(path, marshal.dumps(plain), durable=False)

    @property
    def tree(self) -> str:
        """The id of the snapshot that this cache describes, or "" if it is empty."""
        return Known(*self.folders[""]).tree if self.folders else ""


def signature_of(status: os.stat_result) -> int:
    """A number that changes with a file's mode, size, times or inode."""
    return hash(identity(status))


def is_settled(status: os.stat_result) -> bool:
    """Whether a file's last change is old enough that any further one would show in its status.

    Two changes within one tick of the disk's clock leave the same time.
    """
    is_coarse = status.st_ctime_ns % 10**9 == 0
    return time.time_ns() - status.st_ctime_ns > (TICK_NS if is_coarse else TICK_NS // 20)
