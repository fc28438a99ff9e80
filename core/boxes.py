"""Box arithmetic. Inside the package a box is a row (centre x, centre y, width, height)."""

from typing import NamedTuple, Self

import numpy as np

NO_BOXES = np.empty((0, 4))


class Scored(NamedTuple):
    """Boxes (centre x, centre y, width, height) and their raw scores."""

    boxes: np.ndarray = NO_BOXES
    scores: np.ndarray = np.empty(0)

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        return cls(*map(np.concatenate, zip(cls(), *parts, strict=True)))

    def take(self, which: np.ndarray | slice) -> Scored:
        return Scored(self.boxes[which], self.scores[which])

    def best_first(self) -> Scored:
        return self.take(np.argsort(-self.scores, kind="stable"))


def from_xywh(xywh: np.ndarray) -> np.ndarray:
    """From rows (left, top, width, height)."""
    return np.hstack([xywh[:, :2] + xywh[:, 2:] / 2, xywh[:, 2:]])


def from_xyxy(corners: np.ndarray) -> np.ndarray:
    """From rows (left, top, right, bottom)."""
    sizes = corners[:, 2:] - corners[:, :2]
    return np.concatenate([corners[:, :2] + sizes / 2, sizes], axis=1)


def to_xyxy(boxes: np.ndarray) -> np.ndarray:
    """To rows (left, top, right, bottom)."""
    half = boxes[:, 2:] / 2
    return np.concatenate([boxes[:, :2] - half, boxes[:, :2] + half], axis=1)


def clipped_to(boxes: np.ndarray, size: tuple[float, float]) -> np.ndarray:
    """The part of each box that lies in an image of `size` (width, height)."""
    return from_xyxy(np.minimum(np.maximum(to_xyxy(boxes), 0), size * 2))


def with_aspect(boxes: np.ndarray, aspect: float) -> np.ndarray:
    """The same centres and heights, `aspect` times as wide as tall."""
    shaped = np.array(boxes, float, order="C")
    shaped[:, 2] = aspect * shaped[:, 3]
    return shaped


def areas(boxes: np.ndarray) -> np.ndarray:
    return boxes[:, 2] * boxes[:, 3]


def intersections(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The area that each of `first` shares with each of `second`, shape (n, m)."""
    a, b = to_xyxy(first)[:, None], to_xyxy(second)
    sides = np.minimum(a[..., 2:], b[:, 2:]) - np.maximum(a[..., :2], b[:, :2])
    return sides.clip(0).prod(axis=2)


def ious(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Intersection over union, shape (n, m)."""
    common = intersections(first, second)
    return common / np.maximum(areas(first)[:, None] + areas(second) - common, 1e-12)


def coverage(boxes: np.ndarray, regions: np.ndarray) -> np.ndarray:
    """The share of each box that lies in each region, shape (n, m)."""
    return intersections(boxes, regions) / np.maximum(areas(boxes), 1e-12)[:, None]
