"""The pAUC solver against every constraint of the supplement's Eq. 5, written out."""

from itertools import combinations, permutations, product

import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.metrics import roc_auc_score

from passerby import OptionError
from passerby.training.detector.pauc import fit_pauc, most_violated, pauc_risk

RANGES = [(0, 1), (0, 0.5), (0.25, 0.75), (0.5, 1), (0.2, 0.8)]


def every_constraint(positives, negatives, alpha, beta):
    """For each subset of negatives and each ordering of it with the positives."""
    first, last = int(np.ceil(len(negatives) * alpha)), int(len(negatives) * beta)
    pairs, rows = len(positives) * (last - first), []
    for subset in combinations(range(len(negatives)), last):
        for ranked, depths in product(
            permutations(subset), product(range(last + 1), repeat=len(positives))
        ):
            wrong = np.arange(last) < np.array(depths)[:, None]
            differences = positives[:, None] - negatives[list(ranked)]
            rows.append([*differences[wrong].sum(axis=0) / pairs, wrong[:, first:].sum() / pairs])
    table = np.unique(np.round(rows, 12), axis=0)
    return table[:, :-1], table[:, -1]


@pytest.mark.parametrize(("alpha", "beta"), RANGES)
@pytest.mark.parametrize("seed", range(3))
def test_the_solver_agrees_with_brute_force(alpha, beta, seed):
    rng = np.random.default_rng(seed)
    positives, negatives, c = rng.normal(0.5, 1, (2, 3)), rng.normal(0, 1, (4, 3)), 3.0
    planes, losses = every_constraint(positives, negatives, alpha, beta)

    for weights in rng.normal(size=(5, 3)):
        plane, loss = most_violated(positives, negatives, weights, alpha, beta)
        assert loss - plane @ weights == pytest.approx((losses - planes @ weights).max())

    best = minimize(
        lambda x: x[:3] @ x[:3] / 2 + c * x[3],
        (0, 0, 0, 1),
        constraints={"type": "ineq", "fun": lambda x: planes @ x[:3] + x[3] - losses},
        tol=1e-10,
    )
    weights = fit_pauc(positives, negatives, alpha=alpha, beta=beta, c=c, tolerance=1e-7)
    np.testing.assert_allclose(weights, best.x[:3], atol=2e-3)


def test_the_risk_over_all_rates_is_one_minus_the_auc():
    rng = np.random.default_rng(0)
    positives, negatives = rng.normal(1, 1, 40), rng.normal(0, 1, 60)
    auc = roc_auc_score([1] * 40 + [0] * 60, np.r_[positives, negatives])
    assert pauc_risk(positives, negatives, 0, 1) == pytest.approx(1 - auc)


def test_ties_are_errors():
    assert pauc_risk(np.ones(3), np.ones(4), 0, 0.5) == 1


def test_an_empty_range_is_refused():
    with pytest.raises(OptionError, match="none of 4 negatives"):
        fit_pauc(np.ones((2, 1)), np.ones((4, 1)), beta=0.1)
