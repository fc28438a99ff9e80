"""Spatially pooled covariance (Paisitkriangkrai, Shen and van den Hengel, 2014).

Every patch is described by the covariance of nine maps, [x, y, |Ix|, |Iy|, |Ixx|, |Iyy|, M, O1,
O2]: variances on the diagonal, correlations elsewhere. Each statistic is stored as a byte and
pooled into 4-pixel cells. Departure: variances are stored as their fourth root and the maps as
their square root, to spend the 256 levels where the values are.
"""

import numpy as np

from ..jit import helper, inlined, kernel, to_byte
from .pooling import Layout, grow_patches, pool_cells, split_phases

MAP_NAMES = ("x", "y", "|Ix|", "|Iy|", "|Ixx|", "|Iyy|", "M", "O1", "O2")
MAPS = len(MAP_NAMES)
IMAGE_MAPS = MAPS - 2
# The 45 entries less var(x), var(y) and corr(x, y), which no image changes. Variances first.
STATISTICS = tuple(
    [(a, a) for a in range(2, MAPS)] + [(a, b) for b in range(2, MAPS) for a in range(b)]
)

# Angles are scaled to about the range of the other maps, so one rule turns all into bytes.
ANGLE_SCALE = 64.0
MAP_GAIN, VARIANCE_GAIN = 16.0, 24.0
# A variance vanishes below this share of the mean square, where float32 cannot resolve it.
VANISHING = 1e-4

_ONE, _PI = np.float32(1), np.float32(np.pi)


@kernel
def spcov_channels(
    grey: np.ndarray,
    patches: np.ndarray,
    statistics: np.ndarray,
    layout: Layout,
    channels: np.ndarray,
) -> None:
    """Fill `channels` with the 7 pooled maps, then the `statistics` of each patch size.

    `patches` ascend, and each is the stride times a power of two. `statistics` are pairs of maps,
    and begin with all the variances.
    """
    stride = layout.stride
    positions = grey.size // stride**2
    maps = np.zeros((MAPS, grey.size), np.float32)
    _low_level_maps(grey.reshape(-1), grey.shape[1], maps)
    phases = np.empty((MAPS, stride**2, positions), np.float32)
    means = np.empty((len(patches), MAPS, positions), np.float32)
    scales = np.empty((len(patches), MAPS, positions), np.float32)
    work = np.zeros((2, positions), np.float32)
    quantised = np.empty((3, positions), np.uint16)
    sums, spare, plane, spares = work[0], work[1], quantised[0], quantised[1:]

    for m in range(MAPS):
        split_phases(maps[m], layout, phases[m])
    for m in range(IMAGE_MAPS):
        _quantise_map(phases[m + 2], layout.average, sums, plane)
        pool_cells(plane, stride, layout.pool, layout, channels[m], spares)
    _patch_means(phases, patches, layout, means, work)
    _pooled_statistics(
        phases, patches, statistics, layout, means, scales, channels, sums, spare, quantised
    )


