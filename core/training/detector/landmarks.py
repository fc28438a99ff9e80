"""The Hausdorff SVM's landmark sets, and its weights on the similarities to them."""

import math

import numpy as np
from sklearn.cluster import MiniBatchKMeans
from sklearn.svm import LinearSVC

from ...progress import Progress
from ...scoring.hausdorff import HausdorffSvm
from ...threads import thread_map

_CLUSTERED = 6000  # windows of the objects, and as many of background
_WINDOWS_FOR_MU, _WINDOWS_AT_ONCE, _BATCHES_A_STEP = 100, 32, 64


def patch_groups(regions: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """The fewest blocks of `size` (columns, rows) that cover a grid, as rows of patch numbers."""
    grid = np.arange(len(regions)).reshape(len(np.unique(regions[:, 1])), -1)
    lefts, tops = (
        np.linspace(0, max(side - part, 0), math.ceil(side / part)).round().astype(int)
        for side, part in zip(grid.shape[::-1], size, strict=True)
    )
    blocks = [grid[y : y + size[1], x : x + size[0]].ravel() for y in tops for x in lefts]
    return np.array(blocks, np.uint32)


def choose_landmarks(
    codes: np.ndarray,
    kept: np.ndarray,
    is_object: np.ndarray,
    groups: np.ndarray,
    count: int,
    modified: bool,
    rng: np.random.Generator,
) -> HausdorffSvm:
    """About `count` landmarks, half of them from objects. Their weights are still zero."""
    sides = [rng.permutation(np.flatnonzero(side))[:_CLUSTERED] for side in (is_object, ~is_object)]
    each, seed = min(max(count // len(groups) // 2, 1), *map(len, sides)), int(rng.integers(2**31))
    landmarks = []
    for group in groups:
        for side in sides:
            landmarks += _centres(
                codes[side[:, None], group], kept[side[:, None], group], each, seed
            )
    svm = HausdorffSvm(
        points=np.concatenate(landmarks),
        sizes=np.array(list(map(len, landmarks)), np.uint32),
        groups=groups,
        modified=modified,
        mu=1,
        weights=np.zeros(len(landmarks), np.float32),
    )
    some = rng.choice(len(codes), _WINDOWS_FOR_MU)
    distances = svm.distances(codes[some], np.ones_like(kept[some]))
    return svm.replace(mu=float(distances.mean()) + 1e-3)


def fit_svm(
    svm: HausdorffSvm,
    codes: np.ndarray,
    kept: np.ndarray,
    is_object: np.ndarray,
    c: float,
    progress: Progress,
) -> HausdorffSvm:
    """`svm` with its weights and bias."""
    kernel = np.empty((len(codes), len(svm.weights)), np.float32)

    def fill(start: int) -> None:
        some = slice(start, start + _WINDOWS_AT_ONCE)
        kernel[some] = svm.similarities(codes[some], kept[some])

    task, starts = "Measuring Hausdorff distances", range(0, len(codes), _WINDOWS_AT_ONCE)
    for step in range(0, len(starts), _BATCHES_A_STEP):
        progress(task, starts[step], len(codes))
        thread_map(fill, starts[step : step + _BATCHES_A_STEP])
    progress(task, len(codes), len(codes))
    weights, bias = _fit_weights(kernel, is_object, c)
    return svm.replace(weights=weights.astype(np.float32), bias=bias)


def _centres(codes: np.ndarray, kept: np.ndarray, count: int, seed: int) -> list[np.ndarray]:
    """Means of similar sets, which are steadier than single ones, less what most have pruned."""
    clustering = MiniBatchKMeans(count, init="random", n_init=1, max_iter=3, random_state=seed)
    clustering.fit(codes.reshape(len(codes), -1))
    votes = (clustering.labels_ == np.arange(count)[:, None]) @ (kept - 0.5)
    centres = clustering.cluster_centers_.reshape(count, *codes.shape[1:])
    return [centre[vote >= min(0, vote.max())] for centre, vote in zip(centres, votes, strict=True)]


def _fit_weights(kernel: np.ndarray, is_object: np.ndarray, c: float) -> tuple[np.ndarray, float]:
    """A linear SVM on whitened similarities, which are otherwise all nearly the same."""
    mean = kernel.mean(axis=0, dtype=float)
    variances, axes = np.linalg.eigh(np.cov(kernel, rowvar=False))
    whitener = axes / np.sqrt(variances.clip(0) + 1e-6 * variances[-1] + 1e-15)
    svm = LinearSVC(C=c, dual=False).fit((kernel - mean) @ whitener, is_object)
    weights = whitener @ svm.coef_[0]
    return weights, float(svm.intercept_[0] - mean @ weights)
