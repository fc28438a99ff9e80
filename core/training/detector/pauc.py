"""The partial-AUC structural SVM (Eq. 1 to 5 of the sp-Cov supplement), by cutting planes.

Departures: the feature map of Eq. 4 is divided by the number of pairs, as the loss of Eq. 3
is, and a tie counts as an error.
"""

import math

import numpy as np

from ...errors import OptionError
from ...jit import kernel

_MAX_PLANES = 400


def pauc_risk(positives: np.ndarray, negatives: np.ndarray, alpha: float, beta: float) -> float:
    """The share of wrongly ordered pairs of scores, between two false positive rates."""
    first, last = _ranks(len(negatives), alpha, beta)
    rivals = np.sort(negatives)[::-1][first:last]
    return float(np.searchsorted(-rivals, -positives, "right").mean() / len(rivals))


def fit_pauc(
    positives: np.ndarray,
    negatives: np.ndarray,
    *,
    alpha: float = 0.0,
    beta: float = 1.0,
    c: float = 1.0,
    tolerance: float = 1e-3,
) -> np.ndarray:
    """Weights for the columns of `positives` (m, t) and `negatives` (n, t)."""
    weights = np.zeros(positives.shape[1])
    # The first plane, zero, says that the slack is not negative.
    planes, losses = np.zeros((_MAX_PLANES, len(weights))), np.zeros(_MAX_PLANES)
    gram, duals = np.zeros((_MAX_PLANES, _MAX_PLANES)), np.zeros(_MAX_PLANES)
    duals[0] = c
    for known in range(1, _MAX_PLANES):
        plane, loss = most_violated(positives, negatives, weights, alpha, beta)
        slack = (losses[:known] - planes[:known] @ weights).max()
        if loss - plane @ weights <= slack + tolerance:
            break
        planes[known], losses[known] = plane, loss
        gram[known] = gram[:, known] = planes @ plane
        _ascend_dual(gram, losses[: known + 1], duals, tolerance / 10)
        weights = duals @ planes
    return weights


def most_violated(
    positives: np.ndarray, negatives: np.ndarray, weights: np.ndarray, alpha: float, beta: float
) -> tuple[np.ndarray, float]:
    """The constraint of Eq. 5 that `weights` violate most, as phi(Y*) - phi(Y) and the loss.

    It takes the best-scoring negatives, and puts each positive below the first few of them:
    either only some that the loss does not count, or all that come within the margin.
    """
    first, last = _ranks(len(negatives), alpha, beta)
    scores, negative_scores = positives @ weights, negatives @ weights
    top = np.argsort(-negative_scores, kind="stable")[:last]
    rivals = negative_scores[top]
    free = np.searchsorted(-rivals, -scores).clip(max=first)
    counted = np.searchsorted(-rivals, 1 - scores).clip(min=first)
    rival_sums = np.r_[0, np.cumsum(rivals)]

    def violation(above: np.ndarray) -> np.ndarray:
        return (above - first).clip(0) + rival_sums[above] - above * scores

    above = np.where(violation(counted) > violation(free), counted, free)
    beaten = len(above) - np.cumsum(np.bincount(above, minlength=last + 1))[:last]
    pairs = len(positives) * (last - first)
    plane = (above @ positives - beaten @ negatives[top]) / pairs
    return plane, float((above - first).clip(0).sum() / pairs)


def _ranks(negatives: int, alpha: float, beta: float) -> tuple[int, int]:
    first, last = math.ceil(negatives * alpha - 1e-9), math.floor(negatives * beta + 1e-9)
    if not 0 <= first < last <= negatives:
        raise OptionError(f"none of {negatives} negatives lies between the rates {alpha}, {beta}")
    return first, last


@kernel
def _ascend_dual(gram: np.ndarray, losses: np.ndarray, duals: np.ndarray, tolerance: float) -> None:
    """Move weight from the least violated plane in use to the most violated, until they agree."""
    count = len(losses)
    violations = losses.copy()
    for i in range(count):
        for j in range(count):
            violations[i] -= gram[i, j] * duals[j]
    for _ in range(200_000):
        up = down = int(violations.argmax())
        for i in range(count):
            if duals[i] > 0 and violations[i] < violations[down]:
                down = i
        gap = violations[up] - violations[down]
        if gap <= tolerance:
            return
        bend = gram[up, up] + gram[down, down] - 2 * gram[up, down]
        step = min(duals[down], gap / max(bend, 1e-300))
        duals[up] += step
        duals[down] -= step
        for i in range(count):
            violations[i] -= step * (gram[up, i] - gram[down, i])
