"""Spatially pooled local binary patterns (Paisitkriangkrai, Shen and van den Hengel, 2014)."""

import numpy as np

from ..jit import helper, kernel
from .pooling import CELL, Layout, grow_patches, pool_cells, split_phases

# Clockwise from the top left, as (dy, dx).
NEIGHBOURS = ((-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1))
# The 58 codes whose ring of bits changes at most twice.
UNIFORM_CODES = np.array(
    [c for c in range(256) if (c ^ (c >> 1 | (c & 1) << 7)).bit_count() <= 2], np.uint8
)
PATTERNS = len(UNIFORM_CODES)
PATCH = 4
COUNT_GAIN = 15


@kernel
def splbp_channels(grey: np.ndarray, layout: Layout, channels: np.ndarray) -> None:
    """Fill `channels` (116, rows, columns): each cell's histogram, then the pooled histograms."""
    positions = grey.size // layout.stride**2
    codes = np.zeros(grey.size, np.uint8)
    _codes(grey.reshape(-1), grey.shape[1], codes)
    phases = np.empty((layout.stride**2, positions), np.uint8)
    split_phases(codes, layout, phases)
    _histograms(phases, layout, channels, np.zeros((3, positions), np.uint16))


@helper
def _codes(pixels: np.ndarray, width: int, codes: np.ndarray) -> None:
    """A bit for each neighbour that is at least as bright as the pixel."""
    centre, inner = pixels[width + 1 :], codes[width + 1 : len(codes) - width - 1]
    for k in range(len(NEIGHBOURS)):
        dy, dx = NEIGHBOURS[k]
        neighbour, bit = pixels[(1 + dy) * width + 1 + dx :], np.uint8(1 << k)
        for i in range(len(inner)):
            inner[i] |= bit if neighbour[i] >= centre[i] else np.uint8(0)


@helper
def _histograms(phases: np.ndarray, layout: Layout, channels: np.ndarray, work: np.ndarray) -> None:
    counts = work[0]
    for pattern in range(PATTERNS):
        code = UNIFORM_CODES[pattern]
        for i in range(len(counts)):
            counts[i] = 0
        for phase in range(len(phases)):
            codes = phases[phase]
            for i in range(len(counts)):
                counts[i] += np.uint16(COUNT_GAIN if codes[i] == code else 0)
        grow_patches(counts, layout.stride, PATCH, layout, work[1])
        pool_cells(counts, CELL, layout.stride, layout, channels[pattern], work[1:])
        pool_cells(counts, PATCH, layout.pool, layout, channels[PATTERNS + pattern], work[1:])
