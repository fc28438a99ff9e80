"""Where the data is, how things are timed, and how results are printed."""

import os
import time
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np

from passerby import Detections, Detector
from passerby.boxes import Scored, from_xywh
from passerby.datasets import read_dataset
from passerby.datasets.dataset import Dataset
from passerby.detection.view import View
from passerby.evaluation.detection import Curve, Protocol, Truth, miss_rate_curve
from passerby.images import read_rgb
from passerby.threads import thread_map

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("PASSERBY_TEST_DATA", ROOT.parent / "shared" / "data"))
FIGURES = ROOT / "docs" / "figures"
MIN_HEIGHTS = {"test-inria": 90, "test-pets": 50, "val-campus": 50}
NEAR_SETS = "val-door", "val-photos", "test-night"  # judged by average precision
DETECTORS = "person", "person-fast", "person-hausdorff"
CLASSIFIERS = "person-patch", "person-patch-sst", "cifar10-emi"

Labelled = tuple[np.ndarray, Truth]  # an RGB image and its people


@cache
def people(name: str) -> Dataset:
    return read_dataset(DATA / "people" / name)


def labelled(name: str) -> list[Labelled]:
    return thread_map(lambda s: (read_rgb(s.path), Truth.of(s, 0)), people(name).scenes)


def scored(found: Detections) -> Scored:
    return Scored(from_xywh(found.xywh), found.score)


def curve_of(images: Sequence[Labelled], found: Sequence[Scored], least: float = 50) -> Curve:
    truths = [truth for _, truth in images]
    return miss_rate_curve(truths, found, Protocol.for_label("person", least))


def miss_rate(
    detector: Detector, images: Sequence[Labelled], least: float = 50, **options: Any
) -> float:
    """The log-average miss rate in percent, of people at least `least` pixels tall."""

    def detect(image: Labelled) -> Scored:
        return scored(detector.detect(image[0], min_confidence=0, threads=1, **options))

    return 100 * curve_of(images, thread_map(detect, images), least).log_average_miss_rate


def with_one_view(model: Detector, view: View) -> Detector:
    (detector,) = model.classes
    alone = detector.replace(views=(view,), fusion=None, calibration=view.calibration)
    return model.replace(classes=(alone,))


def timed(work: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, float]:
    """The result, and the milliseconds that it took."""
    start = time.perf_counter()
    result = work(*arguments, **options)
    return result, 1000 * (time.perf_counter() - start)


def median_ms(work: Callable[[Any], Any], inputs: Sequence[Any]) -> float:
    work(inputs[0])
    return float(np.median([timed(work, each)[1] for each in inputs]))


def detection_ms(
    detectors: Sequence[Detector], images: Sequence[np.ndarray], **options: Any
) -> np.ndarray:
    """Each one's median. They take short turns, so that a drift in speed hits all alike."""
    times: list[list[float]] = [[] for _ in detectors]
    for turn in batched(images, 10, strict=False):
        for detector, own in zip(detectors, times, strict=True):
            own += [timed(detector.detect, rgb, threads=1, **options)[1] for rgb in turn]
    return np.median(times, axis=1)


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """As Markdown, each row as soon as it is known."""
    print("", "| " + " | ".join(header) + " |", "|---" * len(header) + "|", sep="\n")
    for row in rows:
        cells = (f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in row)
        print("| " + " | ".join(cells) + " |", flush=True)
