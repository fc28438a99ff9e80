"""The stages of detection, spent only where a camera needs them."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from ..boxes import Scored
from ..detection.class_detector import ClassDetector, Search
from ..detection.tiles import Mask
from ..detection.view import Sightings
from ..features.pyramid import Pyramid
from ..roi import Corners
from .attention import Place
from .matching import colours_of, match
from .track import WHOLE, Observation, Track, part_of, placed, whole_of

WEAKEST = -2.0  # log-odds: a track that is expected there may go on with so little
_TRUSTED_SECONDS, _DOUBTFUL_SECONDS = 3.0, 1.0  # that the cascade alone may follow a track
_NEARER, _NEAR = 2.0, 0.2  # times a part's least height, and of the frame's
_MOST_NEW = 3  # candidates of a view in one look. The others have many more frames to be found in


class Observer:
    """For one label."""

    def __init__(self, detector: ClassDetector, search: Search, threads: int | None) -> None:
        self.detector, self.search, self._threads = detector, search, threads
        self._limits = search.heights.tolist()
        self._shares = [view.height_share for view in detector.views]
        self._windows = np.array([view.proposer.window.box_height for view in detector.views])

    def mask(self, places: Sequence[Place]) -> Mask:
        def heights(place: Place, view: int) -> tuple[float, float]:
            (least, most), share = self._limits[view], self._shares[view]
            if place.view is None:  # the part of a cut-off object may be as tall as all of it
                return max(place.least * share, least), min(place.most * max(share, 1), most)
            if place.view != view:
                return math.inf, 0
            return max(place.least, least), max(min(place.most, most), least * 1.01)

        table = [[heights(place, view) for view in range(len(self._limits))] for place in places]
        return Mask(np.array([place.corners for place in places], float), np.array(table, float))

    def finest(self, mask: Mask) -> float:
        """The least zoom that anything under the mask is read at."""
        least = (mask.heights[..., 0] / self._windows).min()
        return max(least / 1.3, self.search.scales.finest)

    def propose(self, pyramid: Pyramid, mask: Mask) -> list[Scored]:
        return self.detector.propose(pyramid, self.search, mask, self._threads)

    def follow(
        self, pyramid: Pyramid, candidates: list[Scored], tracks: Sequence[Track], clock: float
    ) -> dict[Track, Observation]:
        """Each track's candidate in its own view. The strong method checks the doubtful ones."""
        seen = {}
        for k, (view, found) in enumerate(zip(self.detector.views, candidates, strict=True)):
            own = [track for track in tracks if track.view == k]
            if not own or not len(found.scores):
                continue
            colours = colours_of(pyramid.levels, found.boxes)
            expected = [placed(track.part, track.moving.box) for track in own]
            for i, j in match(own, expected, found.boxes, colours):
                track, candidate = own[i], found.take(slice(j, j + 1))
                box = whole_of(track.part, found.boxes[j].tolist())
                each = Observation(box, colours[j], track.log_odds, k, track.part, verified=False)
                likely = found.scores[j] > view.likely_score
                trust = _TRUSTED_SECONDS if likely else _DOUBTFUL_SECONDS * (not track.missed)
                if not view.scorer or clock - track.verified > trust:
                    each = self._verified(pyramid, candidate, each)
                if each.log_odds > WEAKEST:
                    seen[track] = each
        return seen

    def discover(
        self, pyramid: Pyramid, candidates: list[Scored], wanted: int, present: int
    ) -> list[Observation]:
        """What `detect` would make of the best candidates.

        `wanted` tracks seek one, and `present` others show how busy the scene is.
        """
        views, overlap, seen = self.detector.views, self.search.nms_threshold, []
        for view, some in zip(views, candidates, strict=True):
            if view.scorer:
                some = view.shortlist(some, overlap)
                likely = int(np.count_nonzero(some.scores > view.likely_score))
                some = some.take(slice(min(likely + 1 + wanted, _MOST_NEW + 2 * wanted + present)))
            seen.append(
                view.sightings(pyramid, view.rescore(pyramid, some, self._threads), overlap)
            )
        objects = self.detector.fuse(pyramid, seen, self.search)
        log_odds = self.detector.calibration.log_odds(objects.scores).tolist()
        rows = zip(objects.boxes.tolist(), log_odds, objects.members.tolist(), strict=True)
        found = []
        for box, odds, members in rows:
            if odds > WEAKEST:
                # The first view's boxes are the best, unless the frame cuts the object off.
                whole = members[0] >= 0 and box[1] + 0.55 * box[3] < pyramid.height
                k = 0 if whole else self._clearest(seen, members)
                own = seen[k].boxes[members[k]][None]
                part = part_of(own[0].tolist(), box) if views[k].box_regressor else WHOLE
                found.append(
                    Observation(tuple(box), colours_of(pyramid.levels, own)[0], odds, k, part)
                )
        return found

    def _verified(self, pyramid: Pyramid, candidate: Scored, cheap: Observation) -> Observation:
        view = self.detector.views[cheap.view]
        found = view.sightings(pyramid, view.rescore(pyramid, candidate))
        if not len(found.scores):
            return cheap._replace(log_odds=-math.inf)
        box, log_odds = tuple(found.objects[0].tolist()), view.calibration.log_odds(found.scores)
        part = part_of(found.boxes[0].tolist(), box)
        return Observation(box, cheap.colours, log_odds.item(), cheap.view, part)

    def _clearest(self, seen: Sequence[Sightings], members: list[int]) -> int:
        odds = [
            float(view.calibration.log_odds(found.scores[row])) if row >= 0 else -math.inf
            for view, found, row in zip(self.detector.views, seen, members, strict=True)
        ]
        return int(np.argmax(odds))


def for_camera(search: Search, frame_height: int) -> Search:
    """The views of parts are for near objects. A far one will show itself whole in some frame."""
    heights = search.heights.copy()
    if heights[0, 0] < math.inf:
        least = heights[1:, 0]
        heights[1:, 0] = np.maximum(least, np.minimum(_NEARER * least, _NEAR * frame_height))
    return search._replace(heights=heights)


def extent(masks: Iterable[Mask], size: tuple[int, int]) -> Corners:
    """The part of the frame that the windows under some masks read. It is never empty."""
    left, top, right, bottom = size[0] - 16, size[1] - 16, 16, 16
    for mask in masks:
        tallest = mask.heights[..., 1].max(axis=1).tolist()
        for corners, height in zip(mask.corners.tolist(), tallest, strict=True):
            reach = 0.85 * height
            left, top = min(left, corners[0] - reach), min(top, corners[1] - reach)
            right, bottom = max(right, corners[2] + reach), max(bottom, corners[3] + reach)
    return max(left, 0), max(top, 0), min(right, size[0]), min(bottom, size[1])
