"""The detectors on people who are hidden by pieces of real photos, and what pruning earns."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import typer
from threadpoolctl import threadpool_limits

import passerby
from benchmarks.common import (
    MIN_HEIGHTS,
    Labelled,
    detection_ms,
    labelled,
    miss_rate,
    people,
    print_table,
    with_one_view,
)
from passerby.boxes import coverage, to_xyxy
from passerby.datasets.scenes import usable_scenes
from passerby.detection.hausdorff_scorer import HausdorffScorer
from passerby.scoring.pruning import BACKGROUND, OBJECT, OCCLUDER
from passerby.training.detector.cascade import Scanner
from passerby.training.detector.class_data import ClassData
from passerby.training.detector.recipe import DetectorRecipe
from passerby.training.detector.silhouettes import patch_labels
from passerby.training.sampling import Sample

USUAL = "below", "left", "right"
# The share of each person's box that is hidden, and the sides that it may be hidden from.
CASES = {
    "Unhidden": (0, USUAL),
    "25% hidden": (0.25, USUAL),
    "50% hidden": (0.5, USUAL),
    "25%, from above": (0.25, ("above",)),
    "50%, from above": (0.5, ("above",)),
}


def hide(
    images: Sequence[Labelled], share: float, sides: Sequence[str], seed: int, decoys: bool = False
) -> tuple[list[Labelled], list[np.ndarray]]:
    """Copies of the images with their people hidden, and the masks of the occluders."""
    rng, copies, masks = np.random.default_rng(seed), [], []
    for original, truth in images:
        rgb, mask, boxes = original.copy(), np.zeros(original.shape[:2], bool), truth.objects
        if decoys:
            moved = np.hstack([rng.random((len(boxes), 2)) * rgb.shape[1::-1], boxes[:, 2:]])
            boxes = np.vstack([boxes, moved[~coverage(moved, boxes).any(axis=1)]])
        for left, top, right, bottom in np.rint(to_xyxy(boxes)).astype(int).clip(0):
            rows, columns = round(share * (bottom - top)), round(share * (right - left))
            place = {
                "below": np.s_[bottom - rows : bottom, left:right],
                "left": np.s_[top:bottom, left : left + columns],
                "right": np.s_[top:bottom, right - columns : right],
                "above": np.s_[top : top + rows, left:right],
            }[rng.choice(sides)]
            if rgb[place].size:
                rgb[place], mask[place] = scenery(images, rgb[place].shape[1::-1], rng), True
        copies.append((rgb, truth))
        masks.append(mask)
    return copies, masks


def scenery(
    images: Sequence[Labelled], size: tuple[int, int], rng: np.random.Generator
) -> np.ndarray:
    """A piece of any of the photos that shows none of its labelled people."""
    while True:
        rgb, truth = images[rng.integers(len(images))]
        if (spare := np.subtract(rgb.shape[1::-1], size)).min() >= 0:
            left, top = corner = rng.integers(spare + 1)
            box = np.r_[corner + np.divide(size, 2), size][None]
            if not coverage(box, np.vstack([truth.objects, truth.regions])).any():
                return rgb[top : top + size[1], left : left + size[0]]


def unpruned(model: passerby.Detector) -> HausdorffScorer:
    """The model's scorer, trained again on the same windows but keeping every patch."""
    data = ClassData(
        usable_scenes(people("train")), 0, DetectorRecipe.parse(model.provenance["recipe"])
    )
    (view,), ((name, recipe),) = model.classes[0].views, data.views.items()
    sampler, _ = data.samplers(0, name, recipe)
    candidates = Scanner(view.proposer, recipe.cascade.scales_per_octave).candidates
    with threadpool_limits(1):
        return recipe.scorer.replace(least_chance=0, most_hidden=1).scorer_after(
            view.replace(scorer=view.scorer.screen), candidates, sampler.fork(1)
        )


def variants(model: passerby.Detector) -> dict[str, passerby.Detector]:
    """They all start from the same candidates."""
    (view,), off = model.classes[0].views, unpruned(model)
    alone = view.replace(cascade_weight=0, context=None)
    views = {
        "with pruning off, and the SVM refitted": view.replace(scorer=off),
        "without the SVM": view.replace(scorer=view.scorer.screen),
        "its cascade alone": view.replace(scorer=None),
        "ranked by the SVM alone": alone.replace(scorer=view.scorer.replace(svm_weight=1e3)),
        "the same, with pruning off": alone.replace(scorer=off.replace(svm_weight=1e3)),
    }
    return {name: with_one_view(model, each) for name, each in views.items()}


def patch_rows(
    model: passerby.Detector, images: Sequence[Labelled], masks: Sequence[np.ndarray]
) -> Iterator[tuple[Any, ...]]:
    """These sets have no keypoints, so a person is the ellipse in their box."""
    scorer, rng, seen = model.classes[0].views[0].scorer, np.random.default_rng(0), []
    window, elsewhere = scorer.window, OCCLUDER + 1
    for (rgb, truth), mask in zip(images, masks, strict=True):
        pyramid, boxes = model.pyramid(rgb, 1), truth.objects
        sample = Sample(rgb, pyramid, truth, boxes, (50, np.inf), window, rng, hidden=mask)
        others = sample.random_boxes(4)
        others = others[sample.is_background(others, 0.01)]
        if len(boxes):
            labels = patch_labels(sample, window, scorer.coder.grid, boxes)
            labels = np.pad(labels, ((0, len(others)), (0, 0)), constant_values=elsewhere)
            codes = scorer.codes(pyramid, np.vstack([boxes, others]))
            seen.append((labels, scorer.kept(codes), scorer.chances(codes).on_object))
    labels, kept, chances = map(np.concatenate, zip(*seen, strict=True))
    for name, label in {
        "On the person": OBJECT,
        "On the occluder": OCCLUDER,
        "On background beside the person": BACKGROUND,
        "In windows without a person": elsewhere,
    }.items():
        yield name, *(100 * float(values[labels == label].mean()) for values in (kept, chances))


def main(released: Path, on: str = "test-inria", decoys: bool = False, parts: bool = True) -> None:
    """RELEASED is the file of release 0.1.0's `person`.

    --decoys pastes pieces on background too. --no-parts skips the rows that train the SVM again.
    """
    hausdorff, images, least = passerby.load("person-hausdorff"), labelled(on), MIN_HEIGHTS[on]
    models = {
        "`person` of 0.1.0": passerby.load(released),
        "`person`": passerby.load("person"),
        "`person-hausdorff`": hausdorff,
        **(variants(hausdorff) if parts else {}),
    }
    cases = [hide(images, *case, seed, decoys) for seed, case in enumerate(CASES.values())]
    rates = [
        [miss_rate(m, hidden, min_height=least) for hidden, _ in cases] for m in models.values()
    ]
    times = detection_ms(list(models.values()), [rgb for rgb, _ in images], min_height=least)
    print_table(
        ("Log-average miss rate, %", *CASES, "ms"),
        ((name, *row, ms) for name, row, ms in zip(models, rates, times, strict=True)),
    )
    header = "Patches, with 50% hidden", "Kept, %", "Mean chance of a person, %"
    print_table(header, patch_rows(hausdorff, *cases[2]))


if __name__ == "__main__":
    typer.run(main)
