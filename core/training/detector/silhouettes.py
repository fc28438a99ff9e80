"""Which pixels of a training window show its object, and which an occluder."""

import cv2
import numpy as np

from ...detection.patch_coder import PatchGrid
from ...features.regions import region_mean
from ...features.window import Window
from ...scoring.pruning import BACKGROUND, OBJECT, OCCLUDER
from ..sampling import Sample
from .poses import KEYPOINTS

_FACE, _TRUNK, _LEGS = slice(0, 5), [5, 6, 12, 11], slice(13, 17)
# Chains of COCO's keypoints, and their thickness as a share of the person's height.
_LIMBS = (([5, 7, 9], 0.06), ([6, 8, 10], 0.06), ([11, 13, 15], 0.09), ([12, 14, 16], 0.09))
_TRUNK_PADDING, _HEAD_RADIUS = 0.08, 0.07
# Shares of a patch. An object's outline says most about it, so a little of it is enough.
_ON_OBJECT, _ON_OCCLUDER = 0.25, 0.5


def patch_labels(sample: Sample, window: Window, grid: PatchGrid, boxes: np.ndarray) -> np.ndarray:
    """What each patch of the windows on some boxes of objects shows, shape (boxes, patches)."""
    masks, regions = window_masks(sample, window, boxes), grid.regions(window)
    fills = min(window.box_width / grid.size, 1) * min(window.box_height / grid.size, 1)  # if thin
    shares = region_mean(np.stack([masks == OBJECT, masks == OCCLUDER], axis=1), regions)
    shows = [shares[..., 1] >= _ON_OCCLUDER, shares[..., 0] >= fills * _ON_OBJECT]
    return np.select(shows, [OCCLUDER, OBJECT], BACKGROUND).astype(np.uint8)


def window_masks(sample: Sample, window: Window, boxes: np.ndarray) -> np.ndarray:
    """BACKGROUND, OBJECT or OCCLUDER for each pixel of the windows on some boxes of objects."""
    size = window.width, window.height
    masks = np.full((len(boxes), *size[::-1]), BACKGROUND, np.uint8)
    for mask, box, row in zip(masks, window.framed(boxes), sample.nearest(boxes)[1], strict=True):
        scale = (window.box_width, window.box_height) / box[2:]
        shift = np.divide(size, 2) - 0.5 - box[:2] * scale
        own = sample.truth.objects[row] * np.tile(scale, 2) + (*shift, 0, 0)
        points = None if sample.keypoints is None else sample.keypoints[row] * scale + shift
        draw_silhouette(mask, own, points)
        if sample.hidden is not None:
            to_window = np.column_stack([np.diag(scale), shift + scale / 2])
            hidden = cv2.warpAffine(sample.hidden.view(np.uint8), to_window, size)
            mask[hidden > 0] = OCCLUDER
    return masks


def draw_silhouette(mask: np.ndarray, box: np.ndarray, points: np.ndarray | None) -> None:
    """A person's head, trunk and limbs. Without their keypoints, the ellipse that fills the box."""
    if points is None or not _shows_whole_person(points):
        cv2.ellipse(mask, (box[:2].tolist(), box[2:].tolist(), 0), OBJECT, cv2.FILLED)
        return

    def stroke(chain: np.ndarray, thickness: float) -> None:
        known = np.rint(chain[np.isfinite(chain[:, 0])]).astype(np.int32)
        cv2.polylines(mask, [known], False, OBJECT, max(round(thickness * box[3]), 1))

    trunk, head = points[_TRUNK], np.nanmean(points[_FACE], axis=0)
    cv2.fillPoly(mask, [np.rint(trunk).astype(np.int32)], OBJECT)
    stroke(np.vstack([trunk, trunk[0]]), _TRUNK_PADDING)
    stroke(np.array([head, head]), 2 * _HEAD_RADIUS)
    for chain, thickness in _LIMBS:
        stroke(points[chain], thickness)


def _shows_whole_person(points: np.ndarray) -> bool:
    known = np.isfinite(points[:, 0])
    if len(points) != KEYPOINTS:
        return False
    return bool(known[_FACE].any() and known[_TRUNK].all() and known[_LEGS].all())
