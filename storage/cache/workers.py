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

_decode_answer = msgspec.msgpack.Decoder(Part | list[Scanned]).decode


async def scan_in_workers(
    batches: list[list[Job]], on_part: Callable[[Part], Awaitable[None]]
) -> AsyncGenerator[list[Scanned]]:
    """Results as they come, several batches at a time."""
    waiting = batches[::-1]
    finished: asyncio.Queue[list[Scanned] | Exception] = asyncio.Queue(_MOST_GATHERED)

    async def work() -> None:
        try:
            async with aclosing(_answers(waiting)) as answers:
                async for answer in answers:
                    await (on_part(answer) if isinstance(answer, Part) else finished.put(answer))
        except Exception as error:  # for the caller to raise
            await finished.put(error)

    workers = [asyncio.create_task(work()) for _ in range(min(pool_size(), len(batches)))]
    try:
        remaining = len(batches)
        while remaining:
            ready = [await finished.get()]
            # Each commit costs the index a merge, but workers idle while the last one is stored.
            with suppress(TimeoutError):
                async with asyncio.timeout(_GATHER):
                    while len(ready) < min(max(2, remaining * 3 // 4), remaining, _MOST_GATHERED):
                        ready.append(await finished.get())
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


async def _answers(waiting: list[list[Job]]) -> AsyncGenerator[Part | list[Scanned]]:
    """What one process makes of the batches that it takes from `waiting`."""
    try:
        process, channel = take_worker()
        try:
            reader, writer = await asyncio.open_connection(sock=channel, limit=2**22)
            with closing(writer):
                busy = 0
                while waiting or busy:
                    # A second batch in hand keeps it from idling.
                    while waiting and busy < (2 if len(waiting) > MOST_WORKERS else 1):
                        writer.writelines(frame(waiting.pop()))
                        busy += 1
                    length = int.from_bytes(await reader.readexactly(4))
                    answer = _decode_answer(await reader.readexactly(length))
                    busy -= not isinstance(answer, Part)
                    yield answer
        finally:
            process.kill()
            await writing(process.wait)
    except (OSError, EOFError, msgspec.DecodeError) as error:
        raise Failure(
            f"A process that reads transcripts failed ({explain(error)}). Try again."
        ) from error
