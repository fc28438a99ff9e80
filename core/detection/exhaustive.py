"""The papers' sliding window: the strong method on every window, with no cascade."""

import cv2
import numpy as np

from ..boxes import Scored
from ..features.pyramid import Pyramid
from ..threads import thread_map
from .scorers import Scorer
from .suppression import merge
from .tiles import Mask, Overhang, Scales, cover, window_boxes

_LARGEST_TILE = (48, 48)
_PEAKS_PER_TILE = 64


def propose_exhaustively(
    scorer: Scorer,
    overhang: Overhang,
    pyramid: Pyramid,
    heights: tuple[float, float],
    threads: int | None = 1,
) -> Scored:
    """The best local maxima of the scorer's own score, merged, best first."""

    def peaks(tile: tuple[float, np.ndarray, np.ndarray]) -> Scored:
        zoom, (first,), (end,) = tile
        scores = scorer.score_grid(pyramid, zoom, first, end)
        rows, columns = np.nonzero(scores == cv2.dilate(scores, np.ones((3, 3))))
        places = first + np.column_stack([columns, rows])
        boxes = window_boxes(scorer.window, scorer.step, np.array([zoom]), places)
        found = Scored(boxes, scores[rows, columns].astype(float))
        return found.best_first().take(slice(_PEAKS_PER_TILE))

    tiles = cover(
        (pyramid.width, pyramid.height),
        [(scorer.window, overhang)],
        Mask.everywhere([heights]),
        Scales(heights[0] / scorer.window.box_height, scorer.scales_per_octave),
        scorer.step,
        _LARGEST_TILE,
    )
    found = Scored.join(thread_map(peaks, list(zip(*tiles, strict=True)), threads))
    return merge(found, iou=0.6, softness=1.0)
