"""Stacks of labelled patches, cut from labelled scenes."""

import numpy as np

from ..boxes import intersections, to_xyxy
from ..classification.patches import resized
from ..datasets.patches import Patches
from .harvest import MAX_VIEWS_OF_A_SCENE
from .views import View, Views

_MARGINS = (1.9, 1.5)  # the most that a crop exceeds its object by, across and down
_BACKGROUND_A_VIEW = 8


def cut_patches(views: Views, size: tuple[int, int], count: int, object_share: float) -> Patches:
    """Background (class 0) and objects (class 1), cropped tightly or with a margin."""

    def objects(view: View) -> list[np.ndarray]:
        boxes = view.truth.objects.copy()
        loose = view.rng.random((len(boxes), 1)) ** 1.5 * view.rng.uniform(0.6, 1, (len(boxes), 2))
        grown = boxes[:, 2:] * np.power(_MARGINS, loose)
        slack = 0.15 * (grown - boxes[:, 2:]) + 0.03 * boxes[:, 2:]
        boxes[:, :2] += view.rng.uniform(-1, 1, slack.shape) * slack
        boxes[:, 2:] = grown
        return _crops(view, boxes, size)

    def background(view: View) -> list[np.ndarray]:
        boxes = view.random_boxes(3 * _BACKGROUND_A_VIEW)
        boxes[:, 2] *= np.exp(view.rng.normal(0, 0.3, len(boxes)))
        labelled = np.vstack([view.truth.objects, view.truth.regions])
        clear = intersections(boxes, labelled).sum(axis=1) < 0.15 * boxes[:, 2] * boxes[:, 3]
        return _crops(view, boxes[clear][:_BACKGROUND_A_VIEW], size)

    wanted = int(count * object_share)
    passes = min(wanted // views.object_count + 1, MAX_VIEWS_OF_A_SCENE)
    stacks = []
    for task, scenes, images, work in (
        (
            "Cutting background",
            views.complete,
            (count - wanted) // _BACKGROUND_A_VIEW + 1,
            background,
        ),
        ("Cutting objects", views.with_objects, passes * len(views.with_objects), objects),
    ):
        stacks.append([crop for crops in views.visit(task, scenes, images, work) for crop in crops])
    return Patches(np.array(stacks[0] + stacks[1]), np.repeat([0, 1], list(map(len, stacks))))


def _crops(view: View, boxes: np.ndarray, size: tuple[int, int]) -> list[np.ndarray]:
    corners = to_xyxy(boxes).round().clip(0, view.rgb.shape[1::-1] * 2).astype(int)
    crops = [view.rgb[top:bottom, left:right] for left, top, right, bottom in corners]
    return [resized(crop, size) for crop in crops if crop.size]
