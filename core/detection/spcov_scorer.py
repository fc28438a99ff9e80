"""The strong stage of the sp-Cov method: boosted trees over the pooled channels."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import model_validator

from ..boxes import Scored
from ..features.crops import pooled_windows
from ..features.pooled import PooledFeatures, pooled_region
from ..features.pooling import CELL
from ..features.pyramid import Pyramid
from ..features.window import Window
from ..records import Floats, Record, require
from ..scoring.trees import Trees
from ..threads import map_rows
from . import refinement
from .tiles import Step

Votes = Callable[[np.ndarray], np.ndarray]  # a row for each of some windows
Tally = tuple[np.ndarray, np.ndarray]  # boxes, and a row of votes for each

_BATCH = 8


class SpCovScorer(Record):
    # The exhaustive search.
    step: ClassVar[Step] = (CELL, CELL)
    scales_per_octave: ClassVar[int] = 8
    most_exhaustive_pixels: ClassVar[int] = 2_500_000

    method: Literal["sp-cov"] = "sp-cov"
    window: Window
    features: PooledFeatures
    trees: Trees  # their leaves include the pAUC weights
    rejection_thresholds: Floats | None = None  # a running score below its tree's exits early
    refiner: Trees | None = None
    # A box that scores between these is scored again once refined, and the two are averaged.
    second_look_above: float | None = None
    second_look_below: float | None = None
    symmetric: bool = False  # trained on mirror images too, so the second look is in a mirror

    @model_validator(mode="after")
    def _check(self) -> Self:
        cells, least = self.features.cells(self.window), self.rejection_thresholds
        require(self.trees.window == cells, "the trees do not fit the features")
        require(self.trees.outputs == 1, "the trees must have one output")
        require(least is None or least.shape == (len(self.trees),), "a tree lacks its threshold")
        if self.refiner is not None:
            require(self.refiner.window == cells, "the refiner does not fit the features")
            require(self.refiner.outputs == refinement.OUTPUTS, "the refiner needs four outputs")
        return self

    def score_boxes(self, pyramid: Pyramid, boxes: np.ndarray, threads: int | None = 1) -> Scored:
        """Each box, refined, and its score."""
        total = partial(self.trees.predict, rejection_thresholds=self.rejection_thresholds)
        tallies = map_rows(lambda some: self.tally(pyramid, some, total), boxes, _BATCH, threads)
        return Scored.join([Scored(refined, sums[:, 0]) for refined, sums in tallies])

    def tally(self, pyramid: Pyramid, boxes: np.ndarray, votes: Votes) -> Tally:
        """Each box, refined, and its `votes` averaged over its looks. They add up to its score."""
        boxes, table = self._look(pyramid, boxes, votes, mirror=False)
        if self.second_look_above is None:
            return boxes, table
        scores = table.sum(axis=1)
        doubtful = scores > self.second_look_above
        if self.second_look_below is not None:
            doubtful &= scores < self.second_look_below
        if doubtful.any():
            boxes[doubtful], second = self._look(pyramid, boxes[doubtful], votes, self.symmetric)
            table[doubtful] = (table[doubtful] + second) / 2
        return boxes, table

    def score_grid(
        self, pyramid: Pyramid, zoom: float, first: np.ndarray, end: np.ndarray
    ) -> np.ndarray:
        """The scores (rows, columns) of the windows from the (column, row) `first` up to `end`."""
        (columns, rows), (_, window_rows, window_columns) = (
            (end - first).tolist(),
            self.trees.window,
        )
        cells = window_columns + columns - 1, window_rows + rows - 1
        planes = pooled_region(pyramid, self.features, tuple(first.tolist()), zoom, cells)
        starts = np.arange(rows)[:, None] * planes.shape[2] + np.arange(columns)
        return self.trees.predict_at(planes, starts.ravel()).reshape(starts.shape)

    def _look(self, pyramid: Pyramid, boxes: np.ndarray, votes: Votes, mirror: bool) -> Tally:
        windows = pooled_windows(pyramid, self.window, self.features, boxes, mirror)
        table = votes(windows).astype(float)
        if self.refiner is None:
            return boxes.copy(), table
        corrections = self.refiner.predict(windows)
        if mirror:
            corrections[:, 0] *= -1
        return refinement.corrected(self.window.framed(boxes), corrections), table
