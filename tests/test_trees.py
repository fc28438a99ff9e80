import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.ensemble import RandomForestClassifier

from passerby.boxes import Scored
from passerby.detection.suppression import merge, suppress
from passerby.scoring.cascade import SPARE_BYTES, Grids, SoftCascade, scan_grids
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


def test_a_window_that_exits_early_ends_as_far_below_the_last_threshold():
    rng = np.random.default_rng(0)
    trees, windows = random_trees(rng, 150, 3), rng.integers(0, 256, (200, *WINDOW), np.uint8)
    running = plain_votes(trees, windows)[..., 0].cumsum(axis=1)
    least = np.quantile(running, 0.3, axis=0, method="lower")
    margins = (running - least)[:, [63, 127, 149]]
    exits = np.where((margins < 0).any(axis=1), (margins < 0).argmax(axis=1), 2)
    assert set(exits) == {0, 1, 2}
    expected = least[-1] + margins[np.arange(200), exits]
    np.testing.assert_array_equal(trees.predict(windows, least)[:, 0], expected)


def neighbourhood_max(values):
    padded = np.pad(values.reshape(50, 60), 1, constant_values=-np.inf)
    return sliding_window_view(padded, (3, 3)).max(axis=(2, 3)).ravel()


@pytest.mark.parametrize(("depth", "lead"), [(1, 1e9), (4, 1e9), (5, 2.0), (8, 0.0)])
def test_the_cascade_keeps_the_peaks_that_pass_its_thresholds(depth, lead):
    rng = np.random.default_rng(depth)
    gate, trees, extra = (random_trees(rng, *size) for size in [(20, 2), (200, depth), (9, 6, 4)])
    planes = rng.integers(0, 256, (3, 53, 64), np.uint8)
    windows = sliding_window_view(planes, WINDOW)[0].reshape(-1, *WINDOW)
    gated = plain_votes(gate, windows).sum(axis=1)[:, 0]
    running = gated[:, None] + plain_votes(trees, windows)[..., 0].cumsum(axis=1)
    least, gate_least = (
        np.quantile(running, 0.3, axis=0).astype("f"),
        float(np.quantile(gated, 0.3)),
    )

    early = (gated >= gate_least) & (neighbourhood_max(gated) - gated <= lead)
    early &= running[:, 31] >= least[31]
    rank = np.where(early, running[:, 31] - 1e-6 * np.arange(len(early)), -np.inf)
    passing = (running >= least)[:, [*range(31, 200, 32), 199]].all(axis=1)
    kept = np.flatnonzero(early & (rank == neighbourhood_max(rank)) & passing)

    cascade = SoftCascade(
        gate=gate,
        gate_threshold=gate_least,
        gate_lead=lead,
        trees=trees,
        rejection_thresholds=least,
    )
    # The same planes twice, so that vectors hold windows of both grids.
    data = np.r_[planes.ravel(), planes.ravel(), np.zeros(SPARE_BYTES, np.uint8)]
    grids = Grids(np.array([0, planes.size]), *(np.full(2, side) for side in (50, 60, 53, 64)))
    found = scan_grids(data, grids, cascade.arrays, extra.arrays)
    assert len(kept) > 50
    np.testing.assert_array_equal(found.grids, np.repeat([0, 1], len(kept)))
    kept = np.tile(kept, 2)
    np.testing.assert_array_equal(found.rows * 60 + found.columns, kept)
    np.testing.assert_array_equal(found.scores, running[kept, -1])
    np.testing.assert_array_equal(found.outputs, plain_votes(extra, windows[kept]).sum(axis=1))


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


@pytest.mark.parametrize("held", [2000, 600])
def test_boosting_learns_a_rule_that_no_single_cell_shows(held):
    rng = np.random.default_rng(0)
    windows = rng.integers(0, 256, (3000, *WINDOW), np.uint8)
    truth = (windows[:, 0, 1, 1] > windows[:, 0, 1, 2]) & (windows[:, 2, 3, 4] > 80)
    examples = Examples(WINDOW, 2000, gigabytes=held * 60 / 1e9)
    booster = Booster(examples, "logistic", rng)
    for rows in np.split(np.arange(2000), 10):
        assert booster.make_room(200) == 200
        examples.add(windows[rows], truth[rows])
        booster.grow("", 6, Boosting(depth=2, shrinkage=0.5, sample=500))
    assert examples.values.shape == (60, held)
    assert ((booster.trees().predict(windows[2000:])[:, 0] > 0) == truth[2000:]).mean() > 0.97


@pytest.mark.parametrize("count", [2, 3, 100])
def test_an_exported_forest_gives_the_probabilities_that_scikit_learn_does(count):
    rng = np.random.default_rng(0)
    vectors, classes = rng.normal(size=(300, 5)).astype(np.float32), np.arange(300) % count
    forest = RandomForestClassifier(9, min_samples_leaf=3, random_state=0).fit(vectors, classes)
    ours = exported(forest)
    shares = ours.vote_shares(vectors)
    np.testing.assert_allclose(shares, forest.predict_proba(vectors), atol=1 / 255)
    np.testing.assert_allclose(shares.sum(axis=1), 1, atol=1e-5)
    assert len(ours.shares) < 5 * (ours.rights == 0).sum()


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
