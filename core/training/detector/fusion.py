"""Learning how much each piece of the views' evidence counts, on held-back images."""

from collections.abc import Sequence

import numpy as np
from sklearn.linear_model import LogisticRegression

from ...detection.class_detector import ClassDetector
from ...detection.fusion import SHARED_TERMS, VIEW_TERMS, Fusion
from ..sampling import Sample, Sampler
from .calibration import fit_logistic, judged
from .recipe import ViewRecipe

_BLUNT = 0.15
_AMPLE_OBJECTS = 1000  # held back; with fewer, the weights stay nearer to a sum of log-odds
_FREE = 100  # scales a term so that regularisation hardly holds its weight back


def best_view_wins(views: Sequence[ViewRecipe]) -> Fusion:
    fusion = Fusion(weights=_picking("best log-odds", len(views)))
    # A distinctive part is far surer that an object is there than where it ends.
    has_part = any(view.part == "distinctive" for view in views)
    return fusion.replace(sharpness=_BLUNT) if has_part else fusion


def _picking(term: str, views: int) -> np.ndarray:
    """The weights that add up every term of this name."""
    return np.array([name == term for name in VIEW_TERMS * views + SHARED_TERMS], np.float32)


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
    assert detector.fusion is not None
    if hits.all() or not hits.any():
        return detector.fusion
    simple = _FREE * np.array([_picking(term, len(priors)) for term in ("leads", "log-odds")])
    basis = np.vstack([simple, np.eye(terms.shape[1])])
    trust = min(held_back.object_count / _AMPLE_OBJECTS, 1) ** 1.5
    learner = LogisticRegression(alpha=1 / trust, fit_intercept=False, solver="newton-cholesky")
    weights = fit_logistic(terms @ basis.T, hits, learner).coef_[0] @ basis
    weights[_picking("leads", len(priors)) > 0] += priors
    return detector.fusion.replace(weights=weights.astype(np.float32))
