"""The grids of windows that cover an image at every scale.

A grid is a row of floats: its first window's centre (x, y), the zoom in image pixels to a
window pixel, and its rows and columns.
"""

import math
from collections.abc import Iterator

import numpy as np

from ..jit import kernel
from .pyramid import Levels, Pyramid, render
from .window import Frame, Window

# How much of a box may lie beyond the image's edge, as a share of its height and its width.
OVERHANG = (0.12, 0.25)

Step = tuple[int, int]  # window pixels down and across between windows


def covering_grids(
    pyramid: Pyramid,
    window: Window,
    heights: tuple[float, float],
    per_octave: int,
    step: Step,
    tile: tuple[int, int],
) -> np.ndarray:
    """Grids with boxes from the least to the greatest of `heights`, the largest grids first.

    Each has at most `tile` rows and columns, which bounds memory.
    """
    grids, aspect, ratio = [], window.aspect, 2 ** (1 / per_octave)
    height = heights[0] * ratio**0.25  # box refinement reaches the sizes between levels
    while height <= heights[1] * ratio**0.5:
        zoom = height / window.box_height
        free_y = pyramid.height - height * (1 - 2 * OVERHANG[0])
        free_x = pyramid.width - height * aspect * (1 - 2 * OVERHANG[1])
        if free_x < 0 or free_y < 0:
            break
        dy, dx = step[0] * zoom, step[1] * zoom
        rows, columns = int(free_y / dy) + 1, int(free_x / dx) + 1
        y, x = (pyramid.height - (rows - 1) * dy) / 2, (pyramid.width - (columns - 1) * dx) / 2
        for row, tile_rows in _spans(rows, tile[0]):
            for column, tile_columns in _spans(columns, tile[1]):
                grids.append((x + column * dx, y + row * dy, zoom, tile_rows, tile_columns))
        height *= ratio
    return np.array(grids, float).reshape(-1, 5)


def _spans(count: int, most: int) -> Iterator[tuple[int, int]]:
    """Starts and lengths of the fewest near-equal spans of at most `most`."""
    length = math.ceil(count / math.ceil(count / most))
    return ((start, min(length, count - start)) for start in range(0, count, length))


@kernel
def render_grid(
    levels: Levels, frame: Frame, grid: np.ndarray, step: Step, margin: int
) -> tuple[np.ndarray, np.ndarray]:
    """The grey pixels and LUV cells under a grid and a margin."""
    x, y, zoom = grid[0], grid[1], grid[2]
    width = frame.width + (int(grid[4]) - 1) * step[1] + 2 * margin
    height = frame.height + (int(grid[3]) - 1) * step[0] + 2 * margin
    corner = x - (frame.width / 2 + margin) * zoom, y - (frame.height / 2 + margin) * zoom
    return render(levels, corner, zoom, (width, height))


@kernel
def render_box(
    levels: Levels, frame: Frame, box: np.ndarray, margin: int
) -> tuple[np.ndarray, np.ndarray]:
    """The same for the one window that frames a box."""
    grid = np.ones(5)
    grid[0], grid[1], grid[2] = box[0], box[1], box[3] / frame.box_height
    return render_grid(levels, frame, grid, (0, 0), margin)


@kernel
def grid_boxes(
    frame: Frame, grid: np.ndarray, step: Step, places: np.ndarray, stride: int
) -> np.ndarray:
    """The object boxes of a grid's windows, whose places are row * stride + column."""
    boxes, zoom = np.empty((len(places), 4)), grid[2]
    for i in range(len(places)):
        row, column = divmod(places[i], stride)
        boxes[i, 0], boxes[i, 1] = grid[0] + column * step[1] * zoom, grid[1] + row * step[0] * zoom
        boxes[i, 2], boxes[i, 3] = frame.box_width * zoom, frame.box_height * zoom
    return boxes
