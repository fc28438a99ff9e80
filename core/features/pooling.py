"""Sums over patches and spatial pooling, shared by sp-Cov and sp-LBP.

Patches start every `stride` pixels. A plane holds one value for each such position, row after
row in a flat array; values wrap around at the ends of rows, where no valid patch starts.
"""

from typing import NamedTuple

import numpy as np

from ..jit import helper, index

CELL = 4


class Layout(NamedTuple):
    """How an image's positions map to its output cells."""

    stride: int  # pixels between patches
    columns: int  # positions in a row
    margin: int  # pixels around the image that get no cell
    pool: int  # side of the pooling region, in pixels
    average: bool  # instead of the maximum


@helper
def split_phases(pixels: np.ndarray, layout: Layout, phases: np.ndarray) -> None:
    """Rearrange a flat image as `phases` (pixel within its position, position)."""
    stride, columns = layout.stride, layout.columns
    for y in range(len(pixels) // (stride * columns)):
        source = pixels[y * stride * columns :]
        first = phases[y % stride * stride, y // stride * columns :]
        if stride == 1:
            for x in range(columns):
                first[x] = source[x]
        else:
            second = phases[y % stride * stride + 1, y // stride * columns :]
            for x in range(columns):
                first[x], second[x] = source[2 * x], source[2 * x + 1]


@helper
def grow_patches(
    sums: np.ndarray, size: int, target: int, layout: Layout, spare: np.ndarray
) -> None:
    """Turn sums over patches of `size` pixels into sums over `target`, by doubling."""
    while size < target:
        shift = size // layout.stride
        below, right = sums[shift * layout.columns :], spare[shift:]
        for i in range(len(below)):
            spare[i] = sums[i] + below[i]
        for i in range(len(below) - shift):
            sums[i] = spare[i] + right[i]
        size *= 2


@helper
def pool_cells(
    plane: np.ndarray, patch: int, region: int, layout: Layout, cells: np.ndarray, spare: np.ndarray
) -> None:
    """For each of `cells` (rows, columns), pool the patches that start in a `region` around it.

    `plane` holds byte values as uint16, so that sums fit. `spare` is two more such planes.
    """
    stride, columns = layout.stride, layout.columns
    count, step = region // stride, CELL // stride
    reach = patch + region - stride
    first = (layout.margin + (CELL - reach) // 2 + stride - 1) // stride
    length = ((cells.shape[0] - 1) * columns + cells.shape[1] - 1) * step + 1
    pooled = plane[first * columns + first :]
    if count > 1:
        _pool_along(pooled, columns, count, layout.average, spare[0, : length + count - 1])
        pooled = spare[1, :length]
        _pool_along(spare[0], 1, count, layout.average, pooled)
        if layout.average:
            for i in range(length):
                pooled[i] = (pooled[i] + count * count // 2) // (count * count)
    for y in range(cells.shape[0]):
        row = y * columns * step
        for x in range(cells.shape[1]):
            cells[y, x] = pooled[index(row + x * step)]


@helper
def _pool_along(values: np.ndarray, gap: int, count: int, add: bool, pooled: np.ndarray) -> None:
    """The sum or maximum of `count` values that lie `gap` apart."""
    so_far = values
    for k in range(1, count):
        further = values[k * gap :]
        if add:
            for i in range(len(pooled)):
                pooled[i] = so_far[i] + further[i]
        else:
            for i in range(len(pooled)):
                pooled[i] = max(so_far[i], further[i])
        so_far = pooled
