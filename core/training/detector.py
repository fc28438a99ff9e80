"""Training a whole detector from a data set."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from ..datasets.dataset import Dataset, Scene
from ..datasets.scenes import usable_scenes
from ..detection.detector import Detector
from ..detection.finder import Finder
from ..errors import DataError
from ..evaluation.detection import Protocol, Truth, average_precision, miss_rate_curve
from ..evaluation.running import detect_scenes
from ..progress import Progress, silent
from .calibration import calibrate
from .cascade import train_proposer
from .geometry import choose_geometry, choose_nms_threshold, is_cropped
from .hausdorff import HausdorffRecipe, add_hausdorff
from .recipe import DetectorRecipe
from .spcov import add_spcov
from .views import Views

FEWEST_IMAGES = 2  # with a class in them: one to learn from and one to hold back
_MEASURED_IMAGES = 400


def train_detector(
    dataset: Dataset, recipe: DetectorRecipe, name: str, progress: Progress = silent
) -> Detector:
    """One finder for each class that has enough boxes. Notes are added to `dataset.skipped`."""
    dataset = usable_scenes(dataset, progress)
    finders, quality = [], {}
    for class_id, label in enumerate(dataset.labels):
        images = sum(len(scene.objects(class_id)) > 0 for scene in dataset.scenes)
        if images < FEWEST_IMAGES:
            if images:
                dataset.skipped.append(f"the class '{label}': only one image shows it")
            continue

        def report(task: str, done: int, total: int, label: str = label) -> None:
            progress(f"{label}: {task}", done, total)

        views, held_back = class_views(dataset, class_id, recipe, report)
        finders.append(train_finder(label, views, held_back, recipe))
        quality[label] = _measure(finders[-1], held_back)
    if not finders:
        raise DataError(f"no class has usable boxes in {FEWEST_IMAGES} images or more")
    provenance = {
        "recipe": recipe.model_dump(mode="json"),
        "images": len(dataset.scenes),
        "held_back": quality,
    }
    return Detector(
        name=name, description=recipe.description, provenance=provenance, finders=tuple(finders)
    )


def class_views(
    dataset: Dataset, class_id: int, recipe: DetectorRecipe, progress: Progress = silent
) -> tuple[Views, Views]:
    """The views to learn one class from, and those held back."""
    window, min_height = choose_geometry(dataset, class_id, recipe)
    learnt, held = hold_back(dataset.scenes, class_id, recipe.held_back)
    detail = max(recipe.scorer.zoom, 1) if recipe.scorer else 1
    views = Views(
        learnt,
        class_id,
        window,
        min_height,
        recipe.augmentation,
        (recipe.seed, 0),
        progress,
        detail,
    )
    if not views.complete:
        raise DataError(
            f"every image may hold an unlabelled '{dataset.labels[class_id]}': none is background"
        )
    if is_cropped(dataset, class_id):
        absent = (s for s in dataset.scenes if class_id not in (*s.classes, *s.incomplete))
        views = replace(views, backgrounds=list(absent))
        if not views.backgrounds:
            label = dataset.labels[class_id]
            raise DataError(f"'{label}' fills its images, so add some images without it")
    return views, replace(views, scenes=held, seed=(recipe.seed, 1))


def train_finder(label: str, views: Views, held_back: Views, recipe: DetectorRecipe) -> Finder:
    finder = Finder(
        label=label,
        min_height=views.min_height,
        trained_pixels=int(np.median([scene.size[0] * scene.size[1] for scene in views.scenes])),
        proposer=train_proposer(views, held_back, recipe.cascade),
        doubtful_candidates=recipe.doubtful_candidates,
        likely_score=recipe.likely_score,
        cascade_weight=recipe.cascade_weight,
        nms_threshold=recipe.nms_threshold or choose_nms_threshold(views),
    )
    images = recipe.held_back_views
    if isinstance(recipe.scorer, HausdorffRecipe):
        finder = add_hausdorff(finder, views, held_back, images, recipe.scorer)
    elif recipe.scorer:
        finder = add_spcov(finder, views, held_back, images, recipe.scorer)
    return calibrated(finder, held_back, recipe).replace(company=recipe.company)


def calibrated(finder: Finder, held_back: Views, recipe: DetectorRecipe) -> Finder:
    # Confidences should hold for images as they come, not for the distorted ones.
    plain = replace(held_back, augmentation=held_back.augmentation.mirror_alone())
    finder = finder.replace(calibration=calibrate(finder, plain, recipe.held_back_views))
    if finder.scorer is None:
        return finder
    exhaustive = calibrate(finder, plain, recipe.exhaustive_views, exhaustive=True)
    return finder.replace(exhaustive_calibration=exhaustive)


def hold_back(
    scenes: Sequence[Scene], class_id: int, share: float
) -> tuple[list[Scene], list[Scene]]:
    """Scenes to learn from and to hold back, in runs: neighbouring frames are often alike."""
    run = int(np.clip(len(scenes) // 200, 1, 16))
    held = np.arange(len(scenes)) // run % round(1 / share) == 1
    showing = np.flatnonzero([len(scene.objects(class_id)) for scene in scenes])
    if held[showing].all() or not held[showing].any():  # a rare class is needed on both sides
        held[showing] = np.arange(len(showing)) % round(1 / share) == 1
    return list(compress(scenes, ~held)), list(compress(scenes, held))


def _measure(finder: Finder, held_back: Views) -> dict[str, Any]:
    scenes = [scene for scene in held_back.scenes if held_back.class_id not in scene.incomplete]
    scenes = scenes[:: len(scenes) // _MEASURED_IMAGES + 1]
    truths = [Truth.of(scene, held_back.class_id) for scene in scenes]
    if not any(len(truth.objects) for truth in truths):
        return {}
    detector = Detector(name=finder.label, finders=(finder,))
    (found,) = detect_scenes(detector, scenes, held_back.progress).values()
    curve = miss_rate_curve(truths, found, Protocol())
    return {
        "images": len(scenes),
        "objects": curve.objects,
        "average_precision_50": round(average_precision(truths, found, 0.5), 4),
        "log_average_miss_rate": round(curve.log_average_miss_rate, 4),
    }
