"""What a detector returns."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Detections:
    """Parallel arrays, best first, in pixels of the upright image at its full size.

    Index it like an array to filter it: `found[found.confidence > 0.9]`.
    """

    xyxy: np.ndarray  # (n, 4): left, top, right, bottom
    confidence: np.ndarray  # a calibrated probability
    score: np.ndarray  # the model's raw output
    class_id: np.ndarray  # indices into `labels`
    labels: tuple[str, ...]
    image_size: tuple[int, int]  # width, height
    min_height: float  # the shortest height that was searched for
    notice: str | None = None  # says so if the work limit raised the default `min_height`
    track_id: np.ndarray | None = None  # from a `Camera`

    def __len__(self) -> int:
        return len(self.score)

    def __getitem__(self, which: Any) -> Detections:
        rows = np.atleast_1d(np.arange(len(self))[which])
        return replace(
            self,
            xyxy=self.xyxy[rows],
            confidence=self.confidence[rows],
            score=self.score[rows],
            class_id=self.class_id[rows],
            track_id=None if self.track_id is None else self.track_id[rows],
        )

    def __iter__(self) -> Iterator[Detections]:
        return (self[row] for row in range(len(self)))

    @property
    def xywh(self) -> np.ndarray:
        """Rows of left, top, width and height."""
        return np.hstack([self.xyxy[:, :2], self.xyxy[:, 2:] - self.xyxy[:, :2]])
