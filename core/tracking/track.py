"""One object over time: where it is, how sure that is, and whether it has moved."""

import math
from typing import NamedTuple

import numpy as np

from .events import Visit
from .kalman import Box, MovingBox, corners_of, table
from .motion import SCENERY, Motion, likeness
from .pixels import Pixels
from .shake import carried

WHOLE: Box = 0.0, 0.0, 1.0, 1.0
_WEAK = -1.0  # log-odds of a sighting whose box is often wrong
_PATCH = 16, 8  # rows and columns
_LEAST_STEP, _NEAR, _CLEAR_STEP = 0.06, 0.15, 0.5  # in sizes of the box
_BETTER, _VACATED, _UNCHANGED, _STILL_THERE = 0.1, 0.7, 0.95, 0.85  # correlations
# Evidence is the sum of a track's log-odds above those of `min_confidence`.
_ENOUGH, _MOST_A_LOOK, _MISS = 5.0, 3.0, 1.0
_USUAL_LOOK = 0.14  # seconds. Looks that lie further apart are more independent


class Look(NamedTuple):
    """A frame that is being examined."""

    pixels: Pixels
    motion: Motion
    clock: float
    seconds: float  # since the last look
    survey: bool = False  # whether it covers every track and change
    sweep: bool = False  # and a part that did not change


class Observation(NamedTuple):
    box: Box  # the object's
    colours: np.ndarray
    log_odds: float
    view: int
    part: Box  # the view's box within the object's, as `part_of` gives it
    verified: bool = True  # or only the cascade saw it


def part_of(box: Box, whole: Box) -> Box:
    """`box` in units of `whole`, from its centre."""
    x, y, width, height = whole
    return (box[0] - x) / width, (box[1] - y) / height, box[2] / width, box[3] / height


def placed(part: Box, whole: Box) -> Box:
    """The inverse of `part_of`."""
    x, y, width, height = whole
    return x + part[0] * width, y + part[1] * height, part[2] * width, part[3] * height


def whole_of(part: Box, box: Box) -> Box:
    """The object whose `part` is `box`."""
    width, height = box[2] / part[2], box[3] / part[3]
    return box[0] - part[0] * width, box[1] - part[1] * height, width, height


class Snapshot(NamedTuple):
    """What a box showed at one moment."""

    box: Box
    patch: np.ndarray

    @classmethod
    def of(cls, pixels: Pixels, box: Box) -> Snapshot:
        inner = corners_of(placed((0, 0, 0.9, 0.9), box))
        return cls(box, pixels.greys(inner, _PATCH, samples=4))

    def likeness(self, pixels: Pixels, box: Box | None = None) -> float:
        """To what `box` shows now: by default, the same place."""
        return likeness(self.patch, self.of(pixels, box or self.box).patch)


