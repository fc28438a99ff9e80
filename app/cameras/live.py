"""Feeding a watcher from a live source."""

import logging
from concurrent.futures import Executor
from functools import partial

from passerby import PasserbyError
from passerby.video import LiveVideo

from .config import CameraSettings
from .watcher import Watcher

log = logging.getLogger("passerby")

PATIENCE = 10  # seconds without a frame that end the open visits
_WAITING = "waiting for its first frame"


class LiveFeed:
    """It connects at once. Each camera has one job at most in `pool`, so they take turns."""

    def __init__(self, watcher: Watcher, settings: CameraSettings, pool: Executor) -> None:
        assert settings.source
        self._watcher, self._pool = watcher, pool
        self._fault: str | None = _WAITING
        self._last_frame = self._last_outage = 0.0
        connect = partial(settings.source.connect, settings.input_options)
        paced = settings.source.kind == "recordings"
        self.video = LiveVideo(connect, settings.fps, self._log, paced=paced)

    @property
    def problem(self) -> str | None:
        """Why it is not being watched."""
        return self.video.problem or self._fault

    def run(self) -> None:
        """Until `video` is closed, which ends the open visits."""
        try:
            while not self.video.closed:
                if self.video.wait(1):
                    self._pool.submit(self._look).result()
                now = self.video.clock()
                if self.video.problem:
                    self._last_outage = now
                if now - self._last_frame > PATIENCE:
                    self._watcher.finish()
                    if now - self._last_outage > PATIENCE and self._fault in (None, _WAITING):
                        self._set_fault("it sends no frame that can be decoded")
        finally:
            self._watcher.finish()

    def _look(self) -> None:
        """Decoding waits for the worker too, so that the frame is the newest when it is scanned."""
        if frame := self.video.newest():
            try:
                self._watcher.look(frame, frame.time, self.video.clock() - frame.time)
            except PasserbyError as error:  # such as a `roi` outside this frame
                return self._set_fault(str(error))
            self._fault, self._last_frame = None, frame.time

    def _set_fault(self, fault: str) -> None:
        if fault != self._fault:
            self._fault = fault
            self._log(fault)

    def _log(self, problem: str | None) -> None:
        log.info("%s: %s", self._watcher.name, problem or "connected")
