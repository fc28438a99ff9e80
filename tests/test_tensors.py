import numpy as np
import pytest
from pyriemann.geometry.distance import distance_riemann
from pyriemann.geometry.mean import mean_riemann
from pyriemann.geometry.tangentspace import tangent_space
from scipy import ndimage, stats
from scipy.spatial.distance import cdist, directed_hausdorff
from shapes import draw_patches
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import mutual_info_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from passerby import OptionError
from passerby import descriptors as d
from passerby.detection.patch_coder import PatchGrid
from passerby.features.filters import apply_bank
from passerby.features.maps import MAP_COUNTS
from passerby.features.regions import pooled_covariance, region_mean
from passerby.features.window import Window
from passerby.transformers import EnergyPCA, TangentMapping, TensorDescriptor

REGIONS = np.array([(0, 0, 13, 10), (2, 1, 9, 7), (5, 4, 13, 10), (3, 3, 4, 5)])


def random_spd(seed, *shape, side=5):
    roots = np.random.default_rng(seed).normal(size=(*shape, side, 2 * side))
    return roots @ roots.mT


@pytest.fixture
def maps():
    return np.random.default_rng(0).normal(0, 0.6, (2, 4, 10, 13)).astype(np.float32)


def test_the_pyramid_tiles_the_image_at_each_level():
    regions = d.spatial_pyramid((18, 37))
    assert len(regions) == 21
    for level in regions[:1], regions[1:5], regions[5:]:
        covered = np.zeros((37, 18), int)
        for left, top, right, bottom in level:
            covered[top:bottom, left:right] += 1
        assert (covered == 1).all()


@pytest.mark.parametrize("covariance", [d.region_covariance, pooled_covariance])
def test_cov_and_means_agree_with_numpy(maps, covariance):
    tensors, means = covariance(maps, REGIONS), region_mean(maps, REGIONS)
    for k, (left, top, right, bottom) in enumerate(REGIONS):
        values = maps[1, :, top:bottom, left:right].reshape(4, -1)
        np.testing.assert_allclose(tensors[1, k], np.cov(values), atol=1e-6)
        np.testing.assert_allclose(means[1, k], values.mean(axis=1), atol=1e-6)


@pytest.mark.parametrize("bins", [2, 8, 16])
def test_emi_holds_entropies_and_mutual_information(maps, bins):
    tensors = d.emi(maps, REGIONS, bins=bins)
    codes = np.digitize(maps[1], np.linspace(-1, 1, bins + 1)[1:-1])
    for k, (left, top, right, bottom) in enumerate(REGIONS):
        values = codes[:, top:bottom, left:right].reshape(4, -1)
        expected = [[mutual_info_score(a, b) for b in values] for a in values]
        np.testing.assert_allclose(tensors[1, k], expected, atol=1e-5)
        assert tensors[1, k, 0, 0] == pytest.approx(stats.entropy(np.bincount(values[0])), abs=1e-5)


def test_emi_of_large_regions_with_flat_and_wild_maps():
    maps = np.random.default_rng(0).normal(0, 0.5, (1, 40, 30, 33))
    maps[0, 1], maps[0, 2, :9], maps[0, 3, :9] = 0.3, np.nan, np.inf
    codes = np.digitize(np.nan_to_num(maps[0], nan=-1), np.linspace(-1, 1, 9)[1:-1]).reshape(40, -1)
    expected = [mutual_info_score(codes[-1], other) for other in codes]
    tensors = d.emi(maps, d.spatial_pyramid((33, 30), (1, 2)))
    np.testing.assert_allclose(tensors[0, 0, -1], expected, atol=1e-5)
    assert not tensors[0, :, 1].any()


@pytest.mark.parametrize("region", [(0, 0, 14, 10), (-1, 0, 5, 5), (3, 3, 3, 5)])
def test_regions_outside_the_image_are_refused(maps, region):
    with pytest.raises(OptionError, match="13x10"):
        d.emi(maps, [region])


@pytest.mark.parametrize(
    ("bank", "count"), [(d.doog_bank(), 8), (d.belongie_bank(), 40), (d.haar_bank(), 10)]
)
def test_filter_banks(bank, count):
    flat = bank.reshape(len(bank), -1)
    assert len(bank) == count
    assert np.linalg.matrix_rank(flat, tol=1e-7) == count
    np.testing.assert_allclose(flat.sum(axis=1), 0, atol=1e-6)
    plane = np.random.default_rng(0).random((1, 50, 17), np.float32)
    expected = [ndimage.correlate(plane[0], taps, mode="reflect") for taps in bank]
    np.testing.assert_allclose(apply_bank(plane, bank)[0], expected, atol=1e-5)


