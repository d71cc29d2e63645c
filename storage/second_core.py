"""Work done on a second core, while the program is still importing what it needs."""

import marshal
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class Ahead(Generic[T]):
    """It forks, so make one only while no other thread runs. The result must be plain data."""

    def __init__(self, work: Callable[[], T]) -> None:
        self._child = 0
        self._pipe, writing = os.pipe()
        with suppress(OSError):
            self._child = os.fork()
            if not self._child:
                try:
                    os.close(self._pipe)
                    result: Any = work()
                    with open(writing, "wb") as pipe:
                        pipe.write(marshal.dumps(result, 2))
                finally:
                    os._exit(0)
        os.close(writing)

    def result(self) -> T | None:
        """None if anything went wrong. Whoever does the work next meets the error."""
        with open(self._pipe, "rb", 0) as pipe:
            data = pipe.readall()
        with suppress(ChildProcessError):
            if self._child:
                os.waitpid(self._child, 0)
        try:
            result: T = marshal.loads(data)
        except (EOFError, ValueError):
            return None
        return result
