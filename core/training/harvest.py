"""Filling a stage's examples from views: positives, negatives and boxes to refine."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..detection import refinement
from ..detection.pyramid import Pyramid
from ..errors import DataError
from ..scoring.trees import Trees
from .boosting import Booster, Boosting
from .examples import Examples
from .views import View, Views

Describe = Callable[[Pyramid, np.ndarray], np.ndarray]  # the windows around some boxes
Choose = Callable[[View], np.ndarray]  # boxes in a view

MAX_VIEWS_OF_A_SCENE = 40  # beyond which new views add nothing new
_REFINER_SCALE = 8  # brings corrections to the size that smoothing and leaf limits suit


class Harvest(NamedTuple):
    views: Views
    describe: Describe

    def positives(self, examples: Examples, count: int, choose: Choose) -> None:
        """Add at most `count` windows of the objects."""
        self._around_objects("Collecting objects", examples, count, choose, lambda *_: 1.0)
        if not len(examples):
            raise DataError("no object is tall enough to learn from")

    def negatives(
        self, task: str, examples: Examples, count: int, images: int, choose: Choose, iou: float
    ) -> None:
        """Add at most `count` windows from `images` views. `choose` puts the best first."""
        scenes = self.views.complete
        # The worst false alarms are parts and groups of real objects, so their scenes count thrice.
        scenes += 2 * [scene for scene in scenes if len(scene.objects(self.views.class_id))]
        images = min(images, MAX_VIEWS_OF_A_SCENE * len(scenes))
        quota, goal = math.ceil(2 * count / images), len(examples) + count

        def work(view: View) -> np.ndarray:
            boxes = choose(view)
            return self.describe(view.pyramid, boxes[view.is_background(boxes, iou)][:quota])

        for windows in self.views.visit(task, scenes, images, work):
            examples.add(windows[: goal - len(examples)], 0.0)
            if len(examples) >= goal:
                break

    def background(self, examples: Examples, count: int) -> None:
        """Add at most `count` windows from anywhere."""
        images = min(count // 8 + 1, MAX_VIEWS_OF_A_SCENE * len(self.views.complete), 2000)
        tries = 4 * count // images + 8

        def anywhere(view: View) -> np.ndarray:
            return view.random_boxes(tries)

        self.negatives("Collecting background", examples, count, images, anywhere, 0.3)

    def refiner(self, examples: Examples, choose: Choose, trees: int, how: Boosting) -> Trees:
        """Trees that move the chosen boxes onto their objects."""

        def corrections(view: View, boxes: np.ndarray) -> np.ndarray:
            return _REFINER_SCALE * refinement.corrections(boxes, view.nearest(boxes)[1]).clip(
                -1, 1
            )

        def overlapping(view: View) -> np.ndarray:
            boxes = choose(view)
            return boxes[view.nearest(boxes)[0] > 0.3]

        task = "Collecting boxes to refine"
        self._around_objects(task, examples, examples.capacity, overlapping, corrections)
        booster = Booster(examples, "squared", self.views.new_rng(), self.views.progress)
        booster.grow("Learning to refine boxes", trees, how)
        learnt = booster.trees()
        return learnt.replace(leaves=learnt.leaves / _REFINER_SCALE)

    def _around_objects(
        self,
        task: str,
        examples: Examples,
        count: int,
        choose: Choose,
        target: Callable[[View, np.ndarray], np.ndarray | float],
    ) -> None:
        def work(view: View) -> tuple[np.ndarray, np.ndarray | float]:
            boxes = choose(view)
            return self.describe(view.pyramid, boxes), target(view, boxes)

        scenes, goal = self.views.with_objects, len(examples) + count
        # Scaling makes some objects too short, so more views are offered than should be needed.
        passes = min(math.ceil(1.5 * count / self.views.object_count), MAX_VIEWS_OF_A_SCENE)
        for windows, targets in self.views.visit(task, scenes, passes * len(scenes), work):
            examples.add(windows[: goal - len(examples)], targets)
            if len(examples) >= goal:
                break
