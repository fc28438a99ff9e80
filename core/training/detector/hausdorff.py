"""Training the Hausdorff stage: patch coder, pruning forest, landmarks and SVM."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt
from sklearn.cluster import MiniBatchKMeans
from sklearn.svm import LinearSVC

from ...classification.patches import in_batches
from ...detection.hausdorff_scorer import (
    FILTER_MARGIN,
    HausdorffScorer,
    PatchCoder,
    PatchGrid,
    object_chances,
)
from ...detection.view import View
from ...errors import DataError, OptionError
from ...features import spd
from ...features.crops import grey_windows
from ...features.projection import fit_pca
from ...features.pyramid import Pyramid
from ...features.window import Window
from ...progress import Progress
from ...records import Record
from ...scoring.forest import RandomForest
from ...scoring.hausdorff import HausdorffSvm, hausdorff_distances
from ..examples import Examples
from ..learners import ForestRecipe, fit_forest
from ..sampling import Sample, Sampler
from .mining import Candidates, Miner
from .weighting import PaucRecipe, pauc_weights

_CODER_WINDOWS = 400
_FOREST_PATCHES = 120_000
_PAIRS_FOR_MU = 100


class HausdorffRecipe(Record):
    method: Literal["hausdorff"] = "hausdorff"
    zoom: float = Field(1.0, ge=0.5, le=4, description="the window's size over the cascade's")
    grid: PatchGrid = PatchGrid()
    energy: float = Field(0.96, gt=0, le=1)
    whitening: float = Field(0.8, ge=0, le=1, description="1 gives all components equal variance")
    third_weight: float = Field(1.0, ge=0)
    layout_weight: float = Field(50.0, ge=0, description="0 leaves the paper's body third alone")
    positives: PositiveInt = 5000
    negatives: PositiveInt = 8000
    mined_images: PositiveInt = 600
    negative_iou: float = Field(0.35, gt=0, le=1)
    forest: ForestRecipe = ForestRecipe(trees=16, leaf_size=50, depth=10)
    least_chance: float = Field(0.1, ge=0, le=1, description="the paper prunes at 0.5")
    landmarks: int = Field(384, ge=2)
    modified: bool = True
    c: PositiveFloat = 0.01
    pauc: PaucRecipe | None = PaucRecipe()

    def add_to(
        self, view: View, candidates: Candidates, sampler: Sampler, held_back: Sampler, images: int
    ) -> View:
        """`view` with this scorer. `images` held-back samples weigh it against the cascade."""
        window = sampler.window.zoomed(self.zoom)
        if self.grid.size > min(window.width, window.height):
            raise OptionError(
                f"grid.size: the window is only {window.width}x{window.height} pixels"
            )
        grey, is_object = collect_windows(candidates, sampler, window, self)
        scorer = fit_scorer(grey, is_object, window, self, sampler.new_rng(), sampler.progress)
        scorer = scorer.replace(symmetric=sampler.augmentation.mirror)
        # The SVM cannot tell which box of an object fits best, so the cascade chooses.
        view = view.replace(scorer=scorer, shortlist_overlap=view.nms_threshold)
        if self.pauc is None:
            return view

        def votes(pyramid: Pyramid, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            return boxes, scorer.score_boxes(pyramid, boxes).scores[:, None]

        cascade, svm = pauc_weights(view, candidates, votes, held_back, images, self.pauc)
        return view.replace(cascade_weight=min(cascade / svm, 1e3)) if svm > 0 else view


def collect_windows(
    candidates: Candidates, sampler: Sampler, window: Window, recipe: HausdorffRecipe
) -> tuple[np.ndarray, np.ndarray]:
    """Grey windows of objects, the cascade's false alarms and background, and which are objects."""
    miner = Miner(
        sampler, lambda pyramid, boxes: grey_windows(pyramid, window, boxes, FILTER_MARGIN)
    )
    shape = 1, window.height + 2 * FILTER_MARGIN, window.width + 2 * FILTER_MARGIN
    easy = recipe.negatives // 6 + 1
    examples = Examples(shape, recipe.positives + recipe.negatives + easy)

    def hardest(sample: Sample) -> np.ndarray:
        return candidates(sample).boxes[:500]

    miner.positives(examples, recipe.positives, lambda sample: sample.jittered(0.05, 0.025, 1.05))
    miner.background(examples, easy)
    quota = recipe.negatives, recipe.mined_images
    miner.negatives("Mining for the SVM", examples, *quota, hardest, recipe.negative_iou)
    return examples.windows()[:, 0], examples.targets[:, 0] > 0


