import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.ensemble import RandomForestClassifier

from passerby.boxes import Scored
from passerby.detection.suppression import merge, suppress
from passerby.scoring.cascade import SoftCascade, scan_planes
from passerby.scoring.trees import Trees
from passerby.training.boosting import Booster, Boosting
from passerby.training.examples import Examples
from passerby.training.learners import exported
from passerby.training.splits import grow_tree

WINDOW = (3, 4, 5)


def random_trees(rng, count, depth, outputs=1):
    nodes = (count, 2**depth - 1)
    return Trees(
        window=WINDOW,
        cells=rng.integers(0, 60, (*nodes, 2), np.uint32),
        flips=rng.choice([0, 255], nodes).astype(np.uint8),
        thresholds=rng.integers(90, 170, nodes, np.uint8),
        leaves=(rng.integers(-60, 60, (count, 2**depth, outputs)) / 64).astype(np.float32),
    )


def node_values(first, second, flip):
    return (first.astype(int) + np.where(flip, 255 - second, second) + 1) // 2


def plain_votes(trees, windows):
    flat, rows = windows.reshape(len(windows), -1), np.arange(len(windows))
    votes = []
    for cells, flips, thresholds, leaves in zip(*trees.arrays, strict=True):
        node = np.zeros(len(flat), int)
        while node[0] < len(flips):
            value = node_values(flat[rows, cells[node, 0]], flat[rows, cells[node, 1]], flips[node])
            node = 2 * node + 1 + (value > thresholds[node])
        votes.append(leaves[node - len(flips)])
    return np.stack(votes, axis=1)


@pytest.mark.parametrize(("count", "depth", "outputs"), [(1, 1, 1), (70, 3, 1), (130, 6, 4)])
def test_trees_agree_with_a_plain_descent(count, depth, outputs):
    rng = np.random.default_rng(depth)
    trees, planes = (
        random_trees(rng, count, depth, outputs),
        rng.integers(0, 256, (3, 9, 11), np.uint8),
    )
    windows = sliding_window_view(planes, WINDOW)[0].reshape(-1, *WINDOW)
    votes = plain_votes(trees, windows)
    starts = (np.arange(6)[:, None] * 11 + np.arange(7)).ravel()
    np.testing.assert_array_equal(trees.votes(windows), votes[..., 0])
    np.testing.assert_array_equal(trees.predict(windows), votes.sum(axis=1))
    np.testing.assert_array_equal(trees.predict_at(planes, starts), votes.sum(axis=1))


@pytest.mark.parametrize("seed", range(4))
def test_the_cascade_keeps_the_peaks_that_pass_its_floors(seed):
    rng = np.random.default_rng(seed)
    gate, trees = random_trees(rng, 20, 2), random_trees(rng, 100, 4)
    planes = rng.integers(0, 256, (3, 53, 64), np.uint8)
    windows = sliding_window_view(planes, WINDOW)[0].reshape(-1, *WINDOW)
    gated = plain_votes(gate, windows).sum(axis=1)
    running = gated + plain_votes(trees, windows)[..., 0].cumsum(axis=1)
    floors, gate_floor = (
        np.quantile(running, 0.3, axis=0).astype(np.float32),
        np.quantile(gated, 0.3),
    )

    early = (gated[:, 0] >= gate_floor) & (running >= floors)[:, 7:32:8].all(axis=1)
    rank = np.where(early, running[:, 31] - 1e-6 * np.arange(len(early)), -np.inf).reshape(50, 60)
    around = sliding_window_view(np.pad(rank, 1, constant_values=-np.inf), (3, 3)).max(axis=(2, 3))
    kept = np.flatnonzero(
        early & (rank == around).ravel() & (running >= floors)[:, [63, 95, 99]].all(1)
    )

    cascade = SoftCascade(gate=gate, gate_floor=gate_floor, trees=trees, floors=floors)
    starts, scores, survivors = scan_planes(planes, 0, (50, 60), cascade.arrays)
    assert len(kept) > 50
    np.testing.assert_array_equal(starts, kept // 60 * 64 + kept % 60)
    np.testing.assert_array_equal(scores, running[kept, -1])
    np.testing.assert_array_equal(survivors, windows[kept].reshape(len(kept), -1))


@pytest.mark.parametrize("seed", range(4))
def test_a_split_has_the_greatest_newton_gain(seed):
    rng = np.random.default_rng(seed)
    values = rng.integers(0, 256, (6, 80), np.uint8)
    gradients, curvatures = rng.normal(size=80), rng.uniform(0.1, 1, 80)
    pairs, flips = rng.integers(0, 6, (12, 2)), rng.choice([0, 255], 12).astype(np.uint8)

    def gain(test, threshold):
        right = node_values(*values[pairs[test]], flips[test]) > threshold
        return sum(
            gradients[side].sum() ** 2 / (curvatures[side].sum() + 0.5) for side in (right, ~right)
        )

    (test,), (cut,) = grow_tree(
        values, np.arange(80), gradients, curvatures, (pairs, flips), 1, 0.5
    )
    assert gain(test, cut) == pytest.approx(
        max(gain(t, c) for t in range(12) for c in range(256)), 1e-5
    )


def test_boosting_learns_a_rule_that_no_single_cell_shows():
    rng = np.random.default_rng(0)
    windows = rng.integers(0, 256, (3000, *WINDOW), np.uint8)
    truth = (windows[:, 0, 1, 1] > windows[:, 0, 1, 2]) & (windows[:, 2, 3, 4] > 80)
    examples = Examples(WINDOW, 2000, rng)
    booster = Booster(examples, "logistic", rng)
    for rows in slice(1000), slice(1000, 2000):
        examples.add(windows[rows], truth[rows])
        booster.grow("", 30, Boosting(depth=2, shrinkage=0.5, sample=500))
    assert ((booster.trees().predict(windows[2000:])[:, 0] > 0) == truth[2000:]).mean() > 0.97


def test_an_exported_forest_votes_as_scikit_learn_does():
    rng = np.random.default_rng(0)
    vectors, classes = rng.normal(size=(300, 5)).astype(np.float32), rng.integers(0, 3, 300)
    forest = RandomForestClassifier(9, min_samples_leaf=3, random_state=0).fit(vectors, classes)
    answers = np.array([tree.predict(vectors) for tree in forest.estimators_])
    expected = (answers[..., None] == np.arange(3)).mean(axis=0)
    np.testing.assert_allclose(exported(forest).vote_shares(vectors), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("boxes", "kept"),
    [
        ([], []),
        ([(50, 50, 20, 50), (50, 60, 10, 25)], [0]),  # legs inside a person
        ([(50, 50, 20, 50), (62, 50, 20, 50)], [0, 1]),  # side by side
        (
            [(50, 50, 20, 50), (55, 50, 20, 50), (60, 50, 20, 50)],
            [0, 2],
        ),  # the dropped drop nothing
    ],
)
def test_suppression(boxes, kept):
    boxes = np.array(boxes, float).reshape(-1, 4)
    found = Scored(boxes[::-1].copy(), np.arange(len(boxes), dtype=float))
    np.testing.assert_array_equal(suppress(found, 0.65).boxes, boxes[kept])


def test_merging_averages_boxes_and_adds_their_evidence():
    boxes = np.array([(50, 50, 20, 50), (52, 50, 20, 50), (200, 50, 20, 50)], float)
    merged = merge(Scored(boxes, np.array([1.0, 1.0, 1.5])), iou=0.6, softness=2.0)
    np.testing.assert_allclose(merged.boxes[:, 0], (51, 200))
    np.testing.assert_allclose(merged.scores, (1 + 2 * np.log(2), 1.5))
