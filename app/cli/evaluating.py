"""`passerby evaluate`."""

import json
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

import passerby

from .applying import described
from .console import prepare_output, progress_bars
from .inspecting import Check, Split, announced


class Protocol(StrEnum):
    caltech = "caltech"
    plain = "plain"


def evaluate(
    data: Annotated[
        list[Path], typer.Argument(help="As for train. Of its splits, the test or val one.")
    ],
    model: Annotated[
        str | None, typer.Option(help="A name or a file. Default: person, or person-patch.")
    ] = None,
    split: Split = None,
    protocol: Annotated[
        Protocol | None,
        typer.Option(
            help="caltech: boxes get an aspect of 0.41, and count from 50 px. plain: boxes as "
            "they are. Default: what the data says, or else caltech for upright people alone."
        ),
    ] = None,
    min_height: Annotated[float | None, described("min_height")] = None,
    exhaustive: Annotated[bool, described("exhaustive")] = False,
    save_detections: Annotated[Path | None, typer.Option(help="Write COCO results here.")] = None,
    detections: Annotated[
        Path | None, typer.Option(help="Score these COCO results, and run no model.")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(help="A .png, .svg or .pdf file for the curve or the confusions.")
    ] = None,
    mistakes: Annotated[
        Path | None, typer.Option(help="A .png or .jpg file for the worst misses and false alarms.")
    ] = None,
) -> None:
    """Measure a model on labelled data, and print the figures as JSON."""
    from passerby.datasets import read_all

    for output in filter(None, (plot, save_detections, mistakes)):
        prepare_output(output, *data, detections)
    options: dict[str, Any] = {"protocol": protocol and protocol.value}
    options |= {} if min_height is None else {"min_height": min_height}
    options |= {"exhaustive": True} if exhaustive else {}
    read = read_all(data, "test", split)
    check: Check = "nothing" if detections else "images"
    with announced(read, check=check) as dataset, progress_bars() as progress:
        report = passerby.evaluate(
            model,
            dataset,
            detections=detections,
            save_detections=save_detections,
            plot=plot,
            mistakes=mistakes,
            progress=progress,
            **options,
        )
    # This is about the search, so saved detections give the same figures without it.
    if short := report.pop("below_min_height", None):
        advice = ": lower it with --min-height" if short["objects"] else ""
        heights = ", ".join(
            f"{label} {height:g} px" for label, height in short["min_height"].items()
        )
        print(
            f"{short['objects']:,} of {short['of']:,} objects are below min_height "
            f"({heights}){advice}",
            file=sys.stderr,
        )
    print(json.dumps(report, indent=2))
