"""The Hausdorff detector's patches: their tensors, their labels, their pruning and their sets."""

import numpy as np
import pytest
from conftest import QUICK
from scipy.linalg import logm
from scipy.ndimage import correlate
from scipy.spatial.distance import cdist
from sklearn.linear_model import LogisticRegression

import passerby
from benchmarks.common import miss_rate
from benchmarks.occlusion import USUAL, hide
from passerby import train
from passerby.datasets import read_dataset
from passerby.evaluation.detection import Truth
from passerby.features.filters import haar_bank
from passerby.features.patch_tensors import apply_inside, patch_moments, tangent_columns
from passerby.features.pyramid import Pyramid
from passerby.features.window import Window
from passerby.images import read_rgb
from passerby.scoring.hausdorff import HausdorffSvm
from passerby.scoring.pruning import BACKGROUND, OBJECT, OCCLUDER
from passerby.training.detector.landmarks import patch_groups
from passerby.training.detector.pruning import fit_logistics
from passerby.training.detector.silhouettes import window_masks
from passerby.training.sampling import Sample


def test_filters_agree_with_scipy_away_from_the_edges():
    planes = np.random.default_rng(0).normal(size=(2, 12, 9)).astype(np.float32)
    for weights, response in zip(haar_bank(), apply_inside(planes, haar_bank())[1], strict=True):
        expected = correlate(planes[1], weights)
        np.testing.assert_allclose(response[2:-2, 2:-2], expected[2:-2, 2:-2], atol=1e-5)


def test_patch_moments_agree_with_numpy():
    maps = np.random.default_rng(0).normal(3, 1, (2, 4, 20, 15)).astype(np.float32)
    corners = np.array([(0, 0), (9, 14), (3, 5)])
    means, covariances = patch_moments(maps, corners, 6)
    for k, (x, y) in enumerate(corners):
        values = maps[1, :, y : y + 6, x : x + 6].reshape(4, -1)
        np.testing.assert_allclose(means[1, :, k], values.mean(axis=1), atol=1e-5)
        np.testing.assert_allclose(covariances[1, ..., k], np.cov(values), atol=1e-5)


def test_tangent_columns_agree_with_scipy():
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(70, 13, 5))
    matrices = factors @ factors.mT + 0.01 * np.eye(13)
    matrices[0] = np.eye(13)
    whitener = np.eye(13) + 0.02 * np.ones((13, 13))
    columns = np.ascontiguousarray(np.moveaxis(matrices.reshape(2, 35, 13, 13), 1, 3), np.float32)
    found = tangent_columns(columns, whitener.astype(np.float32))
    weights = np.where(np.eye(13), 1, 2**0.5)
    for k in 0, 1, 63, 64, 69:
        expected = weights * logm(whitener @ matrices[k] @ whitener)
        np.testing.assert_allclose(found[:, k], expected[np.triu_indices(13)], atol=2e-3)


