"""The one runner of a camera: frames in, events and visits out."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

import passerby
from passerby import Detections, Detector
from passerby.tracking.layout import Layout
from passerby.video import Frame

from ..drawing import annotate_tracks, encode
from ..replies import Box, CameraEvent
from .config import CameraSettings


class Shot(NamedTuple):
    """A frame with its tracks. It is converted and drawn only if someone asks."""

    frame: Frame | np.ndarray
    found: Detections
    time: float
    layout: Layout  # in this frame's pixels

    def rgb(self) -> np.ndarray:
        return self.frame.rgb() if isinstance(self.frame, Frame) else self.frame

    def drawn(self, longest_side: int | None = None) -> np.ndarray:
        return annotate_tracks(self.rgb(), self.found, self.layout, longest_side)


@dataclass
class Visit:
    start: CameraEvent
    best: Shot  # with this visit's track alone
    zones: set[str] = field(default_factory=set)  # where it is now

    def snapshot(self, longest_side: int | None = None) -> bytes:
        return encode(self.best.drawn(longest_side))


Listener = Callable[[CameraEvent, Visit], None]


class Watcher:
    """One thread at a time may feed it. `file` is the recording, or None for a live camera."""

    def __init__(
        self,
        name: str,
        settings: CameraSettings,
        detector: Detector,
        listener: Listener,
        file: str | None = None,
    ) -> None:
        self.name, self._settings, self._listener, self._file = name, settings, listener, file
        self._camera = settings.camera(detector)
        self.latest: Shot | None = None
        self.visits: dict[int, Visit] = {}  # the open ones, by track
        self._first_size: tuple[int, int] | None = None
        self._epoch = 0.0  # the wall clock at the camera's time 0

    def look(self, frame: Frame | np.ndarray, at: float, age: float = 0) -> Shot:
        """Take the frame of the camera's time `at`, which was `age` seconds ago."""
        self._epoch = time.time() - age - at
        found = self._camera.update(frame, at)
        self._first_size = self._first_size or found.image_size
        layout = self._settings.scaled(*np.divide(found.image_size, self._first_size).tolist())
        self.latest = shot = Shot(frame, found, at, layout)
        for track in found:
            visit = self.visits.get(_id_of(track))
            if visit and _quality(track) > _quality(visit.best.found):
                visit.best = shot._replace(found=track)
        self._report(self._camera.events, shot)
        return shot

    def finish(self) -> None:
        """End the open visits. Frames may follow."""
        if self.latest:
            self._report(self._camera.finish(), self.latest)
            self.latest = self.latest._replace(found=self.latest.found[:0])

    def _report(self, happenings: "list[passerby.Event]", shot: Shot) -> None:
        for happened in happenings:
            event = self._described(happened)
            if event.event == "start":
                own = shot.found[shot.found.track_id == event.track_id]
                self.visits[event.track_id] = Visit(event, shot._replace(found=own))
            visit = self.visits[event.track_id]
            if event.zone:
                visit.zones = visit.zones ^ {event.zone}  # entering and leaving alternate
            if event.event == "end":
                del self.visits[event.track_id]
            self._listener(event, visit)

    def _described(self, event: "passerby.Event") -> CameraEvent:
        moment = datetime.fromtimestamp(self._epoch + event.time, UTC)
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
            timestamp=None if self._file else moment.isoformat(timespec="milliseconds"),
        )


def _id_of(track: Detections) -> int:
    assert track.track_id is not None
    return int(track.track_id[0])


def _quality(track: Detections) -> float:
    """A good snapshot shows its object surely, large, and not cut by the frame's edge."""
    if not len(track):
        return 0
    left, top, right, bottom = track.xyxy[0]
    whole = left > 1 and top > 1 and right < track.image_size[0] - 1
    return track.confidence[0] * np.sqrt((right - left) * (bottom - top)) * (1 if whole else 0.5)
