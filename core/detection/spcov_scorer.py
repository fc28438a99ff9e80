"""The strong stage of the sp-Cov method: boosted trees over the pooled channels."""

from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from passerby.boxes import with_aspect
from passerby.detection import refinement
from passerby.detection.pyramid import Pyramid
from passerby.detection.suppression import Scored
from passerby.detection.window import Grid, Window
from passerby.features.pooled import PooledFeatures
from passerby.features.pooling import CELL
from passerby.parts import Part, require
from passerby.scoring.trees import Trees


def pooled_cells(window: Window, features: PooledFeatures) -> tuple[int, int, int]:
    """The shape of a window's pooled channels."""
    return features.channels, window.height // CELL, window.width // CELL


def pooled_windows(
    pyramid: Pyramid, window: Window, features: PooledFeatures, boxes: np.ndarray
) -> np.ndarray:
    """The pooled channels of the window around each box."""
    windows = np.empty((len(boxes), *pooled_cells(window, features)), np.uint8)
    for cells, box in zip(windows, boxes, strict=True):
        cells[:] = features.compute(*pyramid.render(Grid.single(window, box), features.margin))
    return windows


class SpCovScorer(Part):
    method: Literal["sp-cov"] = "sp-cov"
    window: Window
    features: PooledFeatures
    trees: Trees  # their leaves include the pAUC weights
    refiner: Trees | None = None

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
        windows = pooled_windows(pyramid, self.window, self.features, boxes)
        if self.refiner is not None:
            framed = with_aspect(boxes, self.window.aspect)
            boxes = refinement.corrected(framed, self.refiner.predict(windows))
        return Scored(boxes, self.trees.predict(windows)[:, 0].astype(float))

    def score_grid(self, pyramid: Pyramid, grid: Grid) -> np.ndarray:
        """The score of every window in a grid whose step is one cell, shape (rows, columns)."""
        planes = self.features.compute(*pyramid.render(grid, self.features.margin))
        starts = np.arange(grid.rows)[:, None] * planes.shape[2] + np.arange(grid.columns)
        return self.trees.predict_at(planes, starts.ravel()).reshape(starts.shape)
