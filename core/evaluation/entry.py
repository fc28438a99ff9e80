"""From a model and labelled data to a report, for whichever kind they are."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, get_args

import numpy as np

from ..classification.classifier import Classifier
from ..classification.patches import in_batches
from ..datasets.coco import read_results
from ..datasets.dataset import Dataset, PatchSet
from ..datasets.patches import load_patches
from ..datasets.reading import Data, Location, opened
from ..datasets.scenes import upright_scenes
from ..detection.detector import Detector
from ..detection.results import Detections
from ..errors import DataError, ModelError, OptionError
from ..loading import load_as
from ..progress import Progress, silent
from .detection import ProtocolName
from .mistakes import draw_confused, draw_mistakes, worst_mistakes
from .reports import Classified, detection_report
from .running import Found, by_label, from_results, label_pairs, run_detector, save_results

_SUFFIXES = {"plot": (".png", ".svg", ".pdf"), "mistakes": (".png", ".jpg", ".jpeg")}


def evaluate(
    model: Detector | Classifier | Location | None,
    data: Data,
    *,
    split: str | None = None,
    protocol: ProtocolName | None = None,
    detections: Location | None = None,
    save_detections: Location | None = None,
    plot: Location | None = None,
    mistakes: Location | None = None,
    progress: Progress = silent,
    **options: Any,
) -> dict[str, Any]:
    """Measure a model on labelled data. docs/evaluation.md explains the figures.

    `model` is a model, its name or its file. None stands for `person` or `person-patch`, or for no
    model where `detections` names a COCO results file. `data` is as for `train`. `save_detections`,
    `plot` and `mistakes` are files to write. Other options, such as `min_height`, go to `detect`.
    """
    if detections and (model or save_detections or options):
        raise OptionError("detections are scored as they are, with no model or option of a model's")
    if protocol not in (None, *get_args(ProtocolName)):
        raise OptionError(f"protocol: expected 'caltech' or 'plain', not {protocol!r}")
    if fixed := options.keys() & {"min_confidence", "threads"}:
        raise OptionError(f"{min(fixed)}: an evaluation takes every detection, on every core")
    plot, mistakes = _output("plot", plot), _output("mistakes", mistakes)
    save_to = _output("save_detections", save_detections)
    if save_to and save_to.exists():
        read_results(save_to)  # anything else there, such as labels, must not be lost
    with opened(data, "test", split) as dataset:
        if isinstance(dataset, PatchSet):
            if detections or save_to or protocol or options:
                raise OptionError(
                    "the data has a folder for each class, so there are no detections"
                )
            classifier = _loaded(Classifier, model or "person-patch")
            return _of_classifier(classifier, dataset, plot, mistakes, progress)
        extra = {}
        if detections:
            found = from_results(dataset, read_results(Path(detections)))
        else:
            detector = _loaded(Detector, model or "person")
            names = label_pairs(detector.labels, dataset)
            dataset = upright_scenes(dataset, progress)
            results = run_detector(detector, dataset.scenes, progress, **options)
            found = by_label(results, detector.labels, "confidence")
            found = {label: found[name] for label, name in names.items()}
            own = {
                each.label: options.get("min_height") or each.min_height
                for each in detector.classes
            }
            heights = {label: own[name] for label, name in names.items()}
            extra["below_min_height"] = _below_min_height(dataset, heights, results)
        if save_to:
            save_results(save_to, dataset, found)
        return _of_detections(dataset, found, protocol, plot, mistakes) | extra


def _output(option: str, location: Location | None) -> Path | None:
    if location is None:
        return None
    path = Path(location)
    if option in _SUFFIXES and path.suffix.lower() not in _SUFFIXES[option]:
        raise OptionError(f"{option}: the name must end in {' or '.join(_SUFFIXES[option])}")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _loaded[Kind: (Detector, Classifier)](
    kind: type[Kind], model: Detector | Classifier | Location
) -> Kind:
    if isinstance(model, str | PathLike):
        return load_as(kind, model)
    if not isinstance(model, kind):
        raise ModelError(f"this data needs a {kind.__name__.lower()}, not {model}")
    return model


def _below_min_height(
    dataset: Dataset, heights: dict[str, float], results: Sequence[Detections]
) -> dict[str, Any]:
    """How many objects are shorter than their class's height, which a large image may raise."""
    short = [
        scene.objects(dataset.labels.index(label))[:, 3] < max(height, result.min_height)
        for scene, result in zip(dataset.scenes, results, strict=True)
        for label, height in heights.items()
    ]
    return {
        "min_height": heights,
        "objects": int(np.concatenate(short).sum()),
        "of": sum(map(len, short)),
    }


def _of_detections(
    dataset: Dataset,
    found: Found,
    protocol: ProtocolName | None,
    plot: Path | None,
    mistakes: Path | None,
) -> dict[str, Any]:
    report, curves = detection_report(dataset, found, protocol)
    if plot:
        from .plots import plot_miss_rates

        plot_miss_rates(plot, curves)
    if mistakes:
        draw_mistakes(mistakes, *worst_mistakes(dataset, found, protocol))
    return report


def _of_classifier(
    classifier: Classifier,
    data: PatchSet,
    plot: Path | None,
    mistakes: Path | None,
    progress: Progress,
) -> dict[str, Any]:
    if unknown := sorted(set(data.labels) - set(classifier.labels)):
        known = ", ".join(classifier.labels)
        raise DataError(f"'{classifier.name}' has no class '{unknown[0]}', only {known}")
    classes = np.array([classifier.labels.index(label) for label in data.labels])[data.classes]
    patches = load_patches(replace(data, classes=classes), classifier.size, progress)
    chances = in_batches(classifier.probabilities, patches.pixels, progress, "Classifying")
    result = Classified(classifier.labels, patches.classes, chances)
    if plot:
        from .plots import plot_classified

        plot_classified(plot, result)
    if mistakes:
        draw_confused(mistakes, result, patches.pixels)
    return result.report()
