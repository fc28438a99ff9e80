"""Filling a stage's examples from samples: positives, hard negatives and boxes to regress."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...boxes import Scored
from ...detection import refinement
from ...errors import DataError
from ...features.pyramid import Pyramid
from ...scoring.trees import Trees
from ..boosting import Booster, Boosting
from ..examples import Examples
from ..sampling import MAX_SAMPLES_OF_AN_IMAGE, Sample, Sampler

Describe = Callable[[Pyramid, np.ndarray], np.ndarray]  # the windows around some boxes
Candidates = Callable[[Sample], Scored]  # what the stages before find, best first
Choose = Callable[[Sample], np.ndarray]  # boxes in a sample
Target = Callable[[Sample, np.ndarray], np.ndarray | float]  # what some boxes should score

_REGRESSION_SCALE = 8  # brings corrections to the size that smoothing and leaf limits suit
_UNSEEN = 3000
_CHOICES = 2  # of boxes around each object in a sample, which costs far more than a window


class Quotas(NamedTuple):
    """What each round of a stage adds. They grow with the data, so that all of it is seen."""

    first_positives: int
    positives: int  # in each later round: new ones, since the trees have learnt the old by heart
    negatives: int
    images: int

    @classmethod
    def of(
        cls, sampler: Sampler, positives: int, negatives: int, images: int, rounds: int
    ) -> Quotas:
        positives = max(positives, _CHOICES * sampler.object_count)
        images = max(images, math.ceil(len(sampler.complete) / rounds))
        later = positives // 2 // max(rounds - 1, 1)
        return cls(positives - later * (rounds - 1), later, max(negatives, images), images)


class Miner(NamedTuple):
    sampler: Sampler
    describe: Describe

    def positives(self, examples: Examples, count: int, choose: Choose) -> None:
        """Add at most `count` windows of the objects."""
        self._around_objects("Collecting objects", examples, count, choose, lambda *_: 1.0)
        if not len(examples):
            raise DataError("no object is tall enough to learn from")

    def some_objects(self, window: tuple[int, int, int], choose: Choose) -> np.ndarray:
        """Enough windows of the objects to take quantiles of their scores."""
        examples = Examples(window, _UNSEEN)
        self.positives(examples, _UNSEEN, choose)
        return examples.windows()

    def negatives(
        self, task: str, examples: Examples, count: int, images: int, choose: Choose, iou: float
    ) -> None:
        """Add at most `count` windows from `images` samples. `choose` puts the best first."""
        sources = self.sampler.complete
        # The worst false alarms are parts and groups of real objects, so their images count more.
        sources += [source for source in sources for _ in source.extents[:4]]
        images = min(images, MAX_SAMPLES_OF_AN_IMAGE * len(sources))
        quota, goal = math.ceil(1.5 * count / images), len(examples) + count

        def work(sample: Sample) -> np.ndarray:
            boxes = choose(sample)
            return self.describe(sample.pyramid, boxes[sample.is_background(boxes, iou)][:quota])

        for windows in self.sampler.visit(task, sources, images, work):
            examples.add(windows[: goal - len(examples)], 0.0)
            if len(examples) >= goal:
                break

    def background(self, examples: Examples, count: int) -> None:
        """Add at most `count` windows from anywhere."""
        images = min(count // 8 + 1, MAX_SAMPLES_OF_AN_IMAGE * len(self.sampler.complete), 2000)
        tries = 4 * count // images + 8

        def anywhere(sample: Sample) -> np.ndarray:
            return sample.random_boxes(tries)

        self.negatives("Collecting background", examples, count, images, anywhere, 0.3)

    def refiner(self, examples: Examples, choose: Choose, trees: int, how: Boosting) -> Trees:
        """Trees that move the chosen boxes onto their objects."""

        def corrections(sample: Sample, boxes: np.ndarray) -> np.ndarray:
            objects = sample.truth.objects[sample.nearest(boxes)[1]]
            return refinement.corrections(boxes, objects).clip(-1, 1)

        def overlapping(sample: Sample) -> np.ndarray:
            boxes = choose(sample)
            return boxes[sample.nearest(boxes)[0] > 0.3]

        return self.regressor("refine boxes", examples, overlapping, corrections, trees, how)

    def regressor(
        self,
        aim: str,
        examples: Examples,
        choose: Choose,
        target: Target,
        trees: int,
        how: Boosting,
    ) -> Trees:
        """Trees that give the targets of the chosen boxes."""

        def scaled(sample: Sample, boxes: np.ndarray) -> np.ndarray | float:
            return _REGRESSION_SCALE * target(sample, boxes)

        self._around_objects(f"Collecting to {aim}", examples, examples.capacity, choose, scaled)
        booster = Booster(examples, "huber", self.sampler.new_rng(), self.sampler.progress)
        booster.grow(f"Learning to {aim}", trees, how)
        learnt = booster.trees()
        return learnt.replace(leaves=learnt.leaves / _REGRESSION_SCALE)

    def _around_objects(
        self, task: str, examples: Examples, count: int, choose: Choose, target: Target
    ) -> None:
        def work(sample: Sample) -> tuple[np.ndarray, np.ndarray | float]:
            boxes = np.vstack([choose(sample) for _ in range(_CHOICES)])
            return self.describe(sample.pyramid, boxes), target(sample, boxes)

        sources, goal = self.sampler.with_objects, len(examples) + count
        # Scaling makes some objects too short, so more samples are offered than should be needed.
        wanted = math.ceil(1.5 * count / _CHOICES / self.sampler.object_count)
        passes = min(wanted, MAX_SAMPLES_OF_AN_IMAGE)
        seen = self.sampler.visit(task, sources, passes * len(sources), work)
        for windows, targets in seen:
            examples.add(windows[: goal - len(examples)], targets)
            if len(examples) >= goal:
                break
