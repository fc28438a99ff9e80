"""A bounded queue in front of the threads that do the work."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect


def overloaded(why: str) -> HTTPException:
    return HTTPException(503, f"the service is busy: {why}", {"Retry-After": "1"})


class Workers:
    """Used from the event loop alone, so its counts need no lock.

    Large images take turns, on a thread of their own and in half of the queue at most, so that
    small ones never wait behind them. Live cameras have a queue and threads of their own, so under
    load the system shares the cores between them and the requests, however long either's jobs are.
    """

    def __init__(self, threads: int, queue_size: int) -> None:
        self._pool = ThreadPoolExecutor(threads, thread_name_prefix="request")
        self._large_pool = ThreadPoolExecutor(1, thread_name_prefix="large")
        self.cameras = ThreadPoolExecutor(threads, thread_name_prefix="camera")
        self._threads, self._room, self._large_room = threads, threads + queue_size, queue_size // 2
        self.admitted = self._large = 0

    def check_room(self) -> None:
        if self.admitted >= self._room:
            raise overloaded("its queue is full")

    async def run[Result](
        self, work: Callable[[int], Result], request: Request | None = None, *, large: bool = False
    ) -> Result:
        """Run `work(threads)`, unless the request's client leaves first. Its body has been read."""
        self.check_room()
        if large and self._large > self._large_room:
            raise overloaded("too many large images are waiting")
        self.admitted += 1
        self._large += large
        # A job that is alone may use every core.
        pool = self._large_pool if large else self._pool
        job = pool.submit(lambda: work(self._threads if self.admitted == 1 else 1))
        finished = asyncio.wrap_future(job)
        left = asyncio.ensure_future(request.receive() if request else asyncio.Future())
        try:
            await asyncio.wait((finished, left), return_when=asyncio.FIRST_COMPLETED)
            if not finished.done() and job.cancel():
                raise ClientDisconnect
            return await finished
        finally:
            left.cancel()
            self.admitted -= 1
            self._large -= large

    def close(self) -> None:
        for pool in self._pool, self._large_pool, self.cameras:
            pool.shutdown(cancel_futures=True)
