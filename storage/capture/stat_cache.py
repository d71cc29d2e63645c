"""What the last snapshot saw of each folder, kept between processes. It can be deleted."""

import marshal
import os
import time
from contextlib import suppress
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

from turnback.storage.capture.ignoring import Memory
from turnback.storage.files import write_private

STAT_CACHE = "stat-cache"
IGNORED_CACHE = "ignored-cache"
# A file can change twice within one tick of the file system's clock and keep its status. So the
# status of a file this fresh is not trusted next time. The coarsest common tick is two seconds.
TICK_NS = 2 * 10**9
UNTRUSTED = 0  # a signature that matches no file
identity = attrgetter("st_mode", "st_size", "st_mtime_ns", "st_ctime_ns", "st_ino")


class Known(NamedTuple):
    signature: int = UNTRUSTED
    names: list[str] = []
    signatures: list[int] = []
    ignored: list[str] = []
    folders: list[str] = []  # the subfolders that are entered
    subtrees: list[str] = []
    tree: str = ""
    size: int = 0
    unindexed: list[int] | None = None  # the entries that the stat index lacks, or None for all


class StatCache(NamedTuple):
    settings: object = None
    ignore_memory: Memory | None = None
    refusal: tuple[float, str] | None = None
    stat_index: str = ""
    folders: dict[str, Any] = {}  # each a Known as a plain tuple, by its path with a final "/"

    @classmethod
    def load(cls, path: Path) -> "StatCache":
        with suppress(OSError, EOFError, ValueError, TypeError):
            return cls(*marshal.loads(path.read_bytes()))
        return cls()

    def save(self, path: Path) -> None:
        plain: Any = tuple(self)
        write_private(path, marshal.dumps(plain), durable=False)

    @property
    def tree(self) -> str:
        """The snapshot that it relies on."""
        return Known(*self.folders[""]).tree if self.folders else ""


def signature_of(status: os.stat_result) -> int:
    return hash(identity(status))


def is_settled(status: os.stat_result) -> bool:
    """Whether a later change would show in a file's status."""
    is_coarse = status.st_ctime_ns % 10**9 == 0
    return time.time_ns() - status.st_ctime_ns > (TICK_NS if is_coarse else TICK_NS // 20)
