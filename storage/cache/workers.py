"""Scanning batches of transcripts on every core."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing, closing, suppress

import msgspec

from turnback.storage.cache.pool import MOST_WORKERS, pool_size, take_worker
from turnback.storage.cache.scanning import Job, Part, Scanned, frame
from turnback.storage.errors import Failure, explain
from turnback.storage.threads import writing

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

    workers = [asyncio.create_task(work()) for _ in range(min(pool_size(), len(batches)))]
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
        process, channel = take_worker()
        try:
            reader, writer = await asyncio.open_connection(sock=channel, limit=2**22)
            with closing(writer):
                busy = 0  # batches that were sent and are not answered yet
                while waiting or busy:
                    # A second batch in hand keeps it from idling.
                    while waiting and busy < (2 if len(waiting) > MOST_WORKERS else 1):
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
