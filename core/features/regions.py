"""Regions of a patch, and the COV and EMI tensors of each (Tosato et al., 2011).

Regions are integer rows (left, top, right, bottom). Maps have shape (n, d, height, width).
"""

from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..errors import OptionError
from .information import WORD, emi_tensors


def spatial_pyramid(
    size: tuple[int, int], levels: tuple[int, ...] = (1, 2, 3), grid: tuple[int, int] = (1, 1)
) -> np.ndarray:
    """The regions of an image of `size` (width, height), level by level in reading order.

    Level 1 has `grid` (columns, rows), and each further level halves its regions both ways.
    """
    regions = []
    for level in levels:
        xs, ys = (
            np.linspace(0, side, (parts << level - 1) + 1).round().astype(int)
            for side, parts in zip(size, grid, strict=True)
        )
        regions += [
            (xs[x], ys[y], xs[x + 1], ys[y + 1])
            for y in range(len(ys) - 1)
            for x in range(len(xs) - 1)
        ]
    return np.array(regions)


def region_mean(maps: np.ndarray, regions: np.ndarray | None = None) -> np.ndarray:
    """Each map's mean, shape (n, regions, d)."""
    regions = _checked(maps, regions)
    (across, columns), (down, rows) = (
        _averaging(regions[:, axis], regions[:, axis + 2], maps.shape[3 - axis]) for axis in (0, 1)
    )
    return (down @ maps @ across.T)[:, :, rows, columns].swapaxes(1, 2)


def _averaging(starts: np.ndarray, ends: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
    """A matrix with a row that averages each different span, and each span's row."""
    _, first, rows = np.unique(starts * (side + 1) + ends, return_index=True, return_inverse=True)
    inside = (np.arange(side) >= starts[first, None]) & (np.arange(side) < ends[first, None])
    return (inside / inside.sum(axis=1, keepdims=True)).astype(np.float32), rows


def region_covariance(maps: np.ndarray, regions: np.ndarray | None = None) -> np.ndarray:
    """COV tensors (n, regions, d, d). The default region is the whole image."""
    regions = _checked(maps, regions)
    count, depth = maps.shape[:2]
    tensors = np.empty((count, len(regions), depth, depth), np.result_type(maps, np.float32))
    for k, (left, top, right, bottom) in enumerate(regions.tolist()):
        values = maps[..., top:bottom, left:right].reshape(count, depth, -1)
        values = values - values.mean(axis=2, keepdims=True)
        tensors[:, k] = values @ values.mT / max(values.shape[2] - 1, 1)
    return tensors


def pooled_covariance(maps: np.ndarray, regions: np.ndarray) -> np.ndarray:
    """As `region_covariance`, but quicker for regions that share edges: a pixel is read once."""
    regions = _checked(maps, regions)
    cells, members = _cells(regions)
    count, depth = maps.shape[:2]
    sizes, areas = cells[:, 2:] - cells[:, :2], _areas(regions)[:, None, None]
    sums = np.empty((count, len(cells), depth))
    products = np.empty((count, len(cells), depth, depth))
    for width, height in np.unique(sizes, axis=0).tolist():
        alike = (sizes == (width, height)).all(axis=1)
        windows = sliding_window_view(maps, (height, width), axis=(2, 3))
        values = np.moveaxis(windows, 1, 3)[:, cells[alike, 1], cells[alike, 0]]
        values = values.reshape(count, -1, depth, height * width)
        means = values.mean(axis=3, keepdims=True)
        values -= means  # single precision is enough only for centred values
        sums[:, alike] = means[..., 0].astype(float) * (height * width)
        products[:, alike] = values @ values.mT + sums[:, alike, :, None] * means.mT
    pooling = members.T.astype(float)
    sums = (pooling @ sums)[..., None]
    products = (pooling @ products.reshape(count, len(cells), -1)).reshape(count, -1, depth, depth)
    return ((products - sums * sums.mT / areas) / np.maximum(areas - 1, 1)).astype(np.float32)


def emi(maps: np.ndarray, regions: np.ndarray | None = None, *, bins: int = 8) -> np.ndarray:
    """EMI tensors (n, regions, d, d): entropies on the diagonal, mutual information elsewhere.

    Values are in nats. The bins divide -1 to 1 evenly, and the outer ones take what lies beyond.
    """
    regions = _checked(maps, regions)
    if not 2 <= bins <= 16:
        raise OptionError(f"bins: expected 2 to 16, not {bins}")
    cells, members = _cells(regions)
    first_words = np.r_[0, np.cumsum(-(-_areas(cells) // WORD))]
    areas = _areas(regions)
    maps = np.ascontiguousarray(maps, np.float32)
    return emi_tensors(maps, bins, cells, first_words, members, areas, _n_log_n(int(areas.max())))


def _cells(regions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The boxes that the regions' edges cut out, and whether each (row) lies in each region."""
    xs, ys = np.unique(regions[:, ::2]), np.unique(regions[:, 1::2])
    corners = *np.meshgrid(xs[:-1], ys[:-1]), *np.meshgrid(xs[1:], ys[1:])
    cells = np.stack(corners, axis=2).reshape(-1, 4)
    inside = (cells[:, None, :2] >= regions[:, :2]) & (cells[:, None, 2:] <= regions[:, 2:])
    return cells, inside[..., 0] & inside[..., 1]


def _areas(regions: np.ndarray) -> np.ndarray:
    return (regions[:, 2:] - regions[:, :2]).prod(axis=1)


@lru_cache(maxsize=4)
def _n_log_n(most: int) -> np.ndarray:
    counts = np.arange(most + 1)
    return counts * np.log(counts.clip(1))


def _checked(maps: np.ndarray, regions: np.ndarray | None) -> np.ndarray:
    if maps.ndim != 4:
        raise OptionError(f"expected maps of shape (n, d, height, width), not {maps.shape}")
    size = maps.shape[3], maps.shape[2]
    regions = np.array([(0, 0, *size)] if regions is None else regions, int).reshape(-1, 4)
    start, end = regions[:, :2], regions[:, 2:]
    if not (len(regions) and (start >= 0).all() and (start < end).all() and (end <= size).all()):
        raise OptionError(f"each region must hold pixels of the {size[0]}x{size[1]} image")
    return regions
