"""The ten basic channels: LUV, normalised gradient magnitude and six orientations.

These are the aggregated channels of Dollar et al. (PAMI 2014), as bytes, with two
departures for speed. Gradients come from the grey image alone. And no angle is computed: with
c[k] = |g x e[k]| for unit vectors e[k] 30 degrees apart, c[k-1] + c[k+1] - sqrt(3) c[k] is the
gradient g's linear vote for orientation k, and zero beyond k's neighbours. The votes are linear
in c, so c is pooled first, in 16-bit integers.

Planes are processed as flat arrays, which makes every loop long enough to vectorise. Values
wrap around at the ends of rows, so only cells at least MARGIN pixels inside are meaningful.
"""

import numpy as np

from ..jit import copy_bytes, helper, kernel, to_byte

CHANNELS = 10
ORIENTATIONS = 6
CELL_WIDTH, CELL_HEIGHT = 2, 4
MARGIN = 8

# 8 (cos, sin) of the multiples of 30 degrees.
DIRECTIONS = ((8, 0), (7, 4), (4, 7), (0, 8), (-4, 7), (-7, 4))
# Added to the local mean gradient, in grey levels, so that flat areas stay near zero.
NOISE_FLOOR = 3.0
MAGNITUDE_GAIN, ORIENTATION_GAIN = 80.0, 128.0

_ROOT_3 = np.float32(np.sqrt(3))
# What a mean of one grey level adds up to in a pooled cell.
_UNIT = 8 * CELL_HEIGHT


@kernel
def basic_channels(grey: np.ndarray, luv: np.ndarray) -> np.ndarray:
    """Channels (10, rows, columns) from LUV cells (3, rows, columns) and their grey pixels."""
    rows, columns = luv.shape[1:]
    cells = rows * columns
    channels = np.zeros((CHANNELS, cells), np.uint8)
    copy_bytes(luv.reshape(-1), channels.reshape(-1))

    gx = np.empty((CELL_HEIGHT, cells * CELL_WIDTH), np.int16)
    gy = np.empty((CELL_HEIGHT, cells * CELL_WIDTH), np.int16)
    _gradients(grey.reshape(-1), columns * CELL_WIDTH, gx, gy)
    crossed = np.zeros((ORIENTATIONS, cells), np.uint16)
    column_sums = np.empty(cells * CELL_WIDTH, np.uint16)
    total = np.zeros(cells, np.float32)
    for k in range(ORIENTATIONS):
        _cross_products(gx, gy, DIRECTIONS[k], column_sums)
        pooled = crossed[k]
        _pool_columns(column_sums, pooled[1:-1])
        for i in range(cells):
            total[i] += np.float32(pooled[i])

    gain = np.zeros(cells, np.float32)
    _normalising_gain(total, columns, gain, np.empty(cells - 2 * columns, np.float32))
    magnitude = channels[3]
    for i in range(cells):
        magnitude[i] = to_byte(total[i] * gain[i] * np.float32(MAGNITUDE_GAIN * (2 - _ROOT_3)))
    for k in range(ORIENTATIONS):
        before, own = crossed[(k - 1) % ORIENTATIONS], crossed[k]
        after, votes = crossed[(k + 1) % ORIENTATIONS], channels[4 + k]
        for i in range(cells):
            vote = np.float32(before[i]) + np.float32(after[i]) - _ROOT_3 * np.float32(own[i])
            votes[i] = to_byte(vote * gain[i] * np.float32(ORIENTATION_GAIN))
    return channels.reshape(CHANNELS, rows, columns)


@helper
def _gradients(pixels: np.ndarray, width: int, gx: np.ndarray, gy: np.ndarray) -> None:
    """Central differences, as (row within its cell, cell row * width + x)."""
    height = len(pixels) // width
    for y in range(height):
        start = min(max(y, 1), height - 2) * width
        left, right = pixels[start - 1 :], pixels[start + 1 :]
        above, below = pixels[start - width :], pixels[start + width :]
        across = gx[y % CELL_HEIGHT, y // CELL_HEIGHT * width :]
        down = gy[y % CELL_HEIGHT, y // CELL_HEIGHT * width :]
        for x in range(width):
            across[x] = np.int16(right[x]) - np.int16(left[x])
        for x in range(width):
            down[x] = np.int16(below[x]) - np.int16(above[x])


@helper
def _cross_products(
    gx: np.ndarray, gy: np.ndarray, direction: tuple[int, int], sums: np.ndarray
) -> None:
    """|g x direction|, summed down each cell."""
    cos, sin = np.int16(direction[0]), np.int16(direction[1])
    for i in range(len(sums)):
        total = np.uint16(0)
        for row in range(CELL_HEIGHT):
            total = np.uint16(total + np.uint16(abs(np.int16(gx[row, i] * sin - gy[row, i] * cos))))
        sums[i] = total


@helper
def _pool_columns(sums: np.ndarray, pooled: np.ndarray) -> None:
    """A mean over each cell and its two neighbouring pixels, from the second cell on."""
    for i in range(len(pooled)):
        total = sums[2 * i + 1] + sums[2 * i + 2] + sums[2 * i + 3] + sums[2 * i + 4]
        pooled[i] = np.uint16(total) >> 2


@helper
def _normalising_gain(total: np.ndarray, columns: int, gain: np.ndarray, tall: np.ndarray) -> None:
    """One over the mean gradient magnitude of the 5 x 3 cells (10 x 12 pixels) around each."""
    middle, below = total[columns:], total[2 * columns :]
    for i in range(len(tall)):
        tall[i] = total[i] + middle[i] + below[i]
    centred = gain[columns + 2 :]
    to_mean, floor = np.float32((2 - _ROOT_3) / 15), np.float32(NOISE_FLOOR * _UNIT)
    for i in range(len(tall) - 4):
        around = tall[i] + tall[i + 1] + tall[i + 2] + tall[i + 3] + tall[i + 4]
        centred[i] = np.float32(1) / (around * to_mean + floor)
