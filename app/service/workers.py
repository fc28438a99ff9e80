"""A bounded queue in front of the threads that do the work."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect

Result = TypeVar("Result")


def overloaded(why: str) -> HTTPException:
    return HTTPException(503, f"the service is busy: {why}", {"Retry-After": "1"})


class Workers:
    """Used from the event loop alone, so its count needs no lock."""

    def __init__(self, threads: int, queue_size: int) -> None:
        self._pool = ThreadPoolExecutor(threads, thread_name_prefix="request")
        self._threads, self._room = threads, threads + queue_size
        self.admitted = 0

    def check_room(self) -> None:
        if self.admitted >= self._room:
            raise overloaded("its queue is full")

    async def run(self, request: Request, work: Callable[[int], Result]) -> Result:
        """Run `work(threads)`, unless the client leaves first. Its body must have been read."""
        self.check_room()
        self.admitted += 1
        # A request that is alone may use every core.
        job = self._pool.submit(lambda: work(self._threads if self.admitted == 1 else 1))
        finished, left = asyncio.wrap_future(job), asyncio.ensure_future(request.receive())
        try:
            await asyncio.wait((finished, left), return_when=asyncio.FIRST_COMPLETED)
            if not finished.done() and job.cancel():
                raise ClientDisconnect
            return await finished
        finally:
            left.cancel()
            self.admitted -= 1

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
