"""Which windows to score: a grid anchored to the image at each scale, cut to a mask and tiled.

At a `zoom`, in image pixels to a window pixel, the window in row r and column c of a grid has its
top left corner at (c * step across, r * step down) * zoom. So neither the mask nor the tiling moves
a window, and every view reads the same channels.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..features.window import Window

Step = tuple[int, int]  # window pixels across and down between windows
Overhang = tuple[float, float]  # the shares of a box's width and height that may leave the image


class Mask(NamedTuple):
    """Rectangles in which the centres of windows lie, each with the sizes to look for there."""

    corners: np.ndarray  # (n, 4): left, top, right, bottom
    heights: np.ndarray  # (n, views, 2): the least and greatest height of each view's box

    @classmethod
    def everywhere(cls, heights: np.ndarray | Sequence[tuple[float, float]]) -> Mask:
        return cls(np.array([[-np.inf, -np.inf, np.inf, np.inf]]), np.array([heights], float))


class Scales(NamedTuple):
    finest: float  # the least zoom that is looked for
    per_octave: int


class Tiles(NamedTuple):
    """For each tile and view, the first and one past the last (column, row) of its windows."""

    zooms: np.ndarray  # (tiles,)
    starts: np.ndarray  # (tiles, views, 2)
    ends: np.ndarray

    def take(self, which: np.ndarray | slice) -> Tiles:
        return Tiles(*(column[which] for column in self))


def cover(
    size: tuple[int, int],
    windows: Sequence[tuple[Window, Overhang]],
    mask: Mask,
    scales: Scales,
    step: Step,
    largest: tuple[int, int],
) -> Tiles:
    """Tiles of at most `largest` columns and rows, which bounds memory, the finest first."""
    table = np.array([(*window.geometry, *overhang) for window, overhang in windows])
    sides, boxes, overhangs = table[:, :2], table[:, 2:4], table[:, 4:]
    inset = boxes * (0.5 - overhangs)
    coarsest = (np.array(size) / (2 * inset)).min(axis=1).max()
    ratio = 2 ** (1 / scales.per_octave)
    count = max(math.ceil(math.log(coarsest / scales.finest, ratio)), 0)
    # Box refinement reaches the sizes between levels.
    zooms = scales.finest * ratio ** (np.arange(count) + 0.25)

    # Axes: level, rectangle, view, and x or y. Units: window pixels.
    zoom = zooms[:, None, None, None]
    low = np.maximum(mask.corners[:, None, :2] / zoom, inset)
    high = np.minimum(mask.corners[:, None, 2:] / zoom, size / zoom - inset)
    height = zoom[..., 0] * boxes[:, 1]
    wanted = (height * ratio**0.25 >= mask.heights[..., 0]) & (low <= high).all(axis=3)
    wanted &= height <= mask.heights[..., 1] * ratio**0.5
    level, rectangle = np.nonzero(wanted.any(axis=2))
    wanted = wanted[level, rectangle, :, None]
    starts, lasts = (
        np.rint((centres[level, rectangle] - sides / 2) / step).astype(np.int64)
        for centres in (low, high)
    )
    tiles = Tiles(zooms[level], starts, np.where(wanted, lasts + 1, starts))
    if not (tiles.ends - starts > largest).any():
        return tiles
    pieces = [piece for tile in zip(*tiles, strict=True) for piece in _pieces(*tile, largest)]
    return Tiles(*map(np.array, zip(*pieces, strict=True)))


def window_boxes(window: Window, step: Step, zooms: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The boxes of the windows at `places` (column, row) in grids of these `zooms`."""
    boxes = np.empty((len(places), 4))
    boxes[:, :2] = places * step + (window.width / 2, window.height / 2)
    boxes[:, 2:] = window.box_width, window.box_height
    return boxes * zooms[:, None]


def _pieces(
    zoom: float, starts: np.ndarray, ends: np.ndarray, largest: tuple[int, int]
) -> Iterator[tuple[float, np.ndarray, np.ndarray]]:
    """The fewest near-equal pieces."""
    first, end = starts.min(axis=0), ends.max(axis=0)
    counts = -((first - end) // largest).clip(max=-1)
    size = -((first - end) // counts)
    for row, column in itertools.product(range(counts[1]), range(counts[0])):
        corner = first + size * (column, row)
        yield zoom, starts.clip(corner, corner + size), ends.clip(corner, corner + size)
