"""One run of `passerby watch`."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import passerby
from passerby import Detector, OptionError, PasserbyError
from passerby.loading import load_as, model_path
from passerby.progress import Progress
from passerby.threads import available_cores

from ..batch.pictures import refuse_overwriting
from ..warming import warm_up
from .config import CameraSettings
from .lineup import Lineup
from .live import LiveFeed
from .outputs import Outputs
from .recordings import Playback
from .watcher import Watcher


def _prepared(model: str) -> Detector:
    detector = load_as(Detector, model)
    warm_up(passerby.Camera(detector), model_path(model))
    return detector


class Session:
    """Checks all that it can before a frame is read. Setting `stop` ends the open visits."""

    def __init__(self, lineup: Lineup, draw: Path | None) -> None:
        self.stop = threading.Event()
        self._lineup, self._draw = lineup, draw
        self._load = cache(_prepared)
        if draw and not lineup.recordings:
            raise OptionError("--draw is for recordings; for live cameras, use --snapshots")
        if draw:
            targets = [recording.drawn_in(draw) for recording in lineup.recordings]
            refuse_overwriting(targets, [recording.source for recording in lineup.recordings])
        for name, settings in dict(lineup.cameras()).items():
            try:
                settings.camera(self._detector_of(settings))
            except PasserbyError as error:
                raise OptionError(f"camera {name}: {error}") from None

    def run(self, outputs: Outputs, progress: Progress) -> None:
        with self._live_cameras(outputs):
            if recordings := self._lineup.recordings:
                playback = Playback(self._detector_of, outputs, self._draw, self.stop)
                playback.run(recordings, progress)
            # Waiting on the event would hold a lock that a signal's handler needs.
            while self._lineup.live and not self.stop.is_set():
                time.sleep(0.1)

    def _detector_of(self, settings: CameraSettings) -> Detector:
        return self._load(settings.model or "person")

    @contextmanager
    def _live_cameras(self, outputs: Outputs) -> Iterator[None]:
        cameras, feeds = self._lineup.live, []
        with (
            ThreadPoolExecutor(available_cores()) as pool,
            ThreadPoolExecutor(len(cameras) or 1) as waiters,
        ):
            for name, settings in cameras.items():
                watcher = Watcher(
                    name,
                    settings,
                    self._detector_of(settings),
                    lambda event, visit: outputs.write(outputs.pictured(event, visit)),
                    snapshot_side=outputs.snapshot_side,
                )
                feeds.append(LiveFeed(watcher, settings, pool))
            running = [waiters.submit(feed.run) for feed in feeds]
            for each in running:  # one ends early only if its events cannot be written
                each.add_done_callback(lambda _: self.stop.set())
            try:
                yield
            finally:
                for feed in feeds:
                    feed.video.close()
            for each in running:
                each.result()
