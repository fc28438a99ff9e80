"""The detectors on spoilt and shrunken test-inria, and the default threshold's result."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import cv2
import numpy as np
import typer

import passerby
from benchmarks.common import (
    DETECTORS,
    MIN_HEIGHTS,
    Labelled,
    labelled,
    miss_rate,
    people,
    print_table,
    scored,
)
from passerby.detection.options import DEFAULT_MIN_CONFIDENCE
from passerby.evaluation.detection import Protocol, Truth, calibration_error, miss_rate_curve
from passerby.threads import thread_map


def grey(rgb: np.ndarray, truth: Truth) -> Labelled:
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), truth


def jpeg(rgb: np.ndarray, truth: Truth) -> Labelled:
    _, file = cv2.imencode(".jpg", rgb[..., ::-1], (cv2.IMWRITE_JPEG_QUALITY, 40))
    return cv2.imdecode(file, cv2.IMREAD_COLOR_RGB), truth


def shrunk(height: float, rgb: np.ndarray, truth: Truth) -> Labelled:
    """The image's median person becomes `height` pixels tall."""
    scale = height / np.median(truth.objects[:, 3])
    small = cv2.resize(rgb, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return small, Truth(truth.objects * scale, truth.regions * scale)


# The change, the least height that counts, and `min_height`.
CHANGES: dict[str, tuple[Callable[[np.ndarray, Truth], Labelled], float, float]] = {
    "Unchanged": (lambda rgb, truth: (rgb, truth), 50, 90),
    "Grey": (grey, 50, 90),
    "Half the brightness": (lambda rgb, truth: (rgb // 2, truth), 50, 90),
    "JPEG quality 40": (jpeg, 50, 90),
    "People of 50 px, `min_height=40`": (partial(shrunk, 50), 40, 40),
    "People of 25 px, `min_height=20`": (partial(shrunk, 25), 20, 20),
}


def tiled(images: list[Labelled], each: int, empty: Sequence[Labelled] = ()) -> list[Labelled]:
    """4K frames of five by three tiles. After the first `each`, tiles come from `empty`."""
    height, width = images[0][0].shape[:2]
    filler, frames = itertools.cycle(empty), []
    for start in range(0, min(len(images) - each + 1, 30 * each), each):
        frame, objects, regions = np.zeros((2160, 3840, 3), np.uint8), [], []
        for k in range(15):
            rgb, truth = images[start + k] if k < each else next(filler)
            x, y = k % 5 * width, k // 5 * height
            frame[y : y + height, x : x + width] = cv2.resize(rgb, (width, height))
            scale = np.tile((width / rgb.shape[1], height / rgb.shape[0]), 2)
            objects.append(truth.objects * scale + (x, y, 0, 0))
            regions.append(truth.regions * scale + (x, y, 0, 0))
        frames.append((frame, Truth(np.vstack(objects), np.vstack(regions))))
    return frames


def at_the_default(model: passerby.Detector, images: list[Labelled], name: str) -> tuple[Any, ...]:
    """The share found, the false boxes an image, and the calibration error."""
    found = thread_map(
        lambda image: scored(model.detect(image[0], min_confidence=0, threads=1)), images
    )
    protocol = Protocol.for_class(people(name), "person")
    curve = miss_rate_curve([truth for _, truth in images], found, protocol)
    confidences = model.classes[0].calibration.confidence(curve.scores)
    shown = curve.hits[confidences >= DEFAULT_MIN_CONFIDENCE]
    false, error = (~shown).sum() / curve.images, calibration_error(confidences, curve.hits)
    return 100 * shown.sum() / curve.objects, f"{false:.2f}", f"{error:.3f}"


def main(spoilt: bool = True) -> None:
    """--no-spoilt leaves out the slower table."""
    models, inria = [passerby.load(name) for name in DETECTORS], labelled("test-inria")

    def changed() -> Iterator[tuple[Any, ...]]:
        for name, (change, least, min_height) in CHANGES.items():
            images = [change(*image) for image in inria]
            yield name, *(miss_rate(m, images, least, min_height=min_height) for m in models)

    def by_default() -> Iterator[tuple[Any, ...]]:
        sets = {name: labelled(name) for name in (*MIN_HEIGHTS, "val-door")}
        for name, images in sets.items():
            for model in models:
                yield f"`{model.name}`", name, *at_the_default(model, images, name)
        empty = [
            (rgb, truth)
            for rgb, truth in labelled("val-photos")
            if not len(truth.objects) + len(truth.regions)
        ]
        for name, images in {
            "test-pets, tiled to 4K": tiled(sets["test-pets"], 15),
            "the same, one tile with people": tiled(sets["test-pets"], 1, empty),
        }.items():
            yield "`person`", name, *at_the_default(models[0], images, "test-pets")

    if spoilt:
        print_table(("Log-average miss rate, %", *DETECTORS), changed())
    header = "Default options", "Set", "Found, %", "False boxes an image", "Calibration error"
    print_table(header, by_default())


if __name__ == "__main__":
    typer.run(main)
