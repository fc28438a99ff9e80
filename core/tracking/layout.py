"""The zones, excluded areas and lines that a user draws on a camera's picture."""

from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

import cv2
import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field

from ..records import Record, require
from ..roi import Corners
from .kalman import Box, corners_of

Point = tuple[float, float]


def _pair(value: Any) -> Any:
    require(hasattr(value, "__len__") and len(value) == 2, "expected a point, such as [120, 80]")
    return value


def _enclosing(corners: tuple[Point, ...]) -> tuple[Point, ...]:
    require(len(corners) >= 3, "a polygon needs three or more points, each [x, y]")
    hull = cv2.convexHull(np.array(corners, np.float32))
    require(cv2.contourArea(hull) > 1, "it encloses nothing: give its corners in pixels")
    return corners


def _two_ends(ends: tuple[Point, ...]) -> tuple[Point, ...]:
    require(len(ends) == 2 and ends[0] != ends[1], "a line needs two different points, each [x, y]")
    return ends


_Coordinate = Annotated[float, Field(ge=-1e6, le=1e6)]
_Points = tuple[Annotated[tuple[_Coordinate, _Coordinate], BeforeValidator(_pair)], ...]
Name = Annotated[str, Field(min_length=1, max_length=200)]
Polygon = Annotated[_Points, AfterValidator(_enclosing)]
Line = Annotated[_Points, AfterValidator(_two_ends)]


class Layout(Record):
    """In pixels of a camera's first frame."""

    zones: dict[Name, Polygon] = Field(default_factory=dict)
    excluded: tuple[Polygon, ...] = ()
    lines: dict[Name, Line] = Field(default_factory=dict)

    def scaled(self, across: float, down: float) -> Layout:
        def stretched(points: Sequence[Point]) -> tuple[Point, ...]:
            return tuple((x * across, y * down) for x, y in points)

        return Layout.model_construct(
            zones={name: stretched(polygon) for name, polygon in self.zones.items()},
            excluded=tuple(map(stretched, self.excluded)),
            lines={name: stretched(line) for name, line in self.lines.items()},
        )


class Coverage(NamedTuple):
    """What is watched in frames of one size."""

    size: tuple[int, int]
    region: Corners
    layout: Layout

    def admits(self, box: Box) -> bool:
        left, top, right, bottom = self.region
        if not (left < box[0] < right and top < box[1] < bottom):
            return False
        return all(depth_in(polygon, self.feet(box)) < 0 for polygon in self.layout.excluded)

    def visible(self, box: Box) -> Corners:
        (left, top, right, bottom), most = corners_of(box), self.region
        return max(left, most[0]), max(top, most[1]), min(right, most[2]), min(bottom, most[3])

    def feet(self, box: Box) -> Point:
        """The middle of the lower side, kept inside a polygon that is drawn to the frame's edge."""
        return box[0], min(box[1] + box[3] / 2, self.size[1] - 2)


def depth_in(polygon: Sequence[Point], point: Point) -> float:
    """The distance to the outline, negative outside."""
    return cv2.pointPolygonTest(np.array(polygon, np.float32), point, True)
