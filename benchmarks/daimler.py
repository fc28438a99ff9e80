"""The tensor paper's Fig. 2.9 on DaimlerChrysler, with COV, which that figure leaves out."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import typer
from matplotlib.figure import Figure

from benchmarks.common import FIGURES, print_table
from passerby.classification.patches import in_batches
from passerby.datasets.dataset import PatchSet
from passerby.datasets.patches import Patches, load_patches
from passerby.evaluation.detection import Curve
from passerby.evaluation.plots import draw_curves, save
from passerby.evaluation.reports import Classified
from passerby.training.classifier.recipe import ClassifierRecipe
from passerby.training.classifier.training import fit_classifier

LABELS = "non-ped_examples", "ped_examples"
SIZE = 18, 36

# The paper's eight patches, normalised by Eq. 3.2.
SST = {"kind": "sst", "features": "gradient", "grid": (2, 4), "levels": (1,), "metric": "euclidean"}
PRIORS = SST | {"layout": True, "appearance": True}
TENSORS: dict[str, dict[str, Any]] = {
    "SST, not normalised": SST | {"normalise": "none"},
    "SST": SST,
    "SST, 32 patches": SST | {"levels": (2,)},
    "SST, priors": PRIORS,
    "SST, priors, Riemannian": PRIORS | {"metric": "riemannian"},
    "SST, priors, for each map": PRIORS | {"per_map": True, "normalise": "patch"},
    "COV, priors": PRIORS | {"kind": "cov", "normalise": "image"},
}
PANELS = {
    "(a) Pyramid level": ("SST", "SST, 32 patches"),
    "(b) Normalisation and priors": ("SST, not normalised", "SST", "SST, priors"),
    "(c) Distance, and COV beside it": tuple(TENSORS)[3:],
}
LEARNER = {"learner": "forest", "forest": {"steps": 255}}


def read_sets(folder: Path, *names: str) -> Patches:
    paths = [p for name in names for p in sorted((folder / name).glob("*/*.pgm"))]
    classes = np.array([LABELS.index(path.parent.name) for path in paths])
    return load_patches(PatchSet(paths, classes, LABELS), SIZE)


def main(folder: Path) -> None:
    """FOLDER holds the training sets 1, 2 and 3, and the test sets T1 and T2."""
    learnt, test = read_sets(folder, "1", "2", "3"), read_sets(folder, "T1", "T2")

    @cache
    def curve(name: str) -> Curve:
        recipe = ClassifierRecipe.parse({"tensors": [TENSORS[name]], **LEARNER})
        # A DET curve does not depend on the calibration, so nothing is held back for it.
        classifier = fit_classifier(learnt, learnt.take(np.arange(8)), LABELS, recipe, name)
        scores = in_batches(classifier.method.scores, test.pixels)
        return Classified(LABELS, test.classes, scores).det_curve()

    print_table(
        ("Missed, %", "at 1% false positives", "at 10%"),
        ((name, *100 * curve(name).miss_rate_at(np.array([0.01, 0.1]))) for name in TENSORS),
    )
    figure = Figure((12, 3.8), layout="constrained")
    for axes, (title, panel) in zip(figure.subplots(1, 3), PANELS.items(), strict=True):
        draw_curves(axes, {k: curve(k) for k in panel}, "false positives per window", (1e-3, 0.5))
        axes.set_title(title)
    save(figure, FIGURES / "daimler.png")


if __name__ == "__main__":
    typer.run(main)
