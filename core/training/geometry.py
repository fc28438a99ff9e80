"""Choosing a class's window, sizes and overlap from its boxes."""

import math

import numpy as np

from ..boxes import areas, intersections
from ..datasets.dataset import Dataset
from ..detection.window import Window
from .recipe import DetectorRecipe
from .views import Views

_BOX_AREAS = (20 * 20, 32 * 32)  # of the object in the window: small objects get the least
_MOST_ENLARGED = 2


def choose_geometry(
    dataset: Dataset, class_id: int, recipe: DetectorRecipe
) -> tuple[Window, float]:
    """The window, and the least height to search for."""
    boxes = np.concatenate([scene.objects(class_id) for scene in dataset.scenes])
    aspect = recipe.aspect or float(np.clip(np.median(boxes[:, 2] / boxes[:, 3]), 1 / 12, 12))
    min_height = recipe.min_height or float(max(round(0.85 * np.quantile(boxes[:, 3], 0.03)), 1))
    area = float(np.clip(aspect * min_height**2, *_BOX_AREAS))
    box_height = recipe.box_height or max(math.sqrt(area / aspect), 8)
    if not recipe.min_height:
        min_height = max(min_height, math.ceil(box_height / _MOST_ENLARGED))
    usual = 0 if is_cropped(dataset, class_id) else 0.15 * box_height * math.sqrt(aspect)
    context = usual if recipe.context is None else recipe.context
    return Window.around(box_height, aspect, context), min_height


def is_cropped(dataset: Dataset, class_id: int) -> bool:
    """Whether most objects nearly fill their images."""
    shares = [areas(s.objects(class_id)) / max(math.prod(s.size), 1) for s in dataset.scenes]
    return bool(np.median(np.concatenate(shares)) > 0.6)


def choose_nms_threshold(views: Views) -> float:
    """A little above the overlap that real neighbours seldom exceed."""
    overlaps = []
    for scene in views.with_objects[:2000]:
        boxes = scene.objects(views.class_id)[:500]
        shares = intersections(boxes, boxes) / np.minimum.outer(areas(boxes), areas(boxes))
        overlaps.append((shares - np.eye(len(boxes))).max(axis=1))
    return float(np.clip(np.quantile(np.concatenate(overlaps), 0.95) + 0.05, 0.45, 0.8))
