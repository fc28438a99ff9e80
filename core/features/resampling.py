"""Bilinear sampling of a region of a byte image, inside kernels.

OpenCV's warp would do, but a call from Python for each scale and each candidate costs as much
as the work itself, holds the GIL, and rounds differently from one version to the next.
"""

import numpy as np

from ..jit import helper, index, kernel

LANES = 4  # rows that share one 64-bit integer as 16-bit numbers
_HALVES = np.uint64(0x0080008000800080)

# Where sample 0 lies and how far apart samples are, in source pixels, and how many there are.
Axis = tuple[float, float, int]


@kernel
def sample_planes(planes: np.ndarray, across: Axis, down: Axis) -> np.ndarray:
    """Samples (planes, down, across). The planes' edges repeat."""
    width, height = across[2], down[2]
    columns, rows = np.empty((2, width), np.uint32), np.empty((2, height + LANES), np.uint32)
    _taps(across, planes.shape[2], columns)
    _taps(down, planes.shape[1], rows)
    blended = np.zeros(columns[0, -1] - columns[0, 0] + 2, np.uint64)
    picked = np.empty(width, np.uint64)
    samples = np.empty((len(planes) * height + LANES, width), np.uint8)  # the last rows may spill
    for p in range(len(planes)):
        for y in range(0, height, LANES):
            _blend_rows(planes[p], columns[0, 0], rows[0, y:], rows[1, y:], blended)
            _blend_columns(blended, columns[0], columns[1], picked)
            _unpack(picked, samples, p * height + y)
    return samples[:-LANES].reshape(len(planes), height, width)


@helper
def halve(plane: np.ndarray, half: np.ndarray) -> None:
    """The mean of each 2 x 2 pixels. An odd last row or column is dropped."""
    for y in range(half.shape[0]):
        upper, lower, row = plane[2 * y], plane[2 * y + 1], half[y]
        for x in range(len(row)):
            total = upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1]
            row[x] = np.uint16(total + 2) >> 2


@helper
def _taps(axis: Axis, size: int, taps: np.ndarray) -> None:
    """For each sample, the source pixel before it and the 256ths that the next one weighs."""
    for i in range(taps.shape[1]):
        fixed = np.int32(min(max(axis[0] + i * axis[1], 0.0), size - 1.0) * 256 + 0.5)
        taps[0, i], taps[1, i] = fixed >> 8, fixed & 255


@helper
def _blend_rows(
    plane: np.ndarray, first: int, rows: np.ndarray, weights: np.ndarray, blended: np.ndarray
) -> None:
    bottom = plane.shape[0] - 1
    a0, b0 = plane[rows[0], first:], plane[min(rows[0] + 1, bottom), first:]
    a1, b1 = plane[rows[1], first:], plane[min(rows[1] + 1, bottom), first:]
    a2, b2 = plane[rows[2], first:], plane[min(rows[2] + 1, bottom), first:]
    a3, b3 = plane[rows[3], first:], plane[min(rows[3] + 1, bottom), first:]
    w0, w1 = np.uint16(weights[0]), np.uint16(weights[1])
    w2, w3 = np.uint16(weights[2]), np.uint16(weights[3])
    lanes = blended.view(np.uint16)
    for x in range(min(len(blended), len(a0))):
        lanes[4 * x] = _mix(a0[x], b0[x], w0)
        lanes[4 * x + 1] = _mix(a1[x], b1[x], w1)
        lanes[4 * x + 2] = _mix(a2[x], b2[x], w2)
        lanes[4 * x + 3] = _mix(a3[x], b3[x], w3)


@helper
def _mix(a: np.uint8, b: np.uint8, weight: np.uint16) -> np.uint16:
    return np.uint16(np.uint16(a * np.uint16(256 - weight) + b * weight + np.uint16(128)) >> 8)


@helper
def _blend_columns(
    blended: np.ndarray, columns: np.ndarray, weights: np.ndarray, picked: np.ndarray
) -> None:
    """One multiplication blends all four rows, since no lane can overflow."""
    first = index(columns[0])
    for x in range(len(picked)):
        at = index(columns[x]) - first
        left, right = blended[at], blended[at + index(1)]
        picked[x] = (left << np.uint64(8)) + (right - left) * np.uint64(weights[x]) + _HALVES


@helper
def _unpack(picked: np.ndarray, samples: np.ndarray, y: int) -> None:
    lanes = picked.view(np.uint16)
    row0, row1, row2, row3 = samples[y], samples[y + 1], samples[y + 2], samples[y + 3]
    for x in range(len(picked)):
        row0[x], row1[x] = lanes[4 * x] >> 8, lanes[4 * x + 1] >> 8
        row2[x], row3[x] = lanes[4 * x + 2] >> 8, lanes[4 * x + 3] >> 8
