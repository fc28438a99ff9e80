"""A box that moves at a nearly constant velocity."""

import math
from collections.abc import Iterable

import numpy as np

from ..roi import Corners

Box = Corners  # centre x, centre y, width, height

# In sizes of the box and in seconds, so that they hold at any distance and frame rate.
_ERROR = 0.04  # of a detection's centre
_FIRST_SPEED = 0.8
_AGILITY = 0.35  # by how much the velocity changes in a second
_SIZE_SECONDS = 0.7
_SURPRISE = 1.5  # standard deviations
_SLOWING_SECONDS = 1.5
_WIDENING = 2.5
_ROUGH = 2.5  # times the error, for a detection that is weak or may be a mix of two objects


def corners_of(box: Box, padding: float = 0) -> Corners:
    x, y, width, height = box
    across, down = width / 2 + padding, height / 2 + padding
    return x - across, y - down, x + across, y + down


def table(boxes: Iterable[Box]) -> np.ndarray:
    return np.array(list(boxes), float).reshape(-1, 4)


class MovingBox:
    """A Kalman filter of the centre, whose axes share one covariance, and a running mean size."""

    def __init__(self, box: Box) -> None:
        self.box, self.velocity = box, (0.0, 0.0)
        self._place, self._both, self._speed = _ERROR**2, 0.0, _FIRST_SPEED**2
        self._unmeasured, self._count = 0.0, 1

    @property
    def size(self) -> float:
        return max(self.box[2:])

    @property
    def doubt(self) -> float:
        """The standard deviation of the next detection's centre, in sizes."""
        return math.sqrt(self._place + _ERROR**2)

    @property
    def speed(self) -> float:
        """In sizes a second."""
        return math.hypot(*self.velocity) / self.size

    def ahead(self, seconds: float) -> Box:
        x, y, width, height = self.box
        return x + self.velocity[0] * seconds, y + self.velocity[1] * seconds, width, height

    def shown(self, seconds: float) -> Box:
        """The box so much later, widened a little so that it holds the object despite the error."""
        x, y, width, height = self.ahead(seconds)
        return x, y, width * (1 + _WIDENING * min(self.doubt, 2 * _ERROR)), height

    def predict(self, seconds: float) -> None:
        self.box, noise = self.ahead(seconds), _AGILITY**2 * seconds
        self._place += seconds * (2 * self._both + seconds * (self._speed + noise / 3))
        self._both += seconds * (self._speed + noise / 2)
        self._speed += noise
        self._unmeasured += seconds

    def correct(self, seen: Box, rough: bool) -> None:
        worse = _ROUGH if rough else 1
        surprise = math.dist(seen[:2], self.box[:2]) / self.size / self.doubt / _SURPRISE
        if surprise > 1 and not rough:  # it stopped or turned, so the past counts for less
            self._place, self._both, self._speed = (
                min(surprise**2, 4) * each for each in (self._place, self._both, self._speed)
            )
        (x, y, width, height), total = self.box, self._place + (worse * _ERROR) ** 2
        gain, push = self._place / total, self._both / total
        across, down = seen[0] - x, seen[1] - y
        self._count += 1
        share = max(1 - math.exp(-self._unmeasured / _SIZE_SECONDS), 1 / self._count) / worse
        width, height = width + share * (seen[2] - width), height + share * (seen[3] - height)
        self.box = x + gain * across, y + gain * down, width, height
        self.velocity = self.velocity[0] + push * across, self.velocity[1] + push * down
        self._speed -= push * self._both
        self._place, self._both = self._place * (1 - gain), self._both * (1 - gain)
        self._unmeasured = 0

    def slow(self, seconds: float) -> None:
        """What is not found where it was heading may have stopped."""
        share = math.exp(-seconds / _SLOWING_SECONDS)
        self.velocity = share * self.velocity[0], share * self.velocity[1]

    def rest(self, box: Box) -> None:
        """It stands at `box`, and may set off at any moment."""
        self.box, self.velocity = box, (0.0, 0.0)
        self._place, self._both, self._speed = _ERROR**2, 0.0, _AGILITY**2
