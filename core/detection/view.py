"""One window model of a label, such as a whole body, or a head and shoulders."""

from typing import NamedTuple

import numpy as np
from pydantic import Field

from ..boxes import NO_BOXES, Scored
from ..features.pyramid import Pyramid
from ..records import Record
from ..scoring.calibration import Calibration
from .box_regression import BoxRegressor
from .context import ContextRescoring
from .exhaustive import propose_exhaustively
from .proposals import Proposer
from .scorers import Scorer
from .suppression import suppress

FAINT = -6.0  # log-odds; a weaker sighting says no more than none
_EXTRA_PEAKS = 24


class Sightings(NamedTuple):
    """What one view found, best first."""

    boxes: np.ndarray = NO_BOXES  # the view's own
    scores: np.ndarray = np.empty(0)
    objects: np.ndarray = NO_BOXES  # the boxes of the whole objects


class View(Record):
    name: str = Field(min_length=1, max_length=200)
    # Its box is looked for from `min_height`, and from this share of the shortest object's height.
    min_height: float = Field(ge=1, le=1e5)
    height_share: float = Field(1.0, ge=0.01, le=100)
    proposer: Proposer
    scorer: Scorer | None = None
    # Beyond every candidate that scores above `likely_score`, this many more get a closer look.
    extra_candidates: int = Field(24, ge=0, le=1000)
    likely_score: float = 0.0
    shortlist_overlap: float = Field(1.0, gt=0, le=1)  # suppresses candidates before that look
    cascade_weight: float = Field(1.0, ge=0, le=1e3)
    nms_threshold: float = Field(0.65, gt=0, le=1)
    context: ContextRescoring | None = None
    box_regressor: BoxRegressor | None = None
    calibration: Calibration = Calibration()
    exhaustive_calibration: Calibration = Calibration()

    @property
    def detail(self) -> float:
        """How many times finer than the cascade the strong method looks."""
        window = self.proposer.window
        return max(1.0, (self.scorer or self.proposer).window.box_height / window.box_height)

    def shortlist(self, candidates: Scored, nms_threshold: float | None = None) -> Scored:
        """Of candidates ordered best first, those that the strong method will score."""
        if self.scorer is None:
            return candidates
        if (overlap := max(self.shortlist_overlap, nms_threshold or 0)) < 1:
            candidates = suppress(candidates, overlap)
        likely = np.count_nonzero(candidates.scores > self.likely_score)
        return candidates.take(slice(likely + self.extra_candidates))

    def rescore(self, pyramid: Pyramid, candidates: Scored, threads: int | None = 1) -> Scored:
        """Any boxes, refined, with the strong method's score added to the cascade's share."""
        if self.scorer is None or not len(candidates.scores):
            return candidates
        boxes, scores = self.scorer.score_boxes(pyramid, candidates.boxes, threads)
        return Scored(boxes, scores + self.cascade_weight * candidates.scores)

    def search_exhaustively(
        self, pyramid: Pyramid, heights: tuple[float, float], threads: int | None = 1
    ) -> Scored:
        """In place of the scan and `rescore`, on the same scale of scores."""
        assert self.scorer is not None
        peaks = propose_exhaustively(self.scorer, self.proposer.overhang, pyramid, heights, threads)
        count = np.count_nonzero(peaks.scores > 0) + _EXTRA_PEAKS
        boxes, scores = self.scorer.score_boxes(pyramid, peaks.boxes[:count], threads)
        return Scored(boxes, self.calibration.scores(self.exhaustive_calibration.log_odds(scores)))

    def sightings(
        self, pyramid: Pyramid, found: Scored, nms_threshold: float | None = None
    ) -> Sightings:
        """One box for each object that the view saw."""
        if not len(found.scores):
            return Sightings()
        found = suppress(found, self.nms_threshold if nms_threshold is None else nms_threshold)
        if self.context:
            found = self.context.rescored(found, self.calibration)
        if self.box_regressor is None:
            return Sightings(*found, found.boxes)
        found = found.take(self.calibration.log_odds(found.scores) > FAINT)
        return Sightings(*found, self.box_regressor.objects(pyramid, found.boxes))
