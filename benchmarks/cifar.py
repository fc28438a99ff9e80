"""Tables 2.1 and 2.2 of the tensor paper by its own set-up, then our best tensor classifier."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

import passerby
from benchmarks.common import print_table
from passerby import Classifier
from passerby.classification.patches import in_batches
from passerby.datasets import read_data
from passerby.datasets.dataset import PatchSet
from passerby.datasets.patches import load_patches
from passerby.training.entry import read_recipe, train

PAPER = {  # percent right on CIFAR-10 and CIFAR-100
    ("emi", "belongie"): (52, 26),
    ("emi", "doog"): (49, 32),
    ("cov", "belongie"): (40, 19),
    ("cov", "doog"): (38, 18),
}


def accuracy(classifier: Classifier, folder: Path) -> float:
    test = read_data(folder / "test")
    assert isinstance(test, PatchSet)
    patches = load_patches(test, classifier.size)
    answers = in_batches(classifier.probabilities, patches.pixels).argmax(axis=1)
    return 100 * float((answers == patches.classes).mean())


def trained(folder: Path, recipe: dict[str, Any]) -> float:
    classifier = train(read_data(folder / "train"), folder.name, recipe=recipe)
    assert isinstance(classifier, Classifier)
    return accuracy(classifier, folder)


def main(cifar10: Path, cifar100: Path, belongie_images: int = 50_000) -> None:
    """Each folder holds train/CLASS and test/CLASS. The larger bank is slow, hence the option."""
    set_up = {"size": (128, 128), "held_back": 0.02, "energy": 0.96, "learner": "forest"}

    def rows() -> Iterator[tuple[Any, ...]]:
        ours = accuracy(passerby.load("cifar10-emi"), cifar10)
        yield (
            "`cifar10-emi` and its recipe",
            ours,
            "",
            trained(cifar100, read_recipe("cifar10-emi")),
            "",
        )
        for (kind, bank), paper in reversed(PAPER.items()):
            recipe = set_up | {"tensors": [{"kind": kind, "features": bank}]}
            recipe["patches"] = belongie_images if bank == "belongie" else 50_000
            ten, hundred = (trained(folder, recipe) for folder in (cifar10, cifar100))
            yield f"{kind.upper()}, {bank}", ten, paper[0], hundred, paper[1]

    print_table(("Right, %", "CIFAR-10", "paper", "CIFAR-100", "paper"), rows())


if __name__ == "__main__":
    typer.run(main)
