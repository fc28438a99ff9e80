"""One label: its views, and the stages from an image's pyramid to its objects."""

import math
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from ..boxes import NO_BOXES, Scored
from ..features.pyramid import Pyramid
from ..records import Record, require
from ..scoring.calibration import Calibration
from .fusion import Fusion, Groups, evidence, group
from .proposals import scan
from .suppression import unsuppressed
from .tiles import Mask, Scales
from .view import Sightings, View

# Refinement may take a box this far outside the heights that were asked for.
HEIGHT_SLACK = 1.25
USUAL_OBJECTS = 2.0  # in an image of the size that confidences were fitted on


class Search(NamedTuple):
    """What to look for, in pixels of the image."""

    min_height: float  # of the objects
    max_height: float
    heights: np.ndarray  # (views, 2): the least and greatest height of each view's box
    scales: Scales
    nms_threshold: float | None = None

    def admits(self, boxes: np.ndarray) -> np.ndarray:
        least, most = self.min_height / HEIGHT_SLACK, self.max_height * HEIGHT_SLACK
        return (boxes[:, 3] >= least) & (boxes[:, 3] <= most) & (boxes[:, 2] > 0)

    def shrunk(self, by: float) -> Search:
        """The same search in a smaller copy of the image."""
        scales = self.scales._replace(finest=self.scales.finest / by)
        least, most = self.min_height / by, self.max_height / by
        return Search(least, most, self.heights / by, scales, self.nms_threshold)


class Objects(NamedTuple):
    """Best first."""

    boxes: np.ndarray = NO_BOXES
    scores: np.ndarray = np.empty(0)
    members: np.ndarray = np.empty((0, 0), int)  # (objects, views): rows of sightings, or -1

    def take(self, which: np.ndarray | slice) -> Objects:
        return Objects(*(column[which] for column in self))

    def best_first(self) -> Objects:
        return self.take(np.argsort(-self.scores, kind="stable"))


