"""Scanning batches of transcripts on every core.

In plain subprocesses, because multiprocessing forks a threaded app or needs its real stderr.
"""

import asyncio
import os
import socket
import subprocess
import sys
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing, closing, suppress
from typing import NamedTuple

import msgspec

from turnback.storage.cache.scanning import Job, Part, Scanned, frame
from turnback.storage.errors import Failure, explain
from turnback.storage.threads import writing

_MOST_WORKERS = 8
_GATHER, _MOST_GATHERED = 0.4, 32  # seconds and batches

_Finished = list[Scanned] | Exception  # a batch's results, or the error that ended its worker

_decode_answer = msgspec.msgpack.Decoder(Part | list[Scanned]).decode


async def scan_in_workers(
    batches: list[list[Job]], on_part: Callable[[Part], Awaitable[None]]
) -> AsyncGenerator[list[Scanned]]:
    """Scan batches of transcripts in worker processes, and yield the results as they come.

    Each worker takes its next batch from one shared list. A part of a long file goes to `on_part`
    at once. A worker's error is raised here, and all workers are ended when this generator is.
    """
    waiting = batches[::-1]
    finished: asyncio.Queue[_Finished] = asyncio.Queue(_MOST_GATHERED)

    async def work() -> None:
        """Run one worker, and pass on its parts, its results and any error."""
        try:
            async with aclosing(_answers(waiting)) as answers:
                async for answer in answers:
                    if isinstance(answer, Part):
                        await on_part(answer)
                    else:
                        await finished.put(answer)
        except Exception as error:  # for the caller to raise
            await finished.put(error)

    workers = [asyncio.create_task(work()) for _ in range(min(_pool_size(), len(batches)))]
    try:
        remaining = len(batches)
        while remaining:
            ready = await _gather(finished, remaining)
            remaining -= len(ready)
            results = []
            for batch in ready:
                if isinstance(batch, Exception):
                    raise batch
                results += batch
            yield results
    finally:
        for worker in workers:
            worker.cancel()
        await asyncio.gather(*workers, return_exceptions=True)


async def _gather(finished: asyncio.Queue[_Finished], remaining: int) -> list[_Finished]:
    """Wait for the next finished batch, and then a moment for more, to store them together.

    Each commit costs the index a merge, so few commits are best. But the workers idle while the
    last one is stored, so a quarter of the `remaining` batches is left for later.
    """
    wanted = min(max(2, remaining * 3 // 4), remaining, _MOST_GATHERED)
    ready = [await finished.get()]
    with suppress(TimeoutError):
        async with asyncio.timeout(_GATHER):
            while len(ready) < wanted:
                ready.append(await finished.get())
    return ready


async def _answers(waiting: list[list[Job]]) -> AsyncGenerator[Part | list[Scanned]]:
    """Run one worker process on batches taken from `waiting`, and yield its answers.

    The process is ended once no batch is left, or when anything fails.
    """
    try:
        process, channel = _start_worker()
        try:
            reader, writer = await asyncio.open_connection(sock=channel, limit=2**22)
            with closing(writer):
                busy = 0  # batches that were sent and are not answered yet
                while waiting or busy:
                    # A second batch in hand keeps it from idling.
                    while waiting and busy < (2 if len(waiting) > _MOST_WORKERS else 1):
                        writer.writelines(frame(waiting.pop()))
                        busy += 1
                    length = int.from_bytes(await reader.readexactly(4))
                    answer = _decode_answer(await reader.readexactly(length))
                    if not isinstance(answer, Part):
                        busy -= 1
                    yield answer
        finally:
            process.kill()
            await writing(process.wait)
    except (OSError, EOFError, msgspec.DecodeError) as error:
        raise Failure(
            f"A process that reads transcripts failed ({explain(error)}). Try again."
        ) from error


class _Worker(NamedTuple):
    """A process that scans transcripts, and the socket that is its input and output."""

    process: "subprocess.Popen[bytes]"
    channel: socket.socket


def _pool_size() -> int:
    """How many workers to run: one for each core that this process may use, up to a limit."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return min(cores, _MOST_WORKERS)


def _start_worker() -> _Worker:
    """Start a process that scans the transcripts it is sent, at a lower priority than ours."""
    ours, theirs = socket.socketpair()
    with theirs:
        command = [sys.executable, "-P", "-m", f"{__package__}.scanning"]
        process = subprocess.Popen(
            command, stdin=theirs.fileno(), stdout=theirs.fileno(), stderr=subprocess.DEVNULL
        )
    with suppress(OSError):  # the screen, and the process that stores the results, come first
        os.setpriority(os.PRIO_PROCESS, process.pid, os.nice(0) + 5)
    return _Worker(process, ours)
