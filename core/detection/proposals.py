"""The cheap stage: a soft cascade over the basic channels of every window."""

from typing import Self

import numpy as np
from pydantic import Field, model_validator

from ..boxes import Scored
from ..features.channels import CELL_HEIGHT, CELL_WIDTH, MARGIN, basic_channels
from ..jit import kernel, variable
from ..records import Record, require
from ..scoring.cascade import Cascade, SoftCascade, copy_window, scan_planes
from ..scoring.trees import Forest, Trees, sum_leaves
from ..threads import map_rows
from . import refinement
from .grids import covering_grids, grid_boxes, render_box, render_grid
from .pyramid import Levels, Pyramid
from .suppression import merge
from .window import Frame, Window

_STEP = (CELL_HEIGHT, CELL_WIDTH)
_TILE = (144, 512)
_EDGE_ROWS, _EDGE_COLUMNS = MARGIN // CELL_HEIGHT, MARGIN // CELL_WIDTH
_HIT = 9  # numbers for each surviving window: its box, its score and the box's corrections


def basic_windows(pyramid: Pyramid, window: Window, boxes: np.ndarray) -> np.ndarray:
    """The basic channels of the window around each box, as the scan would see them."""
    windows = np.empty((len(boxes), *window.basic_cells), np.uint8)
    _fill_windows(pyramid.levels, window.frame, np.ascontiguousarray(boxes), windows)
    return windows


class Proposer(Record):
    """Finds the few boxes that are worth a closer look."""

    window: Window
    scales_per_octave: int = Field(ge=1, le=16)
    cascade: SoftCascade
    refiner: Trees
    merge_iou: float = Field(0.6, gt=0, le=1)
    merge_softness: float = Field(2.0, ge=0.01, le=100)
    # Score added as the height grows by e. Large windows are few, so each is likelier an object.
    size_prior: float = Field(0.0, ge=0, le=100)

    @model_validator(mode="after")
    def _check(self) -> Self:
        cells = self.window.basic_cells
        require(self.cascade.gate.window == cells, "the cascade does not fit the window")
        require(self.refiner.window == cells, "the refiner does not fit the window")
        require(self.refiner.outputs == refinement.OUTPUTS, "the refiner needs four outputs")
        return self

    def propose(
        self, pyramid: Pyramid, heights: tuple[float, float], threads: int | None = 1
    ) -> Scored:
        """Refined and merged candidates, best first."""
        boxes, scores = self.scan(pyramid, heights, threads)
        sizes = (boxes[:, 3] / (2 * self.window.box_height)).clip(0.5, 4)
        found = Scored(boxes, scores + self.size_prior * np.log(sizes))
        return merge(found, self.merge_iou, self.merge_softness)

    def scan(
        self, pyramid: Pyramid, heights: tuple[float, float], threads: int | None = 1
    ) -> Scored:
        """Every window that survives the cascade, refined."""
        grids = covering_grids(pyramid, self.window, heights, self.scales_per_octave, _STEP, _TILE)
        model = self.window.frame, self.cascade.arrays, self.refiner.arrays
        parts = map_rows(lambda some: _scan(pyramid.levels, some, *model), grids, 1, threads)
        hits = np.concatenate([np.empty((0, _HIT)), *parts])
        return Scored(refinement.corrected(hits[:, :4], hits[:, 5:]), hits[:, 4])


@kernel
def _scan(
    levels: Levels, grids: np.ndarray, frame: Frame, cascade: Cascade, refiner: Forest
) -> np.ndarray:
    hits, count = np.empty(256 * _HIT), 0
    for g in range(len(grids)):
        grid = grids[g]
        planes = basic_channels(*render_grid(levels, frame, grid, _STEP, variable(MARGIN)))
        stride = planes.shape[2]
        first = _EDGE_ROWS * stride + _EDGE_COLUMNS
        starts, scores, windows = scan_planes(planes, first, (int(grid[3]), int(grid[4])), cascade)
        boxes = grid_boxes(frame, grid, _STEP, starts - first, stride)
        corrections = sum_leaves(
            windows.reshape(-1), np.arange(len(starts)) * windows.shape[1], refiner
        )
        if (count + len(starts)) * _HIT > len(hits):
            full, hits = hits, np.empty(2 * (count + len(starts)) * _HIT)
            for i in range(count * _HIT):
                hits[i] = full[i]
        for i in range(len(starts)):
            hit = hits[count * _HIT :]
            hit[4] = scores[i]
            for side in range(4):
                hit[side], hit[5 + side] = boxes[i, side], corrections[i, side]
            count += 1
    return hits[: count * _HIT].reshape(count, _HIT)


@kernel
def _fill_windows(levels: Levels, frame: Frame, boxes: np.ndarray, windows: np.ndarray) -> None:
    for i in range(len(boxes)):
        planes = basic_channels(*render_box(levels, frame, boxes[i], variable(MARGIN)))
        first = _EDGE_ROWS * planes.shape[2] + _EDGE_COLUMNS
        copy_window(planes, first, windows.shape[1:], windows[i].reshape(-1))
