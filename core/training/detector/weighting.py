"""Weighing the cascade's score and the strong method's votes, on held-back images."""

from collections.abc import Callable

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from ...detection.view import View
from ...evaluation.detection import HIT, IGNORED
from ...records import Record
from ..sampling import Sample, Sampler
from .mining import Candidates, Describe
from .pauc import fit_pauc, pauc_risk

_FEWEST = 20  # hits and false alarms in each half, below which weights would be noise


class PaucRecipe(Record):
    """Of the values offered for beta and C, cross-validation takes the best."""

    trees_per_weight: PositiveInt = Field(
        256, description="1 gives each tree its own, as the paper"
    )
    alpha: float = Field(0.0, ge=0, lt=1)
    betas: tuple[float, ...] = Field((0.05, 0.2, 0.5), min_length=1)
    cs: tuple[PositiveFloat, ...] = Field((0.1, 1.0, 10.0, 100.0), min_length=1)
    judged_up_to: float = Field(0.1, gt=0, le=1, description="the beta that all are compared at")


def pauc_weights(
    view: View,
    propose: Candidates,
    votes: Describe,
    held_back: Sampler,
    images: int,
    recipe: PaucRecipe,
) -> np.ndarray:
    """Weights for the cascade's score, then each column of `votes`. Their mean size is one.

    If no setting beats the view's present weights on images it was not fitted on, they stay.
    """

    def work(sample: Sample) -> tuple[np.ndarray, np.ndarray]:
        candidates = view.shortlist(propose(sample))
        table = np.column_stack([candidates.scores, votes(sample.pyramid, candidates.boxes)])
        order = np.argsort(-table.sum(axis=1), kind="stable")
        outcomes = sample.outcomes(candidates.boxes[order])
        # Suppression removes the other boxes on a found object, so they are no false alarms.
        outcomes[(outcomes != HIT) & (sample.nearest(candidates.boxes[order])[0] > 0.3)] = IGNORED
        return table[order], outcomes

    halves = []
    for number, sources in enumerate(
        (held_back.sources[::2], held_back.sources[1::2] or held_back.sources), 1
    ):
        seen = held_back.visit(f"Weighing votes ({number})", sources, images // 2 + 1, work)
        table, outcomes = map(np.concatenate, zip(*seen, strict=True))
        halves.append((table[outcomes == HIT], table[(outcomes != HIT) & (outcomes != IGNORED)]))
    present = np.r_[view.cascade_weight, np.ones(halves[0][0].shape[1] - 1)]
    if min(len(rows) for half in halves for rows in half) < _FEWEST:
        return present

    def risk(fit: Callable[..., np.ndarray]) -> float:
        total = 0.0
        for train, (hits, false) in (halves, halves[::-1]):
            weights = fit(*train)
            total += pauc_risk(hits @ weights, false @ weights, recipe.alpha, recipe.judged_up_to)
        return total

    def fitter(beta: float, c: float) -> Callable[..., np.ndarray]:
        return lambda hits, false: fit_pauc(hits, false, alpha=recipe.alpha, beta=beta, c=c)

    fits = [lambda *_: present, *(fitter(beta, c) for beta in recipe.betas for c in recipe.cs)]
    weights = min(fits, key=risk)(*map(np.concatenate, zip(*halves, strict=True)))
    return weights / np.abs(weights).mean() if weights[0] >= 0 and weights.any() else present
