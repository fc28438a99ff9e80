"""Growing one tree from histograms of a sample of the examples."""

from itertools import pairwise

import numpy as np

from ..jit import helper, index, kernel
from ..scoring.trees import DIFFERENCE, MEAN, pair_value
from ..threads import available_cores, thread_map

# A gradient and a curvature share one 64-bit integer, so that a histogram takes one addition.
_FIXED_POINT = 2**30


def draw_near(
    window: tuple[int, int, int], cells: np.ndarray, picks: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """For each index into the ascending `cells`, that of the same cell or a neighbour."""
    channel, y, x = np.unravel_index(cells[picks], window)
    dy, dx = rng.integers(-1, 2, (2, len(picks)))
    return _nearest(window, cells, (channel, y + dy, x + dx))


def draw_tests(
    window: tuple[int, int, int], cells: np.ndarray, first: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Random node tests: pairs of indices into the ascending `cells`, and their flips.

    Each of `first` is paired with itself, a near or far cell of its channel, or another channel.
    """
    count = len(first)
    channel, y, x = np.unravel_index(cells[first], window)
    kind = rng.choice(4, count, p=(0.2, 0.45, 0.2, 0.15))
    reach = np.where(kind == 2, np.array(window[1:])[:, None] // 2, 2) * (kind % 3 > 0)
    dy, dx = rng.integers(-reach, reach + 1)
    channel = np.where(kind == 3, channel + rng.integers(-6, 7, count), channel)
    second = _nearest(window, cells, (channel, y + dy, x + dx))
    flips = np.where((first != second) & (rng.random(count) < 0.5), DIFFERENCE, MEAN)
    return np.column_stack([first, second]), flips.astype(np.uint8)


def _nearest(
    window: tuple[int, int, int], cells: np.ndarray, places: tuple[np.ndarray, ...]
) -> np.ndarray:
    wanted = np.ravel_multi_index(places, window, mode="clip")
    return np.searchsorted(cells, wanted).clip(max=len(cells) - 1)


def grow_tree(
    values: np.ndarray,
    sample: np.ndarray,
    gradients: np.ndarray,
    curvatures: np.ndarray,
    tests: tuple[np.ndarray, np.ndarray],
    depth: int,
    smoothing: float,
) -> tuple[np.ndarray, np.ndarray]:
    """The test and the threshold of each node, breadth first, by Newton's gain.

    `values` is (cells, examples); the gradients and curvatures belong to its columns `sample`.
    """
    unit = _FIXED_POINT / max(np.abs(gradients).sum(), curvatures.sum(), 1e-30)
    packed = (np.rint(gradients * unit).astype(np.int64) << 32) + (curvatures * unit).astype(int)
    pairs, flips = tests
    tested = np.empty((len(flips), len(sample)), np.uint8)
    shares = np.linspace(0, len(flips), available_cores() + 1).astype(int)
    parts = [slice(start, end) for start, end in pairwise(shares)]
    thread_map(lambda part: _gather(values, sample, pairs[part], flips[part], tested[part]), parts)

    chosen, thresholds = [], []
    nodes, columns = np.zeros(len(sample), np.uint16), np.arange(len(sample))
    for level in range(depth):
        gains, cuts = _level(tested, parts, nodes, 2**level, packed, smoothing * unit + 1)
        best = gains.argmax(axis=0)
        chosen.append(best)
        thresholds.append(cuts[best, np.arange(len(best))])
        nodes = 2 * nodes + (tested[best[nodes], columns] > thresholds[-1][nodes])
    return np.concatenate(chosen), np.concatenate(thresholds)


def _level(
    tested: np.ndarray,
    parts: list[slice],
    nodes: np.ndarray,
    count: int,
    packed: np.ndarray,
    smoothing: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Each test's best gain and threshold in each of `count` nodes."""
    gains, cuts = np.empty((len(tested), count)), np.empty((len(tested), count), np.uint8)
    bases = nodes.astype(np.uint32) << 8
    thread_map(lambda p: _best_cuts(tested[p], bases, packed, smoothing, gains[p], cuts[p]), parts)
    return gains, cuts


@kernel
def _gather(
    values: np.ndarray, sample: np.ndarray, pairs: np.ndarray, flips: np.ndarray, tested: np.ndarray
) -> None:
    for test in range(len(flips)):
        first, second, row = values[pairs[test, 0]], values[pairs[test, 1]], tested[test]
        flip = flips[test]
        for i in range(len(sample)):
            row[i] = pair_value(first[index(sample[i])], second[index(sample[i])], flip)


@kernel
def _best_cuts(
    tested: np.ndarray,
    bases: np.ndarray,
    packed: np.ndarray,
    smoothing: float,
    gains: np.ndarray,
    cuts: np.ndarray,
) -> None:
    histogram = np.empty(256 * gains.shape[1], np.int64)
    trial = np.empty(256, np.float32)
    for test in range(len(tested)):
        histogram[:] = 0
        row = tested[test]
        for i in range(len(row)):
            histogram[index(bases[i] + row[i])] += packed[i]
        for node in range(gains.shape[1]):
            cut = _best_cut(histogram[256 * node :], np.float32(smoothing), trial)
            gains[test, node], cuts[test, node] = trial[cut], cut


@helper
def _best_cut(histogram: np.ndarray, smoothing: np.float32, gains: np.ndarray) -> int:
    total = 0
    for level in range(256):
        total += histogram[level]
        histogram[level] = total
    for level in range(len(gains)):
        left = histogram[level]
        gains[level] = _gain(left, smoothing) + _gain(total - left, smoothing)
    best, most = 0, gains[0]
    for level in range(256):
        if gains[level] > most:
            best, most = level, gains[level]
    return best


@helper
def _gain(packed: int, smoothing: np.float32) -> np.float32:
    gradient = np.float32(np.int32(packed >> 32))
    return gradient * gradient / (np.float32(np.int32(packed)) + smoothing)
