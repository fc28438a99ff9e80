"""A fixed camera: from its frames to tracks and events."""

import math
from collections.abc import Iterator, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from ..detection.detector import Detector
from ..detection.options import DetectOptions
from ..detection.planning import MAX_SCANNED_MEGAPIXELS, plan
from ..detection.results import Detections
from ..errors import ModelError, OptionError
from ..images import ChannelOrder, ImageLike
from ..roi import clipped
from ..video import Frame
from .events import Event, Visit
from .layout import Coverage, Layout
from .pixels import Pixels, open_pixels
from .tracker import Tracker
from .warming import warm_up

Points = Sequence[Sequence[float]] | np.ndarray

_SLOWEST_STEP = 0.5
_LONGEST_GAP = 3.0  # seconds; a longer step may as well be a clock that was set


class Camera:
    """Follows the objects in one fixed camera's frames. One thread may use it at a time.

    `zones` and `excluded` are polygons and `lines` are pairs of points. Like `roi`, they are in
    pixels of the first frame, and stretch with the picture if its size changes. The other options
    are those of `Detector.detect`.
    """

    def __init__(
        self,
        detector: Detector,
        *,
        zones: Mapping[str, Points] | None = None,
        excluded: Sequence[Points] | None = None,
        lines: Mapping[str, Points] | None = None,
        threads: int | None = 1,
        max_scanned_megapixels: float = MAX_SCANNED_MEGAPIXELS,
        **options: Any,
    ) -> None:
        if not isinstance(detector, Detector):
            raise ModelError('a camera needs a detector, such as passerby.load("person")')
        if threads is not None and not (isinstance(threads, int | np.integer) and threads > 0):
            raise OptionError(f"threads: expected a whole number above 0, not {threads!r}")
        drawn = {"zones": zones, "excluded": excluded, "lines": lines}
        self._drawn = Layout.parse({key: each for key, each in drawn.items() if each is not None})
        self._asked = DetectOptions.parse(options)
        if self._asked.exhaustive:
            raise OptionError("exhaustive: a camera always uses the cascade; leave it out")
        plan(detector.classes, self._asked, (1, 1))  # refuses unknown labels and views now
        self.detector, self._threads, self._megapixels = detector, threads, max_scanned_megapixels
        self.layout = self._drawn  # in pixels of the last frame
        self.events: list[Event] = []  # those that the last `update` caused
        self._last_id = 0
        self._tracker: Tracker | None = None
        self._first_size: tuple[int, int] | None = None
        # The clock only ever runs forward, whatever the frames' times do.
        self._time, self._usual_step, self._clock = math.nan, 0.1, 0.0

    def update(
        self, frame: ImageLike | Frame, time: float, channel_order: ChannelOrder = "rgb"
    ) -> Detections:
        """The confirmed tracks in the next frame, whose `time` is in seconds.

        `frame` is anything that `detect` takes, or a frame from `passerby.video`.
        """
        if not (isinstance(time, Real) and math.isfinite(time)):
            raise OptionError(f"time: expected a number of seconds, not {time!r}")
        self.events, step = [], float(time) - self._time
        clock = self._clock + (step if 0 <= step <= _LONGEST_GAP else self._usual_step)
        with open_pixels(frame, channel_order) as pixels:
            tracker = self._tracker
            if tracker is None or pixels.size != tracker.coverage.size:
                tracker = self._fitted(pixels)
            looked = tracker.look(pixels, clock)
        self._time, self._clock = float(time), clock
        self._usual_step = min(step, _SLOWEST_STEP) if step > 0 else self._usual_step
        if looked:
            self.events = [*self._ends(tracker), *self._starts(tracker), *self._steps(tracker)]
        return self._detections(tracker)

    def finish(self) -> list[Event]:
        """End the open visits. A later frame starts afresh, and no id is used again."""
        tracks, self._tracker = self._tracker.tracks if self._tracker else [], None
        return [event for track in tracks if track.visit for event in track.visit.end(self._time)]

    def warm_up(self) -> None:
        """Compile or load every kernel that `update` uses, so that no real frame waits."""
        warm_up(self.detector)

    def _fitted(self, pixels: Pixels) -> Tracker:
        """A tracker for this frame's size, which takes over the confirmed tracks."""
        first = self._first_size or pixels.size
        across, down = pixels.size[0] / first[0], pixels.size[1] / first[1]
        left, top, right, bottom = clipped(self._asked.roi, first)
        region = left * across, top * down, right * across, bottom * down
        size = region[2] - region[0], region[3] - region[1]
        planned = plan(self.detector.classes, self._asked, size, self._megapixels)
        coverage = Coverage(pixels.size, region, self._drawn.scaled(across, down))
        tracker = Tracker(
            self.detector, planned, coverage, pixels, self._asked.min_confidence, self._threads
        )
        if self._tracker:
            tracker.take_over(self._tracker, pixels)
        self._tracker, self._first_size, self.layout = tracker, first, coverage.layout
        return tracker

    def _ends(self, tracker: Tracker) -> Iterator[Event]:
        for track in tracker.remove_gone():
            if track.visit:
                yield from track.visit.end(self._time)

    def _starts(self, tracker: Tracker) -> Iterator[Event]:
        for track in [each for each in tracker.tracks if each.proven and not each.visit]:
            label, box = (
                self.detector.labels[track.class_id],
                tracker.coverage.visible(track.last_box),
            )
            self._last_id += 1
            start = Event("start", self._last_id, label, self._time, track.confidence, box)
            track.visit = Visit(start)
            track.visit.came_from(self.layout, tracker.coverage.feet(track.origin))
            yield start

    def _steps(self, tracker: Tracker) -> Iterator[Event]:
        for track in tracker.tracks:
            if track.visit and track.seen == self._clock:
                box = track.last_box
                track.visit.see(self._time, track.confidence, tracker.coverage.visible(box))
                yield from track.visit.step(self.layout, tracker.coverage.feet(box), self._clock)

    def _detections(self, tracker: Tracker) -> Detections:
        rows = []
        for track, visit in tracker.shown():
            box = tracker.coverage.visible(track.moving.shown(self._clock - tracker.looked))
            if box[0] < box[2] and box[1] < box[3]:
                calibration = self.detector.classes[track.class_id].calibration
                score = calibration.scores(np.array(track.log_odds))
                rows.append((track.confidence, score, track.class_id, visit.track_id, *box))
        table = np.array(sorted(rows, reverse=True)[: self._asked.max_detections]).reshape(-1, 8)
        class_id, track_id = table[:, 2:4].T.astype(int)
        return Detections(
            table[:, 4:],
            table[:, 0],
            table[:, 1],
            class_id,
            self.detector.labels,
            tracker.coverage.size,
            tracker.planned.min_height,
            tracker.planned.notice,
            track_id,
        )
