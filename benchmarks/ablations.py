"""What sp-Cov, sp-LBP and the pAUC weights earn in the whole-body view of `person`.

DATA is what `person` learns from. Each strong stage is trained at full size behind the bundled
cascade, and saved in OUT. A run that finds it there only measures it.
"""

from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import cv2
import typer
from threadpoolctl import threadpool_limits

import passerby
from benchmarks.common import (
    MIN_HEIGHTS,
    detection_ms,
    labelled,
    miss_rate,
    people,
    print_table,
    scored,
    with_one_view,
)
from passerby.datasets import read_all
from passerby.datasets.scenes import usable_scenes
from passerby.evaluation.detection import FPPI_POINTS, Protocol, miss_rate_curve
from passerby.features.pooled import PooledFeatures
from passerby.threads import thread_map
from passerby.training.detector.cascade import Scanner
from passerby.training.detector.class_data import ClassData
from passerby.training.detector.recipe import DetectorRecipe
from passerby.training.detector.spcov import weighed
from passerby.training.detector.views import calibrated
from passerby.training.detector.weighting import PaucRecipe
from passerby.training.entry import read_recipe

SEEDS = 0, 1
NONE = "No strong stage"
CONTROL, EQUAL, PAUC = "Basic channels alone", "With sp-Cov and sp-LBP", "The same, with pAUC"
FILES = {NONE: "none", CONTROL: "control", EQUAL: "equal", PAUC: "pauc"}
VALIDATION = "val-campus", "val-door", "val-photos"
PAUC_SAMPLES = 8000


def models(data: list[Path], out: Path) -> dict[str, list[passerby.Detector]]:
    """For each variant, a detector of each seed."""
    person, recipe = passerby.load("person"), DetectorRecipe.parse(read_recipe("person"))
    body, dataset = person.classes[0].views[0], cache(lambda: usable_scenes(read_all(data)))
    how = recipe.view_recipes()[body.name]
    body = body.replace(scorer=None, cascade_weight=how.cascade_weight)
    candidates = Scanner(body.proposer, how.cascade.scales_per_octave).candidates
    features = {CONTROL: PooledFeatures(patches=(), lbp=False), EQUAL: how.scorer.features}

    def model(variant: str, seed: int) -> passerby.Detector:
        if not (path := out / f"{FILES[variant]}-{seed}.safetensors").exists():
            seeded = ClassData(dataset(), 0, recipe.replace(seed=seed))
            learnt, held_back = seeded.samplers(0, body.name, how)
            if variant == NONE:
                view = body
            elif variant == PAUC:
                (view,) = model(EQUAL, seed).classes[0].views
                loss = how.scorer.rejection_loss
                view = weighed(view, candidates, held_back, PAUC_SAMPLES, PaucRecipe(), loss)
            else:
                stage = how.scorer.replace(features=features[variant], pauc=None)
                view = stage.add_to(body, candidates, learnt, held_back, how.calibration_samples)
            with_one_view(person, calibrated(view, held_back, how)).save(path)
        return passerby.load(path)

    out.mkdir(parents=True, exist_ok=True)
    return {v: [model(v, seed) for seed in (SEEDS[:1] if v == NONE else SEEDS)] for v in FILES}


def strict_miss_rate(model: passerby.Detector, name: str) -> float:
    """In percent, between 0.01 and 0.1 false positives an image."""
    images, detect = labelled(name), partial(model.detect, min_confidence=0, threads=1)
    found = thread_map(lambda image: scored(detect(image[0])), images)
    protocol = Protocol.for_class(people(name), "person")
    curve = miss_rate_curve([truth for _, truth in images], found, protocol)
    return 100 * float(curve.miss_rate_at(FPPI_POINTS[FPPI_POINTS < 0.11]).mean())


def main(out: Path, data: list[Path]) -> None:
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        variants = models(data, out)

    def each_seed(variant: str, measure: Any, *arguments: Any, **options: Any) -> str:
        return ", ".join(f"{measure(m, *arguments, **options):.1f}" for m in variants[variant])

    def features() -> Iterator[tuple[Any, ...]]:
        sets = {name: labelled(name) for name in MIN_HEIGHTS}
        rates = {
            variant: [
                each_seed(variant, miss_rate, sets[name], min_height=height)
                for name, height in MIN_HEIGHTS.items()
            ]
            for variant in variants
        }
        photos = [rgb for rgb, _ in sets["val-campus"]]
        times = detection_ms([seeds[0] for seeds in variants.values()], photos)
        return ((variant, *rates[variant], ms) for variant, ms in zip(variants, times, strict=True))

    print_table(("Miss rate, %", *MIN_HEIGHTS, "ms on val-campus"), features())
    print_table(
        ("Missed at 0.01 to 0.1 false positives an image, %", *VALIDATION),
        (
            (v, *(each_seed(v, strict_miss_rate, name) for name in VALIDATION))
            for v in (EQUAL, PAUC)
        ),
    )


if __name__ == "__main__":
    typer.run(main)
