"""Training a patch classifier."""

import math
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt
from scipy.optimize import minimize_scalar

from ...classification.classifier import Classifier, Side, softmax
from ...classification.methods import SpCovMethod, TensorMethod, pooled_patches
from ...classification.patches import in_batches
from ...datasets.dataset import Dataset, PatchSet
from ...datasets.patches import Patches, load_patches
from ...datasets.scenes import usable_scenes
from ...errors import DataError, ImageError, OptionError
from ...features.pooled import PooledFeatures
from ...features.projection import fit_pca
from ...features.tensors import Tensor, describe
from ...images import open_image
from ...progress import Progress, silent
from ...records import Record
from ..augmentation import Augmentation
from ..boosting import Booster, Boosting
from ..detector.class_data import ClassData
from ..detector.poses import Part
from ..detector.recipe import DetectorRecipe
from ..examples import Examples
from ..learners import ForestRecipe, best_of, fit_discriminants, fit_forest
from .patches import cut_patches

_PATCH_AREA = 32 * 48
_LEAST_PART = 20  # pixels
_PCA_SAMPLES = 4000
_EXAMPLE_GIGABYTES = 4.0
_DESCRIBED_AT_ONCE = 1024

_RECTIFIED_COV = Tensor(kind="cov", features="rectified", layout=True, levels=(1, 2))
_RECTIFIED_MEANS = Tensor(kind="mean", features="rectified", layout=True, levels=(2, 3))
TENSORS = {
    "tensors": (Tensor(kind="emi"), _RECTIFIED_COV, _RECTIFIED_MEANS),
    "emi": (Tensor(kind="emi"),),
    "cov": (Tensor(kind="cov"),),
    "sst": (Tensor(kind="sst", features="gradient", layout=True, appearance=True, levels=(2, 3)),),
}


class ClassifierRecipe(Record):
    kind: Literal["classifier"] = "classifier"
    description: str = ""
    seed: NonNegativeInt = 0
    method: Literal["tensors", "emi", "cov", "sst", "sp-cov"] = "tensors"
    size: tuple[Side, Side] | None = Field(None, description="chosen from the images by default")
    held_back: float = Field(0.1, gt=0, le=0.5)
    patches: PositiveInt = Field(100_000, description="at most")
    mirror: bool = Field(False, description="also learn each patch's mirror image")
    tensors: tuple[Tensor, ...] | None = Field(None, description="in place of the method's")
    energy: float | None = Field(None, gt=0, le=1, description="PCA keeps this share")
    learner: Literal["linear", "forest"] = "linear"
    forest: ForestRecipe = ForestRecipe()
    features: PooledFeatures = PooledFeatures()
    auto_exposure: bool = Field(False, description="of each patch, for sp-cov")
    trees: PositiveInt = 1000
    boosting: Boosting = Boosting()
    augmentation: Augmentation = Field(Augmentation(), description="of patches cut from scenes")
    showing: Part | None = Field(None, description="learn only the people who show this part")
    object_share: float = Field(1 / 3, gt=0, lt=1, description="of patches cut from scenes")


def train_classifier(
    data: PatchSet | Dataset, recipe: ClassifierRecipe, name: str, progress: Progress = silent
) -> Classifier:
    """From a folder for each class, or from scenes with one class: that or "background"."""
    if isinstance(data, PatchSet):
        labels, size = data.labels, recipe.size or _size_of(data)
        learnt, held = _split(data, size, recipe, progress)
    else:
        if len(data.labels) != 1:
            raise DataError("a classifier needs a folder for each class, or boxes of one class")
        how = DetectorRecipe(
            seed=recipe.seed, augmentation=recipe.augmentation, min_height=40, overhang=(0.4, 0.4)
        )
        scenes = ClassData(usable_scenes(data, progress), 0, how, progress)
        everyone = shown = scenes.samplers(0, "", how)
        if recipe.showing:
            shown = scenes.samplers(1, "", how.replace(part=recipe.showing, min_height=_LEAST_PART))
        if everyone is None or shown is None:
            raise DataError(f"a classifier needs boxes of '{data.labels[0]}' in two images or more")
        labels, size = ("background", *data.labels), recipe.size or _size(everyone[0].window.aspect)
        counts = recipe.patches, round(recipe.patches * recipe.held_back) + 10
        learnt, held = (
            cut_patches(background, objects, size, count, recipe.object_share)
            for background, objects, count in zip(everyone, shown, counts, strict=True)
        )
    return fit_classifier(learnt, held, labels, recipe, name, progress)


def fit_classifier(
    learnt: Patches,
    held: Patches,
    labels: tuple[str, ...],
    recipe: ClassifierRecipe,
    name: str,
    progress: Progress = silent,
) -> Classifier:
    if recipe.mirror:
        both = np.concatenate([learnt.pixels, learnt.pixels[:, :, ::-1]])
        learnt = Patches(both, np.tile(learnt.classes, 2))
    method: SpCovMethod | TensorMethod
    if recipe.method == "sp-cov":
        if len(labels) != 2:
            raise OptionError(f"sp-cov tells two classes apart, and there are {len(labels)}")
        method = _fit_spcov(learnt, recipe, progress)
    else:
        method = _fit_tensors(learnt, held, recipe, progress)
    scores = in_batches(method.scores, held.pixels, progress, "Calibrating").astype(float)
    accuracy = float((scores.argmax(axis=1) == held.classes).mean())
    return Classifier(
        name=name,
        description=recipe.description,
        provenance={
            "recipe": recipe.model_dump(mode="json"),
            "patches": len(learnt.classes),
            "held_back": {"patches": len(held.classes), "accuracy": round(accuracy, 4)},
        },
        labels=labels,
        size=(learnt.pixels.shape[2], learnt.pixels.shape[1]),
        method=method,
        sharpness=_sharpness(scores, held.classes),
    )


