"""`passerby train`."""

import shlex
import time
from pathlib import Path
from typing import Annotated

import typer

from passerby import Classifier, Detector, OptionError
from passerby.loading import SUFFIX

from .console import prepare_output, progress_bars
from .inspecting import Split, announced


def train(
    data: Annotated[
        list[Path],
        typer.Argument(
            help="A labelling tool's export, as a file, folder or zip, and any folders of "
            "backgrounds. Or a folder with one for each class."
        ),
    ],
    out: Annotated[Path, typer.Option(help="The model file to write.")],
    split: Split = None,
    method: Annotated[
        str | None,
        typer.Option(
            help="For boxes: sp-cov (default), hausdorff or cascade. "
            "For class folders: tensors (default), emi, cov, sst or sp-cov."
        ),
    ] = None,
    recipe: Annotated[
        str | None, typer.Option(help="A TOML file of settings, or a bundled model's name.")
    ] = None,
    seed: Annotated[int | None, typer.Option(help="The same seed gives the same model.")] = None,
) -> None:
    """Learn a detector from boxes, or a classifier from a folder for each class."""
    from passerby.datasets import read_all
    from passerby.training import entry

    if out.suffix != SUFFIX:
        raise OptionError(f"--out: the name must end in {SUFFIX}")
    prepare_output(out, *data)
    settings, start = entry.read_recipe(recipe) if recipe else {}, time.monotonic()
    read = read_all(data, "train", split)
    with announced(read, out.with_suffix(".skipped.txt")) as dataset, progress_bars() as progress:
        model = entry.train(
            dataset, out=out, method=method, recipe=settings, seed=seed, progress=progress
        )
    print(f"Wrote {out} ({out.stat().st_size / 1e6:.1f} MB) in {time.monotonic() - start:.0f} s.")
    _print_quality(model)
    print(f"Serve it with: passerby serve --model {shlex.quote(str(out))}")


def _print_quality(model: Detector | Classifier) -> None:
    from passerby.evaluation.thresholds import interval

    held_back = model.provenance["held_back"]
    if isinstance(model, Classifier):
        accuracy, patches = held_back["accuracy"], held_back["patches"]
        low, high = interval(accuracy, patches)
        print(
            f"Accuracy on {patches} held-back patches: {accuracy:.1%} "
            f"(95% interval {low:.0%} to {high:.0%})"
        )
        return
    for label, quality in held_back.items():
        if quality:
            low, high = interval(quality["average_precision_50"], quality["objects"])
            print(
                f"{label}: average precision {quality['average_precision_50']:.3f} at IoU 0.5 "
                f"(95% interval about {low:.2f} to {high:.2f}), "
                f"log-average miss rate {quality['log_average_miss_rate']:.1%} "
                f"({quality['objects']} objects in {quality['images']} held-back images)"
            )
