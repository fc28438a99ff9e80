"""Which features the trees of `person` chose, and where: the supplement's Figures 1 and 2."""

import numpy as np
import typer
from matplotlib.figure import Figure

import passerby
from benchmarks.common import FIGURES
from passerby.evaluation.plots import save
from passerby.features.spcov import IMAGE_MAPS
from passerby.features.splbp import PATTERNS


def main() -> None:
    scorer = passerby.load("person").classes[0].views[0].scorer
    groups = {"LUV": 3, "magnitude": 1, "orientations": 6, "pooled maps": IMAGE_MAPS}
    groups |= {
        f"sp-Cov {size}": len(scorer.features.settings.statistics)
        for size in scorer.features.patches
    }
    groups |= {"sp-LBP": 2 * PATTERNS} if scorer.features.lbp else {}
    shape = scorer.trees.window
    reads = np.bincount(scorer.trees.cells.ravel(), minlength=np.prod(shape)).reshape(shape)
    maps = np.add.reduceat(reads, np.cumsum([0, *groups.values()])[:-1])
    figure = Figure((1.3 * len(groups), 3), layout="constrained")
    figure.suptitle("Share of the trees' reads, and their places in the window (white is most)")
    for axes, name, counts in zip(figure.subplots(1, len(groups)), groups, maps, strict=True):
        axes.imshow(counts, cmap="gray")
        axes.set_title(f"{name}\n{counts.sum() / reads.sum():.0%}", size=10)
        axes.set_axis_off()
    save(figure, FIGURES / "chosen-features.png")


if __name__ == "__main__":
    typer.run(main)
