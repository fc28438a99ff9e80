"""One box and one score for each object, from what several views saw of it."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from ..boxes import clipped_to
from ..jit import helper, kernel
from ..records import Floats, Record, require
from .suppression import shared_area
from .view import FAINT, Sightings, View

SAME_OBJECT_IOU = 0.3
_FREE_COVER = 0.4  # real neighbours often share this much of a box

# The evidence on an object: these for each view, then the shared ones.
VIEW_TERMS = ("leads", "log-odds", "saw it", "log-odds beyond doubt", "could see it", "if cut off")
SHARED_TERMS = (
    "best log-odds",
    "cut off",
    "size",
    "in a neighbour",
    "around one",
    "in itself",
    "around itself",
)


class Groups(NamedTuple):
    """The sightings of each object, at most one a view, in the order of their best log-odds."""

    members: np.ndarray  # (objects, views): rows of each view's sightings, or -1
    log_odds: np.ndarray  # (objects, views), FAINT where a view saw nothing
    boxes: np.ndarray  # the mean of theirs, weighted towards the likeliest


class Fusion(Record):
    """A logistic regression on the `evidence`."""

    weights: Floats
    sharpness: float = Field(0.7, ge=0, le=10)  # a view's box weighs as its odds to this power

    @model_validator(mode="after")
    def _check(self) -> Self:
        rest = (self.weights.size - len(SHARED_TERMS)) % len(VIEW_TERMS)
        require(self.weights.ndim == 1 and not rest, "the fusion needs a weight for each term")
        return self

    @property
    def views(self) -> int:
        return (len(self.weights) - len(SHARED_TERMS)) // len(VIEW_TERMS)

    def scores(self, terms: np.ndarray) -> np.ndarray:
        return (terms * self.weights).sum(axis=1)


def group(
    views: Sequence[View], seen: Sequence[Sightings], size: tuple[int, int], sharpness: float
) -> Groups:
    """Best first, each sighting joins the group that it overlaps most and that lacks its view."""
    pairs = zip(views, seen, strict=True)
    log_odds = np.concatenate([view.calibration.log_odds(found.scores) for view, found in pairs])
    boxes = clipped_to(np.concatenate([found.objects for found in seen]), size)
    ends = np.cumsum([len(found.scores) for found in seen])
    return _group(boxes, log_odds, ends, np.argsort(-log_odds, kind="stable"), sharpness)


@kernel
def _group(
    boxes: np.ndarray, log_odds: np.ndarray, ends: np.ndarray, order: np.ndarray, sharpness: float
) -> Groups:
    shape = len(boxes), len(ends)
    members, odds, means = np.full(shape, -1), np.full(shape, FAINT), np.zeros((len(boxes), 4))
    leaders, weights, count = np.empty(len(boxes), np.int64), np.zeros(len(boxes)), 0
    for i in order:
        if log_odds[i] <= FAINT:
            break
        view, joins, most = 0, count, SAME_OBJECT_IOU
        while i >= ends[view]:
            view += 1
        for g in range(count):
            common, j = shared_area(boxes, i, leaders[g]), leaders[g]
            if common and members[g, view] < 0:
                iou = common / (_area(boxes, i) + _area(boxes, j) - common)
                if iou > most:
                    joins, most = g, iou
        if joins == count:
            leaders[count], count = i, count + 1
        members[joins, view], odds[joins, view] = i - (ends[view - 1] if view else 0), log_odds[i]
        weight = np.exp(sharpness * (log_odds[i] - log_odds[leaders[joins]]))
        weights[joins] += weight
        for side in range(4):
            means[joins, side] += (boxes[i, side] - means[joins, side]) * weight / weights[joins]
    return Groups(members[:count], odds[:count], means[:count])


@kernel
def evidence(groups: Groups, shortest: np.ndarray, foot: float, side: float) -> np.ndarray:
    """Shape (objects, terms).

    `shortest` is the least object that each view looked for, `foot` the image's height, and `side`
    the length that sizes are relative to.
    """
    count, views = groups.members.shape
    terms = np.zeros((count, views * len(VIEW_TERMS) + len(SHARED_TERMS)))
    boxes, best = groups.boxes, np.empty(count)
    for g in range(count):
        leader, height = 0, boxes[g, 3] + 1e-9
        for view in range(views):
            if groups.log_odds[g, view] > groups.log_odds[g, leader]:
                leader = view
        best[g], cut_off = groups.log_odds[g, leader], boxes[g, 1] + 0.55 * height > foot
        for view in range(views):
            own, odds = terms[g, view * len(VIEW_TERMS) :], groups.log_odds[g, view]
            own[0], own[1], own[2], own[3] = (
                view == leader,
                odds - FAINT,
                odds > FAINT,
                max(odds + 1, 0),
            )
            own[4] = min(max(np.log2(height / shortest[view] + 1e-9), 0.0), 1.0)
            own[5] = cut_off * own[1]
        shared = terms[g, views * len(VIEW_TERMS) :]
        shared[0], shared[1], shared[2] = (
            best[g],
            cut_off,
            min(max(np.log(height / side), -2.0), 0.0),
        )
        _add_overlaps(groups, best, g, shared[3:])
    return terms


@helper
def _add_overlaps(groups: Groups, best: np.ndarray, i: int, terms: np.ndarray) -> None:
    """How box i lies on better ones: a neighbour's if some view saw both, else perhaps its own."""
    for j in range(i):
        common = shared_area(groups.boxes, i, j)
        if common:
            neighbour = False
            for view in range(groups.members.shape[1]):
                neighbour |= groups.members[i, view] >= 0 and groups.members[j, view] >= 0
            sure, k = 1 / (1 + np.exp(-best[j])), 0 if neighbour else 2
            terms[k] = max(terms[k], sure * (common / _area(groups.boxes, i) - _FREE_COVER))
            terms[k + 1] = max(terms[k + 1], sure * (common / _area(groups.boxes, j) - _FREE_COVER))


@helper
def _area(boxes: np.ndarray, i: int) -> float:
    return boxes[i, 2] * boxes[i, 3]
