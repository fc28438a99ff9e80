"""Tables 2.1 and 2.2 of the tensor paper, with its learner and with ours, on every image."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import typer

import passerby
from benchmarks.common import print_table
from passerby import Classifier
from passerby.classification.patches import in_batches, resized
from passerby.datasets import read_data
from passerby.datasets.dataset import PatchSet
from passerby.datasets.patches import Patches, load_patches
from passerby.features.maps import FeatureSet
from passerby.features.projection import fit_pca
from passerby.features.tensors import Tensor, describe
from passerby.training.learners import (
    ForestRecipe,
    best_of,
    fit_discriminants,
    fit_forest,
)

PAPER = {  # percent right with EMI and with COV
    ("doog", "CIFAR-10"): (49, 38),
    ("doog", "CIFAR-100"): (32, 18),
    ("belongie", "CIFAR-10"): (52, 40),
    ("belongie", "CIFAR-100"): (26, 19),
}
FOREST = ForestRecipe(trees=100, leaf_size=20, steps=255)
AT_ONCE = 4000  # images; PCA is fitted on the first so many
LONGEST = 4000  # the discriminants take a longer descriptor's principal components
HELD_BACK = 0.05  # to choose their shrinkage, after which they learn from all


def read_shuffled(folder: Path) -> Patches:
    data = read_data(folder)
    assert isinstance(data, PatchSet)
    patches = load_patches(data, (32, 32))
    return patches.take(np.random.default_rng(0).permutation(len(patches.classes)))


def inputs_of(pixels: np.ndarray, bank: FeatureSet, side: int) -> list[list[np.ndarray]]:
    """For EMI and for COV, which share their maps: what the forest and the discriminants take."""
    emi, cov = Tensor(kind="emi", features=bank), Tensor(kind="cov", features=bank)
    parts: list[list[np.ndarray]] = [[], []]
    whole: list[list[np.ndarray]] = [[], []]
    for start in range(0, len(pixels), AT_ONCE):
        images = np.stack([resized(rgb, (side, side)) for rgb in pixels[start : start + AT_ONCE]])
        cov = cov if start else cov.fitted(images)
        halves = np.hsplit(in_batches(partial(describe, (emi, cov)), images), 2)
        if not start:
            projections = [fit_pca(vectors, 0.96) for vectors in halves]
        for k, vectors in enumerate(halves):
            parts[k].append(projections[k].apply(vectors))
            whole[k].append(vectors if emi.length <= LONGEST else parts[k][-1])
    return [[np.concatenate(parts[k]), np.concatenate(whole[k])] for k in range(2)]


def percent_right(scores: np.ndarray, classes: np.ndarray) -> float:
    return 100 * float((scores.argmax(axis=1) == classes).mean())


def accuracies(train: Patches, test: Patches, bank: FeatureSet, side: int) -> list[float]:
    """EMI and COV with the forest, then with the discriminants."""
    count, classes, papers, ours = len(train.classes), train.classes, [], []
    held = round(HELD_BACK * count)
    for components, vectors in inputs_of(np.concatenate([train.pixels, test.pixels]), bank, side):
        forest = fit_forest(components[:count], classes, FOREST, seed=0)
        papers.append(percent_right(forest.scores(components[count:]), test.classes))
        trials = fit_discriminants(vectors[held:count], classes[held:])
        best = best_of(trials, vectors[:held], classes[:held])
        linear = fit_discriminants(vectors[:count], classes)[best]
        ours.append(percent_right(linear.scores(vectors[count:]), test.classes))
    return papers + ours


def main(cifar10: Path, cifar100: Path, side: int = 128) -> None:
    """Each folder holds train/CLASS and test/CLASS. The paper enlarges the images to 128 px."""
    folders = {"CIFAR-10": cifar10, "CIFAR-100": cifar100}
    sets = {
        name: (read_shuffled(folder / "train"), read_shuffled(folder / "test"))
        for name, folder in folders.items()
    }

    def of_bundled(name: str) -> float:
        classifier = (
            passerby.load("cifar10-emi")
            if name == "CIFAR-10"
            else passerby.train(folders[name] / "train", recipe="cifar10-emi")
        )
        assert isinstance(classifier, Classifier)
        pixels, classes = sets[name][1]
        return percent_right(in_batches(classifier.probabilities, pixels), classes)

    def rows() -> Iterator[tuple[Any, ...]]:
        for (bank, name), paper in PAPER.items():
            yield f"{name}, `{bank}`", *paper, *accuracies(*sets[name], bank, side)

    learners = "in the paper", "PCA and forest", "discriminants"
    print_table(("Right, %", *(f"{t}, {how}" for how in learners for t in ("EMI", "COV"))), rows())
    print_table(("Right, %", "`cifar10-emi`'s recipe"), ((name, of_bundled(name)) for name in sets))


if __name__ == "__main__":
    typer.run(main)
