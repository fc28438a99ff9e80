"""Fitting confidences on held-back images."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from sklearn.linear_model import LogisticRegression

from ...boxes import Scored
from ...evaluation.detection import HIT, IGNORED
from ...scoring.calibration import Calibration
from ..sampling import Sample, Sampler


def calibrate(
    task: str, find: Callable[[Sample], Scored], held_back: Sampler, images: int
) -> Calibration:
    """Fitted where there are objects, so that the share of empty scenes does not set the odds."""

    def work(sample: Sample) -> tuple[np.ndarray, np.ndarray]:
        found = find(sample)
        return found.scores, sample.outcomes(found.boxes)

    # Confidences should hold for images as they come, not for the distorted ones.
    plain = replace(held_back, augmentation=held_back.augmentation.mirror_alone())
    sources = [source for source in plain.with_objects if source.truth.complete]
    seen = plain.visit(task, sources or plain.sources, images, work)
    scores, outcomes = map(np.concatenate, zip(*seen, strict=True))
    return fit_sigmoid(scores[outcomes != IGNORED], outcomes[outcomes != IGNORED] == HIT)


def fit_sigmoid(scores: np.ndarray, hits: np.ndarray) -> Calibration:
    if hits.all() or not hits.any():
        return Calibration()
    fit = fit_logistic(scores[:, None], hits, LogisticRegression(C=1e4))
    return Calibration(slope=max(fit.coef_[0, 0], 1e-3), offset=fit.intercept_[0])


def fit_logistic(
    terms: np.ndarray, hits: np.ndarray, model: LogisticRegression
) -> LogisticRegression:
    """With Platt's softened targets, which keep the weights finite when the classes separate."""
    targets = np.where(hits, 1 - 1 / (hits.sum() + 2), 1 / ((~hits).sum() + 2))
    return model.fit(
        np.tile(terms, (2, 1)), np.repeat([1, 0], len(hits)), np.r_[targets, 1 - targets]
    )
