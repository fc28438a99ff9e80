"""`passerby evaluate`."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from passerby import Classifier, DataError, Detector, OptionError
from passerby.datasets.dataset import Dataset, PatchSet
from passerby.loading import load_as

from .applying import described
from .console import prepare_output, progress_bars, report_skipped


def evaluate(
    data: Annotated[Path, typer.Argument(help="As for train. Of a folder's splits, the test one.")],
    model: Annotated[
        str | None, typer.Option(help="A name or a file. Default: person, or person-patch.")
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
) -> None:
    """Measure a model on labelled data, and print the figures as JSON."""
    from passerby.datasets import read_data

    if detections and (model or save_detections or exhaustive or min_height):
        raise OptionError("--detections scores a file as it is, so it takes no option of a model's")
    if plot and plot.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise OptionError("--plot: the name must end in .png, .svg or .pdf")
    for output in filter(None, (plot, save_detections)):
        prepare_output(output, data, detections)
    if save_detections and save_detections.exists():
        from passerby.datasets.coco import read_results

        read_results(save_detections)  # anything else there, such as labels, must not be lost
    dataset = read_data(data, "test")
    if isinstance(dataset, Dataset):
        options = {"min_height": min_height, "exhaustive": exhaustive}
        report = _of_detector(
            dataset, model or "person", options, save_detections, detections, plot
        )
    elif detections or save_detections:
        raise OptionError(f"{data} has a folder for each class, so there are no detections")
    else:
        report = _of_classifier(dataset, model or "person-patch", plot)
    report_skipped(dataset.skipped)
    print(json.dumps(report, indent=2))


def _of_detector(
    dataset: Dataset,
    model: str,
    options: dict[str, Any],
    save_to: Path | None,
    saved: Path | None,
    plot: Path | None,
) -> dict[str, Any]:
    from passerby.datasets.coco import read_results
    from passerby.datasets.scenes import upright_scenes
    from passerby.evaluation import running
    from passerby.evaluation.reports import detection_report

    if saved:
        found = running.from_results(dataset, read_results(saved))
    else:
        detector = load_as(Detector, model)
        running.for_labels({label: [] for label in detector.labels}, dataset.labels)  # fail early
        with progress_bars() as progress:
            dataset = upright_scenes(dataset, progress)
            found = running.detect_scenes(detector, dataset.scenes, progress, **options)
        found = running.for_labels(found, dataset.labels)
    if save_to:
        running.save_results(save_to, dataset, found)
    report, curves = detection_report(dataset, found)
    if plot:
        from passerby.evaluation.plots import plot_miss_rates

        plot_miss_rates(plot, curves)
    return report


def _of_classifier(data: PatchSet, model: str, plot: Path | None) -> dict[str, Any]:
    from passerby.classification.patches import in_batches
    from passerby.datasets.patches import load_patches
    from passerby.evaluation.reports import Classified

    classifier = load_as(Classifier, model)
    if unknown := sorted(set(data.labels) - set(classifier.labels)):
        raise DataError(
            f"'{model}' has no class '{unknown[0]}', only {', '.join(classifier.labels)}"
        )
    classes = np.array([classifier.labels.index(label) for label in data.labels])[data.classes]
    with progress_bars() as progress:
        patches = load_patches(replace(data, classes=classes), classifier.size, progress)
        chances = in_batches(classifier.probabilities, patches.pixels, progress, "Classifying")
    result = Classified(classifier.labels, patches.classes, chances)
    if plot:
        from passerby.evaluation.plots import plot_classified

        plot_classified(plot, result)
    return result.report()
