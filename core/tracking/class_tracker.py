"""One label's tracks: from a scan's candidates to their observations, and to new tracks."""

from collections.abc import Sequence

import numpy as np

from ..boxes import Scored, coverage, ious
from ..detection.tiles import Mask
from ..features.pyramid import Pyramid
from .attention import Place, around_track, on_track
from .kalman import Box, table
from .layout import Coverage
from .matching import match, overlaps
from .motion import SCENERY
from .observing import Observer
from .track import Look, Observation, Track

_CROWDED, _COVERED, _SAME = 0.3, 0.6, 0.5  # overlaps, and an IoU
_FOLLOWED_SECONDS = 1.0  # after which only every view and the strong method can find a track again
_PART_SECONDS = 0.5
_ENCLOSING = 3.0  # log-odds that a box loses if it encloses a tracked object
_SHORTEST = 0.9  # of `min_height`, for a new track


class ClassTracker:
    def __init__(
        self, class_id: int, observer: Observer, watched: Coverage, neutral: float
    ) -> None:
        """`neutral` is the log-odds that speaks neither for a track nor against it."""
        self.class_id, self.observer = class_id, observer
        self._watched, self._neutral = watched, neutral

    def mask(self, places: list[Place], due: Sequence[Track], look: Look) -> Mask | None:
        parts = len(self.observer.detector.views) > 1
        places = places + [
            around_track(t, parts) if _needs_every_view(t, look) else on_track(t)
            for t in self._own(due)
        ]
        return self.observer.mask(places) if places else None

    def update(
        self, tracks: list[Track], due: Sequence[Track], pyramid: Pyramid, mask: Mask, look: Look
    ) -> None:
        """Each track that is `due` is observed or missed, and new ones are added to `tracks`."""
        due, confirmed = self._own(due), [t for t in self._own(tracks) if t.visit and not t.outside]
        recent = [track for track in confirmed if look.clock - track.seen < _FOLLOWED_SECONDS]
        _note_crowding(recent)
        others = [track.moving.box for track in recent if track not in due and not track.missed]
        candidates = [
            self._unexplained(found, due, table(others), look)
            for found in self.observer.propose(pyramid, mask)
        ]
        seen = self.observer.follow(
            pyramid, candidates, [t for t in due if t in recent], look.clock
        )
        # Two views must not follow one object for two tracks.
        whole = table(others + [each.box for each in seen.values() if each.view == 0])
        seen = {t: each for t, each in seen.items() if not (each.view and _covers(whole, each.box))}
        waiting = [track for track in due if track not in seen or _needs_new_box(track, look)]
        found = []
        if look.survey or not all(track.visit for track in waiting):
            taken = table(others + [seen[track].box for track in due if track not in waiting])
            found = self._discover(pyramid, candidates, taken, len(waiting))
        seen |= _assign([track for track in waiting if track.visit], found)
        seen |= _assign([track for track in waiting if not track.visit], found)
        for track in waiting:
            track.fused = look.clock
        present = table(others + [each.box for track, each in seen.items() if track.visit])
        for track in due:
            self._advance(track, seen.get(track), present, look)
        for each in found:
            if self._is_new(each, tracks):
                tracks.append(Track(self.class_id, each, look))
                tracks[-1].weigh(each.log_odds - self._neutral, look)

    def _own(self, tracks: Sequence[Track]) -> list[Track]:
        return [track for track in tracks if track.class_id == self.class_id]

    def _unexplained(
        self, found: Scored, due: Sequence[Track], others: np.ndarray, look: Look
    ) -> Scored:
        """Without the scenery, and without the tracks that needed no scan."""
        if len(found.scores) and len(others):
            found = found.take(ious(found.boxes, others).max(axis=1) < _SAME)
        if look.sweep or not len(found.scores):
            return found
        unusual = look.motion.like_scenery(found.boxes) < SCENERY
        if unusual.all():
            return found
        # Whoever was there from the start is in the scenery too.
        early = table(track.moving.box for track in due if track.at_origin)
        return found.take(unusual | (overlaps(found.boxes, early) > _COVERED).any(axis=1))

    def _discover(
        self, pyramid: Pyramid, candidates: list[Scored], taken: np.ndarray, wanted: int
    ) -> list[Observation]:
        free = [
            c.take(overlaps(c.boxes, taken).max(axis=1, initial=0) < _COVERED) for c in candidates
        ]
        if not any(len(found.scores) for found in free):
            return []
        found = self.observer.discover(pyramid, free, wanted, len(taken))
        enclosed = coverage(taken, table(each.box for each in found)).max(axis=0, initial=0)
        return [
            each._replace(log_odds=each.log_odds - _ENCLOSING * (share > _COVERED))
            for each, share in zip(found, enclosed.tolist(), strict=True)
            if self._watched.admits(each.box)
        ]

    def _advance(
        self, track: Track, found: Observation | None, present: np.ndarray, look: Look
    ) -> None:
        """`present` has the boxes of the confirmed tracks that are in sight."""
        if not (found and self._watched.admits(found.box) and track.could_be(found.box, look)):
            track.miss(look, hidden=_covers(present, track.last_box))
            return
        track.observe(found, look)
        if not track.visit:
            tall = track.moving.box[3] >= _SHORTEST * self.observer.search.min_height
            track.weigh(found.log_odds - self._neutral if tall else 0, look)
            if track.proven and _covers(present, track.moving.box):
                track.evidence = 0  # it may be a second box on a known object

    def _is_new(self, found: Observation, tracks: Sequence[Track]) -> bool:
        if found.log_odds <= self._neutral:
            return False
        box, present = table([found.box]), [t for t in self._own(tracks) if not t.missed]
        confirmed = table(track.moving.box for track in present if track.visit)
        same = ious(box, table(track.moving.box for track in present)) > _SAME
        return not (same.any() or _covers(confirmed, found.box))


def _covers(boxes: np.ndarray, box: Box) -> bool:
    return bool((overlaps(table([box]), boxes) > _COVERED).any())


def _needs_new_box(track: Track, look: Look) -> bool:
    """A part tells little of where its object ends, and a better view may have come into sight."""
    return look.survey and track.view > 0 and look.clock - track.fused > _PART_SECONDS


def _needs_every_view(track: Track, look: Look) -> bool:
    return not track.visit or (track.missed and look.survey) or _needs_new_box(track, look)


def _note_crowding(tracks: Sequence[Track]) -> None:
    boxes = table(track.moving.box for track in tracks)
    counts = (overlaps(boxes, boxes) > _CROWDED).sum(axis=1).tolist()
    for track, count in zip(tracks, counts, strict=True):
        track.crowded = count > 1


def _assign(tracks: Sequence[Track], found: list[Observation]) -> dict[Track, Observation]:
    """What is assigned leaves `found`."""
    if not tracks or not found:
        return {}
    boxes, colours = table(each.box for each in found), np.array([each.colours for each in found])
    pairs = match(tracks, [track.moving.box for track in tracks], boxes, colours, loose=True)
    return {tracks[i]: found.pop(j) for i, j in sorted(pairs, key=lambda pair: -pair[1])}
