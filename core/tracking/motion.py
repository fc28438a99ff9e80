"""Where the picture changed, and what it looks like without its visitors, on a coarse grid."""

import math
from collections.abc import Iterable

import cv2
import numpy as np

from ..jit import helper, kernel
from ..roi import Corners
from .pixels import Pixels
from .shake import camera_motion

BLOCK = 2  # cells each way, of which two must change
SCENERY = 0.9  # what is more like the scenery than this is a part of it
_FEWEST_CELLS, _MOST_CELLS, _CELLS_AN_OBJECT = 10_000, 60_000, 6
_LEAST_CHANGE = 6.0  # grey levels
_NOISE_MARGIN, _UNREST_MARGIN = 6.0, 3.0  # times the picture's median change, and a cell's usual
_UNREST_SECONDS, _SCENERY_SECONDS, _SHAKING_SECONDS = 5.0, 10.0, 1.0
_WIDESPREAD = 0.5  # of the picture's 6x6 parts: then the camera itself may have moved
_LIGHT_SAMPLES = 24  # each way
_FAIR_PART = 0.15
_FLAT = 4.0  # a variance that is mere noise


class Motion:
    def __init__(self, pixels: Pixels, min_height: float) -> None:
        width, height = self._size = pixels.size
        finest, coarsest = (math.sqrt(width * height / n) for n in (_MOST_CELLS, _FEWEST_CELLS))
        side = BLOCK * max(min(min_height / _CELLS_AN_OBJECT, coarsest), finest, 1)
        rows, columns = math.ceil(height / side), math.ceil(width / side)
        self.block_size = width / columns, height / rows
        self.cell_size = width / columns / BLOCK, height / rows / BLOCK
        self.shape = rows, columns  # in blocks
        self._changed: np.ndarray | None = None  # blocks, since `take_changes`
        self._stirred = np.full(self.shape, -math.inf)  # the age at which each last changed
        self.picture = pixels.greys((0, 0, width, height), (rows * BLOCK, columns * BLOCK))
        # A cell's reference moves only when it changes, so the slowest walker adds up to a change.
        self._reference, self._scenery = self.picture.copy(), self.picture.copy()
        self._unrest = np.zeros_like(self.picture)
        self._age = self._unlearnt = 0.0  # seconds
        self._shaken = -math.inf  # the age at which the camera last moved

    @property
    def shaking(self) -> bool:
        return self._age - self._shaken < _SHAKING_SECONDS

    def update(self, pixels: Pixels, seconds: float) -> np.ndarray | None:
        """Take the next frame. Returns the camera's own motion, if any, as a 2x3 matrix."""
        before, motion, changed = self.picture, None, np.empty(self.shape, np.uint8)
        self.picture = pixels.greys((0, 0, *self._size), before.shape)
        self._age, self._unlearnt = self._age + seconds, self._unlearnt + seconds
        light = _light(self._reference, self.picture)
        spread = _compare(self.picture, self._reference, self._unrest, light, changed)
        unsteady = spread > _WIDESPREAD or self.shaking
        if unsteady and (motion := camera_motion(before, self.picture)) is not None:
            self._shaken = self._age
            self._reference = self._warped(self._reference, motion)
            self._scenery = self._warped(self._scenery, motion)
            light = _light(self._reference, self.picture)
            spread = _compare(self.picture, self._reference, self._unrest, light, changed)
        if spread:
            self._stirred[changed.view(bool)] = self._age
            self._changed = changed if self._changed is None else changed | self._changed
        rate = min(seconds / min(self._age + 0.5, _UNREST_SECONDS), 0.3)
        _adapt(self.picture, self._reference, self._unrest, light, rate)
        return None if motion is None else self._in_pixels(motion)

    def take_changes(self) -> np.ndarray | None:
        """The blocks that changed since the last call, if any did."""
        changed, self._changed = self._changed, None
        return changed

    def stirred(self, corners: Corners, seconds: float) -> bool:
        """Whether a fair part of a rectangle has changed in the last `seconds`."""
        ages = self._stirred[self.blocks(corners)]
        return bool(np.count_nonzero(ages >= self._age - seconds) >= _FAIR_PART * ages.size)

    def learn_scenery(self, occupied: Iterable[Corners]) -> None:
        """Whatever stays fades into the scenery, except under the `occupied` boxes."""
        if self._unlearnt >= 1:
            free = np.ones(self.picture.shape, np.uint8)
            for corners in occupied:
                free[_covered(corners, self.cell_size)] = 0
            rate, self._unlearnt = min(self._unlearnt / _SCENERY_SECONDS, 1), 0
            cv2.accumulateWeighted(self.picture, self._scenery, rate, free)

    def like_scenery(self, boxes: np.ndarray) -> np.ndarray:
        """For each box, the correlation of what it shows with what is usually there."""
        return _likenesses(self.picture, self._scenery, boxes, self.cell_size)

    def blocks(self, corners: Corners) -> tuple[slice, slice]:
        return _covered(corners, self.block_size)

    def camera_motion_since(self, picture: np.ndarray, ignored: Corners) -> np.ndarray | None:
        """From an earlier `picture` to the present one, judged outside a rectangle."""
        motion = camera_motion(picture, self.picture, _covered(ignored, self.cell_size))
        return None if motion is None else self._in_pixels(motion)

    def _in_pixels(self, motion: np.ndarray) -> np.ndarray:
        return np.column_stack([motion[:, :2], motion[:, 2] * self.cell_size])

    def _warped(self, old: np.ndarray, motion: np.ndarray) -> np.ndarray:
        """What comes into view starts as it is now."""
        size, border = old.shape[::-1], cv2.BORDER_TRANSPARENT
        return cv2.warpAffine(old, motion, size, self.picture.copy(), borderMode=border)


