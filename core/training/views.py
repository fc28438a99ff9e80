"""Training scenes as a detector sees them: decoded, augmented, a few at a time."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from ..boxes import coverage, ious, with_aspect
from ..datasets.dataset import Scene
from ..detection.pyramid import Pyramid
from ..detection.window import Window
from ..evaluation.detection import Truth, match
from ..images import open_image
from ..progress import Progress, silent
from ..threads import thread_map
from .augmentation import Augmentation, occlude, photograph, warp
from .collage import collage

Result = TypeVar("Result")

MAX_SCANNED_PIXELS = 640 * 640  # of one view, at its finest scale
_SHORTEST = 0.85  # of the least height; shorter objects are ignored
_BATCH = 32


@dataclass(frozen=True, eq=False)
class View:
    """One augmented image, and what it holds of one class."""

    rgb: np.ndarray
    pyramid: Pyramid
    truth: Truth
    heights: tuple[float, float]  # to scan
    aspect: float
    rng: np.random.Generator

    def nearest(self, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each box's best IoU with an object, both given the window's shape, and that object."""
        objects = np.vstack([self.truth.objects, (-1e9, -1e9, 1, 1)])
        overlaps = ious(with_aspect(boxes, self.aspect), with_aspect(objects, self.aspect))
        return overlaps.max(axis=1), objects[overlaps.argmax(axis=1)]

    def is_background(self, boxes: np.ndarray, below_iou: float) -> np.ndarray:
        """Whether each box is safe to learn as a negative, near misses included."""
        regions = self.truth.regions
        doubtful = (coverage(boxes, regions) > 0.4) | (ious(boxes, regions) > 0.25)
        return (self.nearest(boxes)[0] < below_iou) & ~doubtful.any(axis=1) & self.truth.complete

    def outcomes(self, boxes: np.ndarray) -> np.ndarray:
        """How an evaluation would judge boxes, ordered best first, whatever their widths."""
        truth = self.truth._replace(objects=with_aspect(self.truth.objects, self.aspect))
        return match(with_aspect(boxes, self.aspect), truth)

    def jittered(self, across: float, down: float, size: float) -> np.ndarray:
        """The objects in the window's shape, moved by up to shares of their size and resized."""
        boxes = with_aspect(self.truth.objects, self.aspect)
        noise = self.rng.uniform(-1, 1, (len(boxes), 3))
        boxes[:, :2] += noise[:, :2] * (across, down) * boxes[:, 2:]
        boxes[:, 2:] *= size ** noise[:, 2:]
        return boxes

    def random_boxes(self, count: int) -> np.ndarray:
        """Boxes anywhere in the image. Small ones are the commonest, as in a scan."""
        size = np.array([self.pyramid.width, self.pyramid.height])
        tallest = max(min(size[1], size[0] / self.aspect), self.heights[0])
        heights = self.heights[0] * (tallest / self.heights[0]) ** self.rng.random(count) ** 2
        sizes = heights[:, None] * (self.aspect, 1)
        centres = 0.4 * sizes + self.rng.random((count, 2)) * (size - 0.8 * sizes)
        return np.hstack([centres, sizes])


@dataclass(frozen=True, eq=False)
class Views:
    """A seeded source of views. The number of threads never changes them."""

    scenes: Sequence[Scene]
    class_id: int
    window: Window
    min_height: float
    augmentation: Augmentation
    seed: tuple[int, ...]
    progress: Progress = silent
    detail: float = 1  # the strong method's zoom over the cascade's
    backgrounds: Sequence[Scene] = ()  # if given, the scenes are tight crops to paste on these
    _passes: Iterator[int] = field(default_factory=itertools.count, init=False)

    @property
    def with_objects(self) -> list[Scene]:
        return [scene for scene in self.scenes if len(scene.objects(self.class_id))]

    @property
    def complete(self) -> list[Scene]:
        return [scene for scene in self.scenes if self.class_id not in scene.incomplete]

    @property
    def object_count(self) -> int:
        return sum(len(scene.objects(self.class_id)) for scene in self.scenes)

    def new_rng(self) -> np.random.Generator:
        return np.random.default_rng([*self.seed, next(self._passes)])

    def visit(
        self, task: str, scenes: Sequence[Scene], count: int, work: Callable[[View], Result]
    ) -> Iterator[Result]:
        """`work` on `count` views, spread evenly over `scenes` in a random order."""
        rng = self.new_rng()
        order = rng.permutation(len(scenes))
        # A scene's views share one decoding, but only a few at a time, to bound memory.
        repeats = min(max(count // len(scenes), 1), 4)
        picks = np.resize(order, math.ceil(count / repeats))
        jobs = list(zip(picks.tolist(), rng.spawn(len(picks)), strict=True))

        def run(job: tuple[int, np.random.Generator]) -> list[Result]:
            return [work(view) for view in self._views(scenes[job[0]], repeats, job[1])]

        try:
            for start in range(0, len(jobs), _BATCH):
                self.progress(task, start, len(jobs))
                for results in thread_map(run, jobs[start : start + _BATCH]):
                    yield from results
        finally:
            self.progress(task, len(jobs), len(jobs))

    def _views(self, scene: Scene, count: int, rng: np.random.Generator) -> Iterator[View]:
        objects, regions, complete = Truth.of(scene, self.class_id)
        with open_image(scene.path) as picture:
            scales = [self._scale(objects, picture.size, rng) for _ in range(count)]
            original, shrink = picture.pixels(1 / max(scales))
        for scale in scales:
            boxes = np.vstack([objects, regions]) / shrink
            rgb = original
            if self.backgrounds:
                rgb, corner = collage(original, self.backgrounds, rng)
                boxes[:, :2] += corner
            rgb, boxes = warp(rgb, boxes, scale * shrink, self.augmentation, rng)
            counts = np.arange(len(boxes)) < len(objects)
            counts &= boxes[:, 3] >= _SHORTEST * self.min_height
            for box in boxes[counts & (rng.random(len(boxes)) < self.augmentation.occluded)]:
                occlude(rgb, box, rng)
            rgb = photograph(rgb, self.augmentation, rng)
            pyramid = Pyramid(rgb, self._zoom / self.detail)
            truth = Truth(boxes[counts], boxes[~counts], complete)
            yield View(rgb, pyramid, truth, (self.min_height, math.inf), self.window.aspect, rng)

    @property
    def _zoom(self) -> float:
        return self.min_height / self.window.box_height

    def _scale(self, objects: np.ndarray, size: tuple[int, int], rng: np.random.Generator) -> float:
        """Often makes an object barely tall enough: those are the hard ones, and cheap to scan."""
        largest = min(1.1, self._zoom * math.sqrt(MAX_SCANNED_PIXELS / (size[0] * size[1])))
        if not len(objects):
            return largest * 0.6 ** rng.random()
        smallest = min(self.min_height / rng.choice(objects[:, 3]), 1.25)
        return smallest * max(largest / smallest, 1) ** rng.random() ** 1.5
