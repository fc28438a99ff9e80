"""SST as a descriptor, against a plain statement of it, and the trees that classify it."""

from itertools import combinations

import numpy as np
import pytest
from shapes import draw_patches

import passerby
from passerby import OptionError
from passerby.features.tensors import Tensor, describe
from passerby.scoring.boosted import Quantiser

IMAGES = np.random.default_rng(0).integers(0, 256, (2, 16, 12, 3), np.uint8)
PLACES = [(x, y) for y in range(4) for x in range(3)]


def sst(**settings):
    shape = {"features": "gradient", "grid": (3, 4), "levels": (1,), "metric": "euclidean"}
    return Tensor(kind="sst", **shape | settings)


def plain_patches(tensor):
    maps = tensor.maps(IMAGES)[1]
    values = [maps[:, 4 * y :, 4 * x :][:, :4, :4].reshape(len(maps), -1) for x, y in PLACES]
    if tensor.compare == "mean":
        return [each.mean(axis=1, keepdims=True) for each in values]
    patches = [np.cov(each) for each in values]
    if tensor.normalise != "none":
        root = np.diag((np.max([np.diag(c) for c in patches], axis=0) + 1e-3) ** -0.5)
        patches = [root @ c @ root for c in patches]
    if tensor.normalise == "patch":
        patches = [c / np.sqrt(np.outer(np.diag(c) + 0.01, np.diag(c) + 0.01)) for c in patches]
    return patches


@pytest.mark.parametrize("reach", [None, 1])
@pytest.mark.parametrize("per_map", [False, True])
@pytest.mark.parametrize(
    "settings", [{}, {"normalise": "none"}, {"normalise": "patch"}, {"compare": "mean"}], ids=str
)
def test_sst_holds_the_distances_of_patches_within_reach(settings, per_map, reach):
    tensor = sst(layout=True, per_map=per_map, reach=reach, **settings)
    gaps = [
        first - second
        for (a, first), (b, second) in combinations(
            zip(PLACES, plain_patches(tensor), strict=True), 2
        )
        if not reach or np.abs(np.subtract(a, b)).max() <= reach
    ]
    expected = np.linalg.norm(gaps, axis=2 if per_map else (1, 2)).T.ravel()
    assert tensor.length == len(expected)
    np.testing.assert_allclose(describe((tensor,), IMAGES)[1], expected, rtol=1e-4, atol=1e-4)


def test_contrast_hardly_changes_sst():
    tensor = sst()
    maps = tensor.maps(IMAGES)
    np.testing.assert_allclose(tensor.describe(3 * maps), tensor.describe(maps), rtol=0.01)


@pytest.mark.parametrize("prior", ["layout", "appearance"])
def test_each_prior_changes_sst(prior):
    plain, informed = (describe((sst(**{prior: on}),), IMAGES) for on in (False, True))
    assert np.median(informed / plain) > 1.05


def test_each_input_is_spread_over_a_byte_whatever_its_range():
    vectors = np.linspace(0, 1, 1000, dtype=np.float32)[:, None] * np.arange(600, dtype=np.float32)
    codes = Quantiser.fitted(vectors - 7).apply(vectors - 7).reshape(1000, -1)
    np.testing.assert_allclose(codes[:, 1:600].T, [np.linspace(0, 255, 1000)] * 599, atol=1.5)
    assert not codes[:, 0].any()


def test_the_boosted_learner_refuses_a_third_class(tmp_path):
    draw_patches(tmp_path / "all", 4, 0)
    (draw_patches(tmp_path / "more", 4, 1) / "ring").rename(tmp_path / "all" / "hoop")
    with pytest.raises(OptionError, match="two classes apart, and there are 3"):
        passerby.train(tmp_path / "all", recipe={"learner": "boosted"})


def test_a_prior_multiplies_the_odds_of_the_last_label(tmp_path):
    draw_patches(tmp_path, 4, 0)
    plain, leaning = (
        passerby.train(tmp_path, recipe={"method": "sst", "prior": prior}).classify(IMAGES[0])
        for prior in (0, np.log(3))
    )
    odds = [each.classes["ring"] / each.classes["cross"] for each in (plain, leaning)]
    assert odds[1] == pytest.approx(3 * odds[0])
