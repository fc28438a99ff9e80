"""What the other detections in an image say about each one."""

import numpy as np
from pydantic import Field

from ..boxes import Scored
from ..jit import helper, kernel
from ..records import Record
from ..scoring.calibration import Calibration
from .suppression import shared_area

FREE_OVERLAP = 0.3  # of the smaller box: real neighbours often share this much
# How fast heights grow down the image: from a high camera's to one at eye level.
SLOPES = (0.1, 0.25, 0.4, 0.55, 0.7, 0.85, 1.0)
HEIGHT_SPREAD = 0.17  # as a share, about the height that a neighbour predicts
USUAL_AGREEMENT, DOUBT = 0.6, 0.5
WITNESSES = 24


class ContextRescoring(Record):
    """Both are in log-odds."""

    crowding: float = Field(6.0, ge=0, le=100)  # lost for each share of overlap with better boxes
    perspective: float = Field(1.3, ge=0, le=100)  # the most that an odd height can lose

    def rescored(self, found: Scored, calibration: Calibration) -> Scored:
        """`found` comes and goes best first."""
        trust = calibration.confidence(found.scores[:WITNESSES]) ** 2
        changes = _changes(found.boxes, trust, self.crowding, self.perspective)
        return Scored(found.boxes, found.scores + changes / calibration.slope).best_first()


@kernel
def _changes(
    boxes: np.ndarray, trust: np.ndarray, crowding: float, perspective: float
) -> np.ndarray:
    changes, agreement = np.empty(len(boxes)), np.zeros((len(SLOPES), len(boxes)))
    fits, all_trust = np.zeros(len(SLOPES)), 0.0
    for j in range(len(trust)):
        all_trust += trust[j]
        for s in range(len(SLOPES)):
            fits[s] += _witness(boxes, trust, j, SLOPES[s], agreement[s])
    all_fits = 0.0
    for s in range(len(SLOPES)):
        fits[s] = np.exp(fits[s])
        all_fits += fits[s]
    for i in range(len(boxes)):
        agreed, others = 0.0, all_trust - (trust[i] if i < len(trust) else 0)
        for s in range(len(SLOPES)):
            agreed += agreement[s, i] * fits[s] / all_fits
        # Bounded, since children and people on balconies are real.
        odds = max(np.log((agreed + DOUBT) / (USUAL_AGREEMENT * others + DOUBT)), -1.0)
        changes[i] = perspective * odds - crowding * _overlap(boxes, i)
    return changes


@helper
def _witness(
    boxes: np.ndarray, trust: np.ndarray, j: int, slope: float, agreement: np.ndarray
) -> float:
    """Add how well each box stands on the ground of box j. Returns that of the trusted boxes."""
    fit = 0.0
    for i in range(len(boxes)):
        nearer = boxes[i, 1] - boxes[j, 1] + (boxes[i, 3] - boxes[j, 3]) / 2
        spread = HEIGHT_SPREAD * (boxes[i, 3] + boxes[j, 3]) / 2
        error = (boxes[i, 3] - boxes[j, 3] - slope * nearer) / spread
        agreed = trust[j] * np.exp(-error * error / 2) * (i != j)
        agreement[i] += agreed
        fit += agreed * trust[i] if i < len(trust) else 0
    return fit


@helper
def _overlap(boxes: np.ndarray, i: int) -> float:
    """A box that lies partly on better ones is often a mix of their objects."""
    total = 0.0
    for j in range(i):
        smaller = min(boxes[i, 2] * boxes[i, 3], boxes[j, 2] * boxes[j, 3])
        total += max(shared_area(boxes, i, j) / smaller - FREE_OVERLAP, 0.0)
    return total
