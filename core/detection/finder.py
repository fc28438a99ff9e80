"""One class of object: candidates, a closer look, suppression."""

from typing import Annotated

import numpy as np
from pydantic import Field

from ..boxes import Scored
from ..records import Record
from ..scoring.calibration import Calibration
from ..threads import map_rows
from .company import Company
from .exhaustive import Scorer, propose_exhaustively
from .proposals import Proposer
from .pyramid import Pyramid
from .suppression import suppress

_BATCH = 8
_DOUBTFUL_PEAKS = 24


class Finder(Record):
    label: str = Field(min_length=1, max_length=200)
    min_height: float = Field(50, ge=1, le=1e5)  # the default, which grows on very large images
    trained_pixels: int = Field(
        0, ge=0, le=10**10
    )  # images no larger than these are not very large
    proposer: Proposer
    scorer: Annotated[Scorer, Field(discriminator="method")] | None = None
    # Beyond every candidate that scores above `likely_score`, this many more get a closer look.
    doubtful_candidates: int = Field(24, ge=0, le=1000)
    likely_score: float = 0.0
    suppress_first: bool = False  # for a scorer that cannot tell which box of an object fits best
    cascade_weight: float = Field(1.0, ge=0, le=1e3)
    nms_threshold: float = Field(0.65, gt=0, le=1)
    company: Company | None = None
    calibration: Calibration = Calibration()
    exhaustive_calibration: Calibration = Calibration()

    @property
    def detail(self) -> float:
        """How many times finer than the cascade the strong method looks."""
        window = self.proposer.window
        return max(1.0, (self.scorer or self.proposer).window.box_height / window.box_height)

    def find(
        self,
        pyramid: Pyramid,
        heights: tuple[float, float],
        *,
        nms_threshold: float | None = None,
        exhaustive: bool = False,
        threads: int | None = 1,
    ) -> tuple[Scored, np.ndarray]:
        """The objects between two heights, best first, and their confidences."""
        calibration = self.calibration
        overlap = self.nms_threshold if nms_threshold is None else nms_threshold
        if self.scorer is None:
            proposer = self.proposer
            if exhaustive:
                proposer = proposer.replace(cascade=proposer.cascade.without_rejection())
            found = proposer.propose(pyramid, heights, threads)
        elif exhaustive:
            peaks = propose_exhaustively(self.scorer, pyramid, heights, threads)
            count = np.count_nonzero(peaks.scores > 0) + _DOUBTFUL_PEAKS
            found = _score(self.scorer, pyramid, peaks.boxes[:count], threads)
            calibration = self.exhaustive_calibration
        else:
            candidates = self.shortlist(self.proposer.propose(pyramid, heights, threads), overlap)
            boxes, scores = _score(self.scorer, pyramid, candidates.boxes, threads)
            found = Scored(boxes, scores + self.cascade_weight * candidates.scores)
        found = suppress(found, overlap)
        if self.company:
            found = self.company.rescored(found, calibration)
        return found, calibration.confidence(found.scores)

    def shortlist(self, candidates: Scored, nms_threshold: float) -> Scored:
        """Of candidates ordered best first, those that the strong method will score."""
        if self.suppress_first:
            candidates = suppress(candidates, nms_threshold)
        likely = np.count_nonzero(candidates.scores > self.likely_score)
        return candidates.take(slice(likely + self.doubtful_candidates))


def _score(scorer: Scorer, pyramid: Pyramid, boxes: np.ndarray, threads: int | None) -> Scored:
    return Scored.join(map_rows(lambda b: scorer.score_boxes(pyramid, b), boxes, _BATCH, threads))
