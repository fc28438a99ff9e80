"""Training a whole detector from a data set."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from ...datasets.dataset import Dataset, Scene
from ...datasets.scenes import usable_scenes
from ...detection.class_detector import ClassDetector
from ...detection.detector import Detector
from ...detection.view import View
from ...errors import DataError
from ...evaluation.detection import Protocol, Truth, average_precision, miss_rate_curve
from ...evaluation.running import detect_scenes
from ...progress import Progress, silent
from ...scoring.calibration import Calibration
from ..sampling import MAX_SCANNED_PIXELS, Sampler, Source
from .fusion import best_view_wins, fit_fusion
from .geometry import choose_geometry, is_cropped
from .poses import part_source
from .recipe import DetectorRecipe, ViewRecipe
from .views import train_view

FEWEST_IMAGES = 2  # with a class in them: one to learn from and one to hold back
_MEASURED_IMAGES = 400

Samplers = tuple[Sampler, Sampler]  # to learn from, and held back


def train_detector(
    dataset: Dataset, recipe: DetectorRecipe, name: str, progress: Progress = silent
) -> Detector:
    """A class detector for each class that has enough boxes. Notes go to `dataset.skipped`."""
    dataset = usable_scenes(dataset, progress)
    classes, quality = [], {}
    for class_id, label in enumerate(dataset.labels):
        images = sum(len(scene.objects(class_id)) > 0 for scene in dataset.scenes)
        if images >= FEWEST_IMAGES:
            data = ClassData(dataset, class_id, recipe, progress)
            classes.append(train_class(data))
            quality[label] = _measure(classes[-1], data)
        elif images:
            dataset.skipped.append(f"the class '{label}': only one image shows it")
    if not classes:
        raise DataError(f"no class has usable boxes in {FEWEST_IMAGES} images or more")
    return Detector(
        name=name,
        description=recipe.description,
        provenance={
            "recipe": recipe.model_dump(mode="json"),
            "images": len(dataset.scenes),
            "held_back": quality,
        },
        classes=tuple(classes),
        auto_exposure=recipe.auto_exposure,
    )


@dataclass(frozen=True, eq=False)
class ClassData:
    """What one class learns from. All its views hold the same images back."""

    dataset: Dataset
    class_id: int
    recipe: DetectorRecipe
    progress: Progress = silent

    @property
    def label(self) -> str:
        return self.dataset.labels[self.class_id]

    @cached_property
    def split(self) -> tuple[list[Scene], list[Scene]]:
        learnt, held = hold_back(self.dataset.scenes, self.class_id, self.recipe.held_back)
        if all(self.class_id in scene.incomplete for scene in learnt):
            raise DataError(
                f"every image may hold an unlabelled '{self.label}': none is background"
            )
        return learnt, held

    @cached_property
    def backgrounds(self) -> list[Scene]:
        """What to paste tight crops on, if the images are such."""
        if not is_cropped(self.dataset, self.class_id):
            return []
        scenes = self.dataset.scenes
        if absent := [s for s in scenes if self.class_id not in (*s.classes, *s.incomplete)]:
            return absent
        raise DataError(f"'{self.label}' fills its images, so add some images without it")

    def samplers(self, number: int, name: str, recipe: ViewRecipe) -> Samplers | None:
        """For one view, unless too few objects show it."""
        learnt, held = (
            [
                part_source(scene, self.class_id, recipe.part)
                if recipe.part
                else Source.of(scene, self.class_id)
                for scene in scenes
            ]
            for scenes in self.split
        )
        if not all(any(len(source.extents) for source in side) for side in (learnt, held)):
            return None
        window, min_height = choose_geometry(learnt + held, recipe, bool(self.backgrounds))
        title = f"{self.label}, {name}" if len(self.recipe.views) > 1 else self.label
        sampler = Sampler(
            learnt,
            window,
            min_height,
            recipe.augmentation,
            (self.recipe.seed, number, 0),
            lambda task, done, total: self.progress(f"{title}: {task}", done, total),
            max(recipe.scorer.zoom, 1) if recipe.scorer else 1,
            recipe.overhang,
            self.recipe.auto_exposure,
            backgrounds=self.backgrounds,
        )
        return sampler, replace(sampler, sources=held, seed=(self.recipe.seed, number, 1))

    def whole_objects(self, min_height: float) -> Sampler:
        """Every held-back object with its own box, at any size."""
        recipe = self.recipe.replace(part=None, min_height=min_height, overhang=(0.45, 0.45))
        samplers = self.samplers(len(self.recipe.views), "all views", recipe)
        assert samplers is not None
        window = samplers[1].window.replace(stretches=True)
        # Every view looks at these samples, however fine its window is.
        return replace(samplers[1], window=window, shrinking=0.6, detail=math.inf)


def train_class(data: ClassData) -> ClassDetector:
    views = []
    for number, (name, recipe) in enumerate(data.recipe.view_recipes().items()):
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
        fusion=best_view_wins(len(views)) if several else None,
        calibration=Calibration() if several else first.calibration,
        calibrated_pixels=max(sampled, usual),
    )
    if not several:
        return detector
    held_back, recipes = data.whole_objects(detector.min_height), recipe.view_recipes()
    priors = [recipes[view.name].prior for view in views]
    return detector.replace(fusion=fit_fusion(detector, held_back, recipe.fusion_samples, priors))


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


def _measure(learnt: ClassDetector, data: ClassData) -> dict[str, Any]:
    scenes = [scene for scene in data.split[1] if data.class_id not in scene.incomplete]
    scenes = scenes[:: len(scenes) // _MEASURED_IMAGES + 1]
    truths = [Truth.of(scene, data.class_id) for scene in scenes]
    if not any(len(truth.objects) for truth in truths):
        return {}
    detector = Detector(
        name=learnt.label, classes=(learnt,), auto_exposure=data.recipe.auto_exposure
    )
    (found,) = detect_scenes(detector, scenes, data.progress).values()
    curve = miss_rate_curve(truths, found, Protocol())
    return {
        "images": len(scenes),
        "objects": curve.objects,
        "average_precision_50": round(average_precision(truths, found, 0.5), 4),
        "log_average_miss_rate": round(curve.log_average_miss_rate, 4),
    }