class Track:
    """Tentative until it has a `visit`."""

    def __init__(self, class_id: int, first: Observation, look: Look) -> None:
        self.class_id, self.moving = class_id, MovingBox(first.box)
        self.view, self.part, self.colours = first.view, first.part, first.colours
        self.log_odds, self.evidence = first.log_odds, 0.0
        self.born = self.woke = self.seen = self.verified = self.fused = look.clock
        self.last_box = first.box  # where it was last seen
        self.missed = self.resting = self.crowded = self.outside = self._has_moved = False
        self.visit: Visit | None = None
        self.restart(look)

    @property
    def confidence(self) -> float:
        return 0.5 + 0.5 * math.tanh(self.log_odds / 2)

    @property
    def proven(self) -> bool:
        return self._has_moved and self.evidence >= _ENOUGH and not self.missed

    @property
    def likely(self) -> bool:
        """As sure as it can be without moving."""
        return self.evidence >= _ENOUGH - _MOST_A_LOOK and not self.missed

    @property
    def at_origin(self) -> bool:
        return math.dist(self.origin[:2], self.moving.box[:2]) < _CLEAR_STEP * self.moving.size

    @property
    def way_back(self) -> tuple[float, float]:
        """From where it is expected to where it was last seen."""
        return self.last_box[0] - self.moving.box[0], self.last_box[1] - self.moving.box[1]

    def like_scenery(self, motion: Motion) -> float:
        return motion.like_scenery(table([self.last_box]))[0]

    def restart(self, look: Look) -> None:
        """Judge its movement from here and now."""
        self.origin = self.moving.box  # which the camera's motion carries along
        self._first = self._snapshot = Snapshot.of(look.pixels, self.origin)
        self._first_picture = look.motion.picture

    def carry(self, motion: np.ndarray) -> None:
        """Keep its place in the world while the camera moves."""
        self.moving.box = carried(self.moving.box, motion)
        self.last_box, self.origin = carried(self.last_box, motion), carried(self.origin, motion)
        self._snapshot = self._snapshot._replace(box=carried(self._snapshot.box, motion))

    def could_be(self, box: Box, look: Look) -> bool:
        """A lost object cannot have come to another place without changing the picture there."""
        stayed = math.dist(box[:2], self.last_box[:2]) < _NEAR * self.moving.size
        if not self.missed or stayed:
            return True
        return look.motion.stirred(corners_of(box), look.clock - self.seen)

    def observe(self, found: Observation, look: Look) -> None:
        self.moving.correct(found.box, self.crowded or found.log_odds < _WEAK)
        self.view, self.part = found.view, found.part
        if not self.crowded:
            self.colours = self.colours + 0.15 * (found.colours - self.colours)
        self.last_box, self.seen, self.missed = self.moving.box, look.clock, False
        if found.verified:
            self.log_odds += 0.5 * (found.log_odds - self.log_odds)
            self._snapshot, self.verified = Snapshot.of(look.pixels, self.moving.box), look.clock

    def miss(self, look: Look, hidden: bool) -> None:
        """The detector did not find it, which matters only if the picture there has changed."""
        if hidden or not self._rests_if(_STILL_THERE, look):
            self.missed, self.evidence = True, self.evidence - _MISS
            if not self.crowded:
                self.moving.slow(look.seconds)

    def rests(self, look: Look) -> bool:
        """Whether it looks as it did when last verified, so that it needs no scan."""
        was_resting, self.resting = self.resting, False
        if self.missed or self.moving.speed > 0.2 or not self._rests_if(_UNCHANGED, look):
            self.woke = look.clock if was_resting else self.woke
        return self.resting

    def weigh(self, margin: float, look: Look) -> None:
        """Add the evidence of a sighting. What has not moved can never gather enough."""
        self._has_moved = self._has_moved or self._moved(look)
        gain = min(margin * min(max(look.seconds / _USUAL_LOOK, 1), 3), _MOST_A_LOOK)
        most = _ENOUGH if self._has_moved else _ENOUGH - _MOST_A_LOOK
        self.evidence = min(max(self.evidence, 0) + gain, most)

    def _rests_if(self, least_likeness: float, look: Look) -> bool:
        box = self._snapshot.box
        near = math.dist(box[:2], self.last_box[:2]) < _NEAR * self.moving.size
        if near and self._snapshot.likeness(look.pixels) > least_likeness and not self._gone(look):
            self.moving.rest(box)
            self.last_box, self.seen, self.missed, self.resting = box, look.clock, False, True
        return self.resting

    def _gone(self, look: Look) -> bool:
        """Whether its place shows only the scenery, of which it was never a part."""
        return bool(self.visit) and not self.at_origin and self.like_scenery(look.motion) > SCENERY

    def _moved(self, look: Look) -> bool:
        """A box may jitter, and light, leaves or a car may change what it shows.

        Only an object that moves takes its looks along, against the rest of the picture.
        """
        if not self._has_left(self.origin, look.pixels):
            return False
        around = corners_of(self._first.box, 0.1 * self.moving.size)
        shake = look.motion.camera_motion_since(self._first_picture, around)
        if shake is None or self._has_left(carried(self._first.box, shake), look.pixels):
            return True
        self.restart(look)
        return False

    def _has_left(self, place: Box, pixels: Pixels) -> bool:
        box = self.moving.box
        step = (math.dist(box[:2], place[:2]) + abs(box[3] - place[3]) / 2) / self.moving.size
        if step < _LEAST_STEP:
            return False
        there = self._first.likeness(pixels, place)
        if step > _CLEAR_STEP:
            return there < _VACATED
        return self._first.likeness(pixels, box) > max(there, 0.2) + _BETTER
