"""The strong methods. A new one is a record with these members, named in `Scorer`.

- `method`, its name in a model file, and `window`
- `score_boxes(pyramid, boxes, threads)`, which may also move the boxes. `threads` changes no digit
- for the exhaustive search: `score_grid`, `step`, `scales_per_octave`, `most_exhaustive_pixels`
"""

from typing import Annotated

from pydantic import Field

from .hausdorff_scorer import HausdorffScorer
from .spcov_scorer import SpCovScorer

Scorer = Annotated[SpCovScorer | HausdorffScorer, Field(discriminator="method")]
