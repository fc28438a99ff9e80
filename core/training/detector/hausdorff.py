"""Training the Hausdorff stage: patch coder, pruning, landmarks and SVM."""

import math
from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from ...classification.patches import in_batches
from ...detection.hausdorff_scorer import HausdorffScorer
from ...detection.patch_coder import FILTER_MARGIN, PatchCoder, PatchGrid
from ...detection.view import View
from ...errors import DataError, OptionError
from ...features import spd
from ...features.crops import grey_windows
from ...features.projection import fit_pca
from ...features.pyramid import Pyramid
from ...features.window import Window
from ...progress import Progress
from ...records import Record, SwitchedOff
from ...scoring.pruning import BACKGROUND, patch_chances
from ..examples import Examples
from ..learners import ForestRecipe
from ..occlusion import Occluders
from ..sampling import BARELY_TALL, MAX_SAMPLES_OF_AN_IMAGE, Sample, Sampler
from .landmarks import choose_landmarks, fit_svm, patch_groups
from .mining import Candidates, Miner
from .pruning import fit_pruning
from .silhouettes import patch_labels
from .spcov import SpCovRecipe
from .weighting import PaucRecipe, pauc_weights

_CODER_WINDOWS = 400
_SCREENED_CANDIDATES = 10  # of a sample, when mining


class ScreenRecipe(SpCovRecipe):
    """Its window is the SVM's, and it is weighed together with the SVM."""

    zoom: None = None
    pauc: None = None


