"""Stacks of labelled patches: from a folder for each class, or cut from labelled scenes."""

from typing import NamedTuple

import numpy as np

from ..boxes import intersections, to_xyxy
from ..classification.patches import read_patch, resized
from ..datasets.dataset import PatchSet
from ..errors import DataError, ImageError
from ..progress import Progress, silent
from ..threads import thread_map
from .harvest import MAX_VIEWS_OF_A_SCENE
from .views import View, Views

_FILES_AT_ONCE = 256
_MARGINS = (1.9, 1.5)  # the most that a crop exceeds its object by, across and down
_BACKGROUND_A_VIEW = 8


class Patches(NamedTuple):
    pixels: np.ndarray  # (n, height, width, 3)
    classes: np.ndarray

    def take(self, which: np.ndarray) -> "Patches":
        return Patches(self.pixels[which], self.classes[which])


def load_patches(data: PatchSet, size: tuple[int, int], progress: Progress = silent) -> Patches:
    """Every readable image. The others are added to `data.skipped`."""
    pixels = np.empty((len(data.paths), size[1], size[0], 3), np.uint8)
    errors: dict[int, str] = {}

    def load(row: int) -> None:
        try:
            pixels[row] = read_patch(data.paths[row], size)
        except ImageError as error:
            errors[row] = f"{data.paths[row]}: {error}"

    for start in range(0, len(pixels), _FILES_AT_ONCE):
        progress("Reading images", start, len(pixels))
        thread_map(load, range(len(pixels))[start : start + _FILES_AT_ONCE])
    progress("Reading images", len(pixels), len(pixels))
    data.skipped.extend(errors[row] for row in sorted(errors))
    if len(errors) == len(pixels):
        raise DataError(f"no image could be read. {errors[0]}")
    return Patches(pixels, data.classes).take(np.delete(np.arange(len(pixels)), list(errors)))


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
