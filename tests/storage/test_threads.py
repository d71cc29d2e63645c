"""What a cancellation does to work in a thread."""

import asyncio
import threading

import pytest

from turnback.storage.threads import reading, stop_if_abandoned, writing


class Work:
    """Waits halfway until it is released."""

    def __init__(self, error=None):
        self.started, self.released, self.ended = (threading.Event() for _ in range(3))
        self.error, self.completed = error, False

    def __call__(self):
        self.started.set()
        try:
            self.released.wait(30)
            stop_if_abandoned()
            if self.error:
                raise self.error
            self.completed = True
        finally:
            self.ended.set()

    async def cancelled_halfway(self, kind):
        task = asyncio.create_task(kind(self))
        await asyncio.to_thread(self.started.wait)
        task.cancel()
        return task


@pytest.mark.parametrize("kind", [reading, writing])
async def test_results_and_errors_come_back(kind):
    assert await kind(int, "ff", base=16) == 255
    with pytest.raises(ValueError):
        await kind(int, "ff")


async def test_reading_is_left_at_once_and_then_stops():
    work = Work()
    with pytest.raises(asyncio.CancelledError):
        await (await work.cancelled_halfway(reading))
    assert not work.ended.is_set()
    work.released.set()
    await asyncio.to_thread(work.ended.wait)
    assert not work.completed


async def test_writing_ends_first_however_often_it_is_cancelled():
    work = Work()
    task = await work.cancelled_halfway(writing)
    for _ in range(5):
        await asyncio.sleep(0)
        assert task.cancel()  # so it has not ended
    work.released.set()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert work.completed


async def test_a_cancellation_does_not_hide_a_failed_write():
    work = Work(OSError("disk full"))
    task = await work.cancelled_halfway(writing)
    work.released.set()
    with pytest.raises(OSError, match="disk full"):
        await task
