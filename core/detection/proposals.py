"""The cheap stage: a soft cascade over the basic channels of every window."""

from typing import Self

import numpy as np
from pydantic import Field, model_validator

from passerby.detection import refinement
from passerby.detection.pyramid import Pyramid
from passerby.detection.suppression import Scored, merge
from passerby.detection.window import Grid, Window
from passerby.features.channels import CELL_HEIGHT, CELL_WIDTH, MARGIN, basic_channels
from passerby.parts import Part, require
from passerby.scoring.cascade import SoftCascade
from passerby.scoring.trees import Trees
from passerby.threads import thread_map

_STEP = (CELL_HEIGHT, CELL_WIDTH)
_TILE = (144, 512)
_EDGE_ROWS, _EDGE_COLUMNS = MARGIN // CELL_HEIGHT, MARGIN // CELL_WIDTH


def basic_windows(pyramid: Pyramid, window: Window, boxes: np.ndarray) -> np.ndarray:
    """The basic channels of the window around each box, as the scan would see them."""
    windows = np.empty((len(boxes), *window.basic_cells), np.uint8)
    for cells, box in zip(windows, boxes, strict=True):
        planes = basic_channels(*pyramid.render(Grid.single(window, box), MARGIN))
        cells[:] = planes[:, _EDGE_ROWS:-_EDGE_ROWS, _EDGE_COLUMNS:-_EDGE_COLUMNS]
    return windows


class Proposer(Part):
    """Finds the few boxes that are worth a closer look."""

    window: Window
    scales_per_octave: int = Field(ge=1, le=16)
    cascade: SoftCascade
    refiner: Trees | None = None
    merge_iou: float = Field(0.6, gt=0, le=1)
    merge_softness: float = Field(2.0, ge=0.01, le=100)

    @model_validator(mode="after")
    def _check(self) -> Self:
        cells = self.window.basic_cells
        require(self.cascade.gate.window == cells, "the cascade does not fit the window")
        if self.refiner is not None:
            require(self.refiner.window == cells, "the refiner does not fit the window")
            require(self.refiner.outputs == refinement.OUTPUTS, "the refiner needs four outputs")
        return self

    def propose(
        self, pyramid: Pyramid, heights: tuple[float, float], threads: int | None = 1
    ) -> Scored:
        """Refined and merged candidates, best first."""
        return merge(self.scan(pyramid, heights, threads), self.merge_iou, self.merge_softness)

    def scan(
        self, pyramid: Pyramid, heights: tuple[float, float], threads: int | None = 1
    ) -> Scored:
        """Every window that survives the cascade, refined."""
        grids = list(pyramid.grids(self.window, heights, self.scales_per_octave, _STEP, _TILE))
        parts = thread_map(lambda grid: self._scan_grid(pyramid, grid), grids, threads)
        hits = [part for part in parts if part is not None]
        if not hits:
            return Scored()
        boxes, scores, corrections = map(np.concatenate, zip(*hits, strict=True))
        return Scored(refinement.corrected(boxes, corrections), scores.astype(float))

    def _scan_grid(self, pyramid: Pyramid, grid: Grid) -> tuple[np.ndarray, ...] | None:
        planes = basic_channels(*pyramid.render(grid, MARGIN))
        first = _EDGE_ROWS * planes.shape[2] + _EDGE_COLUMNS
        starts, scores = self.cascade.scan(planes, first, (grid.rows, grid.columns))
        if not len(starts):
            return None
        boxes = grid.boxes(*np.divmod(starts - first, planes.shape[2]))
        if self.refiner is None:
            return boxes, scores, np.zeros_like(boxes)
        return boxes, scores, self.refiner.predict_at(planes, starts)
