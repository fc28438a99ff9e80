"""Each image kernel against a plain NumPy statement of its formula."""

import cv2
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from passerby import descriptors
from passerby.features import channels, spcov
from passerby.features.exposure import measure_exposure
from passerby.features.pooled import PooledFeatures, pooled_channels
from passerby.features.pyramid import Pyramid, render
from passerby.features.resampling import sample_planes


def noisy(seed, shape):
    rng = np.random.default_rng(seed)
    smooth = ndimage.gaussian_filter(rng.normal(size=shape), 1.5)
    return (128 + 250 * smooth + rng.normal(0, 6, shape)).clip(0, 255).astype(np.uint8)


def derivatives(grey):
    image = grey.astype(float)
    first = [ndimage.correlate1d(image, [-1, 0, 1], axis) for axis in (1, 0)]
    return first + [ndimage.correlate1d(image, [1, -2, 1], axis) for axis in (1, 0)]


def pooled(grey, features):
    cells = [(side - 2 * features.margin) // 4 for side in grey.shape]
    stack = np.empty((features.channels, *cells), np.uint8)
    luv = np.zeros((3, grey.shape[0] // 4, grey.shape[1] // 2), np.uint8)
    pooled_channels(grey, luv, features.settings, stack)
    return stack


def pool(values, patch, features, shape, region=None):
    """Over the patches that start in a region, placed so that together they centre on the cell."""
    stride, region = features.patch_stride, region or features.pool_size
    first = -(-(features.margin + (4 - (patch + region - stride)) // 2) // stride) * stride
    cells = sliding_window_view(values[first:, first:], (region - stride + 1,) * 2)
    cells = cells[::4, ::4, ::stride, ::stride][: shape[0], : shape[1]]
    return cells.max(axis=(2, 3)) if features.pooling == "max" else cells.mean(axis=(2, 3))


@pytest.mark.parametrize("seed", range(8))
def test_sampling_is_bilinear_with_repeated_edges(seed):
    rng = np.random.default_rng(seed)
    planes = rng.integers(0, 256, (3, *rng.integers(1, 40, 2)), np.uint8)
    across, down = (
        (rng.uniform(-9, 9), rng.uniform(0.2, 2.5), int(rng.integers(1, 30))) for _ in "xy"
    )
    y, x = np.meshgrid(*(a[0] + a[1] * np.arange(a[2]) for a in (down, across)), indexing="ij")
    expected = [
        ndimage.map_coordinates(p.astype(float), (y, x), order=1, mode="nearest") for p in planes
    ]
    np.testing.assert_allclose(sample_planes(planes, across, down), expected, atol=2)


@pytest.mark.parametrize("zoom", [0.5, 1.0, 1.7, 2.0, 5.3])
def test_rendering_keeps_places_at_every_zoom(zoom):
    ramp = np.tile(np.arange(250, dtype=np.uint8)[None, :, None], (250, 1, 3))
    for image, axis in (ramp, 1), (ramp.transpose(1, 0, 2).copy(), 0):
        grey, _ = render(Pyramid(image, zoom).levels, (40.0, 40.0), (zoom, zoom), (32, 32))
        expected = 40 + (np.arange(32) + 0.5) * zoom - 0.5
        np.testing.assert_allclose(grey.mean(axis=1 - axis), expected, atol=1.6)


@pytest.mark.parametrize("seed", range(3))
def test_basic_channels_are_normalised_orientation_histograms(seed):
    grey = noisy(seed, (64, 48))
    luv = np.random.default_rng(seed).integers(0, 256, (3, 16, 24), np.uint8)
    gx, gy, *_ = derivatives(grey)
    angle = np.degrees(np.arctan2(gy, gx))
    away = np.abs((angle - 30 * np.arange(6)[:, None, None] + 90) % 180 - 90)
    votes = np.hypot(gx, gy) * 2 * np.sin(np.radians(30 - away).clip(0))
    cells = ndimage.uniform_filter(votes, (1, 4, 4))[:, 2::4, 1::2]
    magnitude = cells.sum(axis=0)
    gain = 1 / (ndimage.uniform_filter(magnitude, (3, 5)) + channels.NOISE_FLOOR)
    expected = [channels.MAGNITUDE_GAIN * magnitude, *(channels.ORIENTATION_GAIN * cells)] * gain

    actual = channels.basic_channels(grey, luv)
    np.testing.assert_array_equal(actual[:3], luv)
    inner = np.s_[:, 2:-2, 4:-4]
    np.testing.assert_allclose(actual[3:][inner], expected.clip(0, 255)[inner], atol=3.5)


SETTINGS = [
    {},
    {"patch_stride": 1},
    {"pooling": "average"},
    {"patch_stride": 1, "patches": (8, 16, 32), "pool_size": 6},
    {"patches": (8,), "pool_size": 10, "pooling": "average"},
]


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_spcov_is_pooled_variances_and_correlations(settings):
    features, grey = PooledFeatures(**settings), noisy(1, (72, 64))
    ix, iy, ixx, iyy = derivatives(grey)
    o2 = np.arctan2(iy, ix)
    angles = np.pi / 2 - np.arctan2(abs(iy), abs(ix)), np.where(o2 > 0, o2, o2 + np.pi)
    y, x = np.indices(grey.shape)
    maps = np.array([x, y, *map(abs, (ix, iy, ixx, iyy)), np.hypot(ix, iy), *angles])
    maps[7:] *= spcov.ANGLE_SCALE
    maps[2:] = np.pad(maps[2:, 1:-1, 1:-1], ((0, 0), (1, 1), (1, 1)), "edge")
    actual = pooled(grey, features)[10:]

    if features.patch_stride == 1:
        expected = [
            pool(np.sqrt(m) * spcov.MAP_GAIN, 1, features, actual.shape[1:]) for m in maps[2:]
        ]
        np.testing.assert_allclose(actual[:7], np.clip(expected, 0, 255), atol=1.5)
    for p, patch in enumerate(features.patches):
        values = sliding_window_view(maps, (patch, patch), axis=(1, 2))
        values = values - values.mean(axis=(3, 4), keepdims=True)
        covariance = np.einsum("ayxij,byxij->abyx", values, values) / patch**2
        for s, (a, b) in enumerate(spcov.STATISTICS):
            if a == b:
                statistic = spcov.VARIANCE_GAIN * covariance[a, a] ** 0.25
            else:
                statistic = 128.5 + 127 * covariance[a, b] / np.sqrt(
                    covariance[a, a] * covariance[b, b]
                )
            expected = pool(statistic.clip(0, 255), patch, features, actual.shape[1:])
            np.testing.assert_allclose(
                actual[7 + 42 * p + s], expected, atol=1.6, err_msg=str((a, b))
            )


def test_chosen_correlations_are_the_same_channels_of_the_whole_stack():
    grey, chosen = noisy(3, (56, 48)), (9, 20, 41)
    rows = [*range(17), *(17 + 42 * p + s for p in range(3) for s in (*range(7), *chosen))]
    some = pooled(grey, PooledFeatures(correlations=chosen))
    np.testing.assert_array_equal(some, pooled(grey, PooledFeatures())[[*rows, *range(143, 259)]])


def test_the_plain_functions_give_an_image_s_channels():
    grey = noisy(4, (42, 32))
    stack = pooled(np.pad(grey, 8, "edge")[:56], PooledFeatures())
    np.testing.assert_array_equal(descriptors.spcov(grey), stack[10:143])
    np.testing.assert_array_equal(descriptors.splbp(grey), stack[143:])


def test_a_part_of_a_pyramid_renders_what_the_whole_does():
    image = np.dstack([noisy(seed, (300, 400)) for seed in range(3)])
    whole, part = Pyramid(image, 1), Pyramid(image, 1, within=(150, 100, 390, 290))
    for zoom in 1.0, 2.7:
        expected, actual = (
            render(p.levels, (180.0, 130.0), (zoom, zoom), (48, 32)) for p in (whole, part)
        )
        for first, second in zip(expected, actual, strict=True):
            np.testing.assert_array_equal(first, second)


def colourful(seed=0):
    planes = np.dstack([noisy(seed + k, (90, 120)) for k in range(3)]).astype(float)
    return (np.linspace(20, 230, 120)[:, None] + (planes - 128) / 2).clip(0, 255).astype(np.uint8)


def test_exposure_leaves_daylight_alone():
    exposure = measure_exposure(colourful())
    assert exposure.grey is None
    assert not exposure.colourless
    np.testing.assert_array_equal(exposure.colours[0].T, [np.arange(256)] * 3)


@pytest.mark.parametrize(
    ("gains", "haze", "colourless"),
    [((0.9, 0.8, 0.7), 0, False), ((0.4, 1, 0.4), 0, True), (0.2, 0, True), (0.3, 120, False)],
    ids=["warm", "green", "dark", "hazy"],
)
def test_exposure_evens_out_casts_darkness_and_haze(gains, haze, colourless):
    odd = (colourful() * np.array(gains) + haze).astype(np.uint8)
    exposure = measure_exposure(odd)
    even = cv2.LUT(odd, exposure.colours)
    means = even.mean(axis=(0, 1))
    assert exposure.colourless == colourless
    assert means.max() / means.min() < 1.25
    assert even.std() > 0.6 * colourful().std()


def test_a_flat_image_has_no_variance_and_no_correlation():
    stack = pooled(np.full((40, 40), 90, np.uint8), PooledFeatures(patches=(8,), lbp=False))
    assert (stack[17:24] == 0).all()
    assert (stack[24:] == 128).all()


@pytest.mark.parametrize("settings", SETTINGS[:3], ids=str)
def test_splbp_is_pooled_histograms_of_uniform_patterns(settings):
    features, grey = PooledFeatures(**settings), noisy(2, (48, 40))
    ring = [(-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1)]
    bits = np.array([np.roll(grey, (-dy, -dx), (0, 1)) >= grey for dy, dx in ring])
    codes = np.tensordot(2 ** np.arange(8), bits, 1)
    uniform = [
        c for c in range(256) if sum((c >> k & 1) != (c >> (k + 1) % 8 & 1) for k in range(8)) <= 2
    ]
    actual = pooled(grey, features)
    assert (len(uniform), len(actual)) == (58, 259)
    for k, code in enumerate(uniform):
        counts = 15 * sliding_window_view(codes == code, (4, 4)).sum(axis=(2, 3))
        own = pool(counts, 4, features, actual.shape[1:], region=features.patch_stride)
        np.testing.assert_array_equal(actual[143 + k], own)
        np.testing.assert_allclose(actual[201 + k], pool(counts, 4, features, own.shape), atol=0.5)
