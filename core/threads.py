"""One pool of threads for all work that releases the GIL."""

import os
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from functools import cache, lru_cache
from queue import SimpleQueue

import numpy as np
from threadpoolctl import ThreadpoolController


@cache
def available_cores() -> int:
    """The cores that this process may use, within a container's CPU quota."""
    try:
        from joblib import cpu_count
    except RuntimeError:  # it cannot be imported once the main thread has ended
        return os.cpu_count() or 1
    return cpu_count()


def fulfil[Result](future: Future[Result], work: Callable[[], Result]) -> None:
    """Give `future` the result or the error of `work`, unless it was cancelled."""
    if future.running() or future.set_running_or_notify_cancel():
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)


class _Daemons:
    """Threads that take jobs. An executor would refuse them once the main thread has ended."""

    def __init__(self, count: int, name: str) -> None:
        self._jobs: SimpleQueue[tuple[Future[None], Callable[[], None]]] = SimpleQueue()
        for _ in range(count):
            threading.Thread(target=self._serve, name=name, daemon=True).start()

    def submit(self, work: Callable[[], None]) -> Future[None]:
        future: Future[None] = Future()
        self._jobs.put((future, work))
        return future

    def _serve(self) -> None:
        while True:
            fulfil(*self._jobs.get())


_daemons = cache(_Daemons)


def thread_map[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], threads: int | None = None
) -> list[Result]:
    """`work` on each item, in order, on at most `threads` threads (default: every core).

    The caller works too, so a busy pool slows the call but can never block it.
    """
    if threads == 1 or len(items) < 2:
        return [work(item) for item in items]
    results: dict[int, Result] = {}
    waiting = list(enumerate(items))[::-1]

    def drain() -> None:
        try:
            while True:
                try:
                    position, item = waiting.pop()
                except IndexError:
                    return
                results[position] = work(item)
        finally:
            waiting.clear()  # after an error or Ctrl-C the other threads stop too

    count = min(threads or available_cores(), available_cores(), len(items))
    helpers = [_daemons(available_cores(), "passerby").submit(drain) for _ in range(count - 1)]
    drain()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return [results[position] for position in range(len(items))]


def map_rows[Result](
    work: Callable[[np.ndarray], Result], rows: np.ndarray, batch: int, threads: int | None
) -> list[Result]:
    """`work` on batches of rows. One thread takes them in few calls, since calls hold the GIL."""
    batch = batch if threads != 1 and available_cores() > 1 else max(batch, 64)
    return thread_map(work, [rows[k : k + batch] for k in range(0, len(rows), batch)], threads)


@lru_cache(1)
def _loaded_libraries(_modules: int) -> ThreadpoolController:
    """Looked for again after any import, which may have loaded another BLAS."""
    return ThreadpoolController()


class _SerialBlas:
    """Inside, BLAS has one thread. More round differently, and are slow on small matrices.

    The limit is the whole process's, so the first caller in sets it and the last one out lifts it.
    Both go through one keeper, because only the thread that set a limit can lift it.
    """

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock, self._inside, self._limits = threading.Lock(), 0, ExitStack()
        self._limited: ThreadpoolController | None = None

    def __enter__(self) -> None:
        with self._lock:
            if (libraries := _loaded_libraries(len(sys.modules))) is not self._limited:
                _daemons(1, "blas").submit(lambda: self._limit(libraries)).result()
                self._limited = libraries
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._limited = None
                _daemons(1, "blas").submit(self._limits.close).result()

    def _limit(self, libraries: ThreadpoolController) -> None:
        self._limits.enter_context(libraries.limit(limits=1, user_api="blas"))


serial_blas = _SerialBlas()

if hasattr(os, "register_at_fork"):  # a forked child inherits the pools but not their threads
    os.register_at_fork(after_in_child=_daemons.cache_clear)
    os.register_at_fork(after_in_child=serial_blas.reset)
