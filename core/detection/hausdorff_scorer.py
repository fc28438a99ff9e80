"""The tensor paper's detector (its chapter 3): a window is a set of the patches that look human."""

from functools import cached_property
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ..boxes import Scored
from ..features import spd
from ..features.crops import grey_windows
from ..features.maps import MAP_COUNTS, haar_maps
from ..features.projection import Projection
from ..features.pyramid import Pyramid
from ..features.regions import region_covariance, region_mean
from ..features.window import Window
from ..records import Floats, Record, require
from ..scoring.forest import RandomForest
from ..scoring.hausdorff import HausdorffSvm
from ..threads import serial_blas
from .tiles import Step, window_boxes

REJECTED = -100.0  # the score of a window with no patch left
PLACE = 3  # numbers that say where a patch is: its body third, x and y
FILTER_MARGIN = 4
_VARIANCE_FLOOR = 1e-3
_WINDOWS_AT_ONCE = 64


class PatchGrid(Record):
    """Phases 1 to 3: overlapping patches of a window, each a normalised covariance."""

    size: int = Field(8, ge=4, le=64)
    stride: int = Field(6, ge=2, le=64)
    ridge: float = Field(0.01, gt=1e-6, le=10)
    # Not in the paper: a last row and column hold the maps' means, so edges keep their sign.
    with_means: bool = True

    @property
    def depth(self) -> int:
        return MAP_COUNTS["haar"] + self.with_means

    def regions(self, window: Window) -> np.ndarray:
        starts = []
        for side in window.height, window.width:
            spare = side - self.size
            starts.append(np.arange(spare % self.stride // 2, spare + 1, self.stride))
        corners = np.array([(x, y) for y in starts[0] for x in starts[1]], int).reshape(-1, 2)
        return np.hstack([corners, corners + self.size])

    def places(self, window: Window) -> np.ndarray:
        """Each patch's body third (1, 0, -1 from the top), and its centre in window heights."""
        centres = (self.regions(window)[:, :2] + self.size / 2) / window.height
        return np.column_stack([1 - np.floor(3 * centres[:, 1]), centres]).astype(np.float32)

    def covariances(self, grey: np.ndarray, window: Window) -> np.ndarray:
        """Shape (windows, patches, depth, depth), from grey windows with FILTER_MARGIN."""
        maps = np.concatenate(haar_maps(grey * np.float32(2 / 255) - 1), axis=1)
        regions = self.regions(window) + FILTER_MARGIN
        covariances = region_covariance(maps, regions)
        # Eq. 3.2: by each map's greatest variance in the window.
        scale = (np.diagonal(covariances, axis1=2, axis2=3).max(axis=1) + _VARIANCE_FLOOR) ** -0.5
        covariances *= scale[:, None, :, None] * scale[:, None, None, :]
        if self.with_means:
            means = region_mean(maps, regions)
            means[..., -2] += 1  # so that the gradient's magnitude starts at zero
            means = np.dstack([means * scale[:, None], np.ones_like(means[..., :1])])
            covariances = np.pad(covariances, ((0, 0), (0, 0), (0, 1), (0, 1)))
            covariances += means[..., :, None] * means[..., None, :]
        return spd.regularise(covariances, self.ridge)


class PatchCoder(Record):
    """Eq. 3.3 to 3.5: covariances become short vectors that also say where the patch is."""

    window: Window
    grid: PatchGrid
    reference: Floats  # the Karcher mean of the objects' patches
    projection: Projection
    third_weight: float = Field(1.0, ge=0, le=1e3)
    layout_weight: float = Field(0.0, ge=0, le=1e3)  # of x and y, which the paper leaves out

    @model_validator(mode="after")
    def _check(self) -> Self:
        depth = self.grid.depth
        require(
            0 < len(self.grid.regions(self.window)) <= 1024, "the patches do not fit the window"
        )
        require(self.reference.shape == (depth, depth), "the reference does not fit the maps")
        require(
            len(self.projection.mean) == depth * (depth + 1) // 2, "the projection does not fit"
        )
        return self

    @property
    def length(self) -> int:
        return self.projection.axes.shape[1] + PLACE

    @cached_property
    def _whitener(self) -> np.ndarray:
        return spd.inverse_root(self.reference)

    def encode(self, grey: np.ndarray) -> np.ndarray:
        """Shape (windows, patches, length)."""
        logs = spd.whitened_log(self.grid.covariances(grey, self.window), self._whitener)
        codes = self.projection.apply(spd.vectorise(logs))
        weights = np.array([self.third_weight, self.layout_weight, self.layout_weight], np.float32)
        places = self.grid.places(self.window) * weights
        return np.dstack([codes, np.broadcast_to(places, (len(codes), *places.shape))])


def object_chances(forest: RandomForest, codes: np.ndarray) -> np.ndarray:
    """Phase 4: the probability that each patch belongs to an object, shape (windows, patches)."""
    return forest.vote_shares(codes.reshape(-1, codes.shape[2]))[:, 1].reshape(codes.shape[:2])


class HausdorffScorer(Record):
    # The exhaustive search: every window costs milliseconds, so it is coarse and small.
    step: ClassVar[Step] = (4, 4)
    scales_per_octave: ClassVar[int] = 3
    most_exhaustive_pixels: ClassVar[int] = 450_000

    method: Literal["hausdorff"] = "hausdorff"
    coder: PatchCoder
    forest: RandomForest
    least_chance: float = Field(0.5, ge=0, le=1)  # patches below it are pruned
    svm: HausdorffSvm
    symmetric: bool = False  # trained on mirror images too, so a box is also scored in a mirror

    @model_validator(mode="after")
    def _check(self) -> Self:
        lengths = {self.coder.length, self.forest.inputs, self.svm.points.shape[1]}
        require(len(lengths) == 1, "the forest or the SVM does not fit the patches")
        require(self.forest.outputs == 2, "the forest must have two classes")
        return self

    @property
    def window(self) -> Window:
        return self.coder.window

    def score_boxes(self, pyramid: Pyramid, boxes: np.ndarray) -> Scored:
        """Each box and its score."""
        scores = self._scores(pyramid, boxes)
        if self.symmetric:
            scores = (scores + self._scores(pyramid, boxes, mirror=True)) / 2
        return Scored(boxes, scores)

    def score_grid(
        self, pyramid: Pyramid, zoom: float, first: np.ndarray, end: np.ndarray
    ) -> np.ndarray:
        """The scores (rows, columns) of the windows from the (column, row) `first` up to `end`."""
        places = np.dstack(np.meshgrid(*map(np.arange, first, end)))
        boxes = window_boxes(self.window, self.step, np.array([zoom]), places.reshape(-1, 2))
        return self._scores(pyramid, boxes).reshape(places.shape[:2])

    def chance_map(self, pyramid: Pyramid, boxes: np.ndarray) -> np.ndarray:
        """For each pixel, the mean probability of the boxes' patches over it. NaN where none is."""
        sums, counts = np.zeros((2, pyramid.height, pyramid.width), np.float32)
        window = self.window
        regions = self.coder.grid.regions(window) - np.tile((window.width, window.height), 2) / 2
        for box in boxes:
            (chances,) = object_chances(self.forest, self._codes(pyramid, box[None]))
            corners = np.rint(regions * box[3] / window.box_height + np.tile(box[:2], 2))
            for (left, top, right, bottom), chance in zip(
                corners.clip(0).astype(int), chances, strict=True
            ):
                sums[top:bottom, left:right] += chance
                counts[top:bottom, left:right] += 1
        return np.divide(sums, counts, out=np.full_like(sums, np.nan), where=counts > 0)

    def _scores(self, pyramid: Pyramid, boxes: np.ndarray, mirror: bool = False) -> np.ndarray:
        """Phase 5: the SVM over the patches that survive."""
        scores = []
        with serial_blas:
            for start in range(0, len(boxes), _WINDOWS_AT_ONCE):
                codes = self._codes(pyramid, boxes[start : start + _WINDOWS_AT_ONCE], mirror)
                kept = object_chances(self.forest, codes) >= self.least_chance
                sets = (patches[keep] for patches, keep in zip(codes, kept, strict=True))
                scores += [self.svm.score(points) if len(points) else REJECTED for points in sets]
        return np.array(scores)

    def _codes(self, pyramid: Pyramid, boxes: np.ndarray, mirror: bool = False) -> np.ndarray:
        grey = grey_windows(pyramid, self.window, boxes, FILTER_MARGIN)
        return self.coder.encode(grey[..., ::-1] if mirror else grey)