@helper
def _low_level_maps(pixels: np.ndarray, width: int, maps: np.ndarray) -> None:
    """The nine maps of a flat image. The outermost pixels repeat their neighbours' values."""
    for y in range(len(pixels) // width):
        xs, ys = maps[0, y * width :], maps[1, y * width :]
        for x in range(width):
            xs[x], ys[x] = np.int32(x), np.int32(y)
    above, left, centre = pixels, pixels[width - 1 :], pixels[width:]
    right, below = pixels[width + 1 :], pixels[2 * width :]
    ix, iy, ixx, iyy = maps[2, width:], maps[3, width:], maps[4, width:], maps[5, width:]
    magnitude, o1, o2 = maps[6, width:], maps[7, width:], maps[8, width:]
    count = len(below)
    for i in range(count):
        ix[i] = np.float32(right[i]) - np.float32(left[i])
        ixx[i] = abs(np.int32(right[i] + left[i]) - np.int32(2 * centre[i]))
    for i in range(count):
        iy[i] = np.float32(below[i]) - np.float32(above[i])
        iyy[i] = abs(np.int32(below[i] + above[i]) - np.int32(2 * centre[i]))
    for i in range(count):
        angle = _first_quadrant_angle(abs(ix[i]), abs(iy[i]))
        folded = _PI - angle if (ix[i] * iy[i] < 0) | (iy[i] == 0) else angle
        o1[i] = (_PI / np.float32(2) - angle) * np.float32(ANGLE_SCALE)
        o2[i] = folded * np.float32(ANGLE_SCALE)
    for i in range(count):
        ix[i], iy[i] = abs(ix[i]), abs(iy[i])
        magnitude[i] = np.sqrt(ix[i] * ix[i] + iy[i] * iy[i])
    for m in range(2, MAPS):
        _repeat_edges(maps[m], width)


@helper
def _repeat_edges(plane: np.ndarray, width: int) -> None:
    for left in range(0, len(plane), width):
        plane[left], plane[left + width - 1] = plane[left + 1], plane[left + width - 2]
    last = len(plane) - width
    for x in range(width):
        plane[x], plane[last + x] = plane[width + x], plane[last - width + x]


@inlined
def _first_quadrant_angle(x: np.float32, y: np.float32) -> np.float32:
    """atan2(y, x) to within 0.0007, by a polynomial that vectorises."""
    ratio = min(x, y) / max(max(x, y), _ONE)
    square = ratio * ratio
    angle = ratio * (
        np.float32(0.995354) + square * (np.float32(-0.288679) + square * np.float32(0.079331))
    )
    return _PI / np.float32(2) - angle if y > x else angle


@helper
def _quantise_map(phases: np.ndarray, average: bool, merged: np.ndarray, plane: np.ndarray) -> None:
    """A map's maximum or mean over each position's pixels, as a byte value."""
    for i in range(len(merged)):
        merged[i] = 0
    share = np.float32(1 / len(phases))
    for phase in range(len(phases)):
        values = phases[phase]
        for i in range(len(merged)):
            merged[i] = merged[i] + values[i] * share if average else max(merged[i], values[i])
    for i in range(len(merged)):
        plane[i] = to_byte(np.sqrt(merged[i]) * np.float32(MAP_GAIN))


@helper
def _patch_means(
    phases: np.ndarray, patches: np.ndarray, layout: Layout, means: np.ndarray, work: np.ndarray
) -> None:
    """Each map's mean over the patches of each size."""
    sums = work[0]
    for m in range(MAPS):
        values = phases[m]
        for i in range(len(sums)):
            sums[i] = values[0, i]
        for phase in range(1, len(values)):
            for i in range(len(sums)):
                sums[i] += values[phase, i]
        size = layout.stride
        for p in range(len(patches)):
            grow_patches(sums, size, patches[p], layout, work[1])
            size = patches[p]
            mean, share = means[p, m], np.float32(1 / size**2)
            for i in range(len(sums)):
                mean[i] = sums[i] * share


@helper
def _pooled_statistics(
    phases: np.ndarray,
    patches: np.ndarray,
    statistics: np.ndarray,
    layout: Layout,
    means: np.ndarray,
    scales: np.ndarray,
    channels: np.ndarray,
    sums: np.ndarray,
    spare: np.ndarray,
    quantised: np.ndarray,
) -> None:
    """The statistics at each patch size. The variances leave 1 / deviation in `scales`."""
    for p in range(len(patches)):
        for location in range(2):
            scale = scales[p, location]
            for i in range(len(scale)):
                scale[i] = np.sqrt(12 / (patches[p] ** 2 - 1))
    for s in range(len(statistics)):
        a, b = statistics[s, 0], statistics[s, 1]
        _products(phases[a], phases[b], sums)
        size = layout.stride
        for p in range(len(patches)):
            grow_patches(sums, size, patches[p], layout, spare)
            size = patches[p]
            share = np.float32(1 / size**2)
            # Patches that would start in the last rows do not fit.
            plane = quantised[0, : len(sums) - (size // layout.stride - 1) * layout.columns]
            if a == b:
                _variances(sums, share, means[p, a], scales[p, a], plane)
            else:
                _correlations(sums, share, means[p], scales[p], a, b, plane)
            cells = channels[IMAGE_MAPS + p * len(statistics) + s]
            pool_cells(plane, size, layout.pool, layout, cells, quantised[1:])


@helper
def _products(a: np.ndarray, b: np.ndarray, sums: np.ndarray) -> None:
    """Two maps' product, summed over each position's one or four pixels."""
    if len(a) == 1:
        for i in range(len(sums)):
            sums[i] = a[0, i] * b[0, i]
    else:
        for i in range(len(sums)):
            sums[i] = a[0, i] * b[0, i] + a[1, i] * b[1, i] + a[2, i] * b[2, i] + a[3, i] * b[3, i]


@helper
def _variances(
    squares: np.ndarray, share: np.float32, mean: np.ndarray, scale: np.ndarray, plane: np.ndarray
) -> None:
    for i in range(len(plane)):
        mean_square = squares[i] * share
        variance = mean_square - mean[i] * mean[i]
        present = variance > mean_square * np.float32(VANISHING)
        deviation = np.sqrt(variance if present else _ONE)
        scale[i] = _ONE / deviation if present else np.float32(0)
        plane[i] = to_byte(np.sqrt(deviation) * np.float32(VARIANCE_GAIN if present else 0))


@helper
def _correlations(
    products: np.ndarray,
    share: np.float32,
    means: np.ndarray,
    scales: np.ndarray,
    a: int,
    b: int,
    plane: np.ndarray,
) -> None:
    mean_a, mean_b, scale_a, scale_b = means[a], means[b], scales[a], scales[b]
    for i in range(len(plane)):
        correlation = (products[i] * share - mean_a[i] * mean_b[i]) * scale_a[i] * scale_b[i]
        plane[i] = to_byte(correlation * np.float32(127) + np.float32(128.5))
