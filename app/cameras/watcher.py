"""The one runner of a camera: frames in, events and visits out."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

import passerby
from passerby import Detections, Detector
from passerby.detection.planning import MAX_SCANNED_MEGAPIXELS
from passerby.tracking.layout import Layout
from passerby.video import Frame

from ..drawing import annotate_tracks, encode
from ..replies import Box, CameraEvent
from .config import CameraSettings

log = logging.getLogger("passerby")

_BETTER = 1.15  # by how much a picture must beat the best so far, to be worth encoding


class Shot(NamedTuple):
    """A frame with its tracks. It is converted and drawn only if someone asks."""

    frame: Frame | np.ndarray
    found: Detections
    time: float
    layout: Layout  # in this frame's pixels

    def rgb(self) -> np.ndarray:
        return self.frame.rgb() if isinstance(self.frame, Frame) else self.frame

    def drawn(self, longest_side: float = math.inf) -> np.ndarray:
        return annotate_tracks(self.rgb(), self.found, self.layout, longest_side)


@dataclass
class Visit:
    start: CameraEvent
    confidence: float  # the highest so far
    end: CameraEvent | None = None
    jpeg: bytes = b""  # its best picture: a crowd's frames would be too large to keep
    quality: float = 0  # of that picture
    # Both are replaced and never changed, since other threads read them.
    zones: frozenset[str] = frozenset()  # where it is now
    entered: tuple[str, ...] = ()


Listener = Callable[[CameraEvent, Visit], None]


class Watcher:
    """One thread at a time may feed it. `file` is the recording, or None for a live camera.

    Visits get pictures only with a `snapshot_side`. Without a `listener` it keeps no frame.
    """

    def __init__(
        self,
        name: str,
        settings: CameraSettings,
        detector: Detector,
        listener: Listener | None,
        *,
        file: str | None = None,
        snapshot_side: float | None = None,
        megapixels: float = MAX_SCANNED_MEGAPIXELS,
    ) -> None:
        self.name, self._listener, self._file = name, listener, file
        self.detector, self._camera = detector, settings.camera(detector, megapixels)
        self._snapshot_side = snapshot_side
        self.latest: Shot | None = None
        self.visits: dict[int, Visit] = {}  # the open ones, by track
        self.events: list[CameraEvent] = []  # those that the last call caused
        self.frames = 0
        self.lag = 0.0  # seconds from the latest frame's arrival to its events
        self._moment = datetime.now(UTC)  # of the latest frame's arrival

    def look(self, frame: Frame | np.ndarray, at: float, age: float = 0) -> Shot:
        """Take the frame of the camera's time `at`, which arrived `age` seconds ago."""
        arrival = time.monotonic() - age
        self._moment = datetime.fromtimestamp(time.time() - age, UTC)
        found = self._camera.update(frame, at)
        kept = frame if self._listener else np.empty((0, 0, 3), np.uint8)
        self.latest = shot = Shot(kept, found, at, self._camera.layout)
        if self._listener and not self.frames:
            for warning in _warnings(shot):
                log.warning("%s: %s", self.name, warning)
        for visit in self.visits.values():
            self._see(visit, shot)
        self._report(self._camera.events, shot)
        self.frames, self.lag = self.frames + 1, time.monotonic() - arrival
        return shot

    def finish(self) -> None:
        """End the open visits. Frames may follow."""
        if self.latest:
            self._report(self._camera.finish(), self.latest)
            self.latest = self.latest._replace(found=self.latest.found[:0])

    def _see(self, visit: Visit, shot: Shot) -> None:
        own = shot.found[shot.found.track_id == visit.start.track_id]
        visit.confidence = float(own.confidence.max(initial=visit.confidence))
        if self._snapshot_side and (not visit.jpeg or _quality(own) > _BETTER * visit.quality):
            visit.jpeg = encode(shot._replace(found=own).drawn(self._snapshot_side))
            visit.quality = _quality(own)

    def _report(self, happenings: list[passerby.Event], shot: Shot) -> None:
        self.events = list(map(self._described, happenings))
        for event in self.events:
            if event.event == "start":
                self._see(started := Visit(event, event.confidence), shot)
                self.visits[event.track_id] = started
            visit = self.visits[event.track_id]
            if event.zone:
                visit.zones = visit.zones ^ {event.zone}  # entering and leaving alternate
                visit.entered = tuple(dict.fromkeys([*visit.entered, event.zone]))
            if event.event == "end":
                visit.end = event
                del self.visits[event.track_id]
            if self._listener:
                self._listener(event, visit)

    def _described(self, event: passerby.Event) -> CameraEvent:
        return CameraEvent(
            event=event.event,
            camera=self.name,
            track_id=event.track_id,
            label=event.label,
            time=round(event.time, 3),
            confidence=round(event.confidence, 6),
            box=Box.of(*event.xyxy),
            zone=event.zone,
            line=event.line,
            direction=event.direction,
            file=self._file,
            timestamp=None if self._file else self._moment.isoformat(timespec="milliseconds"),
        )


def _warnings(first: Shot) -> Iterator[str]:
    """What only a frame can show about the settings."""
    if first.found.notice:
        yield first.found.notice
    width, height = size = first.found.image_size
    for kind, shapes in ("zones", first.layout.zones), ("lines", first.layout.lines):
        for name, points in shapes.items():
            if (np.min(points, axis=0) >= size).any():
                yield f"{kind}.{name} lies outside the {width}x{height} picture: redraw it"


def _quality(track: Detections) -> float:
    """A good snapshot shows its object surely, large, and not cut by the frame's edge."""
    if not len(track):
        return 0
    left, top, right, bottom = track.xyxy[0]
    whole = left > 1 and top > 1 and right < track.image_size[0] - 1
    return track.confidence[0] * np.sqrt((right - left) * (bottom - top)) * (1 if whole else 0.5)
