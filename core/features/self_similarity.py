"""The parts of SST beyond the distance of two covariances: their scale, and which pairs count."""

from functools import lru_cache

import numpy as np

from ..jit import kernel

_LEAST_VARIANCE = 1e-3  # so that the noise of a flat image is not magnified
_LEAST_SHARE = 0.01  # of the image's greatest variance: the same for a flat patch


def normalised(covariances: np.ndarray) -> np.ndarray:
    """Eq. 3.2: an image's covariances (..., m, d, d), by each map's greatest variance in them.

    Contrast then counts for little, and a prior's map counts as much as a filter's.
    """
    greatest = np.diagonal(covariances, axis1=-2, axis2=-1).max(axis=-2, keepdims=True)
    return _divided(covariances, greatest + _LEAST_VARIANCE)


def correlations(covariances: np.ndarray) -> np.ndarray:
    """`normalised` covariances, each by its own variances. Those of a flat patch stay small."""
    return _divided(covariances, np.diagonal(covariances, axis1=-2, axis2=-1) + _LEAST_SHARE)


def _divided(covariances: np.ndarray, variances: np.ndarray) -> np.ndarray:
    scales = variances**-0.5
    return covariances * scales[..., :, None] * scales[..., None, :]


@lru_cache(maxsize=64)
def patch_pairs(columns: int, rows: int, reach: int | None) -> np.ndarray:
    """The pairs (n, 2) of a grid's patches that lie at most `reach` apart, across and down."""
    pairs = np.column_stack(np.triu_indices(columns * rows, 1))
    apart = np.ptp(np.divmod(pairs, columns), axis=2).max(axis=0)
    return pairs[apart <= (reach or max(columns, rows))]


@kernel
def pair_distances(points: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Euclidean distances (n, groups, pairs) among points (n, patches, numbers, groups)."""
    count, _, numbers, groups = points.shape
    squares = np.empty(groups, np.float32)
    distances = np.empty((count, groups, len(pairs)), np.float32)
    for n in range(count):
        for pair in range(len(pairs)):
            first, second = points[n, pairs[pair, 0]], points[n, pairs[pair, 1]]
            squares[:] = 0
            for k in range(numbers):
                for group in range(groups):
                    gap = first[k, group] - second[k, group]
                    squares[group] += gap * gap
            for group in range(groups):
                distances[n, group, pair] = np.sqrt(squares[group])
    return distances
