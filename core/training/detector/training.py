"""Training a whole detector from a data set."""

import math
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ...datasets.dataset import Dataset
from ...datasets.scenes import usable_scenes
from ...detection.class_detector import ClassDetector
from ...detection.detector import Detector
from ...detection.view import View
from ...errors import DataError
from ...evaluation.detection import Protocol, Truth, average_precision, miss_rate_curve
from ...evaluation.running import detect_scenes
from ...features.speckle import speckled_share
from ...images import read_rgb
from ...progress import Progress, silent
from ...scoring.calibration import Calibration
from ...threads import thread_map
from ..sampling import MAX_SCANNED_PIXELS
from .class_data import ClassData
from .fusion import best_view_wins, fit_fusion
from .recipe import DetectorRecipe
from .views import train_view

_MEASURED_IMAGES = 400
_SPECKLE_IMAGES, _SPECKLED = 30, 0.005  # few clean photos reach that share of their pixels


def train_detector(
    dataset: Dataset, recipe: DetectorRecipe, name: str, progress: Progress = silent
) -> Detector:
    """A class detector for each class that has enough boxes. Notes go to `dataset.skipped`."""
    dataset, asked = usable_scenes(dataset, progress), recipe.model_dump(mode="json")
    if recipe.despeckle is None:
        recipe = recipe.replace(despeckle=_is_speckled(dataset))
    classes, quality = [], {}
    fewest = 2 if recipe.held_back else 1  # images that show a class
    for class_id, label in enumerate(dataset.labels):
        images = sum(len(scene.objects(class_id)) > 0 for scene in dataset.scenes)
        if images >= fewest:
            with TemporaryDirectory() as scratch:
                data = ClassData(dataset, class_id, recipe, progress, Path(scratch))
                classes.append(train_class(data))
            quality[label] = _measure(classes[-1], data) if recipe.held_back else {}
        elif images:
            dataset.skipped.append(f"the class '{label}': only one image shows it")
    if not classes:
        raise DataError(f"no class has usable boxes in {fewest} or more images")
    provenance = {"recipe": asked, "images": len(dataset.scenes), "held_back": quality}
    return _detector(name, classes, recipe).replace(provenance=provenance)


def _detector(name: str, classes: Sequence[ClassDetector], recipe: DetectorRecipe) -> Detector:
    return Detector(
        name=name,
        description=recipe.description,
        classes=tuple(classes),
        auto_exposure=recipe.auto_exposure,
        despeckle=bool(recipe.despeckle),
    )


def _is_speckled(dataset: Dataset) -> bool:
    some = dataset.scenes[:: len(dataset.scenes) // _SPECKLE_IMAGES + 1]
    shares = thread_map(lambda scene: speckled_share(read_rgb(scene.path)), some)
    return bool(np.median(shares) > _SPECKLED)


def train_class(data: ClassData) -> ClassDetector:
    views = []
    for number, (name, recipe) in enumerate(data.views.items()):
        if samplers := data.samplers(number, name, recipe):
            views.append(train_view(name, *samplers, recipe))
        else:
            data.dataset.skipped.append(f"'{data.label}': too few objects show a view: {name}")
    if not views:
        raise DataError(f"no view of '{data.label}' has objects to learn from")
    return fused(views, data)


def fused(views: Sequence[View], data: ClassData) -> ClassDetector:
    recipe, first, several = data.recipe, views[0], len(views) > 1
    sampled = MAX_SCANNED_PIXELS * (first.min_height / first.proposer.window.box_height) ** 2
    usual = float(np.median([math.prod(scene.size) for scene in data.dataset.scenes]))
    detector = ClassDetector(
        label=data.label,
        min_height=recipe.min_height or min(view.min_height / view.height_share for view in views),
        scales_per_octave=recipe.cascade.scales_per_octave,
        views=tuple(views),
        fusion=best_view_wins([data.views[view.name] for view in views]) if several else None,
        calibration=Calibration() if several else first.calibration,
        calibrated_pixels=max(sampled, usual),
    )
    if not several:
        return detector
    held_back = data.whole_objects(detector.min_height)
    priors = [data.views[view.name].prior for view in views]
    return detector.replace(fusion=fit_fusion(detector, held_back, recipe.fusion_samples, priors))


def _measure(learnt: ClassDetector, data: ClassData) -> dict[str, Any]:
    scenes = [scene for scene in data.split[1] if data.class_id not in scene.incomplete]
    scenes = scenes[:: len(scenes) // _MEASURED_IMAGES + 1]
    truths = [Truth.of(scene, data.class_id) for scene in scenes]
    if not any(len(truth.objects) for truth in truths):
        return {}
    detector = _detector(learnt.label, [learnt], data.recipe)
    (found,) = detect_scenes(detector, scenes, data.progress).values()
    curve = miss_rate_curve(truths, found, Protocol())
    return {
        "images": len(scenes),
        "objects": curve.objects,
        "average_precision_50": round(average_precision(truths, found, 0.5), 4),
        "log_average_miss_rate": round(curve.log_average_miss_rate, 4),
    }