class HausdorffRecipe(Record):
    method: Literal["hausdorff"] = "hausdorff"
    zoom: float = Field(1.0, ge=0.5, le=4, description="the window's size over the cascade's")
    grid: PatchGrid = PatchGrid()
    energy: float = Field(0.96, gt=0, le=1)
    whitening: float = Field(0.8, ge=0, le=1, description="1 gives all components equal variance")
    third_weight: float = Field(1.0, ge=0)
    layout_weight: float = Field(50.0, ge=0, description="0 leaves the paper's body third alone")
    occluded: float = Field(0.5, ge=0, le=1, description="share of the objects, in this stage")
    positives: PositiveInt = 5000
    negatives: PositiveInt = 8000
    mined_images: PositiveInt = 600
    negative_iou: float = Field(0.35, gt=0, le=1)
    forest: ForestRecipe = ForestRecipe(trees=8, leaf_size=40, depth=12)
    least_chance: float = Field(0.02, ge=0, le=1, description="the paper prunes at 0.5")
    most_hidden: float = Field(0.35, ge=0, le=1, description="a likelier occluder is pruned")
    group: tuple[PositiveInt, PositiveInt] = Field(
        (3, 2), description="columns and rows of patches that make a set; the paper takes all"
    )
    landmarks: int = Field(1280, ge=2, description="of all the groups together")
    modified: bool = True
    c: PositiveFloat = 0.01
    mirrored: bool = Field(True, description="score each box in a mirror too, if training mirrors")
    screen: ScreenRecipe | None = Field(None, description="trees that refine the shortlist first")
    least_screened: float = Field(-2.0, description="the screen's score that earns the SVM's")
    svm_weight: float = Field(1.0, ge=0, description="beside the screen's score")
    pauc: Annotated[PaucRecipe | None, SwitchedOff] = PaucRecipe()

    def add_to(
        self, view: View, candidates: Candidates, sampler: Sampler, held_back: Sampler, images: int
    ) -> View:
        """`view` with this scorer. `images` held-back samples weigh it against the cascade."""
        window = sampler.window.zoomed(self.zoom)
        if self.grid.size > min(window.width, window.height):
            raise OptionError(
                f"grid.size: the window is only {window.width}x{window.height} pixels"
            )
        if self.screen:
            samplers = self._occluding(sampler.fork(0)), self._occluding(held_back.fork(0))
            view = self.screen.add_to(view, candidates, *samplers, images)
        else:  # the SVM cannot tell which box of an object fits best, so the cascade chooses
            view = view.replace(shortlist_overlap=view.nms_threshold)
        scorer = self.scorer_after(view, candidates, sampler)
        view = view.replace(scorer=scorer)
        if self.pauc is None:
            return view

        def votes(pyramid: Pyramid, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            found = scorer.score_boxes(pyramid, boxes)
            return found.boxes, found.scores[:, None]

        cascade, svm = pauc_weights(view, candidates, votes, held_back, images, self.pauc)
        return view.replace(cascade_weight=min(cascade / svm, 1e3)) if svm > 0 else view

    def scorer_after(self, view: View, candidates: Candidates, sampler: Sampler) -> HausdorffScorer:
        """Trained on the mistakes of `view`, whose scorer, if it has one, becomes the screen."""
        sampler, window = self._occluding(sampler.fork(1)), sampler.window.zoomed(self.zoom)
        objects, labels = _object_windows(sampler, window, self)
        background = _background_windows(view, candidates, sampler, window, self)
        rng, progress = sampler.new_rng(), sampler.progress
        return fit_scorer(objects, labels, background, window, self, rng, progress).replace(
            symmetric=self.mirrored and sampler.augmentation.mirror,
            screen=view.scorer,
            least_screened=self.least_screened,
            svm_weight=self.svm_weight,
        )

    def _occluding(self, sampler: Sampler) -> Sampler:
        how = sampler.augmentation
        how = how.replace(occluded=self.occluded, occluders=how.occluders or Occluders())
        return replace(sampler, augmentation=how)


def _object_windows(
    sampler: Sampler, window: Window, recipe: HausdorffRecipe
) -> tuple[np.ndarray, np.ndarray]:
    """Grey windows of the objects, and what each of their patches shows."""
    sources = sampler.with_objects

    def work(sample: Sample) -> tuple[np.ndarray, np.ndarray]:
        boxes = sample.jittered(0.05, 0.025, 1.05)
        grey = grey_windows(sample.pyramid, window, boxes, FILTER_MARGIN)
        return grey, patch_labels(sample, window, recipe.grid, boxes)

    passes = min(recipe.positives / sampler.object_count, MAX_SAMPLES_OF_AN_IMAGE)
    seen = sampler.visit(
        "Collecting patches", sources, math.ceil(passes * len(sources)), work, BARELY_TALL
    )
    grey, labels = map(np.concatenate, zip(*seen, strict=True))
    if not len(grey):
        raise DataError("no object is tall enough to learn from")
    return grey, labels


def _background_windows(
    view: View, candidates: Candidates, sampler: Sampler, window: Window, recipe: HausdorffRecipe
) -> np.ndarray:
    """Grey windows of the false alarms of `view`, and a few from anywhere."""
    miner = Miner(
        sampler, lambda pyramid, boxes: grey_windows(pyramid, window, boxes, FILTER_MARGIN)
    )
    shape = 1, window.height + 2 * FILTER_MARGIN, window.width + 2 * FILTER_MARGIN
    easy = recipe.negatives // 6 + 1
    examples = Examples(shape, recipe.negatives + easy)

    def hardest(sample: Sample) -> np.ndarray:
        found = candidates(sample).take(slice(500))
        if view.scorer:
            found = found.take(sample.is_background(found.boxes, recipe.negative_iou))
            found = view.rescore(sample.pyramid, found.take(slice(_SCREENED_CANDIDATES)))
        return found.best_first().boxes

    miner.background(examples, easy)
    quota = recipe.negatives, recipe.mined_images
    miner.negatives("Mining for the SVM", examples, *quota, hardest, recipe.negative_iou)
    if not len(examples):
        raise DataError("found no background to learn from")
    return examples.windows()[:, 0]


def fit_scorer(
    objects: np.ndarray,
    labels: np.ndarray,
    background: np.ndarray,
    window: Window,
    recipe: HausdorffRecipe,
    rng: np.random.Generator,
    progress: Progress,
) -> HausdorffScorer:
    coder = _fit_coder(rng.permutation(objects)[:_CODER_WINDOWS], window, recipe)
    codes = in_batches(
        coder.encode, np.vstack([objects, background]), progress, "Describing patches"
    )
    is_object = np.arange(len(codes)) < len(objects)
    labels = np.pad(labels, ((0, len(background)), (0, 0)), constant_values=BACKGROUND)
    progress("Learning to prune", 0, 1)
    forest, context = fit_pruning(codes, labels, recipe.forest, rng)
    kept = patch_chances(forest, context, codes).kept(recipe.least_chance, recipe.most_hidden)
    progress("Learning to prune", 1, 1)
    groups = patch_groups(recipe.grid.regions(window), recipe.group)
    svm = choose_landmarks(codes, kept, is_object, groups, recipe.landmarks, recipe.modified, rng)
    return HausdorffScorer(
        coder=coder,
        forest=forest,
        context=context,
        least_chance=recipe.least_chance,
        most_hidden=recipe.most_hidden,
        svm=fit_svm(svm, codes, kept, is_object, recipe.c, progress),
    )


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
