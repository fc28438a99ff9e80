"""The boxes of a person's parts, aligned by COCO's 17 keypoints."""

import warnings
from typing import Literal

import numpy as np

from ...boxes import to_xyxy
from ...datasets.dataset import Scene
from ..sampling import Source

Part = Literal["upright", "head-to-hips", "head-and-shoulders"]

KEYPOINTS = 17
_FACE, _SHOULDERS, _HIPS, _KNEES = slice(0, 5), slice(5, 7), slice(11, 13), slice(13, 15)
# In units of about the distance from the head's centre to the neck: a part's width, its height,
# and how far its top lies above the head's centre.
_SHAPES = {"head-and-shoulders": (3.0, 3.0, 1.25), "head-to-hips": (3.2, 5.0, 1.2)}
_SURE = 2


def part_source(scene: Scene, class_id: int, part: Part) -> Source:
    """People whose `part` can be placed become its boxes, and the others become ignore regions."""
    people = Source.of(scene, class_id)
    if scene.keypoints is None or scene.keypoints.shape[1] != KEYPOINTS:
        if part == "upright":
            return people.only(_is_slim(people.extents, 0.47))
        return people.only(np.zeros(len(people.extents), bool))
    keypoints = scene.keypoints[(scene.classes == class_id) & ~scene.ignored]
    points = np.where(keypoints[..., 2:] >= _SURE, keypoints[..., :2], np.nan)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # NaN stands for what was not seen
        if part == "upright":
            return people.only(_is_upright(people.extents, keypoints))
        boxes, placed = _upper_body(people.extents, points, _SHAPES[part])
    return people.only(placed, boxes)


def _is_slim(boxes: np.ndarray, widest: float) -> np.ndarray:
    return (boxes[:, 2] > 0.2 * boxes[:, 3]) & (boxes[:, 2] < widest * boxes[:, 3])


def _is_upright(boxes: np.ndarray, keypoints: np.ndarray) -> np.ndarray:
    """Whether the joints lie as far down the box as a whole standing person's."""
    depths = (keypoints[..., 1] - boxes[:, 1:2]) / boxes[:, 3:] + 0.5
    depths[keypoints[..., 2] == 0] = np.nan
    shoulders, hips, knees = (np.nanmean(depths[:, p], axis=1) for p in (_SHOULDERS, _HIPS, _KNEES))
    standing = (shoulders < 0.25) & (hips > 0.35) & (hips < 0.55) & (knees > 0.56) & (knees < 0.78)
    return standing & _is_slim(boxes, 0.55)


def _upper_body(
    boxes: np.ndarray, points: np.ndarray, shape: tuple[float, float, float]
) -> tuple[np.ndarray, np.ndarray]:
    (left, top, right, bottom), face = to_xyxy(boxes).T, points[:, _FACE]
    head = np.nanmean(face[:, [0, 1, 2, 3, 3, 4, 4]], axis=1)  # the ears are nearest its centre
    neck, hips = points[:, _SHOULDERS].mean(axis=1), np.nanmean(points[:, _HIPS], axis=1)

    def distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.linalg.norm(first - second, axis=1)

    # Each is wrong in some pose, so their median is taken.
    units = [
        distance(head, neck),
        distance(neck, hips) / 2.6,
        (neck[:, 1] - top) / 1.85,
        (head[:, 1] - top) / 0.95,
        np.maximum(
            distance(*points[:, _SHOULDERS].swapaxes(0, 1)) / 1.9, distance(head, neck) * 0.8
        ),
    ]
    unit = np.nanmedian(units, axis=0)
    width, height, above = shape
    lean = (neck[:, 0] - head[:, 0]) * (0.25 if height <= width else 0.6)
    parts = np.column_stack(
        [head[:, 0] + lean, head[:, 1] + (height / 2 - above) * unit, width * unit, height * unit]
    )
    drop, crown = (neck[:, 1] - head[:, 1]) / unit, (head[:, 1] - top) / unit
    placed = (np.isfinite(face[..., 0]).sum(axis=1) >= 2) & (drop > 0.45) & (drop < 1.8)
    placed &= (crown > 0.35) & (crown < 2.2) & (head[:, 0] > left) & (head[:, 0] < right)
    placed &= bottom > parts[:, 1] + 0.2 * parts[:, 3]  # most of the part is in sight
    if height > width:
        placed &= ~(np.abs(hips[:, 0] - neck[:, 0]) > hips[:, 1] - neck[:, 1])
    return parts, placed
