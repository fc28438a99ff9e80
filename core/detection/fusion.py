"""One box and one score for each object, from what several views saw of it."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from ..boxes import Scored, clipped_to
from ..features.pyramid import Pyramid
from ..jit import helper, kernel
from ..records import Floats, Record, require
from .scorers import score_boxes
from .spcov_scorer import SpCovScorer
from .suppression import shared_area
from .view import Sightings, View

SAME_OBJECT_IOU = 0.3
FLOOR = -6.0  # log-odds; a weaker sighting says no more than none
VIEW_TERMS, SHARED_TERMS = 5, 8
_FREE_COVER, _FREE_IOU = 0.4, 0.2  # real neighbours often share this much


class Groups(NamedTuple):
    """The sightings of each object, at most one a view, in the order of their best log-odds."""

    members: np.ndarray  # (objects, views): rows of each view's sightings, or -1
    log_odds: np.ndarray  # (objects, views), FLOOR where a view saw nothing
    boxes: np.ndarray  # a weighted mean of theirs
    weights: np.ndarray  # (objects, views), of that mean

    def take(self, which: np.ndarray | slice) -> "Groups":
        return Groups(*(column[which] for column in self))


def group(
    views: Sequence[View], seen: Sequence[Sightings], trust: np.ndarray, size: tuple[int, int]
) -> Groups:
    """`trust` is how much each view's boxes count in the mean."""
    pairs = zip(views, seen, strict=True)
    log_odds = np.concatenate([view.calibration.log_odds(found.scores) for view, found in pairs])
    boxes = clipped_to(np.concatenate([found.objects for found in seen]), size)
    ends = np.cumsum([len(found.scores) for found in seen])
    return _group(boxes, log_odds, ends, np.argsort(-log_odds, kind="stable"), trust)


