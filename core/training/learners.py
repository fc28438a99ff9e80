"""Fitting the classifiers that take vectors."""

from itertools import pairwise

import numpy as np
from pydantic import Field, PositiveInt
from scipy.linalg import solve
from sklearn.ensemble import RandomForestClassifier

from ..records import Record
from ..scoring.forest import WHOLE_VOTE, RandomForest
from ..scoring.linear import Linear
from ..threads import available_cores

_SHRINKAGES = (0.01, 0.05, 0.25, 1.0, 5.0)
_ROWS_AT_ONCE = 4096
_ENTRY = np.dtype([("class", np.uint32), ("share", np.uint8)])


class ForestRecipe(Record):
    """The paper's: sqrt(d) features a node, and two thirds of the examples a tree."""

    trees: PositiveInt = 100
    leaf_size: PositiveInt = 5
    depth: int | None = Field(None, ge=1)
    steps: int | None = Field(None, ge=2, description="thresholds tried across an input's range")


def fit_forest(
    vectors: np.ndarray, classes: np.ndarray, how: ForestRecipe, seed: int
) -> RandomForest:
    forest = RandomForestClassifier(
        how.trees,
        max_depth=how.depth,
        min_samples_leaf=min(how.leaf_size, len(vectors) // 20 + 1),
        max_samples=max(2 * len(vectors) // 3, 1),
        n_jobs=available_cores(),
        random_state=seed,
    )
    if how.steps:  # scikit-learn tries a threshold between every two different values
        step = np.ptp(vectors, axis=0).clip(1e-12) / how.steps
        vectors = np.rint(vectors / step) * step
    return exported(forest.fit(np.asfortranarray(vectors), classes))


def exported(forest: RandomForestClassifier) -> RandomForest:
    """scikit-learn grows depth first, so a left child always follows its parent."""
    trees = [estimator.tree_ for estimator in forest.estimators_]
    roots = np.cumsum([0] + [tree.node_count for tree in trees[:-1]])
    rights, columns = [], []
    numbers: dict[bytes, int] = {}  # of the different ballots
    for root, tree in zip(roots, trees, strict=True):
        leaf = tree.children_right < 0
        rights.append(np.where(leaf, 0, root + tree.children_right))
        columns.append(tree.feature.copy())
        ballots = _ballots(tree.value[leaf, 0], forest.classes_)
        columns[-1][leaf] = [numbers.setdefault(ballot, len(numbers)) for ballot in ballots]
    entries = np.frombuffer(b"".join(numbers), _ENTRY)
    exact = np.concatenate([tree.threshold for tree in trees])
    rounded = exact.astype(np.float32)
    return RandomForest(
        inputs=forest.n_features_in_,
        outputs=int(forest.classes_.max()) + 1,
        roots=roots.astype(np.uint32),
        rights=np.concatenate(rights).astype(np.uint32),
        columns=np.concatenate(columns).astype(np.uint32),
        thresholds=np.where(rounded > exact, np.nextafter(rounded, -np.inf), rounded),
        ballots=np.cumsum([0, *map(len, numbers)], dtype=np.uint32) // _ENTRY.itemsize,
        classes=entries["class"].copy(),
        shares=entries["share"].copy(),
    )


def _ballots(chances: np.ndarray, classes: np.ndarray) -> list[bytes]:
    """Each leaf's entries. Rounding the running total keeps every ballot's sum whole."""
    shares = np.diff(np.rint(chances.cumsum(axis=1) * WHOLE_VOTE), prepend=0)
    leaves, columns = shares.nonzero()
    entries = np.rec.fromarrays([classes[columns], shares[leaves, columns]], _ENTRY).tobytes()
    bounds = np.searchsorted(leaves, np.arange(len(shares) + 1)) * _ENTRY.itemsize
    return [entries[start:end] for start, end in pairwise(bounds)]


def fit_discriminants(vectors: np.ndarray, classes: np.ndarray) -> list[Linear]:
    """Linear discriminant analysis at several shrinkages, for held-back patches to choose from.

    scikit-learn's holds a float64 covariance for each class, and would refit for each shrinkage.
    """
    counts = np.bincount(classes)
    means = np.array([vectors[classes == k].mean(axis=0) for k in range(len(counts))])
    scatter = np.zeros((vectors.shape[1],) * 2)
    for start in range(0, len(vectors), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        centred = vectors[rows] - means[classes[rows]]
        scatter += centred.T @ centred
    scatter /= len(vectors)
    variances = scatter.diagonal() + 0.01 * scatter.diagonal().mean() + 1e-8
    centre = means.mean(axis=0)
    fits = []
    for shrinkage in _SHRINKAGES:
        shrunk = scatter + np.diag(shrinkage * variances)
        weights = solve(shrunk, (means - centre).T, overwrite_a=True, assume_a="pos").T
        biases = np.log(counts / counts.sum()) - (weights * (means + centre)).sum(axis=1) / 2
        fits.append(Linear(weights=weights.astype(np.float32), biases=biases.astype(np.float32)))
    return fits


def best_of(fits: list[Linear], vectors: np.ndarray, classes: np.ndarray) -> int:
    """Which of the discriminants is most often right. The most shrunk wins a tie."""
    right = [(fit.scores(vectors).argmax(axis=1) == classes).sum() for fit in fits]
    return max(reversed(range(len(fits))), key=right.__getitem__)
