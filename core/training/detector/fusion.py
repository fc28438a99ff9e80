"""Learning how much each piece of the views' evidence counts, on held-back images."""

from collections.abc import Sequence

import numpy as np
from sklearn.linear_model import LogisticRegression

from ...detection.class_detector import ClassDetector
from ...detection.fusion import SHARED_TERMS, VIEW_TERMS, Fusion
from ..sampling import Sample, Sampler
from .calibration import fit_logistic, judged


def best_view_wins(views: int) -> Fusion:
    weights = np.zeros(views * len(VIEW_TERMS) + len(SHARED_TERMS), np.float32)
    weights[views * len(VIEW_TERMS) + SHARED_TERMS.index("best log-odds")] = 1
    return Fusion(weights=weights)


def fit_fusion(
    detector: ClassDetector, held_back: Sampler, samples: int, priors: Sequence[float]
) -> Fusion:
    """`priors` are the log-odds that each view adds to an object that it saw best."""
    search = detector.search()

    def work(sample: Sample) -> tuple[np.ndarray, np.ndarray]:
        seen = detector.sightings(sample.pyramid, search)
        groups, terms = detector.evidence(sample.pyramid, seen, search)
        counted = search.admits(groups.boxes)
        return terms[counted], sample.outcomes(groups.boxes[counted])

    sources = [source for source in held_back.complete if not source.drawn] or held_back.sources
    terms, hits = judged("Fusing the views", held_back, sources, samples, work)
    if hits.all() or not hits.any():
        return best_view_wins(len(priors))
    learner = LogisticRegression(fit_intercept=False, solver="newton-cholesky")
    (weights,) = fit_logistic(terms, hits, learner).coef_
    weights[np.arange(len(priors)) * len(VIEW_TERMS) + VIEW_TERMS.index("leads")] += priors
    return Fusion(weights=weights.astype(np.float32))
