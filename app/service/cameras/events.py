"""The latest events, for clients that ask for them or wait for them."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import suppress

from ...replies import CameraEvent

KEPT_EVENTS = 1000
_HEARTBEAT = 15  # seconds, so that proxies keep a quiet feed open


class EventLog:
    """All followers read the one bounded log, so a slow one costs nothing but its own events."""

    def __init__(self) -> None:
        self._events: deque[CameraEvent] = deque(maxlen=KEPT_EVENTS)
        self._last_id = time.time_ns() // 1000  # so that ids rise across restarts
        self._lock, self._closed = threading.Lock(), False
        self._followers: dict[asyncio.Event, asyncio.AbstractEventLoop] = {}

    def add(self, event: CameraEvent) -> CameraEvent:
        """The event with its id. Any thread may call it."""
        with self._lock:
            self._last_id += 1
            self._events.append(event := event.model_copy(update={"id": self._last_id}))
        self._wake()
        return event

    def since(self, after: int, camera: str | None) -> list[CameraEvent]:
        with self._lock:
            events = list(self._events)
        return [each for each in events if (each.id or 0) > after and camera in (None, each.camera)]

    async def follow(self, after: int | None, camera: str | None) -> AsyncIterator[str]:
        """Server-sent events, until the log is closed."""
        last, woken = self._last_id if after is None else after, asyncio.Event()
        self._followers[woken] = asyncio.get_running_loop()
        try:
            while True:
                woken.clear()
                closed, events = self._closed, self.since(last, camera)
                last = max([last, *(each.id or 0 for each in events)])
                messages = (f"id: {each.id}\ndata: {each.line_of_json()}\n\n" for each in events)
                yield "".join(messages) or ":\n\n"
                if closed:
                    return
                with suppress(TimeoutError):
                    await asyncio.wait_for(woken.wait(), _HEARTBEAT)
        finally:
            del self._followers[woken]

    def close(self) -> None:
        self._closed = True
        self._wake()

    def _wake(self) -> None:
        for woken, loop in self._followers.copy().items():
            loop.call_soon_threadsafe(woken.set)
