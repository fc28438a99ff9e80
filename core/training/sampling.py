"""Training images as a detector sees them: decoded, augmented, a few at a time."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..boxes import clipped_to, coverage, ious
from ..datasets.dataset import Scene
from ..detection.tiles import Overhang
from ..evaluation.detection import Truth, match
from ..features.exposure import measure_exposure
from ..features.pyramid import Pyramid
from ..features.speckle import despeckled
from ..features.window import Window
from ..images import open_image
from ..progress import Progress, silent
from ..threads import thread_map
from .augmentation import Augmentation, crop, occlude, photograph, warp
from .collage import collage
from .occlusion import hidden_shares

MAX_SCANNED_PIXELS = 640 * 640  # of one sample, at its finest scale
MAX_SAMPLES_OF_AN_IMAGE = 40  # beyond which new samples add nothing new
_SHORTEST = 0.85  # of the least height; shorter objects are ignored
BARELY_TALL = 1.5  # as `Sampler.shrinking`
_SPARE_DETAIL = 2
_DRAWN_CROPPED = 0.7  # so that windows as large as the image see something new
_BATCH = 32
_OCCLUDING_PHOTOS, _OCCLUDING_SIDE = 200, 300
_MOST_HIDDEN = 0.7  # of an object that counts, once its neighbours' occluders are added


class Source(NamedTuple):
    """One image, as one view learns from it."""

    path: Path
    truth: Truth  # its objects are the view's boxes
    extents: np.ndarray  # for each of those, the box of the whole object
    drawn: bool = False  # an empty scene that was made up, and has no scale of its own
    keypoints: np.ndarray | None = None  # (objects, points, 2), NaN where one is not known

    @classmethod
    def of(cls, scene: Scene, class_id: int) -> Source:
        truth = Truth.of(scene, class_id)
        if scene.keypoints is None:
            return cls(scene.path, truth, truth.objects)
        own = scene.keypoints[(scene.classes == class_id) & ~scene.ignored]
        points = np.where(own[..., 2:], own[..., :2], np.nan)
        return cls(scene.path, truth, truth.objects, keypoints=points)

    def only(self, chosen: np.ndarray, boxes: np.ndarray | None = None) -> Source:
        """The other objects become ignore regions. `boxes` replace the view's."""
        objects, regions, complete = self.truth
        objects = (objects if boxes is None else boxes)[chosen]
        truth = Truth(objects, np.vstack([regions, self.extents[~chosen]]), complete)
        keypoints = None if self.keypoints is None else self.keypoints[chosen]
        return Source(self.path, truth, self.extents[chosen], keypoints=keypoints)


