"""The filter banks that the tensor paper names. docs/methods.md defines them.

Each is an array (filters, side, side) of filters with zero mean and absolute sum one.
"""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

_CACHED_FLOATS = 2**17  # the shifted copies of a band of rows stay in the cache


def apply_bank(planes: np.ndarray, bank: np.ndarray) -> np.ndarray:
    """Correlate planes (n, h, w) with every filter, edges mirrored: (n, filters, h, w)."""
    count, height, width = planes.shape
    reach = bank.shape[1] // 2
    padded = np.pad(planes, ((0, 0), (reach, reach), (reach, reach)), mode="symmetric")
    shifted = sliding_window_view(padded, (height, width), axis=(1, 2))
    responses = np.empty((count, len(bank), height * width), np.float32)
    taps = bank.reshape(len(bank), -1)
    rows = max(_CACHED_FLOATS // (taps.shape[1] * width), 1)
    for views, response in zip(shifted, responses, strict=True):
        for top in range(0, height, rows):
            band = views[:, :, top : top + rows].reshape(taps.shape[1], -1)
            np.matmul(taps, band, out=response[:, top * width : (top + rows) * width])
    return responses.reshape(count, len(bank), height, width)


@cache
def doog_bank(sigma: float = 1.0) -> np.ndarray:
    """Differences of offset Gaussians: four edges, then four bars, 45 degrees apart."""
    edges, bars = [], []
    for angle in np.arange(4) * np.pi / 4:
        across, along = _turned_grid(round(3.5 * sigma), angle)
        before, middle, after = (_gaussian(across - k * sigma, along, sigma) for k in (-1, 0, 1))
        edges.append(after - before)
        bars.append(before - 2 * middle + after)
    return _normalised(edges + bars)


@cache
def belongie_bank() -> np.ndarray:
    """Odd and even filters at three scales and six angles, then four centre-surround ones."""
    filters = []
    for sigma in 2 ** (np.arange(3) / 2):
        for angle in np.arange(6) * np.pi / 6:
            across, along = _turned_grid(7, angle)
            envelope = _gaussian(across, along / 2, sigma)
            filters += [across * envelope, (across**2 - sigma**2) * envelope]
    for sigma in 2 ** (np.arange(-1, 3) / 2):
        x, y = _turned_grid(7, 0)
        filters.append(_gaussian(x, y, sigma) - _gaussian(x, y, 1.6 * sigma))
    return _normalised(filters)


@cache
def haar_bank() -> np.ndarray:
    """Edges across and down, bars across and down, and a chequer, at two sizes."""
    filters = []
    for edge, bar, flat in (
        ((0, -1, 0, 1, 0), (0, -1, 2, -1, 0), (0, 0, 1, 0, 0)),
        ((-1, -1, 0, 1, 1), (-3, 2, 2, 2, -3), (1, 1, 1, 1, 1)),
    ):
        pairs = (flat, edge), (edge, flat), (flat, bar), (bar, flat), (edge, edge)
        filters += [np.outer(down, across) for down, across in pairs]
    return _normalised(filters)


@cache
def derivative_bank() -> np.ndarray:
    """Dx, Dy, Dxx and Dyy."""
    return np.ascontiguousarray(haar_bank()[:4, 1:-1, 1:-1])


def _turned_grid(reach: int, angle: float) -> tuple[np.ndarray, np.ndarray]:
    y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    return x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)


def _gaussian(x: np.ndarray, y: np.ndarray, sigma: float) -> np.ndarray:
    bell = np.exp(-(x**2 + y**2) / (2 * sigma**2))
    return bell / bell.sum()


def _normalised(filters: list[np.ndarray]) -> np.ndarray:
    bank = np.array(filters, float)
    bank -= bank.mean(axis=(1, 2), keepdims=True)
    return (bank / np.abs(bank).sum(axis=(1, 2), keepdims=True)).astype(np.float32)
