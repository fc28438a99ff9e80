"""The strong stage of the sp-Cov method: boosted trees over the pooled channels."""

from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import model_validator

from ..boxes import Scored, with_aspect
from ..features.pooled import PooledFeatures, Settings, pooled_channels
from ..features.pooling import CELL
from ..jit import helper, kernel
from ..records import Record, require
from ..scoring.trees import Trees
from . import refinement
from .grids import Step, render_box, render_grid
from .pyramid import Levels, Pyramid
from .window import Frame, Window


def pooled_cells(window: Window, features: PooledFeatures) -> tuple[int, int, int]:
    """The shape of a window's pooled channels."""
    return features.channels, window.height // CELL, window.width // CELL


def pooled_windows(
    pyramid: Pyramid,
    window: Window,
    features: PooledFeatures,
    boxes: np.ndarray,
    mirror: bool = False,
) -> np.ndarray:
    """The pooled channels of the window around each box."""
    windows = np.empty((len(boxes), *pooled_cells(window, features)), np.uint8)
    boxes = np.ascontiguousarray(boxes)
    _fill_windows(pyramid.levels, window.frame, boxes, features.settings, mirror, windows)
    return windows


@kernel
def _fill_windows(
    levels: Levels,
    frame: Frame,
    boxes: np.ndarray,
    settings: Settings,
    mirror: bool,
    windows: np.ndarray,
) -> None:
    for i in range(len(boxes)):
        grey, luv = render_box(levels, frame, boxes[i], settings.margin)
        if mirror:
            _reverse_rows(grey)
            for plane in range(len(luv)):
                _reverse_rows(luv[plane])
        pooled_channels(grey, luv, settings, windows[i])


@helper
def _reverse_rows(plane: np.ndarray) -> None:
    last = plane.shape[1] - 1
    for y in range(len(plane)):
        for x in range(plane.shape[1] // 2):
            plane[y, x], plane[y, last - x] = plane[y, last - x], plane[y, x]


class SpCovScorer(Record):
    # The exhaustive search.
    step: ClassVar[Step] = (CELL, CELL)
    scales_per_octave: ClassVar[int] = 8
    most_exhaustive_pixels: ClassVar[int] = 2_500_000

    method: Literal["sp-cov"] = "sp-cov"
    window: Window
    features: PooledFeatures
    trees: Trees  # their leaves include the pAUC weights
    refiner: Trees | None = None
    # A box that scores above this is scored again once refined, and the two scores are averaged.
    second_look_above: float | None = None
    symmetric: bool = False  # trained on mirror images too, so the second look is in a mirror

    @model_validator(mode="after")
    def _check(self) -> Self:
        cells = pooled_cells(self.window, self.features)
        require(self.trees.window == cells, "the trees do not fit the features")
        require(self.trees.outputs == 1, "the trees must have one output")
        if self.refiner is not None:
            require(self.refiner.window == cells, "the refiner does not fit the features")
            require(self.refiner.outputs == refinement.OUTPUTS, "the refiner needs four outputs")
        return self

    def score_boxes(self, pyramid: Pyramid, boxes: np.ndarray) -> Scored:
        """Each box, refined, and its score."""
        found = self._look(pyramid, boxes, mirror=False)
        if self.second_look_above is not None:
            again = np.flatnonzero(found.scores > self.second_look_above)
            if len(again):
                second = self._look(pyramid, found.boxes[again], self.symmetric)
                found.boxes[again] = second.boxes
                found.scores[again] = (found.scores[again] + second.scores) / 2
        return found

    def score_grid(self, pyramid: Pyramid, grid: np.ndarray) -> np.ndarray:
        """The score of every window in a grid with this scorer's step, shape (rows, columns)."""
        margin = self.features.margin
        grey, luv = render_grid(pyramid.levels, self.window.frame, grid, self.step, margin)
        cells = ((side - 2 * margin) // CELL for side in grey.shape)
        planes = np.empty((self.features.channels, *cells), np.uint8)
        pooled_channels(grey, luv, self.features.settings, planes)
        starts = np.arange(int(grid[3]))[:, None] * planes.shape[2] + np.arange(int(grid[4]))
        return self.trees.predict_at(planes, starts.ravel()).reshape(starts.shape)

    def _look(self, pyramid: Pyramid, boxes: np.ndarray, mirror: bool) -> Scored:
        windows = pooled_windows(pyramid, self.window, self.features, boxes, mirror)
        scores = self.trees.predict(windows)[:, 0].astype(float)
        if self.refiner is None:
            return Scored(boxes.copy(), scores)
        corrections = self.refiner.predict(windows) * (-1 if mirror else 1, 1, 1, 1)
        return Scored(
            refinement.corrected(with_aspect(boxes, self.window.aspect), corrections), scores
        )
