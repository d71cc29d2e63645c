"""Blocking work in a thread, and the one rule for cancelling it.

A thread cannot be killed, so each piece of work says which kind it is:

- `reading` work changes nothing that matters. When its task is cancelled, the task goes on at once
  and the result is dropped. The work is told to stop, and does at its next `stop_if_abandoned()`.
- `writing` work is always awaited to its end, and only then does the cancellation go on. So no
  lock is released, no folder is removed and no app exits under a write that is still going.
- `stoppable` work is both: it is told to stop, and awaited until it has cleared up.
"""

import asyncio
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import partial
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

_abandoned: ContextVar[threading.Event | None] = ContextVar("abandoned", default=None)


class Abandoned(BaseException):
    """Ends reading work that nobody waits for. No `except Exception` can mistake it for a fault."""


async def reading(work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Run work that only reads in a thread. If the task is cancelled, the work is abandoned."""
    abandoned = threading.Event()
    try:
        return await _start(partial(work, *args, **kwargs), abandoned)
    except asyncio.CancelledError:
        abandoned.set()
        raise


async def writing(work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Run work that writes in a thread, and await its end even if the task is cancelled.

    If the work fails, that is raised in place of the cancellation: it must not go unseen.
    """
    return await _to_the_end(_start(partial(work, *args, **kwargs), None), threading.Event())


async def stoppable(work: Callable[[], T], thread: Executor | None = None) -> T:
    """Run work in a thread. If the task is cancelled, tell the work to stop, and await its end."""
    abandoned = threading.Event()
    try:
        return await _to_the_end(_start(work, abandoned, thread), abandoned)
    except Abandoned:
        raise asyncio.CancelledError from None


async def _to_the_end(future: asyncio.Future[T], cancelled: threading.Event) -> T:
    """Await a future to its end. A cancellation meanwhile sets `cancelled`, and is raised after."""
    cancellation = None
    while not future.done():
        try:
            await asyncio.wait([future])  # unlike a plain await, this never cancels the future
        except asyncio.CancelledError as error:
            cancellation = error
            cancelled.set()
    result = future.result()
    if cancellation:
        raise cancellation
    return result


def stop_if_abandoned() -> None:
    """Raise `Abandoned` if the task that awaits this thread's work was cancelled.

    Call it in long loops. It does nothing in `writing` work, so writers can share the code.
    """
    if (abandoned := _abandoned.get()) and abandoned.is_set():
        raise Abandoned


@contextmanager
def not_abandoned() -> Iterator[None]:
    """Turn `stop_if_abandoned` off in a block, so that tidying up after a cancel is finished."""
    earlier = _abandoned.set(None)
    try:
        yield
    finally:
        _abandoned.reset(earlier)


def _start(
    work: Callable[[], T], abandoned: threading.Event | None, thread: Executor | None = None
) -> asyncio.Future[T]:
    """Start work in a thread, in a context where `stop_if_abandoned` goes by this event."""
    context = copy_context()
    context.run(_abandoned.set, abandoned)
    return asyncio.get_running_loop().run_in_executor(thread, context.run, work)
