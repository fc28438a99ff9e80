"""What a confirmed track does: its visit, the zones that it is in, the lines that it crosses."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from ..roi import Corners
from .layout import Layout, Point, depth_in

Kind = Literal["start", "end", "enter", "leave", "cross"]
Direction = Literal["left", "right", "up", "down"]

MARGIN = 0.08  # of a box's height: feet jitter by less, so only a step beyond it counts
DWELL = 0.5  # seconds just inside a zone that count as entering it


@dataclass(frozen=True)
class Event:
    event: Kind
    track_id: int
    label: str
    time: float  # of the frame that caused it
    confidence: float
    xyxy: Corners  # where the object was last seen
    zone: str | None = None  # of "enter" and "leave"
    line: str | None = None  # of "cross"
    # As the picture shows it: left or right across a steep line, up or down across a flat one.
    direction: Direction | None = None


class Visit:
    """One track's events."""

    def __init__(self, start: Event) -> None:
        self._start, self.track_id = start, start.track_id
        self._time, self._confidence, self._xyxy = start.time, start.confidence, start.xyxy
        self._zones: list[str] = []
        self._inside_since: dict[str, float] = {}
        self._gates: dict[str, _Gate] = defaultdict(_Gate)

    def came_from(self, layout: Layout, feet: Point) -> None:
        """A line that it crossed before it was confirmed counts too."""
        for name, line in layout.lines.items():
            self._gates[name].crossed(line, feet, self._margin)

    def see(self, time: float, confidence: float, xyxy: Corners) -> None:
        self._time, self._confidence, self._xyxy = time, confidence, xyxy

    def step(self, layout: Layout, feet: Point, clock: float) -> Iterator[Event]:
        """The events of a move to `feet`."""
        margin = self._margin
        for name, line in layout.lines.items():
            if direction := self._gates[name].crossed(line, feet, margin):
                yield self._event("cross", line=name, direction=direction)
        depths = {name: depth_in(polygon, feet) for name, polygon in layout.zones.items()}
        for name in [name for name in self._zones if depths[name] < -margin]:
            self._zones.remove(name)
            yield self._event("leave", zone=name)
        self._inside_since = {
            name: self._inside_since.get(name, clock) for name in depths if depths[name] >= 0
        }
        for name, since in self._inside_since.items():
            if name not in self._zones and (depths[name] > margin or clock - since >= DWELL):
                self._zones.append(name)
                yield self._event("enter", zone=name)

    def end(self, time: float) -> list[Event]:
        self._time = time
        return [*(self._event("leave", zone=name) for name in self._zones), self._event("end")]

    @property
    def _margin(self) -> float:
        return MARGIN * (self._xyxy[3] - self._xyxy[1])

    def _event(self, kind: Kind, **details: Any) -> Event:
        now: dict[str, Any] = {
            "time": self._time,
            "confidence": self._confidence,
            "xyxy": self._xyxy,
        }
        return replace(self._start, event=kind, **now, **details)


class _Gate:
    """One track's dealings with one line."""

    def __init__(self) -> None:
        self._side = 0.0  # where it last stood clear of the line
        self._last: Point | None = None  # along the line as a share, and off it in pixels
        self._between_ends = False  # whether it last changed sides there

    def crossed(self, line: Sequence[Point], feet: Point, margin: float) -> Direction | None:
        (x, y), (far_x, far_y) = line
        length = math.dist(*line)
        across, down = (far_x - x) / length, (far_y - y) / length
        along = ((feet[0] - x) * across + (feet[1] - y) * down) / length
        off = (feet[1] - y) * across - (feet[0] - x) * down
        if self._last and (self._last[1] > 0) != (off > 0):
            share = off / (off - self._last[1])
            self._between_ends = 0 <= along + share * (self._last[0] - along) <= 1
        self._last = along, off
        if abs(off) <= margin:
            return None
        before, self._side = self._side, off
        if before * off >= 0 or not self._between_ends:
            return None
        if abs(down) >= abs(across):
            return "left" if off * down > 0 else "right"
        return "down" if off * across > 0 else "up"