def _covered(corners: Corners, unit: tuple[float, float]) -> tuple[slice, slice]:
    left, top, right, bottom = corners
    return (
        slice(max(int(top / unit[1]), 0), max(math.ceil(bottom / unit[1]), 0)),
        slice(max(int(left / unit[0]), 0), max(math.ceil(right / unit[0]), 0)),
    )


@kernel
def _light(reference: np.ndarray, picture: np.ndarray) -> tuple[float, float]:
    """The gain between two pictures, and the change that their noise cannot explain."""
    (rows, columns), count = picture.shape, _LIGHT_SAMPLES**2
    old, new = np.empty(count), np.empty(count)
    ratios, changes = np.zeros(1024, np.int64), np.zeros(1024, np.int64)
    for k in range(count):
        y = (2 * (k // _LIGHT_SAMPLES) + 1) * rows // (2 * _LIGHT_SAMPLES)
        x = (2 * (k % _LIGHT_SAMPLES) + 1) * columns // (2 * _LIGHT_SAMPLES)
        old[k], new[k] = reference[y, x], picture[y, x]
        ratios[min(int(128 * (new[k] + 1) / (old[k] + 1) + 0.5), 1023)] += 1
    gain = _median(ratios, count) / 128
    gain = 1.0 if abs(gain - 1) < 0.02 else gain
    for k in range(count):
        changes[min(int(8 * abs(new[k] - gain * old[k])), 1023)] += 1
    # Bounded, since a visitor who fills the picture is no noise.
    return gain, min(max(_NOISE_MARGIN * _median(changes, count) / 8, _LEAST_CHANGE), 30.0)


@helper
def _median(histogram: np.ndarray, count: int) -> int:
    level, below = 0, histogram[0]
    while 2 * below < count:
        level += 1
        below += histogram[level]
    return level


@kernel
def _compare(
    picture: np.ndarray,
    reference: np.ndarray,
    unrest: np.ndarray,
    light: tuple[float, float],
    changed: np.ndarray,
) -> float:
    """Fill in the blocks that `changed`. Returns the share of the picture's parts that hold any."""
    gain, least, margin = np.float32(light[0]), np.float32(light[1]), np.float32(_UNREST_MARGIN)
    rows, columns = changed.shape
    counts, parts = np.empty(columns * BLOCK, np.uint8), np.zeros((6, 6), np.uint8)
    for row in range(rows):
        counts[:] = 0
        for y in range(row * BLOCK, (row + 1) * BLOCK):
            new, old, usual = picture[y], reference[y], unrest[y]
            for x in range(len(new)):
                counts[x] += abs(new[x] - gain * old[x]) > max(least, margin * usual[x])
        blocks, some = changed[row], 0
        for x in range(columns):
            blocks[x] = counts[2 * x] + counts[2 * x + 1] >= 2
            some += blocks[x]
        for x in range(columns if some else 0):
            if blocks[x]:
                parts[row * 6 // rows, x * 6 // columns] = 1
    return parts.sum() / parts.size


@kernel
def _adapt(
    picture: np.ndarray,
    reference: np.ndarray,
    unrest: np.ndarray,
    light: tuple[float, float],
    rate: float,
) -> None:
    """Leaves that never rest raise their cells' `unrest`. A passer-by is too brief to."""
    gain, least, step = np.float32(light[0]), np.float32(light[1]), np.float32(rate)
    new, old, usual = picture.reshape(-1), reference.reshape(-1), unrest.reshape(-1)
    for i in range(len(new)):
        expected, limit = gain * old[i], max(least, np.float32(_UNREST_MARGIN) * usual[i])
        change = new[i] - expected
        old[i] = expected + change * (np.float32(1) if abs(change) > limit else np.float32(0.1))
        # Never quite 0: denormal numbers are slow.
        usual[i] += step * (min(abs(change), limit) + np.float32(1e-3) - usual[i])


@kernel
def likeness(first: np.ndarray, second: np.ndarray) -> float:
    """The correlation of two patches, which light hardly alters. Flat ones are alike."""
    return _correlation(first, second)


@kernel
def _likenesses(
    first: np.ndarray, second: np.ndarray, boxes: np.ndarray, cell: tuple[float, float]
) -> np.ndarray:
    found = np.empty(len(boxes))
    for k in range(len(boxes)):
        x, y = boxes[k, 0] / cell[0], boxes[k, 1] / cell[1]
        across, down = boxes[k, 2] / cell[0] / 2, boxes[k, 3] / cell[1] / 2
        rows = slice(max(int(y - down), 0), max(int(y + down) + 1, 0))
        columns = slice(max(int(x - across), 0), max(int(x + across) + 1, 0))
        found[k] = _correlation(first[rows, columns], second[rows, columns])
    return found


@helper
def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    a = b = aa = bb = ab = 0.0
    for y in range(first.shape[0]):
        for x in range(first.shape[1]):
            p, q = np.float64(first[y, x]), np.float64(second[y, x])
            a, b, aa, bb, ab = a + p, b + q, aa + p * p, bb + q * q, ab + p * q
    n = max(first.size, 1)
    spreads = (aa - a * a / n + n * _FLAT) * (bb - b * b / n + n * _FLAT)
    return (ab - a * b / n + n * _FLAT) / np.sqrt(spreads)
