"""The covariances and tangent vectors of many small patches at once.

Arrays have the patches last, so that each step runs on a whole vector of them. For matrices this
small, that is five times quicker than LAPACK.
"""

import numpy as np

from ..jit import helper, index, inlined, kernel

_LANES = 64  # matrices worked on together, which stay in the first cache
_MOST_SWEEPS = 12
_ORTHOGONAL = np.float32(1e-4)  # a squared cosine, which one more sweep squares again
_TINY = np.float32(1e-12)


@kernel
def apply_inside(planes: np.ndarray, bank: np.ndarray) -> np.ndarray:
    """`filters.apply_bank`, quicker for small filters, but wrong within their reach of an edge."""
    count, height, width = planes.shape
    side = bank.shape[1]
    skipped = side // 2 * (width + 1)
    responses = np.zeros((count, len(bank), height * width), np.float32)
    for n in range(count):
        pixels = planes[n].reshape(-1)
        for f in range(len(bank)):
            response = responses[n, f, skipped : height * width - skipped]
            for tap in range(side * side):
                y, x = divmod(tap, side)
                weight, shifted = bank[f, y, x], pixels[y * width + x :]
                if weight:
                    for i in range(len(response)):
                        response[i] += weight * shifted[i]
    return responses.reshape(count, len(bank), height, width)


