"""`passerby train`."""

import shlex
import time
from pathlib import Path
from typing import Annotated

import typer

from passerby import Classifier, Detector, OptionError
from passerby.loading import SUFFIX

from .console import prepare_output, progress_bars, report_skipped


def train(
    data: Annotated[
        list[Path],
        typer.Argument(help="COCO, Pascal VOC or YOLO boxes, or a folder with one for each class."),
    ],
    out: Annotated[Path, typer.Option(help="The model file to write.")],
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
    from passerby.training import entry

    if out.suffix != SUFFIX:
        raise OptionError(f"--out: the name must end in {SUFFIX}")
    prepare_output(out, *data)
    settings = (entry.read_recipe(recipe) if recipe else {}) | (
        {} if seed is None else {"seed": seed}
    )
    dataset, start = entry.read_all(data), time.monotonic()
    try:
        with progress_bars() as progress:
            model = entry.train(
                dataset, out.stem, method=method, recipe=settings, progress=progress
            )
        model.save(out)
    finally:
        report_skipped(dataset.skipped, out.with_suffix(".skipped.txt"))
    print(f"Wrote {out} ({out.stat().st_size / 1e6:.1f} MB) in {time.monotonic() - start:.0f} s.")
    _print_quality(model)
    print(f"Serve it with: passerby serve --model {shlex.quote(str(out))}")


def _print_quality(model: Detector | Classifier) -> None:
    held_back = model.provenance["held_back"]
    if isinstance(model, Classifier):
        print(f"Accuracy on {held_back['patches']} held-back patches: {held_back['accuracy']:.1%}")
        return
    for label, quality in held_back.items():
        if quality:
            print(
                f"{label}: average precision {quality['average_precision_50']:.3f} at IoU 0.5, "
                f"log-average miss rate {quality['log_average_miss_rate']:.1%} "
                f"({quality['objects']} objects in {quality['images']} held-back images)"
            )
