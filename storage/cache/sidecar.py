"""A small value kept beside the index, for what is slow to work out and not in any transcript."""

from contextlib import suppress
from typing import Generic, TypeVar

import msgspec

from turnback.storage.cache.database import Database
from turnback.storage.files import write_private

T = TypeVar("T")


class Sidecar(Generic[T]):
    """One value in a file beside the index. It is a cache, so no failure to use it is an error."""

    def __init__(self, database: Database, name: str, kind: type[T]) -> None:
        self._path = database.path.with_name(f"{database.owner}.{name}")
        self._kind = kind

    def load(self) -> T | None:
        """Read the cached value. None if it is missing, damaged or of another form."""
        try:
            return msgspec.msgpack.decode(self._path.read_bytes(), type=self._kind)
        except (OSError, ValueError, msgspec.DecodeError):
            return None

    def save(self, value: T) -> None:
        """Cache the value, if its file can be written."""
        with suppress(OSError, UnicodeEncodeError):
            write_private(self._path, msgspec.msgpack.encode(value), durable=False)
