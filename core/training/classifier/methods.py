"""Fitting each way to score patches."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from ...classification.methods import SpCovMethod, TensorMethod, pooled_patches
from ...classification.patches import in_batches
from ...datasets.patches import Patches
from ...errors import OptionError
from ...features.projection import fit_pca
from ...features.tensors import describe
from ...progress import Progress
from ...scoring.boosted import BoostedTrees, Quantiser
from ...scoring.forest import RandomForest
from ...scoring.linear import Linear
from ...scoring.trees import Trees
from ..boosting import Booster
from ..examples import Examples
from ..learners import best_of, fit_discriminants, fit_forest
from .recipe import TENSORS, ClassifierRecipe

_SAMPLES = 4000  # that fit PCA, or the ranges of bytes
_EXAMPLE_GIGABYTES = 4.0
_DESCRIBED_AT_ONCE = 1024


def fit_method(
    learnt: Patches, held: Patches, recipe: ClassifierRecipe, progress: Progress
) -> SpCovMethod | TensorMethod:
    boosts = recipe.method == "sp-cov" or recipe.learner == "boosted"
    if boosts and (count := learnt.classes.max() + 1) != 2:
        name = "sp-cov" if recipe.method == "sp-cov" else "the boosted learner"
        raise OptionError(f"{name} tells two classes apart, and there are {count}")
    if recipe.method == "sp-cov":
        return _fit_spcov(learnt, recipe, progress)
    return _fit_tensors(learnt, held, recipe, progress)


def _fit_tensors(
    learnt: Patches, held: Patches, recipe: ClassifierRecipe, progress: Progress
) -> TensorMethod:
    tensors = recipe.tensors or TENSORS[recipe.method]
    if not all(tensor.fits((learnt.pixels.shape[2], learnt.pixels.shape[1])) for tensor in tensors):
        raise OptionError("a tensor's finest level has more regions than the patches have pixels")
    tensors = tuple(tensor.fitted(learnt.pixels) for tensor in tensors)
    projection, some = None, learnt.pixels[:: math.ceil(len(learnt.pixels) / _SAMPLES)]

    def vectors_of(patches: np.ndarray) -> np.ndarray:
        vectors = describe(tensors, patches)
        return projection.apply(vectors) if projection else vectors

    if recipe.energy:
        projection = fit_pca(in_batches(vectors_of, some, progress, "Fitting PCA"), recipe.energy)
    scorer: BoostedTrees | RandomForest | Linear
    if recipe.learner == "boosted":
        quantiser = Quantiser.fitted(in_batches(vectors_of, some, progress, "Measuring ranges"))
        trees = _boost(lambda p: quantiser.apply(vectors_of(p)), learnt, recipe, progress)
        scorer = BoostedTrees(quantiser=quantiser, trees=trees)
    else:
        vectors = in_batches(vectors_of, learnt.pixels, progress)
        progress("Learning", 0, 1)
        if recipe.learner == "forest":
            scorer = fit_forest(vectors, learnt.classes, recipe.forest, recipe.seed)
        else:
            fits = fit_discriminants(vectors, learnt.classes)
            scorer = fits[best_of(fits, in_batches(vectors_of, held.pixels), held.classes)]
        progress("Learning", 1, 1)
    return TensorMethod(tensors=tensors, projection=projection, scorer=scorer)


def _fit_spcov(learnt: Patches, recipe: ClassifierRecipe, progress: Progress) -> SpCovMethod:
    if any(side % 4 for side in learnt.pixels.shape[1:3]):
        raise OptionError("size: sp-cov needs sides that are multiples of 4")
    channels_of = partial(pooled_patches, recipe.features, recipe.auto_exposure)
    trees = _boost(channels_of, learnt, recipe, progress)
    return SpCovMethod(features=recipe.features, auto_exposure=recipe.auto_exposure, trees=trees)


def _boost(
    bytes_of: Callable[[np.ndarray], np.ndarray],
    learnt: Patches,
    recipe: ClassifierRecipe,
    progress: Progress,
) -> Trees:
    rng, count = np.random.default_rng(recipe.seed), len(learnt.classes)
    examples = Examples(bytes_of(learnt.pixels[:1]).shape[1:], count, _EXAMPLE_GIGABYTES)
    booster = Booster(examples, "logistic", rng, progress)
    # What does not fit in memory comes in rounds, and takes the place of the easiest patches.
    rounds = 1 if examples.holds_all else math.ceil(count / (examples.capacity // 3))
    for number, rows in enumerate(np.array_split(rng.permutation(count), rounds)):
        booster.make_room(len(rows))
        for start in range(0, len(rows), _DESCRIBED_AT_ONCE):
            progress("Describing patches", start, len(rows))
            pixels, classes = learnt.take(rows[start : start + _DESCRIBED_AT_ONCE])
            examples.add(in_batches(bytes_of, pixels), classes)
        progress("Describing patches", len(rows), len(rows))
        trees = recipe.trees * (number + 1) ** 2 // rounds**2 - len(booster)
        booster.grow("Learning", trees, recipe.boosting)
    return booster.trees()