@dataclass(frozen=True, eq=False)
class Sample:
    """One augmented image, and what it holds for one view."""

    rgb: np.ndarray
    pyramid: Pyramid
    truth: Truth
    extents: np.ndarray
    heights: tuple[float, float]  # to scan
    window: Window
    rng: np.random.Generator
    reduction: float = 1  # how many times larger all is in the images that it stands for
    keypoints: np.ndarray | None = None  # of the objects, as in `Source`
    hidden: np.ndarray | None = None  # which pixels belong to pasted occluders

    def nearest(self, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each box's best IoU with an object, both framed by the window, and that object's row."""
        objects = np.vstack([self.truth.objects, (-1e9, -1e9, 1, 1)])
        overlaps = ious(self.window.framed(boxes), self.window.framed(objects))
        return overlaps.max(axis=1), overlaps.argmax(axis=1)

    def is_background(self, boxes: np.ndarray, below_iou: float) -> np.ndarray:
        """Whether each box is safe to learn as a negative, near misses included."""
        regions = self.truth.regions
        doubtful = (coverage(boxes, regions) > 0.4) | (ious(boxes, regions) > 0.25)
        return (self.nearest(boxes)[0] < below_iou) & ~doubtful.any(axis=1) & self.truth.complete

    def outcomes(self, boxes: np.ndarray) -> np.ndarray:
        """How an evaluation would judge boxes, ordered best first, once the window frames them."""
        truth = self.truth._replace(objects=self.window.framed(self.truth.objects))
        return match(self.window.framed(boxes), truth)

    def jittered(self, across: float, down: float, size: float) -> np.ndarray:
        """The objects in the window's shape, moved by up to shares of their size and resized."""
        boxes = self.window.framed(self.truth.objects)
        noise = self.rng.uniform(-1, 1, (len(boxes), 3))
        boxes[:, :2] += noise[:, :2] * (across, down) * boxes[:, 2:]
        boxes[:, 2:] *= size ** noise[:, 2:]
        return boxes

    def random_boxes(self, count: int) -> np.ndarray:
        """Boxes anywhere in the image. Small ones are the commonest, as in a scan."""
        size, aspect = np.array([self.pyramid.width, self.pyramid.height]), self.window.aspect
        tallest = max(min(size[1], size[0] / aspect), self.heights[0])
        heights = self.heights[0] * (tallest / self.heights[0]) ** self.rng.random(count) ** 2
        sizes = heights[:, None] * (aspect, 1)
        centres = 0.4 * sizes + self.rng.random((count, 2)) * (size - 0.8 * sizes)
        return np.hstack([centres, sizes])


@dataclass(frozen=True, eq=False)
class Sampler:
    """A seeded supply of samples. The number of threads never changes them."""

    sources: Sequence[Source]
    window: Window
    min_height: float
    augmentation: Augmentation
    seed: tuple[int, ...]
    progress: Progress = silent
    detail: float = 1  # the strong method's zoom over the cascade's
    overhang: Overhang = (0.25, 0.12)  # a box that leaves the image by more cannot be found
    auto_exposure: bool = False
    despeckle: bool = False
    shrinking: float = BARELY_TALL  # above 1, most samples make an object barely tall enough
    backgrounds: Sequence[Path] = ()  # if given, the images are tight crops to paste on these
    familiar: bool = False  # the images were learnt from, and stand in for held-back ones
    spare: Sequence[Source] = ()  # more unseen images, whose mix would mislead a calibration
    _passes: Iterator[int] = field(default_factory=itertools.count, init=False)

    @property
    def with_objects(self) -> list[Source]:
        return [source for source in self.sources if len(source.extents)]

    @property
    def complete(self) -> list[Source]:
        return [source for source in self.sources if source.truth.complete]

    @property
    def empty(self) -> list[Source]:
        return [s for s in self.complete if not len(s.extents) and not len(s.truth.regions)]

    @property
    def object_count(self) -> int:
        return sum(len(source.extents) for source in self.sources)

    def fork(self, number: int) -> Sampler:
        """For one stage, so that a change to another leaves its samples alone."""
        return replace(self, seed=(*self.seed, number))

    def new_rng(self) -> np.random.Generator:
        return np.random.default_rng([*self.seed, next(self._passes), len(self.seed)])

    def visit[Result](
        self,
        task: str,
        sources: Sequence[Source],
        count: int,
        work: Callable[[Sample], Result],
        shrinking: float | None = None,
    ) -> Iterator[Result]:
        """`work` on `count` samples, spread evenly over `sources` in a random order."""
        rng = self.new_rng()
        order = rng.permutation(len(sources))
        # An image's samples share one decoding, but only a few at a time, to bound memory.
        repeats = min(max(count // len(sources), 1), 4)
        picks = np.resize(order, math.ceil(count / repeats)).tolist()

        def run(job: tuple[int, np.random.Generator]) -> list[Result]:
            samples = self._samples(sources[job[0]], repeats, shrinking or self.shrinking, job[1])
            return [work(sample) for sample in samples]

        try:
            for start in range(0, len(picks), _BATCH):
                self.progress(task, start, len(picks))
                jobs = list(zip(picks[start : start + _BATCH], rng.spawn(_BATCH), strict=False))
                for results in thread_map(run, jobs):
                    yield from results
        finally:
            self.progress(task, len(picks), len(picks))

    def _samples(
        self, source: Source, count: int, shrinking: float, rng: np.random.Generator
    ) -> Iterator[Sample]:
        (objects, regions, complete), how = source.truth, self.augmentation
        # Large photos of large objects are sampled at no more detail than the windows can use.
        reduction = max(self._zoom / self.detail / _SPARE_DETAIL, 1)
        least, finest = self.min_height / reduction, max(self._zoom / self.detail / reduction, 1)
        with open_image(source.path) as picture:
            scales = [self._scale(objects, picture.size, shrinking, rng) for _ in range(count)]
            scales = scales if source.drawn else [scale / reduction for scale in scales]
            original, shrink = picture.pixels(1 if self.despeckle else 1 / max(scales))
        original = despeckled(original) if self.despeckle else original
        points = np.empty((len(objects), 0, 2)) if source.keypoints is None else source.keypoints
        dots = np.pad(points.reshape(-1, 2), ((0, 0), (0, 2)))  # move as boxes of no size do
        for scale in scales:
            rgb, boxes = original, np.vstack([objects, source.extents, regions, dots]) / shrink
            if self.backgrounds and not source.drawn:
                rgb, corner = collage(original, self.backgrounds, rng)
                boxes[:, :2] += corner
            elif rng.random() < (_DRAWN_CROPPED if source.drawn else how.cropped):
                rgb, boxes = crop(rgb, boxes, rng)
            rgb, boxes = warp(rgb, boxes, scale * shrink, how, rng)
            ends = np.cumsum([len(objects), len(objects), len(regions)])
            own, extents, ignored, moved = np.split(boxes, ends)
            size = rgb.shape[1::-1]
            outside = np.maximum(-own[:, :2], own[:, :2] - size) / own[:, 2:] + 0.5
            counts = (own[:, 3] >= _SHORTEST * least) & (
                outside <= np.add(self.overhang, 0.05)
            ).all(axis=1)
            chosen = own[counts & (rng.random(len(own)) < how.occluded)]
            if how.occluders:
                labelled = np.vstack([extents, ignored])
                hidden = how.occluders.paste(rgb, chosen, labelled, self._photos, rng)
                counts &= hidden_shares(hidden, own) < _MOST_HIDDEN
            else:
                hidden = np.zeros(rgb.shape[:2], bool)
                for box in chosen:
                    hidden[occlude(rgb, box, rng)] = True
            rgb = photograph(rgb, how, rng)
            exposure = measure_exposure(rgb) if self.auto_exposure else None
            pyramid = Pyramid(rgb, finest, exposure=exposure)
            if self.window.stretches:
                own = clipped_to(own, size)
            truth = Truth(own[counts], np.vstack([own[~counts], ignored]), complete)
            extents = clipped_to(extents[counts], size)
            keypoints = moved[:, :2].reshape(points.shape)[counts] if points.size else None
            heights = least, math.inf
            yield Sample(
                rgb,
                pyramid,
                truth,
                extents,
                heights,
                self.window,
                rng,
                reduction,
                keypoints,
                hidden,
            )

    @cached_property
    def _photos(self) -> list[np.ndarray]:
        """Small copies of some images without objects, to cut occluders from."""
        photos, empty = [], self.empty
        for source in empty[:: len(empty) // _OCCLUDING_PHOTOS + 1]:
            with open_image(source.path) as picture:
                photos.append(picture.pixels(max(min(picture.size) / _OCCLUDING_SIDE, 1))[0])
        return photos

    @property
    def _zoom(self) -> float:
        return self.min_height / self.window.box_height

    def _scale(
        self, objects: np.ndarray, size: tuple[int, int], shrinking: float, rng: np.random.Generator
    ) -> float:
        """Objects that are barely tall enough are the hard ones, and cheap to scan."""
        largest = min(1.1, self._zoom * math.sqrt(MAX_SCANNED_PIXELS / (size[0] * size[1])))
        if not len(objects):
            return largest * 0.6 ** rng.random()
        smallest = min(self.min_height / rng.choice(objects[:, 3]), 1.25)
        return smallest * max(largest / smallest, 1) ** rng.random() ** shrinking
