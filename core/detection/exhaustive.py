"""The papers' sliding window: the strong method on every window, with no cascade."""

import cv2
import numpy as np

from ..boxes import Scored
from ..threads import thread_map
from .grids import covering_grids, grid_boxes
from .hausdorff_scorer import HausdorffScorer
from .pyramid import Pyramid
from .spcov_scorer import SpCovScorer
from .suppression import merge

Scorer = SpCovScorer | HausdorffScorer

_TILE = (48, 48)
_PEAKS_PER_TILE = 64


def propose_exhaustively(
    scorer: Scorer, pyramid: Pyramid, heights: tuple[float, float], threads: int | None = 1
) -> Scored:
    """The best local maxima of the scorer's own score, merged, best first."""

    def peaks(grid: np.ndarray) -> Scored:
        scores = scorer.score_grid(pyramid, grid)
        places = np.flatnonzero(scores == cv2.dilate(scores, np.ones((3, 3))))
        boxes = grid_boxes(scorer.window.frame, grid, scorer.step, places, scores.shape[1])
        found = Scored(boxes, scores.ravel()[places].astype(float))
        return found.best_first().take(slice(_PEAKS_PER_TILE))

    grids = list(
        covering_grids(
            pyramid, scorer.window, heights, scorer.scales_per_octave, scorer.step, _TILE
        )
    )
    return merge(Scored.join(thread_map(peaks, grids, threads)), iou=0.6, softness=1.0)