class Fusion(Record):
    """A logistic regression on `terms`, which may include a look at the whole object's box."""

    box_trust: Floats  # for each view, then the verifier
    verifier: SpCovScorer | None = None
    # Groups above this log-odds are verified, unless the first view alone saw them, or is sure.
    verified_above: float = Field(-3.0, ge=-100, le=100)
    sure_above: float = Field(3.0, ge=-100, le=100)
    weights: Floats

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(self.box_trust.ndim == 1 and self.views > 0, "the fusion has no views")
        require(((self.box_trust > 0) & (self.box_trust < 1e6)).all(), "a trust is out of range")
        terms = self.views * VIEW_TERMS + SHARED_TERMS
        require(self.weights.shape == (terms,), "the fusion needs a weight for each term")
        return self

    @property
    def views(self) -> int:
        return len(self.box_trust) - 1

    def terms(
        self, pyramid: Pyramid, groups: Groups, shortest: np.ndarray, threads: int | None = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each group's box, and what is known of it.

        `shortest` is the least object that each view was asked to find.
        """
        boxes, verdicts = groups.boxes, np.full(len(groups.boxes), np.nan)
        doubtful = (groups.members[:, 1:] >= 0).any(axis=1) | (self.views == 1)
        doubtful &= groups.log_odds.max(axis=1) > self.verified_above
        doubtful &= groups.log_odds[:, 0] < self.sure_above
        if self.verifier and doubtful.any():
            better, verdicts[doubtful] = score_boxes(
                self.verifier, pyramid, boxes[doubtful], threads
            )
            trust = self.box_trust[-1]
            share = trust / (trust + groups.weights[doubtful].sum(axis=1, keepdims=True))
            boxes = boxes.copy()
            better = clipped_to(better, (pyramid.width, pyramid.height))
            boxes[doubtful] += share * (better - boxes[doubtful])
        return boxes, _terms(groups, boxes, verdicts, shortest, pyramid.height)

    def fuse(
        self, pyramid: Pyramid, groups: Groups, shortest: np.ndarray, threads: int | None = 1
    ) -> Scored:
        boxes, terms = self.terms(pyramid, groups, shortest, threads)
        return Scored(boxes, (terms * self.weights).sum(axis=1))


@kernel
def _group(
    boxes: np.ndarray, log_odds: np.ndarray, ends: np.ndarray, order: np.ndarray, trust: np.ndarray
) -> Groups:
    """Best first, each sighting joins the group that it overlaps most and that lacks its view."""
    shape = len(boxes), len(ends)
    found = Groups(
        np.full(shape, -1), np.full(shape, FLOOR), np.zeros((len(boxes), 4)), np.zeros(shape)
    )
    leaders, totals, count = np.empty(len(boxes), np.int64), np.zeros(len(boxes)), 0
    for i in order:
        if log_odds[i] <= FLOOR:
            break
        view, joins, most = 0, count, SAME_OBJECT_IOU
        while i >= ends[view]:
            view += 1
        for g in range(count):
            if found.members[g, view] < 0 and (iou := _iou(boxes, i, leaders[g])) > most:
                joins, most = g, iou
        if joins == count:
            leaders[count], count = i, count + 1
        found.members[joins, view] = i - (ends[view - 1] if view else 0)
        found.log_odds[joins, view] = log_odds[i]
        # Relative to the leader's confidence, so that a verifier's trust means the same for all.
        confidence = (1 + np.exp(-log_odds[leaders[joins]])) / (1 + np.exp(-log_odds[i]))
        weight = found.weights[joins, view] = trust[view] * confidence
        totals[joins] += weight
        for side in range(4):
            found.boxes[joins, side] += (
                (boxes[i, side] - found.boxes[joins, side]) * weight / totals[joins]
            )
    return Groups(
        found.members[:count], found.log_odds[:count], found.boxes[:count], found.weights[:count]
    )


@kernel
def _terms(
    groups: Groups, boxes: np.ndarray, verdicts: np.ndarray, shortest: np.ndarray, image_height: int
) -> np.ndarray:
    count, views = groups.members.shape
    terms, best = np.zeros((count, views * VIEW_TERMS + SHARED_TERMS)), np.empty(count)
    for g in range(count):
        leader = 0
        for view in range(views):
            if groups.log_odds[g, view] > groups.log_odds[g, leader]:
                leader = view
        best[g] = groups.log_odds[g, leader]
        for view in range(views):
            own, odds = terms[g, view * VIEW_TERMS :], groups.log_odds[g, view]
            own[0], own[1] = view == leader, odds * (view == leader)
            own[2] = (odds - FLOOR) * (view != leader)
            # A view that missed an object speaks against it only if it was large enough to see.
            could = min(max(np.log2(boxes[g, 3] / shortest[view] + 1e-9), 0.0), 1.0)
            own[3] = could * (view != leader)
            own[4] = (view == leader) * (boxes[g, 1] + 0.55 * boxes[g, 3] > image_height)
        shared = terms[g, views * VIEW_TERMS :]
        if not np.isnan(verdicts[g]):
            shared[0], shared[1], shared[2] = 1, verdicts[g], best[g]
        _add_overlaps(boxes, best, groups.members, g, shared[3:])
    return terms


@helper
def _add_overlaps(
    boxes: np.ndarray, log_odds: np.ndarray, members: np.ndarray, i: int, terms: np.ndarray
) -> None:
    """How box i lies on the better ones: those that a view told apart from it, then the others."""
    for j in range(i):
        if common := shared_area(boxes, i, j):
            apart = False
            for view in range(members.shape[1]):
                apart |= members[i, view] >= 0 and members[j, view] >= 0
            sure, k = 1 / (1 + np.exp(-log_odds[j])), 0 if apart else 2
            inside, around = (
                common / (boxes[i, 2] * boxes[i, 3]),
                common / (boxes[j, 2] * boxes[j, 3]),
            )
            terms[k] = max(terms[k], sure * (inside - _FREE_COVER))
            terms[k + 1] = max(terms[k + 1], sure * (around - _FREE_COVER))
            terms[4] = max(terms[4], sure * (_iou(boxes, i, j) - _FREE_IOU))


@helper
def _iou(boxes: np.ndarray, i: int, j: int) -> float:
    common = shared_area(boxes, i, j)
    return common / (boxes[i, 2] * boxes[i, 3] + boxes[j, 2] * boxes[j, 3] - common + 1e-12)
