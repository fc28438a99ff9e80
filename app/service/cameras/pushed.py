"""Cameras whose frames come with `POST /detect?camera=NAME`."""

import threading
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from passerby import Detections

from ...cameras.live import PATIENCE
from ...cameras.watcher import Watcher
from ...replies import CameraEvent
from ..workers import overloaded

_EXPIRY = 300  # seconds without a frame


class PushedFeed:
    """Requests for one camera take turns."""

    def __init__(self, watcher: Watcher) -> None:
        self._watcher, self._turn = watcher, threading.Lock()
        self.detector = watcher.detector
        self._origin = self._last_push = time.monotonic()

    @property
    def idle(self) -> float:
        return time.monotonic() - self._last_push

    def push(
        self, rgb: np.ndarray, at: float | None, arrival: float
    ) -> tuple[Detections, list[CameraEvent]]:
        """Without the camera's own time `at`, the frame is timed by its `arrival`."""
        with self._turn:
            self._last_push = time.monotonic()
            at = max(arrival - self._origin, 0) if at is None else at
            shot = self._watcher.look(rgb, at, self._last_push - arrival)
            return shot.found, self._watcher.events

    def finish(self) -> None:
        with self._turn:
            self._watcher.finish()


class Guests:
    """Pushed cameras that the cameras file does not name. Only their own clients see them."""

    def __init__(self, most: int) -> None:
        self._most, self._lock = most, threading.Lock()
        self._feeds: dict[str, tuple[Any, PushedFeed]] = {}

    def __len__(self) -> int:
        return len(self._feeds)

    def feed(self, name: str, options: Any, make: Callable[[], Watcher]) -> PushedFeed:
        """The camera's feed, or a new one if its `options` have changed."""
        with self._lock:
            if name not in self._feeds and len(self) >= self._most:
                self._forget(PATIENCE)
                if len(self) >= self._most:
                    raise overloaded(f"{self._most} other cameras are sending frames")
            if name not in self._feeds or self._feeds[name][0] != options:
                self._feeds[name] = options, PushedFeed(make())
            return self._feeds[name][1]

    def expire(self) -> None:
        with self._lock:
            self._forget(_EXPIRY)

    def _forget(self, idle: float) -> None:
        self._feeds = {name: kept for name, kept in self._feeds.items() if kept[1].idle < idle}
