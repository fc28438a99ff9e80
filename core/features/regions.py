"""Regions of a patch, and the COV and EMI tensors of each (Tosato et al., 2011).

Regions are integer rows (left, top, right, bottom). Maps have shape (n, d, height, width).
"""

import numpy as np

from ..errors import OptionError
from ..jit import helper, index, kernel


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
    means = [maps[..., t:b, x:r].mean(axis=(2, 3)) for x, t, r, b in _checked(maps, regions)]
    return np.stack(means, axis=1)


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


def emi(maps: np.ndarray, regions: np.ndarray | None = None, *, bins: int = 8) -> np.ndarray:
    """EMI tensors (n, regions, d, d): entropies on the diagonal, mutual information elsewhere.

    Values are in nats. The bins divide -1 to 1 evenly, and the outer ones take what lies beyond.
    """
    regions = _checked(maps, regions)
    if not 2 <= bins <= 16:
        raise OptionError(f"bins: expected 2 to 16, not {bins}")
    # The regions' edges cut the image into cells, so that nested regions share their counting.
    xs, ys = (
        np.unique(np.r_[0, regions[:, ::2].ravel()]),
        np.unique(np.r_[0, regions[:, 1::2].ravel()]),
    )
    left, top, right, bottom = regions.T[..., None, None]
    inside = (
        (xs[:-1] >= left) & (xs[1:] <= right) & (ys[:-1, None] >= top) & (ys[1:, None] <= bottom)
    )
    column, row = (np.repeat(np.arange(len(edges) - 1), np.diff(edges)) for edges in (xs, ys))
    cells = (row[:, None] * (len(xs) - 1) + column).astype(np.uint32).ravel()
    scaled = (maps[..., : ys[-1], : xs[-1]] + 1) * (bins / 2)
    codes = np.fmin(np.fmax(scaled, 0), bins - 1).astype(np.uint8, order="C")  # NaN too is a bin
    counts = np.arange(len(cells) + 1)
    n_log_n = (counts * np.log(counts.clip(1))).astype(np.float32)
    members = np.ascontiguousarray(np.argwhere(inside.reshape(len(regions), -1)))
    areas = (regions[:, 2:] - regions[:, :2]).prod(axis=1)
    return _emi(codes.reshape(*maps.shape[:2], -1), bins, cells, members, areas, n_log_n)


def _checked(maps: np.ndarray, regions: np.ndarray | None) -> np.ndarray:
    if maps.ndim != 4:
        raise OptionError(f"expected maps of shape (n, d, height, width), not {maps.shape}")
    size = maps.shape[3], maps.shape[2]
    regions = np.array([(0, 0, *size)] if regions is None else regions, int).reshape(-1, 4)
    start, end = regions[:, :2], regions[:, 2:]
    if not (len(regions) and (start >= 0).all() and (start < end).all() and (end <= size).all()):
        raise OptionError(f"each region must hold pixels of the {size[0]}x{size[1]} image")
    return regions


@kernel
def _emi(
    codes: np.ndarray,
    bins: int,
    cells: np.ndarray,
    members: np.ndarray,
    areas: np.ndarray,
    n_log_n: np.ndarray,
) -> np.ndarray:
    """I(a, b) = H(a) + H(b) - H(a, b), where H(a) = H(a, a)."""
    count, depth, pixels = codes.shape
    tensors = np.empty((count, len(areas), depth, depth), np.float32)
    of_cells = np.empty((np.int64(cells[-1]) + 1) * bins * bins, np.uint32)
    of_regions = np.empty((len(areas), bins * bins), np.uint32)
    rows, joint = np.empty(pixels, np.uint32), np.empty(len(areas), np.float32)
    for n in range(count):
        tensor = tensors[n]
        for a in range(depth):
            for i in range(pixels):
                rows[i] = (cells[i] * bins + codes[n, a, i]) * bins
            for b in range(a, -1, -1):
                _joint_histograms(rows, codes[n, b], members, of_cells, of_regions)
                _entropies(of_regions, areas, n_log_n, joint)
                for r in range(len(areas)):
                    shared = joint[r] if a == b else tensor[r, a, a] + tensor[r, b, b] - joint[r]
                    tensor[r, a, b] = tensor[r, b, a] = shared
    return tensors


@helper
def _joint_histograms(
    rows: np.ndarray,
    codes: np.ndarray,
    members: np.ndarray,
    of_cells: np.ndarray,
    of_regions: np.ndarray,
) -> None:
    """`members` lists pairs of a region and a cell in it."""
    size = of_regions.shape[1]
    for i in range(len(of_cells)):
        of_cells[i] = 0
    # Neighbouring pixels mostly share a bin, and each increment would wait for the one before.
    quarter = len(rows) // 4
    for i in range(quarter):
        for k in range(4):
            at = index(i + k * quarter)
            of_cells[index(rows[at] + codes[at])] += 1
    for i in range(4 * quarter, len(rows)):
        of_cells[index(rows[i] + codes[i])] += 1
    for r in range(len(of_regions)):
        for i in range(size):
            of_regions[r, i] = 0
    for m in range(len(members)):
        region, cell = of_regions[members[m, 0]], of_cells[members[m, 1] * size :]
        for i in range(size):
            region[i] += cell[i]


@helper
def _entropies(
    histograms: np.ndarray, areas: np.ndarray, n_log_n: np.ndarray, entropies: np.ndarray
) -> None:
    """-sum p log p = (N log N - sum n log n) / N."""
    for r in range(len(areas)):
        entropies[r] = n_log_n[areas[r]]
    for i in range(histograms.shape[1]):
        for r in range(len(areas)):
            entropies[r] -= n_log_n[histograms[r, i]]
    for r in range(len(areas)):
        entropies[r] /= np.float32(areas[r])
