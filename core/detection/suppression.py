"""Greedy non-maximum suppression."""

import numpy as np

from ..boxes import Scored
from ..jit import inlined, kernel


def suppress(found: Scored, threshold: float) -> Scored:
    """Drop each box that shares more than `threshold` of the smaller one with a better box."""
    found = found.best_first()
    return found.take(unsuppressed(found.boxes, threshold))


def unsuppressed(boxes: np.ndarray, threshold: float) -> np.ndarray:
    """Which of boxes ordered best first `suppress` keeps."""
    return _leaders(boxes, float(threshold), True) == np.arange(len(boxes))


def merge(found: Scored, iou: float, softness: float) -> Scored:
    """Fuse each box with the worse ones that overlap it by more than `iou`, best first.

    Boxes are averaged and scores summed as exp(score / softness), so agreement counts.
    """
    found = found.best_first()
    return Scored(*_fuse(*found, _leaders(found.boxes, iou, False), softness)).best_first()


@inlined
def shared_area(boxes: np.ndarray, i: int, j: int) -> float:
    width, height, other_width, other_height = boxes[i, 2], boxes[i, 3], boxes[j, 2], boxes[j, 3]
    across = (width + other_width) / 2 - abs(boxes[i, 0] - boxes[j, 0])
    down = (height + other_height) / 2 - abs(boxes[i, 1] - boxes[j, 1])
    if across <= 0 or down <= 0:
        return 0.0
    return min(across, min(width, other_width)) * min(down, min(height, other_height))


@kernel
def _leaders(boxes: np.ndarray, threshold: float, of_smaller: bool) -> np.ndarray:
    """For boxes ordered best first, the box that suppresses each, or its own index."""
    count = len(boxes)
    leaders = np.arange(count)
    kept = np.empty(count, np.int64)
    kept_count = 0
    for i in range(count):
        for k in range(kept_count):
            j = kept[k]
            common = shared_area(boxes, i, j)
            if not common:
                continue
            area, other_area = boxes[i, 2] * boxes[i, 3], boxes[j, 2] * boxes[j, 3]
            whole = min(area, other_area) if of_smaller else area + other_area - common
            if common > threshold * whole:
                leaders[i] = j
                break
        if leaders[i] == i:
            kept[kept_count] = i
            kept_count += 1
    return leaders


@kernel
def _fuse(
    boxes: np.ndarray, scores: np.ndarray, leaders: np.ndarray, softness: float
) -> tuple[np.ndarray, np.ndarray]:
    weights, sums = np.zeros(len(scores)), np.zeros((len(scores), 4))
    for i in range(len(scores)):
        weight = np.exp((scores[i] - scores[leaders[i]]) / softness)
        weights[leaders[i]] += weight
        for side in range(4):
            sums[leaders[i], side] += weight * boxes[i, side]
    count = 0
    for i in range(len(scores)):
        if leaders[i] == i:
            for side in range(4):
                sums[count, side] = sums[i, side] / weights[i]
            weights[count] = scores[i] + softness * np.log(weights[i])
            count += 1
    return sums[:count], weights[:count]
