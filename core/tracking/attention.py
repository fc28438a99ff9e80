"""Where to look: around tracks, where the picture changed, and slowly everywhere else."""

import itertools
import math
from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np

from ..roi import Corners
from .layout import Coverage
from .motion import Motion
from .track import Track, placed

SWEEP_SECONDS = 8.0  # between parts of the sweep
# What has kept changing for nothing is searched less often.
_RESTLESS_SECONDS, _RESTLESS_SEARCH_SECONDS = 3.0, 0.8
_SWEEP_SIDE = 4  # of a part, in heights of the shortest object
_LARGE = 0.1  # of the frame's side
_PARTLY_MOVING = 2.2  # an object may be so many times the size of its change
_REACH, _WIDEST = 2.0, 0.7  # from a track's expected place: in standard deviations, and in sizes


class Place(NamedTuple):
    """Centres of windows lie in `corners`."""

    corners: Corners
    least: float  # height of the object, or of the view's box if there is a `view`
    most: float
    view: int | None = None


def on_track(track: Track) -> Place:
    """Its own view, at the nearest one or two scales."""
    x, y, _, height = placed(track.part, track.moving.box)
    return Place(_reach(track, x, y), height / 1.04, height, track.view)


def around_track(track: Track, parts: bool) -> Place:
    """Every view. With `parts`, the centres of some lie far from the object's."""
    x, y, width, height = track.moving.box
    left, top, right, bottom = _reach(track, x, y)
    across, up = parts * width / 4, parts * height / 2.5
    return Place((left - across, top - up, right + across, bottom), height / 1.15, height * 1.1)


def _reach(track: Track, x: float, y: float) -> Corners:
    """Around an expected centre, and back to where it would be had the object stopped."""
    reach = min(_REACH * track.moving.doubt, _WIDEST) * track.moving.size
    across, down = track.way_back
    return (
        x + min(-reach, across),
        y + min(-reach / 2, down),
        x + max(reach, across),
        y + max(reach / 2, down),
    )


class Attention:
    def __init__(self, motion: Motion, coverage: Coverage, min_height: float) -> None:
        _, region, layout = coverage
        self._motion, self._min_height = motion, min_height
        self._inside = np.zeros(motion.shape, np.uint8)
        self._inside[motion.blocks(region)] = 1
        self._allowed = self._inside.copy()
        for polygon in layout.excluded:
            corners = (np.array(polygon) / motion.block_size - 0.5).round().astype(np.int32)
            cv2.fillPoly(self._allowed, [corners], (0,))
        self._restricted = not self._allowed.all()
        self._restlessness = np.zeros(motion.shape, np.float32)  # recent seconds of change
        self._swept = self._searched = self._searched_all = -math.inf
        self._sweep = deque(self._parts(region))

    def changes(self, explained: Iterable[Corners], clock: float) -> list[Place]:
        """What changed since the last call, except under the `explained` boxes."""
        if (changed := self._motion.take_changes()) is None:
            return []
        for corners in explained:
            changed[self._motion.blocks(corners)] = 0
        self._restlessness *= math.exp((self._searched - clock) / _RESTLESS_SECONDS)
        self._restlessness += changed * np.float32(min(clock - self._searched, 0.5))
        self._searched = clock
        if clock - self._searched_all < _RESTLESS_SEARCH_SECONDS:
            changed &= self._restlessness < _RESTLESS_SECONDS / 4
        else:
            self._searched_all = clock
        if self._min_height > 2 * self._motion.block_size[1]:  # a speck is no object
            changed = cv2.morphologyEx(changed, cv2.MORPH_OPEN, np.ones((2, 1), np.uint8))
        return self._around(self._reachable(changed) if self._restricted else changed)

    def sweep(self, clock: float) -> list[Place]:
        """All of the first frame for what is large, which is cheap; then a part now and then."""
        if clock - self._swept < SWEEP_SECONDS:
            return []
        first, self._swept = self._swept == -math.inf, clock
        if not first:
            self._sweep.rotate(-1)
            return list(itertools.islice(self._sweep, 1))
        large = math.sqrt(self._allowed.size * math.prod(self._motion.block_size)) * _LARGE
        return [place._replace(least=large) for place in self._around(self._allowed)]

    def _reachable(self, blocks: np.ndarray) -> np.ndarray:
        """Changes in an excluded area count only if they reach down out of it, as a body does."""
        kept = blocks & self._allowed
        for row in np.flatnonzero((blocks & self._inside & ~self._allowed).any(axis=1))[::-1]:
            kept[row] |= blocks[row] & kept[min(row + 1, len(kept) - 1)]
        return kept

    def _around(self, blocks: np.ndarray) -> list[Place]:
        joined = cv2.dilate(blocks, np.ones((3, 3), np.uint8))
        (across, down), places, work = self._motion.block_size, [], 0.0
        margin = self._min_height  # that windows reach past their centres
        for left, top, columns, rows, _ in cv2.connectedComponentsWithStats(joined)[2][1:].tolist():
            most = _PARTLY_MOVING * max((columns - 1) * across, (rows - 1) * down)
            if most > self._min_height:
                corners = left * across, top * down, (left + columns) * across, (top + rows) * down
                places.append(Place(corners, 0, most))
                work += (columns * across + margin) * (rows * down + 1.5 * margin)
        if work < blocks.size * across * down or len(places) < 2:
            return places
        # Many scattered changes cost more than one scan of all that lies between them.
        sides = np.array([place.corners for place in places])
        return [Place((*sides.min(axis=0)[:2], *sides.max(axis=0)[2:]), 0, math.inf)]

    def _parts(self, region: Corners) -> list[Place]:
        """Each octave of heights is cut into parts that cost about the same."""
        parts, height = [], self._min_height
        while height < 1.3 * (region[3] - region[1]):
            side = _SWEEP_SIDE * height
            tops, lefts = (np.arange(region[k], region[k + 2], side).tolist() for k in (1, 0))
            for top, left in itertools.product(tops, lefts):
                corners = left, top, min(left + side, region[2]), min(top + side, region[3])
                if self._allowed[self._motion.blocks(corners)].any():
                    parts.append(Place(corners, height, 2 * height))
            height *= 2
        return parts
