"""Weighing the cascade's score and the strong method's votes, on held-back images."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from ...detection.spcov_scorer import Tally
from ...detection.suppression import unsuppressed
from ...detection.view import View
from ...evaluation.detection import FALSE_ALARM, HIT
from ...features.pyramid import Pyramid
from ...records import Record
from ..sampling import Sample, Sampler, Source
from .mining import Candidates
from .pauc import fit_pauc, pauc_risk

_FEWEST = 20  # hits and false alarms in each half, below which weights would be noise
_FREE = 10  # scales the present score, so that regularisation pulls towards it and not to zero
_RUN = 16  # of images in one half, since neighbouring frames are often alike
_TOLERANCE = 3e-3


class PaucRecipe(Record):
    """Of the values offered for beta and C, cross-validation takes the best."""

    trees_per_weight: PositiveInt = Field(1, description="1 gives each tree its own, as the paper")
    samples: PositiveInt | None = Field(None, description="by default `calibration_samples`")
    alpha: float = Field(0.0, ge=0, lt=1)
    betas: tuple[float, ...] = Field((0.15, 0.3), min_length=1)
    cs: tuple[PositiveFloat, ...] = Field((10.0, 100.0, 1000.0), min_length=1)
    judged_up_to: float = Field(0.1, gt=0, le=1, description="the beta that all are compared at")


class Ranked(NamedTuple):
    """Rows of the cascade's score and the votes, for the boxes that detection would report."""

    hits: np.ndarray
    false_alarms: np.ndarray  # near misses and second boxes on one object among them


def pauc_weights(
    view: View,
    propose: Candidates,
    tally: Callable[[Pyramid, np.ndarray], Tally],
    held_back: Sampler,
    images: int,
    recipe: PaucRecipe,
) -> np.ndarray:
    """Weights for the cascade's score, then each column of votes."""

    def work(sample: Sample) -> Ranked:
        candidates = view.shortlist(propose(sample))
        boxes, votes = tally(sample.pyramid, candidates.boxes)
        order = np.argsort(-view.cascade_weight * candidates.scores - votes.sum(axis=1))
        kept = order[unsuppressed(boxes[order], view.nms_threshold)]
        rows = np.column_stack([candidates.scores, votes])[kept]
        outcomes = sample.outcomes(boxes[kept])
        return Ranked(rows[outcomes == HIT], rows[outcomes == FALSE_ALARM])

    count = (recipe.samples or images) // 2 + 1
    halves = [
        _joined(list(held_back.visit(f"Weighing votes ({number})", sources, count, work)))
        for number, sources in enumerate(_halves([*held_back.sources, *held_back.spare]), 1)
    ]
    present = np.r_[view.cascade_weight, np.ones(halves[0].hits.shape[1] - 1)]
    return best_weights(halves, present, recipe)


def best_weights(halves: Sequence[Ranked], present: np.ndarray, recipe: PaucRecipe) -> np.ndarray:
    """`present`, unless some setting beats it on each half when fitted on the other.

    New weights spread the scores as widely as those did, so that thresholds keep their meaning.
    """
    if min(len(rows) for half in halves for rows in half) < _FEWEST:
        return present

    def fitted(ranked: Ranked, beta: float, c: float) -> np.ndarray:
        rows = (np.column_stack([_FREE * table @ present, table]) for table in ranked)
        weights = fit_pauc(*rows, alpha=recipe.alpha, beta=beta, c=c, tolerance=_TOLERANCE)
        return _FREE * weights[0] * present + weights[1:]

    def risk(ranked: Ranked, weights: np.ndarray) -> float:
        hits, false_alarms = (table @ weights for table in ranked)
        return pauc_risk(hits, false_alarms, recipe.alpha, recipe.judged_up_to)

    def gain(setting: tuple[float, float]) -> float:
        pairs = halves, halves[::-1]
        return min(risk(one, present) - risk(one, fitted(other, *setting)) for one, other in pairs)

    gains = {(beta, c): gain((beta, c)) for beta in recipe.betas for c in recipe.cs}
    best, everything = max(gains, key=gains.__getitem__), _joined(halves)
    if gains[best] <= 0 or (weights := fitted(everything, *best))[0] < 0:
        return present
    rows = np.vstack(everything)
    return weights * np.std(rows @ present) / np.std(rows @ weights)


def _halves(sources: Sequence[Source]) -> tuple[list[Source], list[Source]]:
    run = min(_RUN, math.ceil(len(sources) / 100))
    first, second = ([s for k, s in enumerate(sources) if k // run % 2 == half] for half in (0, 1))
    return first, second or first


def _joined(parts: Sequence[Ranked]) -> Ranked:
    return Ranked(*map(np.concatenate, zip(*parts, strict=True)))
