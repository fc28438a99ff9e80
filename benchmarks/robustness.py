"""The detectors on spoilt, occluded and shrunken test-inria, and the default threshold's result."""

from collections.abc import Callable, Iterator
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
    curve_of,
    labelled,
    miss_rate,
    print_table,
    scored,
)
from passerby.boxes import to_xyxy
from passerby.detection.options import DEFAULT_MIN_CONFIDENCE
from passerby.evaluation.detection import Truth, calibration_error


def grey(rgb: np.ndarray, truth: Truth) -> Labelled:
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), truth


def jpeg(rgb: np.ndarray, truth: Truth) -> Labelled:
    _, file = cv2.imencode(".jpg", rgb[..., ::-1], (cv2.IMWRITE_JPEG_QUALITY, 40))
    return cv2.imdecode(file, cv2.IMREAD_COLOR_RGB), truth


def occluded(share: float, noisy: bool, rgb: np.ndarray, truth: Truth) -> Labelled:
    """A share of each person's box is covered from a random side: below, left or right."""
    rgb, rng = rgb.copy(), np.random.default_rng(int(truth.objects.sum()))
    for left, top, right, bottom in to_xyxy(truth.objects).clip(0).astype(int):
        box = rgb[top:bottom, left:right]
        rows, columns = (round(share * side) for side in box.shape[:2])
        hidden = (box[-rows:], box[:, :columns], box[:, -columns:])[rng.integers(3)]
        solid, salt = rng.integers(256, size=3), rng.integers(2, size=(*hidden.shape[:2], 1))
        hidden[:] = 255 * salt if noisy else solid
    return rgb, truth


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
    **{
        f"{share:.0%} hidden, {kind}": (partial(occluded, share, kind != "solid"), 50, 90)
        for share in (0.25, 0.5)
        for kind in ("solid", "salt and pepper")
    },
    "People of 50 px, `min_height=40`": (partial(shrunk, 50), 40, 40),
    "People of 25 px, `min_height=20`": (partial(shrunk, 25), 20, 20),
}


def main() -> None:
    models, inria = [passerby.load(name) for name in DETECTORS], labelled("test-inria")

    def changed() -> Iterator[tuple[Any, ...]]:
        for name, (change, least, min_height) in CHANGES.items():
            images = [change(*image) for image in inria]
            yield name, *(miss_rate(m, images, least, min_height=min_height) for m in models)

    def by_default() -> Iterator[tuple[Any, ...]]:
        for name in MIN_HEIGHTS:
            images = labelled(name)
            for model in models:
                found = [scored(model.detect(rgb, min_confidence=0)) for rgb, _ in images]
                curve = curve_of(images, found)
                confidences = model.classes[0].calibration.confidence(curve.scores)
                shown = curve.hits[confidences >= DEFAULT_MIN_CONFIDENCE]
                false, error = (
                    (~shown).sum() / curve.images,
                    calibration_error(confidences, curve.hits),
                )
                right = 100 * shown.sum() / curve.objects
                yield f"`{model.name}`", name, right, f"{false:.2f}", f"{error:.3f}"

    print_table(("Log-average miss rate, %", *DETECTORS), changed())
    header = "Default options", "Set", "Found, %", "False boxes an image", "Calibration error"
    print_table(header, by_default())


if __name__ == "__main__":
    typer.run(main)
