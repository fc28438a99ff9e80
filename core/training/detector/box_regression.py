"""Learning the box of a whole object from what lies around one of its parts."""

import math

import numpy as np
from pydantic import Field, PositiveInt

from ...boxes import to_xyxy
from ...detection.box_regression import BoxRegressor, reached, reaches
from ...features.crops import basic_windows
from ...features.pyramid import Pyramid
from ...features.window import Window
from ...records import Record
from ..boosting import Boosting
from ..examples import Examples
from ..sampling import Sample, Sampler
from .mining import Miner

_GIGABYTES = 2.0
_SEEN = 0.85  # this share of the objects ends, on each side, within what the trees see
# An object that the image cuts off reaches further, and boxes are clipped to the image in the end.
_BEYOND_THE_EDGE = 1.2


class BoxRecipe(Record):
    pixels: int = Field(3600, ge=400, le=20_000, description="of the window on the surroundings")
    examples: PositiveInt = 20_000
    trees: PositiveInt = 300
    boosting: Boosting = Boosting(depth=6, shrinkage=0.1, revisit=0.3)


def train_box_regressor(sampler: Sampler, recipe: BoxRecipe) -> BoxRegressor:
    known = np.vstack([reaches(source.truth.objects, source.extents) for source in sampler.sources])
    usual, surroundings = np.median(known, axis=0), np.quantile(known, _SEEN, axis=0) + 0.15
    if sampler.augmentation.mirror:
        usual[[0, 2]], surroundings[[0, 2]] = usual[[0, 2]].mean(), surroundings[[0, 2]].mean()
    aspect = surroundings[[0, 2]].sum() / surroundings[[1, 3]].sum()
    sides = math.sqrt(recipe.pixels * aspect), math.sqrt(recipe.pixels / aspect)
    window = Window.filled(*(min(max(4 * round(side / 4), 8), 256) for side in sides))

    def describe(pyramid: Pyramid, boxes: np.ndarray) -> np.ndarray:
        return basic_windows(pyramid, window, reached(boxes, surroundings))

    def as_found(sample: Sample) -> np.ndarray:
        return np.vstack([sample.jittered(0.08, 0.06, 1.15) for _ in range(2)])

    def changes(sample: Sample, boxes: np.ndarray) -> np.ndarray:
        extents = np.resize(sample.extents, boxes.shape)
        corners, size = to_xyxy(extents), sample.rgb.shape[1::-1]
        cut = np.hstack([corners[:, :2], size - corners[:, 2:]]) < 0.015 * extents[:, 3:]
        return np.log(reaches(boxes, extents) * np.where(cut, _BEYOND_THE_EDGE, 1) / usual)

    examples = Examples(window.basic_cells, recipe.examples, _GIGABYTES)
    trees = Miner(sampler, describe).regressor(
        "box the whole object", examples, as_found, changes, recipe.trees, recipe.boosting
    )
    return BoxRegressor(
        window=window, surroundings=surroundings.tolist(), usual=usual.tolist(), trees=trees
    )
