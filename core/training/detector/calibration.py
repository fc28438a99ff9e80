"""Fitting confidences on held-back images."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from sklearn.linear_model import LogisticRegression

from ...boxes import Scored
from ...evaluation.detection import HIT, IGNORED
from ...scoring.calibration import Calibration
from ..sampling import Sample, Sampler, Source

# Most photos show no object, and a real one fools a detector more often than a drawn one.
_EMPTY_WEIGHT = 20


def calibrate(
    task: str, find: Callable[[Sample], Scored], held_back: Sampler, images: int
) -> Calibration:
    """Fitted where there are objects, and on empty scenes where training lacked real ones."""

    def work(sample: Sample) -> tuple[np.ndarray, np.ndarray]:
        found = find(sample)
        return found.scores, sample.outcomes(found.boxes)

    # Confidences should hold for images as they come, not for the distorted ones.
    how = held_back.augmentation
    plain = held_back if held_back.familiar else replace(held_back, augmentation=how.mirror_alone())
    sources = [source for source in plain.with_objects if source.truth.complete]
    return fit_sigmoid(*judged(task, plain, sources or plain.sources, images, work))


def judged(
    task: str,
    held_back: Sampler,
    sources: Sequence[Source],
    images: int,
    work: Callable[[Sample], tuple[np.ndarray, np.ndarray]],
) -> tuple[np.ndarray, np.ndarray]:
    """The rows that `work` gives with their outcomes, and which are hits. Drawn scenes join in."""
    seen = list(held_back.visit(task, [s for s in sources if not s.drawn], images, work))
    if any(source.drawn for source in held_back.sources):
        empty = held_back.visit(f"{task} on empty scenes", held_back.empty, images // 2 + 1, work)
        seen += list(empty) * _EMPTY_WEIGHT
    rows, outcomes = map(np.concatenate, zip(*seen, strict=True))
    return rows[outcomes != IGNORED], outcomes[outcomes != IGNORED] == HIT


def fit_sigmoid(scores: np.ndarray, hits: np.ndarray) -> Calibration:
    if hits.all() or not hits.any():
        return Calibration()
    fit = fit_logistic(scores[:, None], hits, LogisticRegression(alpha=1e-4))
    return Calibration(slope=max(fit.coef_[0, 0], 1e-3), offset=fit.intercept_[0])


def fit_logistic(
    terms: np.ndarray, hits: np.ndarray, model: LogisticRegression
) -> LogisticRegression:
    """With Platt's softened targets, which keep the weights finite when the classes separate."""
    targets = np.where(hits, 1 - 1 / (hits.sum() + 2), 1 / ((~hits).sum() + 2))
    return model.fit(
        np.tile(terms, (2, 1)), np.repeat([1, 0], len(hits)), np.r_[targets, 1 - targets]
    )
