"""The strong methods. A new one is a record with these members, named in `Scorer`.

- `method`, its name in a model file, and `window`
- `score_boxes(pyramid, boxes)`, which may also move the boxes
- for the exhaustive search: `score_grid`, `step`, `scales_per_octave`, `most_exhaustive_pixels`
"""

from typing import Annotated

import numpy as np
from pydantic import Field

from ..boxes import Scored
from ..features.pyramid import Pyramid
from ..threads import map_rows
from .hausdorff_scorer import HausdorffScorer
from .spcov_scorer import SpCovScorer

Scorer = Annotated[SpCovScorer | HausdorffScorer, Field(discriminator="method")]

_BATCH = 8


def score_boxes(scorer: Scorer, pyramid: Pyramid, boxes: np.ndarray, threads: int | None) -> Scored:
    parts = map_rows(lambda some: scorer.score_boxes(pyramid, some), boxes, _BATCH, threads)
    return parts[0] if len(parts) == 1 else Scored.join(parts)