@kernel
def patch_moments(maps: np.ndarray, corners: np.ndarray, size: int) -> tuple[np.ndarray, ...]:
    """Means (n, d, patches) and covariances (n, d, d, patches) of squares in maps (n, d, h, w)."""
    count, depth, _, width = maps.shape
    patches, area = len(corners), size * size
    lanes = -(-patches // 32) * 32  # whole vectors, so that no loop has a slow remainder
    means = np.zeros((count, depth, lanes), np.float32)
    covariances = np.empty((count, depth, depth, patches), np.float32)
    values, total = np.zeros((depth, area, lanes), np.float32), np.empty(lanes, np.float32)
    starts = (corners[:, 1] * width + corners[:, 0]).astype(np.uint32)
    for n in range(count):
        for a in range(depth):
            _centred(maps[n, a].reshape(-1), width, starts, size, values[a], means[n, a])
            for b in range(a + 1):
                _dot(values[a], values[b], total)
                for k in range(patches):
                    covariance = total[k] / np.float32(area - 1)
                    covariances[n, a, b, k] = covariances[n, b, a, k] = covariance
    return means[..., :patches], covariances


@kernel
def tangent_columns(matrices: np.ndarray, whitener: np.ndarray) -> np.ndarray:
    """`spd.tangent_vectors` of matrices (n, d, d, patches), as (d (d + 1) / 2, n patches).

    W C W is factored as the sum of g g' over d vectors g. Once Jacobi rotations have made those
    orthogonal, they are its eigenvectors, and their squared lengths are its eigenvalues.
    """
    count, depth, _, patches = matrices.shape
    total = count * patches
    vectors = np.empty((depth * (depth + 1) // 2, total), np.float32)
    flat, starts = matrices.reshape(-1), np.empty(_LANES, np.uint64)
    lower = np.empty((depth, depth, _LANES), np.float32)
    factors = np.empty((depth, depth, _LANES), np.float32)
    squares, spare = np.empty((depth, _LANES), np.float32), np.empty((3, _LANES), np.float32)
    for first in range(0, total, _LANES):
        for k in range(_LANES):
            n, patch = divmod(min(first + k, total - 1), patches)
            starts[k] = n * depth * depth * patches + patch
        for a in range(depth):
            for b in range(a, depth):
                entry = index((a * depth + b) * patches)
                for k in range(_LANES):
                    lower[a, b, k] = flat[starts[k] + entry]
        _whitened_factors(lower, whitener, factors, spare[0])
        for _ in range(_MOST_SWEEPS):
            if _sweep(factors, squares, spare):
                break
        _logarithm(factors, squares, spare[0], vectors, first)
    return vectors


@helper
def _centred(
    plane: np.ndarray,
    width: int,
    starts: np.ndarray,
    size: int,
    values: np.ndarray,
    mean: np.ndarray,
) -> None:
    for pixel in range(len(values)):
        shifted = plane[pixel // size * width + pixel % size :]
        for k in range(len(starts)):
            values[pixel, k] = shifted[starts[k]]
        for k in range(len(mean)):
            mean[k] += values[pixel, k] / np.float32(len(values))
    for pixel in range(len(values)):
        for k in range(len(mean)):
            values[pixel, k] -= mean[k]


@inlined
def _dot(first: np.ndarray, second: np.ndarray, total: np.ndarray) -> None:
    """Each column's."""
    for k in range(len(total)):
        total[k] = 0
    for i in range(len(first)):
        for k in range(len(total)):
            total[k] += first[i, k] * second[i, k]


@helper
def _whitened_factors(
    lower: np.ndarray, whitener: np.ndarray, factors: np.ndarray, scale: np.ndarray
) -> None:
    """The columns of W L, where L L' is Cholesky's factorisation. L replaces `lower`."""
    depth = len(lower)
    for a in range(depth):
        for k in range(len(scale)):
            scale[k] = np.float32(1) / np.sqrt(max(lower[a, a, k], _TINY))
        for b in range(a, depth):
            for k in range(len(scale)):
                lower[a, b, k] *= scale[k]
        for b in range(a + 1, depth):
            for c in range(b, depth):
                for k in range(len(scale)):
                    lower[b, c, k] -= lower[a, b, k] * lower[a, c, k]
        for row in range(depth):
            for k in range(len(scale)):
                factors[a, row, k] = 0
            for b in range(a, depth):
                weight = whitener[row, b]
                for k in range(len(scale)):
                    factors[a, row, k] += weight * lower[a, b, k]


@helper
def _sweep(factors: np.ndarray, squares: np.ndarray, spare: np.ndarray) -> bool:
    """Turn each pair of factors until orthogonal. Returns whether all nearly were."""
    products, cosines, sines = spare[0], spare[1], spare[2]
    for a in range(len(factors)):
        _dot(factors[a], factors[a], squares[a])
    oblique = np.int32(0)
    for a in range(len(factors)):
        for b in range(a):
            ours, theirs, our_squares, their_squares = (
                factors[a],
                factors[b],
                squares[a],
                squares[b],
            )
            _dot(ours, theirs, products)
            for k in range(len(products)):
                p, u, v = products[k], our_squares[k], their_squares[k]
                oblique = np.int32(oblique | np.int32(p * p > _ORTHOGONAL * u * v))
                half = (v - u) * np.float32(0.5)
                tangent = p / (half + np.copysign(np.sqrt(half * half + p * p) + _TINY, half))
                cosine = np.float32(1) / np.sqrt(np.float32(1) + tangent * tangent)
                cosines[k], sines[k] = cosine, cosine * tangent
                our_squares[k], their_squares[k] = u - tangent * p, v + tangent * p
            for i in range(len(ours)):
                for k in range(len(products)):
                    x, y = ours[i, k], theirs[i, k]
                    ours[i, k] = cosines[k] * x - sines[k] * y
                    theirs[i, k] = sines[k] * x + cosines[k] * y
    return not oblique


@helper
def _logarithm(
    factors: np.ndarray, squares: np.ndarray, total: np.ndarray, vectors: np.ndarray, first: int
) -> None:
    """The sum of g g' log |g|^2 / |g|^2, vectorised into the columns from `first` on."""
    depth, row = len(factors), 0
    for g in range(depth):
        for k in range(len(total)):
            square = max(squares[g, k], _TINY)
            squares[g, k] = np.log(square) / square
    for a in range(depth):
        for b in range(a, depth):
            for k in range(len(total)):
                total[k] = 0
            for g in range(depth):
                for k in range(len(total)):
                    total[k] += squares[g, k] * factors[g, a, k] * factors[g, b, k]
            columns, weight = vectors[row, first:], np.float32(1 if a == b else 2**0.5)
            for k in range(min(len(total), len(columns))):
                columns[k] = weight * total[k]
            row += 1
