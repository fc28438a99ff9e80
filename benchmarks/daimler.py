"""SST against COV on DaimlerChrysler, as the DET curves of the tensor paper's Fig. 2.9."""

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
from passerby.training.classifier.training import ClassifierRecipe, fit_classifier

LABELS = "non-ped_examples", "ped_examples"
SIZE = 18, 36


def tensor(kind: str, level: int = 1, metric: str = "euclidean", **priors: bool) -> dict[str, Any]:
    """Level 1 is the paper's eight patches, and level 2 has 32."""
    shape = {"features": "gradient", "grid": (2, 4), "levels": (level,)}
    return {"kind": kind, "metric": metric, **shape, **priors}


PANELS = {
    "Pyramid level": {
        "SST": tensor("sst"),
        "SST, level 2": tensor("sst", 2),
        "COV": tensor("cov"),
        "COV, level 2": tensor("cov", 2),
    },
    "Priors": {
        "SST": tensor("sst"),
        "SST, layout": tensor("sst", layout=True),
        "SST, layout and appearance": tensor("sst", layout=True, appearance=True),
        "SST, Riemannian": tensor("sst", metric="riemannian"),
        "SST, Riemannian, both": tensor("sst", metric="riemannian", layout=True, appearance=True),
    },
    "Metric": {
        "SST": tensor("sst"),
        "SST, Riemannian": tensor("sst", metric="riemannian"),
        "COV": tensor("cov"),
        "COV, Riemannian": tensor("cov", metric="riemannian"),
    },
}


def read_sets(folder: Path, *names: str) -> Patches:
    paths = [p for name in names for p in sorted((folder / name).glob("*/*.pgm"))]
    classes = np.array([LABELS.index(path.parent.name) for path in paths])
    return load_patches(PatchSet(paths, classes, LABELS), SIZE)


def main(folder: Path) -> None:
    """FOLDER holds the training sets 1, 2 and 3, and the test sets T1 and T2."""
    learnt, test = read_sets(folder, "1", "2", "3"), read_sets(folder, "T1", "T2")
    variants = {name: how for panel in PANELS.values() for name, how in panel.items()}

    @cache
    def curve(name: str) -> Curve:
        recipe = ClassifierRecipe.parse({"tensors": [variants[name]], "learner": "forest"})
        # A DET curve does not depend on the calibration, so nothing is held back for it.
        classifier = fit_classifier(learnt, learnt.take(np.arange(8)), LABELS, recipe, name)
        scores = in_batches(classifier.method.scores, test.pixels)
        return Classified(LABELS, test.classes, scores).det_curve()

    print_table(
        ("Missed, %", "at 1% false positives", "at 10%"),
        ((name, *100 * curve(name).miss_rate_at(np.array([0.01, 0.1]))) for name in variants),
    )
    figure = Figure((12, 3.8), layout="constrained")
    for axes, (title, panel) in zip(figure.subplots(1, 3), PANELS.items(), strict=True):
        draw_curves(axes, {k: curve(k) for k in panel}, "false positives per window", (1e-3, 0.5))
        axes.set_title(title)
    save(figure, FIGURES / "daimler.png")


if __name__ == "__main__":
    typer.run(main)