class ClassDetector(Record):
    """`find` is `propose`, each view's `shortlist`, `rescore` and `sightings`, then `fuse`."""

    label: str = Field(min_length=1, max_length=200)
    min_height: float = Field(50, ge=1, le=1e5)  # looked for by default
    scales_per_octave: int = Field(ge=1, le=16)
    views: tuple[View, ...] = Field(min_length=1, max_length=16)
    fusion: Fusion | None = None
    calibration: Calibration = Calibration()
    # The confidences hold for images of so many pixels, when objects are `min_height` tall.
    calibrated_pixels: float = Field(ge=1, le=1e12)

    @model_validator(mode="after")
    def _check(self) -> Self:
        fused = self.fusion.views if self.fusion else 1
        require(fused == len(self.views), "the fusion does not fit the views")
        return self

    def search(
        self,
        min_height: float | None = None,
        max_height: float = math.inf,
        views: Collection[str] | None = None,
        nms_threshold: float | None = None,
    ) -> Search:
        """For objects between two heights, by default with every view."""
        least = min_height or self.min_height
        enlarged = min(least / self.min_height, 1)
        lows = [max(view.min_height * enlarged, view.height_share * least) for view in self.views]
        pairs = list(zip(self.views, lows, strict=True))
        finest = min(low / view.proposer.window.box_height for view, low in pairs)
        heights = [
            (low if not views or v.name in views else math.inf, max_height) for v, low in pairs
        ]
        scales = Scales(finest, self.scales_per_octave)
        return Search(least, max_height, np.array(heights), scales, nms_threshold)

    def height_at(self, zoom: float) -> float:
        """The least `min_height` whose search is no finer than `zoom`."""

        def of_view(view: View) -> float:
            box = zoom * view.proposer.window.box_height
            by_own = self.min_height * box / view.min_height if box <= view.min_height else math.inf
            return min(by_own, box / view.height_share)

        return max(map(of_view, self.views))

    @cached_property
    def detail(self) -> float:
        """How many times finer than the scan the strong methods look, at most."""
        return max(view.detail for view in self.views)

    def find(
        self, pyramid: Pyramid, search: Search, *, exhaustive: bool = False, threads: int | None = 1
    ) -> Objects:
        seen = self.sightings(pyramid, search, exhaustive=exhaustive, threads=threads)
        found = self.fuse(pyramid, seen, search)
        return self.discounted(found, pyramid.width * pyramid.height)

    def propose(
        self, pyramid: Pyramid, search: Search, mask: Mask | None = None, threads: int | None = 1
    ) -> list[Scored]:
        """Each view's candidates, best first, in the whole image or under a mask."""
        proposers = [view.proposer for view in self.views]
        mask = Mask.everywhere(search.heights) if mask is None else mask
        survivors = scan(pyramid, proposers, mask, search.scales, threads)
        return [p.merged(found) for p, found in zip(proposers, survivors, strict=True)]

    def sightings(
        self, pyramid: Pyramid, search: Search, *, exhaustive: bool = False, threads: int | None = 1
    ) -> list[Sightings]:
        """What each view finds in the whole image."""
        if exhaustive:
            found = [
                self._exhaustively(k, pyramid, search, threads) for k in range(len(self.views))
            ]
        else:
            found = [
                view.rescore(pyramid, view.shortlist(candidates, search.nms_threshold), threads)
                for view, candidates in zip(
                    self.views, self.propose(pyramid, search, threads=threads), strict=True
                )
            ]
        return [
            view.sightings(pyramid, scored, search.nms_threshold)
            for view, scored in zip(self.views, found, strict=True)
        ]

    def fuse(self, pyramid: Pyramid, seen: Sequence[Sightings], search: Search) -> Objects:
        """One box for each object that is within the heights of the search."""
        used = np.flatnonzero(search.heights[:, 0] < math.inf)
        if self.fusion is None or len(used) == 1:
            k = int(search.heights[:, 0].argmin())
            scores = self.calibration.scores(self.views[k].calibration.log_odds(seen[k].scores))
            found = Objects(seen[k].objects, scores, np.full((len(scores), len(seen)), -1))
            found.members[:, k] = np.arange(len(scores))
        else:
            groups, terms = self.evidence(pyramid, seen, search)
            scores = self.fusion.scores(terms)
            found = Objects(groups.boxes, scores, groups.members).best_first()
            if search.nms_threshold is not None:
                found = found.take(unsuppressed(found.boxes, search.nms_threshold))
        return found.take(search.admits(found.boxes))

    def evidence(
        self, pyramid: Pyramid, seen: Sequence[Sightings], search: Search
    ) -> tuple[Groups, np.ndarray]:
        """The sightings grouped by object, and the terms that the fusion weighs."""
        assert self.fusion is not None
        groups = group(self.views, seen, (pyramid.width, pyramid.height), self.fusion.sharpness)
        shortest = search.heights[:, 0] / [view.height_share for view in self.views]
        side = math.sqrt(min(pyramid.width * pyramid.height, self.calibrated_pixels))
        return groups, evidence(groups, shortest, float(pyramid.height), side)

    def discounted(self, found: Objects, pixels: float) -> Objects:
        """A large image has more windows to go wrong, and that lowers the odds of each.

        Unless it also shows as many more objects: then they are as common as in a small one.
        """
        if pixels <= self.calibrated_pixels or not len(found.scores):
            return found
        sizes = np.maximum(found.boxes[:, 3] / self.min_height, 1) ** 2
        excess = np.log(np.maximum(pixels / self.calibrated_pixels / sizes, 1))
        scores = found.scores - excess / self.calibration.slope
        for _ in range(3):  # the count and the confidences depend on each other
            confidence = self.calibration.confidence(scores)
            others = confidence.sum() - confidence
            lost = (excess - np.log1p(others / USUAL_OBJECTS)).clip(0)
            scores = found.scores - lost / self.calibration.slope
        return found._replace(scores=scores).best_first()

    def _exhaustively(
        self, k: int, pyramid: Pyramid, search: Search, threads: int | None
    ) -> Scored:
        view, (least, most) = self.views[k], search.heights[k].tolist()
        if least == math.inf:
            return Scored()
        if view.scorer:
            return view.search_exhaustively(pyramid, (least, most), threads)
        proposer = view.proposer.replace(cascade=view.proposer.cascade.without_rejection())
        mask = Mask.everywhere([(least, most)])
        return proposer.merged(*scan(pyramid, [proposer], mask, search.scales, threads))
