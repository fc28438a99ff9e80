"""What training chooses for the strong stage: its pAUC weights and its correlations."""

import numpy as np
import pytest
from conftest import QUICK
from sklearn.metrics import roc_auc_score

import passerby
from passerby.features.channels import CHANNELS
from passerby.features.pooled import PooledFeatures
from passerby.features.spcov import IMAGE_MAPS, STATISTICS
from passerby.records import merged
from passerby.scoring.trees import Trees
from passerby.training.detector import weighting
from passerby.training.detector.statistics import most_read, reads_of_statistics
from passerby.training.detector.weighting import PaucRecipe, Ranked, best_weights


def ranked(leads, rng):
    """Independent normal votes, whose best weights are in proportion to `leads`."""
    return Ranked(rng.normal(leads, 1, (600, len(leads))), rng.normal(0, 1, (600, len(leads))))


def test_votes_that_say_nothing_lose_their_weight():
    rng, leads, present = np.random.default_rng(0), [1.5, 1.5, 0, 0, 0, 0], np.ones(6)
    weights = best_weights([ranked(leads, rng), ranked(leads, rng)], present, PaucRecipe())
    assert np.abs(weights[2:]).max() < 0.25 * weights[:2].min()
    rows, is_hit = np.vstack(ranked(leads, rng)), np.repeat([1, 0], 600)
    before, after = (roc_auc_score(is_hit, rows @ w, max_fpr=0.1) for w in (present, weights))
    assert after > before + 0.1
    assert np.std(rows @ weights) == pytest.approx(np.std(rows @ present), rel=0.1)


def test_weights_that_hold_on_one_half_alone_are_not_taken():
    rng, present = np.random.default_rng(0), np.ones(2)
    halves = [ranked([2, 0], rng), ranked([0, 2], rng)]
    np.testing.assert_array_equal(best_weights(halves, present, PaucRecipe()), present)


def test_training_reaches_the_solver_and_puts_its_weights_into_the_model(shapes, monkeypatch):
    def trained(pauc):
        weak = {"gate_trees": 2, "rounds": [1], "refiner_trees": 1}  # leaves false alarms to rank
        scorer = {"pauc": pauc, "rounds": [6], "refiner_trees": 0, "boosting": {"depth": 1}}
        overrated = {"cascade": weak, "cascade_weight": 20}  # which gives the weights work to do
        recipe = merged(QUICK, {**overrated, "scorer": scorer, "likely_score": 100})
        return [each.views[0] for each in passerby.train(shapes, recipe=recipe).classes]

    def recorded(halves, present, recipe):
        fits.append(best_weights(halves, present, recipe))
        return fits[-1]

    fits, equal = [], trained(None)
    monkeypatch.setattr(weighting, "best_weights", recorded)
    weighted = trained({"samples": 100})
    assert any((weights[1:] != 1).all() for weights in fits)
    for before, after, weights in zip(equal, weighted, fits, strict=True):
        expected = before.scorer.trees.leaves * weights[1:, None, None]
        np.testing.assert_allclose(after.scorer.trees.leaves, expected, rtol=1e-5)
        assert after.cascade_weight == pytest.approx(weights[0])


def test_the_correlations_that_are_kept_are_those_that_the_pilot_read():
    features, read = PooledFeatures(patches=(4, 8)), [30, 9, len(STATISTICS) + 17]
    cells = np.array([CHANNELS + IMAGE_MAPS + k for k in read], np.uint32) * 6 + 5
    nodes = np.zeros((3, 1), np.uint8)
    pilot = Trees(
        window=(features.channels, 2, 3),
        cells=cells.repeat(2).reshape(3, 1, 2),
        flips=nodes,
        thresholds=nodes,
        leaves=np.zeros((3, 2, 1), np.float32),
    )
    assert most_read(features, pilot, 3).correlations == (9, 17, 30)


def test_person_reads_every_statistic_that_it_computes(person):
    for view in person.classes[0].views:
        assert reads_of_statistics(view.scorer.features, view.scorer.trees).min() > 0