def _fit_tensors(
    learnt: Patches, held: Patches, recipe: ClassifierRecipe, progress: Progress
) -> TensorMethod:
    tensors = recipe.tensors or TENSORS[recipe.method]
    if not all(tensor.fits((learnt.pixels.shape[2], learnt.pixels.shape[1])) for tensor in tensors):
        raise OptionError("a tensor's finest level has more regions than the patches have pixels")
    tensors = tuple(tensor.fitted(learnt.pixels) for tensor in tensors)
    projection = None

    def vectors_of(patches: np.ndarray) -> np.ndarray:
        vectors = describe(tensors, patches)
        return projection.apply(vectors) if projection else vectors

    if recipe.energy:
        some = learnt.pixels[:: -(-len(learnt.pixels) // _PCA_SAMPLES)]
        projection = fit_pca(in_batches(vectors_of, some, progress, "Fitting PCA"), recipe.energy)
    vectors = in_batches(vectors_of, learnt.pixels, progress)
    progress("Learning", 0, 1)
    if recipe.learner == "forest":
        forest = fit_forest(vectors, learnt.classes, recipe.forest, recipe.seed)
        method = TensorMethod(tensors=tensors, projection=projection, scorer=forest)
    else:
        unseen = in_batches(vectors_of, held.pixels)
        fits = fit_discriminants(vectors, learnt.classes)
        best = fits[best_of(fits, unseen, held.classes)]
        method = TensorMethod(tensors=tensors, projection=projection, scorer=best)
    progress("Learning", 1, 1)
    return method


def _fit_spcov(learnt: Patches, recipe: ClassifierRecipe, progress: Progress) -> SpCovMethod:
    if any(side % 4 for side in learnt.pixels.shape[1:3]):
        raise OptionError("size: sp-cov needs sides that are multiples of 4")
    rng, count = np.random.default_rng(recipe.seed), len(learnt.classes)
    channels_of = partial(pooled_patches, recipe.features, recipe.auto_exposure)
    shape = channels_of(learnt.pixels[:1]).shape[1:]
    examples = Examples(shape, count, _EXAMPLE_GIGABYTES)
    booster = Booster(examples, "logistic", rng, progress)
    # What does not fit in memory comes in rounds, and takes the place of the easiest patches.
    rounds = 1 if examples.holds_all else math.ceil(count / (examples.capacity // 3))
    for number, rows in enumerate(np.array_split(rng.permutation(count), rounds)):
        booster.make_room(len(rows))
        for start in range(0, len(rows), _DESCRIBED_AT_ONCE):
            progress("Describing patches", start, len(rows))
            pixels, classes = learnt.take(rows[start : start + _DESCRIBED_AT_ONCE])
            examples.add(in_batches(channels_of, pixels), classes)
        progress("Describing patches", len(rows), len(rows))
        trees = recipe.trees * (number + 1) ** 2 // rounds**2 - len(booster)
        booster.grow("Learning", trees, recipe.boosting)
    return SpCovMethod(
        features=recipe.features, auto_exposure=recipe.auto_exposure, trees=booster.trees()
    )


def _split(
    data: PatchSet, size: tuple[int, int], recipe: ClassifierRecipe, progress: Progress
) -> tuple[Patches, Patches]:
    """Patches to learn from and to hold back. Each class has some of both."""
    order = np.random.default_rng(recipe.seed).permutation(len(data.paths))
    # Taking each class's first, then each one's second, keeps rare classes within the limit.
    kept = order[np.argsort(_rank_in_class(data.classes[order]), kind="stable")][: recipe.patches]
    some = replace(data, paths=[data.paths[k] for k in kept], classes=data.classes[kept])
    patches = load_patches(some, size, progress)
    counts = np.bincount(patches.classes, minlength=len(data.labels))
    if len(counts) < 2:
        raise DataError(
            f"a classifier needs two classes or more, and found only '{data.labels[0]}'"
        )
    if counts.min() < 2:
        raise DataError(f"the class '{data.labels[counts.argmin()]}' needs two images or more")
    held = _rank_in_class(patches.classes) % round(1 / recipe.held_back) == 1
    return patches.take(~held), patches.take(held)


def _rank_in_class(classes: np.ndarray) -> np.ndarray:
    order, ranks = np.argsort(classes, kind="stable"), np.empty(len(classes), int)
    ranks[order] = np.arange(len(classes)) - np.searchsorted(classes[order], classes[order])
    return ranks


def _size_of(data: PatchSet) -> tuple[int, int]:
    aspects = []
    for path in data.paths[:: len(data.paths) // 100 + 1]:
        try:
            with open_image(path) as picture:
                aspects.append(picture.size[0] / picture.size[1])
        except ImageError:
            continue  # loading reports it
    return _size(float(np.median(aspects)) if aspects else 1)


def _size(aspect: float) -> tuple[int, int]:
    width, height = np.sqrt(_PATCH_AREA * np.array([aspect, 1 / aspect])).clip(16, 96)
    return 8 * round(width / 8), 8 * round(height / 8)


def _sharpness(scores: np.ndarray, classes: np.ndarray) -> float:
    """Temperature scaling. As in Platt's method, few patches cannot prove certainty."""
    doubt = 1 / (len(classes) + 2)
    targets = np.eye(scores.shape[1])[classes] * (1 - doubt) + doubt / scores.shape[1]

    def surprise(log_sharpness: float) -> float:
        return -float((targets * np.log(softmax(np.exp(log_sharpness) * scores) + 1e-300)).sum())

    return float(np.exp(minimize_scalar(surprise, bounds=(-13, 4), method="bounded").x))
