"""A fixed camera: from its frames to tracks and events."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from ..boxes import from_xyxy, ious
from ..detection.detector import Detector
from ..detection.options import DetectOptions
from ..detection.results import Detections
from ..images import ChannelOrder, ImageLike
from ..video import Frame
from .events import Event, Visit
from .layout import Layout, feet_of

PATIENCE = 2.0  # seconds


class Camera:
    """Follows the objects in one camera's frames."""

    def __init__(
        self,
        detector: Detector,
        *,
        zones: Any = None,
        excluded: Any = None,
        lines: Any = None,
        threads: int | None = 1,
        **options: Any,
    ) -> None:
        drawn = {"zones": zones, "excluded": excluded, "lines": lines}
        self.layout = Layout.parse({key: each for key, each in drawn.items() if each is not None})
        DetectOptions.parse(options)
        self.detector, self._options = detector, options | {"threads": threads}
        self.events: list[Event] = []
        self._visits: list[Visit] = []
        self._count, self._time = 0, 0.0

    def update(
        self, frame: ImageLike | Frame, time: float, channel_order: ChannelOrder = "rgb"
    ) -> Detections:
        """The tracks in the next frame."""
        image = frame.rgb() if isinstance(frame, Frame) else frame
        found = self.detector.detect(image, channel_order=channel_order, **self._options)
        size, self._time, self.events = found.image_size, time, []
        found = found[
            [k for k, b in enumerate(found.xyxy) if not self.layout.excludes(feet_of(b, size))]
        ]
        last = np.array([visit.latest.xyxy for visit in self._visits]).reshape(-1, 4)
        overlap = ious(from_xyxy(found.xyxy), from_xyxy(last))
        pairs = zip(*linear_sum_assignment(overlap, maximize=True), strict=True)
        known, ids = {i: self._visits[j] for i, j in pairs if overlap[i, j] > 0.1}, []
        for k, box in enumerate(found.xyxy.tolist()):
            self._count += k not in known
            ids.append(known[k].latest.track_id if k in known else self._count)
            label = found.labels[found.class_id[k]]
            start = Event("start", ids[-1], label, time, float(found.confidence[k]), tuple(box))
            if k not in known:
                known[k] = Visit(start)
                self._visits.append(known[k])
                self.events.append(start)
            known[k].latest = start
            self.events += known[k].step(self.layout, feet_of(box, size), box[3] - box[1], time)
        for visit in [v for v in self._visits if abs(time - v.latest.time) > PATIENCE]:
            self._visits.remove(visit)
            self.events += visit.end(time)
        return replace(found, track_id=np.array(ids, int))

    def finish(self) -> list[Event]:
        """End the open visits."""
        visits, self._visits = self._visits, []
        return [event for visit in visits for event in visit.end(self._time)]
