"""A small value kept beside the index, for what is slow to work out and not in any transcript."""

from contextlib import suppress
from typing import Generic, TypeVar

import msgspec

from turnback.storage.cache.database import Database
from turnback.storage.files import write_private

T = TypeVar("T")


class Sidecar(Generic[T]):
    """It is only a cache, so failing to read or to save it is no error."""

    def __init__(self, database: Database, name: str, kind: type[T]) -> None:
        self._path = database.path.with_name(f"{database.owner}.{name}")
        self._kind = kind

    def load(self) -> T | None:
        try:
            return msgspec.msgpack.decode(self._path.read_bytes(), type=self._kind)
        except (OSError, ValueError, msgspec.DecodeError):
            return None

    def save(self, value: T) -> None:
        with suppress(OSError, UnicodeEncodeError):
            write_private(self._path, msgspec.msgpack.encode(value), durable=False)