@pytest.mark.parametrize("features", MAP_COUNTS)
def test_grey_images_give_the_maps_of_their_rgb_copies(features):
    grey = np.random.default_rng(0).integers(0, 256, (2, 12, 9), np.uint8)
    maps = d.feature_maps(grey, features, layout=True, appearance=True)
    assert maps.shape == (2, MAP_COUNTS[features] + 3, 12, 9)
    np.testing.assert_array_equal(
        maps[:, :-3], d.feature_maps(grey[..., None].repeat(3, 3), features)
    )
    np.testing.assert_allclose(maps[0, -3, 0], np.linspace(-1, 1, 9))


@pytest.mark.parametrize("seed", range(3))
def test_the_geometry_agrees_with_pyriemann(seed):
    matrices = random_spd(seed, 12)
    mean = d.karcher_mean(matrices, tolerance=1e-9)
    np.testing.assert_allclose(mean, mean_riemann(matrices), atol=1e-5)
    np.testing.assert_allclose(
        d.tangent_vectors(matrices, mean), tangent_space(matrices, mean), atol=1e-8
    )
    expected = [distance_riemann(mean, matrix) for matrix in matrices]
    np.testing.assert_allclose(d.riemannian_distance(mean, matrices), expected)


def test_sst_holds_the_distances_between_patches():
    patches = random_spd(0, 2, 6)
    for metric, distance in (
        ("euclidean", lambda a, b: np.linalg.norm(a - b)),
        ("riemannian", distance_riemann),
    ):
        expected = [[distance(a, b) for b in patches[1]] for a in patches[1]]
        np.testing.assert_allclose(d.sst(patches, metric)[1], expected, atol=1e-5)


@pytest.mark.parametrize("shape", [(200, 12), (12, 200)])
def test_pca_agrees_with_scikit_learn(shape):
    vectors = np.random.default_rng(0).normal(size=shape) * 0.8 ** np.arange(shape[1]) + 3
    expected = PCA(0.96, svd_solver="full").fit_transform(vectors)
    np.testing.assert_allclose(abs(d.fit_pca(vectors).apply(vectors)), abs(expected), atol=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_hausdorff_distances_agree_with_scipy(seed):
    rng = np.random.default_rng(seed)
    first, second = (
        [rng.normal(500, 1, (rng.integers(1, 9), 3)) for _ in range(n)] for n in (3, 70)
    )
    plain = [
        [max(directed_hausdorff(a, b)[0], directed_hausdorff(b, a)[0]) for b in second]
        for a in first
    ]
    means = [[max(cdist(a, b).min(k).mean() for k in (0, 1)) for b in second] for a in first]
    np.testing.assert_allclose(d.hausdorff_distances(first, second), plain, atol=1e-6)
    np.testing.assert_allclose(
        d.hausdorff_distances(first, second, modified=True), means, atol=1e-6
    )


def test_patch_covariances_follow_the_papers_normalisation_and_thirds():
    grid, window = PatchGrid(size=4, stride=2, with_means=False), Window.around(16, 0.5, 4)
    grey = np.random.default_rng(0).integers(0, 256, (1, 32, 24), np.uint8)
    variances = np.diagonal(grid.covariances(grey, window), axis1=2, axis2=3)
    np.testing.assert_allclose(variances.max(axis=1), 1 + grid.ridge, atol=0.01)
    thirds = grid.places(window)[:, 0]
    assert (thirds[0], thirds[len(thirds) // 2], thirds[-1]) == (1, 0, -1)


@pytest.mark.parametrize("kind", ["cov", "emi", "sst"])
def test_descriptors_work_in_a_pipeline(kind, tmp_path):
    paths = sorted(draw_patches(tmp_path, 15, seed=0).rglob("*.png"))
    pipeline = make_pipeline(TensorDescriptor(kind), EnergyPCA(), LogisticRegression(max_iter=500))
    scores = cross_val_score(clone(pipeline), paths, [path.parent.name for path in paths], cv=3)
    assert scores.mean() > 0.9


def test_tangent_vectors_are_centred_on_the_mean():
    vectors = TangentMapping().fit_transform(random_spd(0, 20))
    np.testing.assert_allclose(vectors.mean(axis=0), np.zeros(15), atol=1e-5)
