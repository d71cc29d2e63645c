"""Scanning batches of transcripts on every core."""

import asyncio
import os
import sys
from collections.abc import AsyncGenerator, Callable
from contextlib import suppress

import msgspec

from turnback.storage.cache import scanning
from turnback.storage.cache.scanning import Job, Scanned, frame
from turnback.storage.errors import Failure

_MOST_WORKERS = 8
_GATHER, _MOST_GATHERED = 0.4, 16  # seconds and batches

_decode_answer = msgspec.msgpack.Decoder(int | list[Scanned]).decode  # bytes read, or results


async def scan_in_workers(
    batches: list[list[Job]], report: Callable[[int], None]
) -> AsyncGenerator[list[Scanned]]:
    """Results as they come, several batches at a time.

    Plain subprocesses, because multiprocessing forks a threaded app or needs its real stderr.
    """
    waiting = batches[::-1]
    finished: asyncio.Queue[list[Scanned] | Exception] = asyncio.Queue(_MOST_WORKERS * 2)
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    workers = [
        asyncio.create_task(_work(waiting, finished, report))
        for _ in range(min(cores, len(batches), _MOST_WORKERS))
    ]
    try:
        remaining = len(batches)
        while remaining:
            ready = [await finished.get()]
            # Each commit costs the index a merge, but workers idle while the last one is stored.
            with suppress(TimeoutError):
                async with asyncio.timeout(_GATHER):
                    while len(ready) < min(remaining // 2, _MOST_GATHERED):
                        ready.append(await finished.get())
            remaining -= len(ready)
            results = []
            for batch in ready:
                if isinstance(batch, Exception):
                    raise Failure("A process that reads transcripts died. Try again.") from batch
                results += batch
            yield results
    finally:
        for worker in workers:
            worker.cancel()
        await asyncio.gather(*workers, return_exceptions=True)


async def _work(
    waiting: list[list[Job]],
    finished: asyncio.Queue[list[Scanned] | Exception],
    report: Callable[[int], None],
) -> None:
    pipe = asyncio.subprocess.PIPE
    try:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", scanning.__name__),
            stdin=pipe,
            stdout=pipe,
            stderr=asyncio.subprocess.DEVNULL,
            limit=2**22,
        )
    except OSError as error:
        await finished.put(error)
        return
    assert process.stdin
    assert process.stdout
    try:
        with suppress(OSError):  # the screen, and the process that stores the results, come first
            os.setpriority(os.PRIO_PROCESS, process.pid, os.nice(0) + 5)
        busy = 0
        while waiting or busy:
            # A second batch in hand keeps it from idling.
            while waiting and busy < (2 if len(waiting) > _MOST_WORKERS else 1):
                process.stdin.writelines(frame(waiting.pop()))
                busy += 1
            length = int.from_bytes(await process.stdout.readexactly(4))
            answer = _decode_answer(await process.stdout.readexactly(length))
            if isinstance(answer, int):
                report(answer)
            else:
                busy -= 1
                await finished.put(answer)
    except (OSError, EOFError, msgspec.DecodeError) as error:
        await finished.put(error)
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.communicate()
