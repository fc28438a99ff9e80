"""Training a patch classifier."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize_scalar

from ...classification.classifier import Classifier, softmax
from ...classification.patches import in_batches
from ...datasets.dataset import Dataset, PatchSet
from ...datasets.patches import Patches, load_patches
from ...datasets.scenes import usable_scenes
from ...errors import DataError, ImageError
from ...images import open_image
from ...progress import Progress, silent
from ..detector.class_data import ClassData
from ..detector.recipe import DetectorRecipe
from .methods import fit_method
from .patches import cut_patches
from .recipe import ClassifierRecipe

_PATCH_AREA = 32 * 48
_LEAST_PART = 20  # pixels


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
        everyone = scenes.samplers(0, "", how.replace(one_image_in=recipe.one_image_in))
        shown = scenes.samplers(0, "", how) if recipe.one_image_in else everyone
        if recipe.showing:
            shown = scenes.samplers(1, "", how.replace(part=recipe.showing, min_height=_LEAST_PART))
        if everyone is None or shown is None:
            raise DataError(f"a classifier needs boxes of '{data.labels[0]}' in two images or more")
        labels, size = ("background", *data.labels), recipe.size or _size(everyone[0].window.aspect)
        counts = recipe.patches, round(recipe.patches * recipe.held_back) + 10
        learnt, held = (
            cut_patches(background, objects, size, count, recipe)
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
    method = fit_method(learnt, held, recipe, progress)
    scores = in_batches(method.scores, held.pixels, progress, "Calibrating").astype(float)
    sharpness = _sharpness(scores, held.classes)
    scores[:, -1] += recipe.prior / sharpness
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
        sharpness=sharpness,
        prior=recipe.prior,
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
