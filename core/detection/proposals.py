"""The cheap stage: each view's soft cascade, over basic channels that all views share."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from ..boxes import Scored
from ..features.channels import CELL_HEIGHT, CELL_WIDTH, CHANNELS, MARGIN, basic_channels
from ..features.pyramid import Levels, Pyramid, render
from ..features.window import Window
from ..jit import copy_bytes, kernel
from ..records import Record, require
from ..scoring.cascade import SPARE_BYTES, Grids, SoftCascade, scan_grids
from ..scoring.trees import Trees
from ..threads import thread_map
from . import refinement
from .suppression import merge
from .tiles import Mask, Scales, Tiles, cover, window_boxes

STEP = (CELL_WIDTH, CELL_HEIGHT)
_LARGEST_TILE = (512, 144)
_CELLS_A_JOB = 100_000  # whose channels stay in the cache for every view
_EDGE = (MARGIN // CELL_WIDTH, MARGIN // CELL_HEIGHT)

Share = Annotated[float, Field(ge=0, le=0.45)]


class Proposer(Record):
    """Finds the few boxes that are worth a closer look."""

    window: Window
    overhang: tuple[Share, Share] = (0.25, 0.12)  # of a box's width and height, past the image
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

    def merged(self, survivors: Scored) -> Scored:
        """Candidates, best first, from the windows that `scan` left."""
        if not len(survivors.scores):
            return survivors
        sizes = (survivors.boxes[:, 3] / (2 * self.window.box_height)).clip(0.5, 4)
        found = Scored(survivors.boxes, survivors.scores + self.size_prior * np.log(sizes))
        return merge(found, self.merge_iou, self.merge_softness)


class _Planes(NamedTuple):
    """The channels under some tiles."""

    data: np.ndarray
    starts: np.ndarray  # of each tile's in `data`
    corners: np.ndarray  # the (column, row) of its first cell
    sizes: np.ndarray  # its columns and rows


class _Hits(NamedTuple):
    zooms: np.ndarray
    places: np.ndarray
    scores: np.ndarray
    corrections: np.ndarray


def scan(
    pyramid: Pyramid,
    proposers: Sequence[Proposer],
    mask: Mask,
    scales: Scales,
    threads: int | None = 1,
) -> list[Scored]:
    """For each proposer, every window under the mask that survives its cascade, refined."""
    windows = [(proposer.window, proposer.overhang) for proposer in proposers]
    tiles = cover((pyramid.width, pyramid.height), windows, mask, scales, STEP, _LARGEST_TILE)
    if not len(tiles.zooms):
        return [Scored()] * len(proposers)
    cells = np.array([proposer.window.basic_cells[:0:-1] for proposer in proposers])

    windows_in = (tiles.ends - tiles.starts).prod(axis=2)
    used = np.flatnonzero(windows_in.any(axis=0)).tolist()  # a camera often asks for one view

    def run(job: slice) -> list[_Hits]:
        some = tiles.take(job)
        planes = _channels(pyramid.levels, some, cells)
        return [_hits(planes, some, view, proposers[view]) for view in used]

    work = windows_in.max(axis=1).cumsum()
    cuts = [0, *np.flatnonzero(np.diff(work // _CELLS_A_JOB)) + 1, len(work)]
    parts = thread_map(run, [slice(*ends) for ends in pairwise(cuts)], threads)
    found = [Scored()] * len(proposers)
    for view, hits in zip(used, zip(*parts, strict=True), strict=True):
        found[view] = _refined(proposers[view].window, hits, distinct=len(mask.corners) == 1)
    return found


def _hits(planes: _Planes, tiles: Tiles, view: int, proposer: Proposer) -> _Hits:
    grids = _grids(planes, tiles, view)
    found = scan_grids(planes.data, grids, proposer.cascade.arrays, proposer.refiner.arrays)
    places = tiles.starts[found.grids, view]
    places[:, 0] += found.columns
    places[:, 1] += found.rows
    return _Hits(tiles.zooms[found.grids], places, found.scores, found.outputs)


def _refined(window: Window, parts: Sequence[_Hits], distinct: bool) -> Scored:
    hits = parts[0] if len(parts) == 1 else _Hits(*map(np.concatenate, zip(*parts, strict=True)))
    if not len(hits.scores):
        return Scored()
    boxes = window_boxes(window, STEP, hits.zooms, hits.places)
    found = Scored(refinement.corrected(boxes, hits.corrections), hits.scores)
    # Where a mask's rectangles overlap, a window would agree with itself.
    return (
        found
        if distinct
        else found.take(np.unique(boxes @ (1, 1e5, 0, 1e10), return_index=True)[1])
    )


@kernel
def _channels(levels: Levels, tiles: Tiles, cells: np.ndarray) -> _Planes:
    """`cells` has the columns and rows of each view's window."""
    count = len(tiles.zooms)
    corners, sizes = np.zeros((count, 2), np.int64), np.zeros((count, 2), np.int64)
    starts = np.zeros(count + 1, np.int64)
    for t in range(count):
        for axis in range(2):
            low, high = 1 << 40, -(1 << 40)
            for view in range(len(cells)):
                first, end = tiles.starts[t, view], tiles.ends[t, view]
                if first[0] < end[0] and first[1] < end[1]:
                    low, high = min(low, first[axis]), max(high, end[axis] - 1 + cells[view, axis])
            if low < high:
                corners[t, axis], sizes[t, axis] = low - _EDGE[axis], high - low + 2 * _EDGE[axis]
        starts[t + 1] = starts[t] + CHANNELS * sizes[t, 0] * sizes[t, 1]
    data = np.empty(starts[count] + SPARE_BYTES, np.uint8)
    for t in range(count):
        if sizes[t, 0]:
            zoom = tiles.zooms[t]
            corner = corners[t, 0] * CELL_WIDTH * zoom, corners[t, 1] * CELL_HEIGHT * zoom
            size = sizes[t, 0] * CELL_WIDTH, sizes[t, 1] * CELL_HEIGHT
            channels = basic_channels(*render(levels, corner, (zoom, zoom), size))
            copy_bytes(channels.reshape(-1), data[starts[t] :])
    return _Planes(data, starts, corners, sizes)


@kernel
def _grids(planes: _Planes, tiles: Tiles, view: int) -> Grids:
    table = np.empty((5, len(tiles.zooms)), np.int64)
    grids = Grids(table[0], table[1], table[2], table[3], table[4])
    for t in range(len(tiles.zooms)):
        first, end, corner = tiles.starts[t, view], tiles.ends[t, view], planes.corners[t]
        grids.columns[t], grids.rows[t] = end[0] - first[0], end[1] - first[1]
        grids.plane_columns[t], grids.plane_rows[t] = planes.sizes[t, 0], planes.sizes[t, 1]
        offset = (first[1] - corner[1]) * planes.sizes[t, 0] + first[0] - corner[0]
        grids.starts[t] = planes.starts[t] + offset
    return grids
