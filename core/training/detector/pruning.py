"""Learning which patches show the object: the forest, and the context that revises its chances."""

import numpy as np
from scipy.special import expit

from ...scoring.forest import RandomForest
from ...scoring.linear import Linear
from ...scoring.pruning import OBJECT, context_inputs, forest_chances
from ..learners import ForestRecipe, fit_forest

_FOREST_PATCHES = 200_000
_BACKGROUND_WINDOWS = 0.5  # for each window of an object
_CONTEXT_COMPONENTS = 2500  # of all the patches together
# The forest's chances are trusted far more than any one component is.
_CHANCE_RIDGE, _COMPONENT_RIDGE = 5, 1000
_CURVATURE, _STEPS = 0.2, 12


def fit_pruning(
    codes: np.ndarray, labels: np.ndarray, how: ForestRecipe, rng: np.random.Generator
) -> tuple[RandomForest, Linear]:
    """From the patches' vectors (windows, patches, length), and what each patch shows."""
    is_object = labels.any(axis=1)
    background = rng.permutation(np.flatnonzero(~is_object))
    wanted = int(_BACKGROUND_WINDOWS * is_object.sum()) + 1
    windows = np.r_[np.flatnonzero(is_object), background[:wanted]]
    count = min(_FOREST_PATCHES, len(windows) * labels.shape[1])
    patches = rng.choice(windows, count), rng.integers(labels.shape[1], size=count)
    forest = fit_forest(codes[patches], labels[patches], how, int(rng.integers(2**31)))

    chances = forest_chances(forest, codes := codes[windows])
    inputs = context_inputs(chances, codes, chances.shape[1] + _CONTEXT_COMPONENTS)
    targets = np.hstack([labels[windows] == label for label in range(OBJECT, forest.outputs)])
    ridge = np.where(np.arange(inputs.shape[1]) < chances.shape[1], _CHANCE_RIDGE, _COMPONENT_RIDGE)
    return forest, fit_logistics(inputs, targets, ridge.astype(np.float32))


def fit_logistics(inputs: np.ndarray, targets: np.ndarray, ridge: np.ndarray) -> Linear:
    """A logistic regression for each column of `targets`, with a ridge on each input.

    Newton's steps with one fixed curvature share a single matrix. scikit-learn would take
    hundreds of passes over the inputs for each column.
    """
    mean = inputs.mean(axis=0, dtype=float).astype(np.float32)
    centred = inputs - mean
    step = np.linalg.inv(_CURVATURE * (centred.T @ centred) + np.diag(ridge))
    weights = np.zeros((len(mean), targets.shape[1]), np.float32)
    usual = (targets.sum(axis=0) + 0.5) / (len(targets) + 1)
    biases = np.log(usual / (1 - usual)).astype(np.float32)
    for _ in range(_STEPS):
        errors = targets - expit(centred @ weights + biases)
        weights += step @ (centred.T @ errors - ridge[:, None] * weights)
        biases += errors.mean(axis=0) / _CURVATURE
    return Linear(weights=np.ascontiguousarray(weights.T), biases=biases - mean @ weights)