def test_each_group_compares_only_its_kept_patches():
    rng = np.random.default_rng(0)
    codes, points = rng.normal(size=(5, 6, 3)).astype("f"), rng.normal(size=(10, 3)).astype("f")
    kept = rng.random((5, 6)) < 0.7
    kept[0, :3] = False
    groups, sizes = np.array([(0, 1, 2), (2, 4, 5)], np.uint32), np.array([1, 2, 3, 4], np.uint32)
    svm = HausdorffSvm(points=points, sizes=sizes, groups=groups, mu=2, weights=np.ones(4, "f"))
    expected = np.zeros((5, 4))
    for window, landmark in np.ndindex(5, 4):
        ours = [codes[window, patch] for patch in groups[landmark // 2] if kept[window, patch]]
        if ours:
            apart = cdist(ours, np.split(points, [1, 3, 6])[landmark])
            distance = max(apart.min(axis=0).mean(), apart.min(axis=1).mean())
            expected[window, landmark] = np.exp(-distance / 2)
    np.testing.assert_allclose(svm.similarities(codes, kept), expected, atol=1e-5)


@pytest.mark.parametrize(("size", "count"), [((3, 2), 6), ((1, 1), 25), ((9, 9), 1)])
def test_groups_cover_the_grid(size, count):
    corners = np.array([(x, y) for y in range(5) for x in range(5)])
    groups = patch_groups(np.hstack([corners, corners + 1]), size)
    assert len(groups) == count
    assert set(groups.ravel()) == set(range(25))


def test_the_context_s_regressions_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    inputs = rng.normal(1, 1, (2000, 4)).astype(np.float32)
    targets = inputs[:, :2] + rng.logistic(size=(2000, 2)) > 1.5
    fit = fit_logistics(inputs, targets, np.full(4, 50, np.float32))
    for k in range(2):
        oracle = LogisticRegression(alpha=50).fit(inputs, targets[:, k])
        np.testing.assert_allclose(
            fit.scores(inputs)[:, k], oracle.decision_function(inputs), atol=0.02
        )


@pytest.mark.parametrize("with_keypoints", [True, False])
def test_masks_show_the_object_less_its_occluder(with_keypoints):
    rgb, box = np.zeros((200, 200, 3), np.uint8), np.array([[100.0, 100, 60, 100]])
    halves = [(12, 70), (20, 85), (26, 98), (7, 102), (16, 125), (24, 147)]  # shoulder to ankle
    points = [(100, 57)] * 5 + [(100 + side * x, y) for x, y in halves for side in (1, -1)]
    hidden = np.zeros((200, 200), bool)
    hidden[:, :85] = True
    sample = Sample(
        *(rgb, Pyramid(rgb, 1), Truth(box, box[:0]), box, (50, 200)),
        *(window := Window.around(50, 0.6, 5), np.random.default_rng(0)),
        keypoints=np.array([points], float) if with_keypoints else None,
        hidden=hidden,
    )
    (mask,) = window_masks(sample, window, box)

    def at(x, y):
        return mask[(y - 40) // 2, (x - 60) // 2]

    assert at(100, 58) == at(100, 85) == at(114, 122) == OBJECT
    assert at(80, 85) == at(64, 150) == OCCLUDER
    assert at(126, 54) == BACKGROUND
    assert at(100, 140) == (BACKGROUND if with_keypoints else OBJECT)  # between the legs


def test_a_screen_moves_the_boxes_and_spares_the_svm(shapes):
    screen = {k: v for k, v in QUICK["scorer"].items() if k not in ("pauc", "zoom")}
    sizes = {"positives": 200, "negatives": 200, "mined_images": 20, "landmarks": 40, "pauc": False}
    model = train(
        shapes, recipe=QUICK | {"scorer": {"method": "hausdorff", "screen": screen, **sizes}}
    )
    scorer = model.classes[0].views[0].scorer
    pyramid = Pyramid(np.random.default_rng(0).integers(256, size=(99, 99, 3), dtype=np.uint8), 1)
    boxes = np.array([(50.0, 50, 30, 30), (40, 45, 25, 25)])
    screened = scorer.screen.score_boxes(pyramid, boxes)
    svm = scorer.replace(screen=None).score_boxes(pyramid, screened.boxes).scores
    found = scorer.replace(least_screened=screened.scores.mean()).score_boxes(pyramid, boxes)
    added = np.where(screened.scores > screened.scores.mean(), svm, -1)
    np.testing.assert_array_equal(found.boxes, screened.boxes)
    np.testing.assert_allclose(found.scores, screened.scores + added, atol=1e-3)


def labelled(folder, every=1):
    scenes = read_dataset(folder).scenes[::every]
    return [(read_rgb(scene.path), Truth.of(scene, 0)) for scene in scenes]


@pytest.mark.parametrize("side", USUAL)
def test_the_patch_map_shows_the_person_and_not_the_occluder(side, data):
    model, warmths = passerby.load("person-hausdorff"), []
    alone = [
        each for each in labelled(data / "people" / "test-inria", 8) if len(each[1].objects) == 1
    ]
    for (rgb, truth), hidden in zip(*hide(alone, 0.5, [side], 0), strict=True):
        tint = model.patch_map(rgb, model.detect(rgb, min_height=90)) - 0.45 * rgb
        x, y, width, height = truth.objects[0] * (1, 1, 0.35, 0.4)
        body = np.s_[int(y - height) : int(y + height), int(x - width) : int(x + width)]
        warmth = (tint[..., 0] - tint[..., 2])[body]
        warmths.append(warmth[~hidden[body]].mean() - warmth[hidden[body]].mean())
    assert np.median(warmths) > 40


def test_half_hidden_people_are_found(data):
    hidden, _ = hide(labelled(data / "people" / "test-inria", 2), 0.5, USUAL, 0)
    assert miss_rate(passerby.load("person-hausdorff"), hidden, min_height=90) < 43
