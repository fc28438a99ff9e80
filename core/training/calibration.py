"""Fitting confidences on held-back images."""

import numpy as np
from sklearn.linear_model import LogisticRegression

from ..detection.finder import Finder
from ..evaluation.detection import HIT, IGNORED
from ..scoring.calibration import Calibration
from .views import View, Views


def calibrate(
    finder: Finder, views: Views, images: int, *, exhaustive: bool = False
) -> Calibration:
    """Fitted where there are objects, so that the share of empty scenes does not set the odds."""

    def work(view: View) -> tuple[np.ndarray, np.ndarray]:
        found, _ = finder.find(view.pyramid, view.heights, exhaustive=exhaustive)
        return found.scores, view.outcomes(found.boxes)

    scenes = [scene for scene in views.with_objects if views.class_id not in scene.incomplete]
    task = "Calibrating the exhaustive search" if exhaustive else "Calibrating"
    seen = views.visit(task, scenes or views.scenes, images, work)
    scores, outcomes = map(np.concatenate, zip(*seen, strict=True))
    return fit_sigmoid(scores[outcomes != IGNORED], outcomes[outcomes != IGNORED] == HIT)


def fit_sigmoid(scores: np.ndarray, hits: np.ndarray) -> Calibration:
    """Platt's method, whose softened targets keep the slope finite when the classes separate."""
    if hits.all() or not hits.any():
        return Calibration()
    targets = np.where(hits, 1 - 1 / (hits.sum() + 2), 1 / ((~hits).sum() + 2))
    fit = LogisticRegression(C=1e4).fit(
        np.tile(scores, 2)[:, None], np.repeat([1, 0], len(scores)), np.r_[targets, 1 - targets]
    )
    return Calibration(slope=max(fit.coef_[0, 0], 1e-3), offset=fit.intercept_[0])
