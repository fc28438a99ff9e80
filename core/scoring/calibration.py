"""From raw scores to probabilities."""

import numpy as np
from pydantic import Field

from ..records import Record


class Calibration(Record):
    """Platt's sigmoid."""

    slope: float = Field(1.0, gt=0, le=1e6)
    offset: float = Field(0.0, ge=-1e6, le=1e6)

    def confidence(self, scores: np.ndarray) -> np.ndarray:
        return 0.5 + 0.5 * np.tanh(self.log_odds(scores) / 2)

    def log_odds(self, scores: np.ndarray) -> np.ndarray:
        return self.slope * scores.astype(float) + self.offset

    def scores(self, log_odds: np.ndarray) -> np.ndarray:
        """The inverse of `log_odds`."""
        return (log_odds - self.offset) / self.slope
