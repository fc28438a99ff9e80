"""Choosing a class's views from its boxes: one for each shape, and one for very small objects."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..sampling import Source
from .geometry import least_height, usual_box_height

_NAMES = (("whole",), ("tall", "wide"), ("tall", "middle", "wide"))
_REACH = 1.6  # a view finds boxes this many times wider or narrower than its own
_COVERED = 0.9  # the share of the boxes that the views must reach
_FEWEST_BOXES = 15  # that earn a view
_MOST_ENLARGED = 1.5  # before the smallest objects get a view of their own
_SMALL_BOX, _SMALL_CONTEXT, _SMALLEST = 10, 8, 5  # in pixels
_PART_BOX, _PART_CONTEXT = 20, 4


def choose_views(boxes: np.ndarray) -> dict[str, dict[str, Any]]:
    """The `views` of a recipe."""
    height = usual_box_height(boxes)
    small = boxes[:, 3] < height / _MOST_ENLARGED
    if height <= _SMALL_BOX or small.sum() < max(_FEWEST_BOXES, 0.05 * len(boxes)):
        return _by_shape(boxes)
    # So few pixels say little, so this view also looks at what surrounds them.
    least = max(least_height(boxes), _SMALLEST)
    sizes = {"box_height": _SMALL_BOX, "context": _SMALL_CONTEXT, "min_height": least}
    own = {"small": sizes | {"cascade": {"size_prior": 0}}}
    if (~small).sum() < _FEWEST_BOXES:
        return own
    larger = {"min_height": round(height / 1.25)}
    return {name: view | larger for name, view in _by_shape(boxes[~small]).items()} | own


def part_view(sources: Sequence[Source], least_object: float) -> dict[str, dict[str, Any]]:
    """For sources whose boxes are those of a distinctive part."""
    heights = np.concatenate([source.truth.objects[:, 3] for source in sources])
    least = max(float(np.quantile(heights, 0.05)), _PART_BOX)
    sizes = {"box_height": _PART_BOX, "context": _PART_CONTEXT, "min_height": least}
    # It is learnt from the objects that face the camera, so the others are made by turning those.
    how = {"augmentation": {"rotation": 16, "stretch": 0.12}, "cascade": {"size_prior": 1}}
    return {"part": {"part": "distinctive", "height_share": least / least_object} | sizes | how}


def _by_shape(boxes: np.ndarray) -> dict[str, dict[str, Any]]:
    """The fewest views that reach most boxes. Neighbours share the boxes that both reach."""
    shapes, centres = np.log(boxes[:, 2] / boxes[:, 3]), np.zeros(1)
    for count in range(1, len(_NAMES) + 1):
        tried, nearest = _medians(shapes, count)
        if np.bincount(nearest, minlength=count).min() < _FEWEST_BOXES:
            break
        centres = tried
        if np.mean(np.abs(shapes - centres[nearest]) < np.log(_REACH)) >= _COVERED:
            break
    if len(centres) == 1:
        return {"whole": {}}
    aspects, borders = np.exp(centres), np.exp((centres[1:] + centres[:-1]) / 2)
    lows = np.r_[0, np.minimum(borders, aspects[1:] / _REACH)]
    highs = np.r_[np.maximum(borders, aspects[:-1] * _REACH), 1e6]
    table = np.column_stack([aspects.clip(1 / 12, 12), lows, highs]).tolist()
    return {
        name: {"aspect": aspect, "shapes": limits}
        for name, (aspect, *limits) in zip(_NAMES[len(centres) - 1], table, strict=True)
    }


def _medians(values: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """k-medians, which stray boxes do not pull: the ascending centres, and each value's nearest."""
    centres = np.linspace(np.quantile(values, 0.05), np.quantile(values, 0.95), count)
    for _ in range(10):
        nearest = np.abs(values[:, None] - centres).argmin(axis=1)
        for k in np.unique(nearest):
            centres[k] = np.median(values[nearest == k])
    return centres, nearest


def shape_source(source: Source, shapes: tuple[float, float]) -> Source:
    """Objects whose width over height is outside `shapes` become ignore regions."""
    aspects = source.extents[:, 2] / source.extents[:, 3]
    return source.only((aspects >= shapes[0]) & (aspects <= shapes[1]))
