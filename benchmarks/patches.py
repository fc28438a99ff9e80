"""The person classifiers on the people of test-inria and val-door, and on random patches."""

from collections.abc import Iterator

import numpy as np
import typer

import passerby
from benchmarks.common import Labelled, labelled, median_ms, print_table
from passerby.boxes import intersections, to_xyxy

RANDOM_PATCHES, TRIES = 10, 1000


def crops(rgb: np.ndarray, boxes: np.ndarray) -> list[np.ndarray]:
    corners = to_xyxy(boxes).round().clip(0).astype(int)
    return [rgb[top:bottom, left:right] for left, top, right, bottom in corners]


def background(images: list[Labelled]) -> Iterator[np.ndarray]:
    rng = np.random.default_rng(0)
    for rgb, truth in images:
        size = np.array(rgb.shape[1::-1])
        sizes = rng.uniform(50, min(size[1], size[0] / 0.41), (TRIES, 1)) * (0.41, 1)
        boxes = np.hstack([sizes / 2 + rng.random((TRIES, 2)) * (size - sizes), sizes])
        clear = ~intersections(boxes, np.vstack([truth.objects, truth.regions])).any(axis=1)
        yield from crops(rgb, boxes[clear][:RANDOM_PATCHES])


def main() -> None:
    images = labelled("test-inria")
    tight, loose = (
        [crop for rgb, truth in images for crop in crops(rgb, truth.objects * grown)]
        for grown in (1, (1, 1, 1.5, 1.25))
    )
    near = [
        c for rgb, t in labelled("val-door") for c in crops(rgb, t.objects[t.objects[:, 3] >= 80])
    ]
    groups = (
        *(("person", group) for group in (tight, loose, near)),
        ("background", list(background(images))),
    )
    rows = []
    for name in "person-patch", "person-patch-sst":
        classify = passerby.load(name).classify
        right = (
            100 * np.mean([classify(p).label == label for p in group]) for label, group in groups
        )
        rows.append((f"`{name}`", *right, f"{median_ms(classify, tight):.2f}"))
    counts = (
        f"{len(group)} {kind}"
        for kind, (_, group) in zip(
            ("people", "with a margin", "at the door", "background"), groups, strict=True
        )
    )
    print_table(("Right, %", *counts, "ms a patch"), rows)
    small = [crop[:32, :32] for crop in tight]
    print(f"\n`cifar10-emi`: {median_ms(passerby.load('cifar10-emi').classify, small):.2f} ms")


if __name__ == "__main__":
    typer.run(main)
