"""Checking a data set's images and boxes before the long work begins."""

from dataclasses import replace

import numpy as np

from ..boxes import areas, clipped_to, to_xyxy
from ..errors import DataError, ImageError
from ..images import open_image
from ..images.arrays import ORIENTATIONS
from ..progress import Progress, silent
from ..threads import thread_map
from .dataset import Dataset, Scene

_AT_ONCE = 128
_SIZE_SLACK = 2  # pixels that a stated size may be off by
_LEAST_SIDE = 3  # pixels; a smaller box is a stray click
_LEAST_INSIDE = 0.6  # share of a box; with less, it is ignored


def usable_scenes(dataset: Dataset, progress: Progress = silent) -> Dataset:
    """`upright_scenes`, with doubtful boxes turned into ignore regions and noted."""
    dataset = upright_scenes(dataset, progress)
    return replace(dataset, scenes=[_tidied(scene, dataset) for scene in dataset.scenes])


def upright_scenes(dataset: Dataset, progress: Progress = silent) -> Dataset:
    """The scenes whose images can be read, with sizes. The others go to `dataset.skipped`."""
    if dataset.checked:
        return dataset
    scenes = []
    for start in range(0, len(dataset.scenes), _AT_ONCE):
        progress("Checking images", start, len(dataset.scenes))
        for checked in thread_map(_checked, dataset.scenes[start : start + _AT_ONCE]):
            if isinstance(checked, str):
                dataset.skipped.append(checked)
            else:
                scenes.append(checked)
    progress("Checking images", len(dataset.scenes), len(dataset.scenes))
    if not scenes:
        raise DataError(f"no image can be used. {dataset.skipped[-1]}")
    return replace(dataset, scenes=scenes, checked=True)


def _checked(scene: Scene) -> Scene | str:
    try:
        with open_image(scene.path) as picture:
            picture.pixels(8)
    except ImageError as error:
        return f"{scene.path}: {str(error).removeprefix(f'cannot read {scene.path}: ')}"
    misfit = np.abs(np.subtract(scene.size, picture.size)).max() > _SIZE_SLACK
    if scene.boxes.size and all(scene.size) and misfit:
        if scene.size[::-1] != picture.size or not ORIENTATIONS[picture.orientation][0]:
            sizes = "{}x{}, and it is {}x{}".format(*scene.size, *picture.size)
            return f"{scene.path}: its labels are for an image of another size: {sizes}"
        # The labelling tool ignored the EXIF rotation, so the boxes are turned with the image.
        scene = _turned(scene, picture.orientation, picture.size)
    return replace(scene, size=picture.size)


def _tidied(scene: Scene, dataset: Dataset) -> Scene:
    inside = clipped_to(scene.boxes, scene.size)
    problems = {
        "lies mostly outside the image": areas(inside) < _LEAST_INSIDE * areas(scene.boxes),
        f"is under {_LEAST_SIDE} pixels a side": inside[:, 2:].min(axis=1) < _LEAST_SIDE,
    }
    ignored = scene.ignored.copy()
    for problem, rows in problems.items():
        for row in np.flatnonzero(rows & ~ignored):
            place = ", ".join(f"{side:g}" for side in to_xyxy(scene.boxes)[row])
            label = dataset.labels[scene.classes[row]]
            dataset.skipped.append(f"{scene.path}: a box {problem}: {label} at {place}")
        ignored |= rows
    return replace(scene, ignored=ignored)


def _turned(scene: Scene, orientation: int, size: tuple[int, int]) -> Scene:
    flip = ORIENTATIONS[orientation][1]

    def turn(points: np.ndarray) -> np.ndarray:
        swapped = points[..., 1::-1]
        return np.where([flip in (1, -1), flip in (0, -1)], size - swapped, swapped)

    keypoints = scene.keypoints
    if keypoints is not None:
        placed = keypoints.any(axis=2, keepdims=True)
        keypoints = np.dstack([turn(keypoints) * placed, keypoints[..., 2]])
    boxes = np.hstack([turn(scene.boxes), scene.boxes[:, [3, 2]]])
    return replace(scene, boxes=boxes, keypoints=keypoints)
