"""Choosing a view's window, sizes and overlap from its boxes."""

import math
from collections.abc import Sequence

import numpy as np

from ...boxes import areas, intersections
from ...datasets.dataset import Dataset
from ...features.window import Window
from ..sampling import Source
from .recipe import ViewRecipe

_BOX_AREAS = (20 * 20, 32 * 32)  # of the object in the window: small objects get the least
_MOST_ENLARGED = 2
_SCORED_AREA, _ZOOMS = 40 * 40, (1.25, 2)  # of the object in the strong method's window


def choose_geometry(
    sources: Sequence[Source], recipe: ViewRecipe, cropped: bool
) -> tuple[Window, float]:
    """The window, and the least height to search for."""
    boxes = np.concatenate([source.truth.objects for source in sources])
    aspect = recipe.aspect or _usual_aspect(boxes)
    box_height = recipe.box_height or _box_height(aspect, recipe.min_height or _short(boxes))
    min_height = recipe.min_height or max(
        least_height(boxes), math.ceil(box_height / _MOST_ENLARGED)
    )
    usual = 0 if cropped else 0.15 * box_height * math.sqrt(aspect)
    context = usual if recipe.context is None else recipe.context
    return Window.around(box_height, aspect, context), min_height


def choose_detail(window: Window, recipe: ViewRecipe) -> float:
    """How many times finer than the cascade the strong method looks."""
    if recipe.scorer is None:
        return 1
    usual = np.clip(math.sqrt(_SCORED_AREA / window.box_width / window.box_height), *_ZOOMS)
    return max(recipe.scorer.zoom or float(usual), 1)


def least_height(boxes: np.ndarray) -> float:
    """The fewer the boxes, the likelier that new objects are shorter than all of them."""
    return float(max(round(_short(boxes) / (1 + 1 / math.sqrt(len(boxes)))), 1))


def usual_box_height(boxes: np.ndarray) -> float:
    """Of the object in the window, if one view took all these boxes."""
    return _box_height(_usual_aspect(boxes), _short(boxes))


def _short(boxes: np.ndarray) -> float:
    return 0.85 * float(np.quantile(boxes[:, 3], 0.03))


def _usual_aspect(boxes: np.ndarray) -> float:
    return float(np.clip(np.median(boxes[:, 2] / boxes[:, 3]), 1 / 12, 12))


def _box_height(aspect: float, min_height: float) -> float:
    area = float(np.clip(aspect * min_height**2, *_BOX_AREAS))
    return max(math.sqrt(area / aspect), 8)


def is_cropped(dataset: Dataset, class_id: int) -> bool:
    """Whether most objects nearly fill their images."""
    shares = [areas(s.objects(class_id)) / max(math.prod(s.size), 1) for s in dataset.scenes]
    return bool(np.median(np.concatenate(shares)) > 0.6)


def choose_nms_threshold(sources: Sequence[Source]) -> float:
    """Well above the overlap that real neighbours seldom exceed."""
    overlaps = []
    for source in sources[:2000]:
        boxes = source.truth.objects[:500]
        shares = intersections(boxes, boxes) / np.minimum.outer(areas(boxes), areas(boxes))
        overlaps.append((shares - np.eye(len(boxes))).max(axis=1))
    return float(np.clip(np.quantile(np.concatenate(overlaps), 0.95) + 0.15, 0.45, 0.8))