def fit_scorer(
    grey: np.ndarray,
    is_object: np.ndarray,
    window: Window,
    recipe: HausdorffRecipe,
    rng: np.random.Generator,
    progress: Progress,
) -> HausdorffScorer:
    seed = int(rng.integers(2**31))
    coder = _fit_coder(rng.permutation(grey[is_object])[:_CODER_WINDOWS], window, recipe)
    codes = in_batches(coder.encode, grey, progress, "Describing patches")
    forest = _fit_pruning(codes, is_object, recipe.forest, rng, seed)

    def survivors(windows: np.ndarray) -> Iterator[np.ndarray]:
        """For training, a window that would be rejected keeps its best patch."""
        for patches, chances in zip(windows, object_chances(forest, windows), strict=True):
            yield patches[chances >= min(recipe.least_chance, chances.max())]

    progress("Choosing landmarks", 0, 1)
    halves = [
        _centres(codes[side], recipe.landmarks // 2, seed) for side in (is_object, ~is_object)
    ]
    landmarks = list(survivors(np.concatenate(halves)))
    some = list(survivors(codes[rng.choice(len(codes), _PAIRS_FOR_MU)]))
    svm = HausdorffSvm(
        points=np.concatenate(landmarks),
        sizes=np.array(list(map(len, landmarks)), np.uint32),
        modified=recipe.modified,
        mu=hausdorff_distances(some, landmarks, modified=recipe.modified).mean() + 1e-3,
        weights=np.zeros(len(landmarks), np.float32),
    )
    progress("Choosing landmarks", 1, 1)

    def similarities(windows: np.ndarray) -> np.ndarray:
        return np.array([svm.similarities(points) for points in survivors(windows)])

    kernel = in_batches(similarities, codes, progress, "Measuring Hausdorff distances")
    weights, bias = _fit_svm(kernel, is_object, recipe.c)
    svm = svm.replace(weights=weights.astype(np.float32), bias=bias)
    return HausdorffScorer(coder=coder, forest=forest, least_chance=recipe.least_chance, svm=svm)


def _fit_coder(objects: np.ndarray, window: Window, recipe: HausdorffRecipe) -> PatchCoder:
    covariances = np.concatenate(recipe.grid.covariances(objects, window))
    reference = spd.karcher_mean(covariances[::7], tolerance=1e-3).astype(np.float32)
    vectors = spd.tangent_vectors(covariances, reference)
    pca = fit_pca(vectors, recipe.energy)
    # Otherwise contrast, the first component, would decide every distance.
    spread = pca.apply(vectors).std(axis=0) + np.float32(1e-3)
    return PatchCoder(
        window=window,
        grid=recipe.grid,
        reference=reference,
        projection=pca.replace(axes=pca.axes / spread**recipe.whitening),
        third_weight=recipe.third_weight,
        layout_weight=recipe.layout_weight,
    )


def _fit_pruning(
    codes: np.ndarray, is_object: np.ndarray, how: ForestRecipe, rng: np.random.Generator, seed: int
) -> RandomForest:
    if is_object.all():
        raise DataError("found no background to learn from")
    sides = np.flatnonzero(~is_object), np.flatnonzero(is_object)
    count = min(_FOREST_PATCHES // 2, min(map(len, sides)) * codes.shape[1])
    patches = [
        codes[rng.choice(side, count), rng.integers(codes.shape[1], size=count)] for side in sides
    ]
    return fit_forest(np.concatenate(patches), np.repeat([0, 1], count), how, seed)


def _centres(codes: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Means of similar windows, which make steadier landmarks than single windows do."""
    flat = codes.reshape(len(codes), -1)
    clustering = MiniBatchKMeans(
        min(count, len(flat)), init="random", n_init=1, max_iter=5, random_state=seed
    )
    return clustering.fit(flat).cluster_centers_.reshape(-1, *codes.shape[1:])


def _fit_svm(kernel: np.ndarray, is_object: np.ndarray, c: float) -> tuple[np.ndarray, float]:
    """A linear SVM on whitened similarities, which are otherwise all nearly the same."""
    mean = kernel.mean(axis=0, dtype=float)
    variances, axes = np.linalg.eigh(np.cov(kernel, rowvar=False))
    whitener = axes / np.sqrt(variances.clip(0) + 1e-7 * variances[-1] + 1e-15)
    svm = LinearSVC(C=c, dual=False).fit((kernel - mean) @ whitener, is_object)
    weights = whitener @ svm.coef_[0]
    return weights, float(svm.intercept_[0] - mean @ weights)
