"""The upright boxes around the shapes that labelling tools draw, as (left, top, width, height)."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike


def to_xywh(boxes: np.ndarray) -> np.ndarray:
    """Of rows (centre x, centre y, width, height)."""
    return np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, 2:]])


def around(points: ArrayLike) -> list[float]:
    """Of points (x, y), or nothing if they are not all numbers."""
    xy = np.reshape(np.asarray(points, float), (-1, 2))
    if not (xy.size and np.isfinite(xy).all()):
        return []
    return [*xy.min(axis=0).tolist(), *np.ptp(xy, axis=0).tolist()]


def turned(
    xywh: Sequence[float], degrees: float, *, about_corner: bool = False, ellipse: bool = False
) -> list[float]:
    """Of a box, or the ellipse in it, turned clockwise about its centre or its top left corner."""
    if not degrees % 360:
        return list(xywh)
    left, top, width, height = xywh
    cos, sin = math.cos(math.radians(degrees % 360)), math.sin(math.radians(degrees % 360))
    x, y = width / 2, height / 2
    if about_corner:
        x, y = x * cos - y * sin, x * sin + y * cos
    extent = math.hypot if ellipse else lambda a, b: abs(a) + abs(b)
    width, height = extent(width * cos, height * sin), extent(width * sin, height * cos)
    return [round(side, 6) for side in (left + x - width / 2, top + y - height / 2, width, height)]
