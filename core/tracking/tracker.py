"""When to look at a frame, and how long tracks last."""

import math
from collections.abc import Iterator

import numpy as np

from ..detection.detector import Detector
from ..detection.planning import Plan
from ..roi import Corners
from .attention import Attention, Place
from .class_tracker import ClassTracker
from .events import Visit
from .kalman import corners_of
from .layout import Coverage
from .matching import predecessor
from .motion import SCENERY, Motion
from .observing import Observer, extent, for_camera
from .pixels import Pixels
from .track import Look, Track

# A survey covers every track and change. Between two, only the urgent tracks get a look.
_IDLE_SECONDS, _SURVEY_SECONDS, _LOOK_SECONDS = 0.28, 0.195, 0.095
_NEW_SECONDS, _COASTING_SECONDS = 1.0, 0.6
# Unseen for so long, a track ends. It is hidden while something unusual stays where it was.
_TENTATIVE_SECONDS, _LOST_SECONDS, _HIDDEN_SECONDS = 0.6, 3.0, 20.0
_UNUSUAL = 0.5  # a correlation with the scenery


class Tracker:
    """For frames of one size."""

    def __init__(
        self,
        detector: Detector,
        planned: Plan,
        coverage: Coverage,
        pixels: Pixels,
        min_confidence: float,
        threads: int | None,
    ) -> None:
        self.tracks: list[Track] = []
        self.planned, self.coverage, self._detector = planned, coverage, detector
        least = min(max(min_confidence, 0.05), 0.999)
        neutral = math.log(least / (1 - least))
        self._classes = [
            ClassTracker(
                k,
                Observer(detector.classes[k], for_camera(search, pixels.size[1]), threads),
                coverage,
                neutral,
            )
            for k, search in planned.searches.items()
        ]
        self._motion = Motion(pixels, planned.min_height)
        self._attention = Attention(self._motion, coverage, planned.min_height)
        self.looked = self._surveyed = -math.inf

    def take_over(self, old: Tracker, pixels: Pixels) -> None:
        """Go on with the visits of a tracker for another size of frame."""
        stretch = np.eye(2, 3) * np.divide(pixels.size, old.coverage.size)[:, None]
        self.tracks, self.looked = [track for track in old.tracks if track.visit], old.looked
        for track in self.tracks:
            track.carry(stretch)
            track.moving.velocity = tuple(stretch[:, :2] @ track.moving.velocity)
            track.restart(Look(pixels, self._motion, old.looked, 0))

    def look(self, pixels: Pixels, clock: float) -> bool:
        """Examine a frame, if one is due."""
        idle = all(
            track.resting or (track.evidence <= 0 and not track.visit) for track in self.tracks
        )
        survey = clock - self._surveyed >= (_IDLE_SECONDS if idle else _SURVEY_SECONDS)
        soon = clock - self.looked < _LOOK_SECONDS
        urgent = [track for track in self.tracks if self._urgent(track, clock)]
        if not survey and (soon or not (urgent or (self._motion.shaking and not idle))):
            return False
        seconds = clock - self.looked if self.looked > -math.inf else 0.0
        sweep = self._attention.sweep(clock) if survey else []
        look = Look(pixels, self._motion, clock, seconds, survey, bool(sweep))
        self._predict(look)
        due = self.tracks if survey else urgent
        due = [track for track in due if not track.outside and not track.rests(look)]
        places = sweep + self._attention.changes(self._explained(), clock) if survey else []
        if places or due:
            self._scan(places, due, look)
        self._rejoin(clock)
        self._motion.learn_scenery(corners_of(t.last_box) for t in self.tracks if t.visit)
        self.looked, self._surveyed = clock, clock if survey else self._surveyed
        return True

    def remove_gone(self) -> list[Track]:
        gone = [t for t in self.tracks if t.missed and self.looked - t.seen > self._patience(t)]
        self.tracks = [track for track in self.tracks if track not in gone]
        return gone

    def shown(self) -> Iterator[tuple[Track, Visit]]:
        for track in self.tracks:
            if track.visit and (not track.missed or self._coasts(track)):
                yield track, track.visit

    def _coasts(self, track: Track) -> bool:
        """A missed track is shown a little longer, unless it was leaving the picture."""
        within = self.coverage.visible(track.moving.box) == corners_of(track.moving.box)
        return within and self.looked - track.seen < _COASTING_SECONDS * (1 + track.crowded)

    def _predict(self, look: Look) -> None:
        shake = self._motion.update(look.pixels, look.seconds)
        for track in self.tracks:
            if shake is not None:
                track.carry(shake)
            track.moving.predict(look.seconds)
            track.outside = track.missed and not self.coverage.admits(track.moving.box)

    def _rejoin(self, clock: float) -> None:
        """A new track may be a lost one, which has already shown that it moves."""
        for new in [track for track in self.tracks if track.likely and not track.visit]:
            lost = [t for t in self.tracks if t.visit and t.missed]
            old = predecessor(new, [t for t in lost if new.proven or t.seen <= new.born], clock)
            if old and new.like_scenery(self._motion) < SCENERY:
                new.visit, new.origin = old.visit, old.origin
                self.tracks.remove(old)

    def _urgent(self, track: Track, clock: float) -> bool:
        if track.resting or track.outside or clock - track.seen > _COASTING_SECONDS:
            return False
        if track.visit:
            return track.missed
        return track.evidence > 0 and clock - track.woke < _NEW_SECONDS

    def _patience(self, track: Track) -> float:
        if not track.visit:
            return _TENTATIVE_SECONDS
        unusual = track.like_scenery(self._motion) < _UNUSUAL
        return _HIDDEN_SECONDS if unusual else _LOST_SECONDS

    def _explained(self) -> Iterator[Corners]:
        """Where confirmed tracks have been since the last survey."""
        for track in self.tracks:
            if track.visit and not track.missed:
                x, y, width, height = track.moving.ahead(-_SURVEY_SECONDS * 0.7)
                across, down = (abs(v) * _SURVEY_SECONDS * 1.4 for v in track.moving.velocity)
                yield corners_of((x, y, width + across, height + down), 0.12 * track.moving.size)

    def _scan(self, places: list[Place], due: list[Track], look: Look) -> None:
        work = [(each, mask) for each in self._classes if (mask := each.mask(places, due, look))]
        finest = min(each.observer.finest(mask) for each, mask in work)
        within = extent((mask for _, mask in work), self.coverage.size)
        pyramid = self._detector.pyramid(look.pixels.colours, finest, look.pixels.order, within)
        for each, mask in work:
            each.update(self.tracks, due, pyramid, mask, look)
