"""Learning how views fuse: whose boxes to trust, a verifier, and the weights of the evidence."""

from dataclasses import replace

import numpy as np
from pydantic import Field, PositiveInt
from sklearn.linear_model import LogisticRegression

from ...boxes import Scored, clipped_to
from ...detection.class_detector import ClassDetector
from ...detection.fusion import SHARED_TERMS, VIEW_TERMS, Fusion, Groups
from ...detection.spcov_scorer import SpCovScorer
from ...evaluation.detection import HIT, IGNORED
from ...records import Record
from ..sampling import Sample, Sampler
from .calibration import fit_logistic
from .spcov import SpCovRecipe, train_scorer, with_early_exit

_USUAL_ERROR = 0.3  # 1 - IoU, which stands in for boxes not seen yet


class FusionRecipe(Record):
    samples: PositiveInt = Field(400, description="of held-back images")
    verifier: SpCovRecipe | None = Field(None, description="looks at the whole object's box")
    verified_above: float = -3.0
    sure_above: float = 3.0
    nms_threshold: float = Field(0.9, gt=0, le=1)


def unfitted(views: int, recipe: FusionRecipe) -> Fusion:
    """Takes the best view's word."""
    weights = np.zeros(views * VIEW_TERMS + SHARED_TERMS, np.float32)
    weights[1 : views * VIEW_TERMS : VIEW_TERMS] = 1
    return Fusion(
        box_trust=np.ones(views + 1, np.float32),
        verified_above=recipe.verified_above,
        sure_above=recipe.sure_above,
        weights=weights,
    )


def train_verifier(
    detector: ClassDetector, sampler: Sampler, held_back: Sampler, recipe: SpCovRecipe
) -> SpCovScorer:
    # The cascades alone make the same kinds of mistake, and more of them, in a third of the time.
    views = [view.replace(scorer=None, context=None) for view in detector.views]
    search = detector.search()

    def candidates(sample: Sample) -> Scored:
        proposed = zip(views, detector.propose(sample.pyramid, search), strict=True)
        seen = [view.sightings(sample.pyramid, found.take(slice(12))) for view, found in proposed]
        boxes = clipped_to(np.vstack([found.objects for found in seen]), sample.rgb.shape[1::-1])
        found = Scored(boxes, np.concatenate([found.scores for found in seen]) / 2).best_first()
        return found.take(found.boxes[:, 2:].min(axis=1) > 4)

    return with_early_exit(
        train_scorer(candidates, sampler, recipe), held_back, recipe.rejection_loss
    )


def fit_fusion(detector: ClassDetector, fusion: Fusion, held_back: Sampler, samples: int) -> Fusion:
    fusion = fusion.replace(box_trust=_box_trust(detector, fusion, held_back, samples // 4 + 1))
    detector, search = detector.replace(fusion=fusion), detector.search()

    def work(sample: Sample) -> tuple[np.ndarray, np.ndarray]:
        groups = _groups(detector, sample)
        boxes, terms = fusion.terms(sample.pyramid, groups, detector.shortest(search))
        counted = search.admits(boxes)
        return terms[counted], sample.outcomes(boxes[counted])

    seen = held_back.visit("Fusing the views", held_back.complete, samples, work)
    terms, outcomes = map(np.concatenate, zip(*seen, strict=True))
    terms, hits = terms[outcomes != IGNORED], outcomes[outcomes != IGNORED] == HIT
    if hits.all() or not hits.any():
        return fusion
    fit = fit_logistic(
        terms, hits, LogisticRegression(fit_intercept=False, solver="newton-cholesky")
    )
    return fusion.replace(weights=fit.coef_[0].astype(np.float32))


def _groups(detector: ClassDetector, sample: Sample) -> Groups:
    return detector.groups(sample.pyramid, detector.sightings(sample.pyramid, detector.search()))


def _box_trust(
    detector: ClassDetector, fusion: Fusion, held_back: Sampler, samples: int
) -> np.ndarray:
    """One over the mean squared error of each view's confident boxes, then of the verifier's."""

    def work(sample: Sample) -> np.ndarray:
        seen = detector.sightings(sample.pyramid, detector.search())
        groups = detector.groups(sample.pyramid, seen)
        likely = groups.boxes[groups.log_odds.max(axis=1) > 0]
        sets = [
            found.objects[view.calibration.log_odds(found.scores) > 0]
            for view, found in zip(detector.views, seen, strict=True)
        ]
        sets.append(
            fusion.verifier.score_boxes(sample.pyramid, likely).boxes if fusion.verifier else likely
        )
        errors = (
            1 - sample.nearest(clipped_to(boxes, sample.rgb.shape[1::-1]))[0] for boxes in sets
        )
        return np.array([((e[e < 0.7] ** 2).sum(), (e < 0.7).sum()) for e in errors])

    plain = replace(held_back, augmentation=held_back.augmentation.mirror_alone())
    squares, counts = np.sum(
        list(plain.visit("Comparing boxes", plain.sources, samples, work)), axis=0
    ).T
    return ((counts + 1) / (squares + _USUAL_ERROR**2)).astype(np.float32)
