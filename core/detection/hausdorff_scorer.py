"""The tensor paper's detector (its chapter 3): a window is a set of the patches that look human."""

from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ..boxes import Scored
from ..features.crops import grey_windows
from ..features.pyramid import Pyramid
from ..features.window import Window
from ..records import Record, require
from ..scoring.forest import RandomForest
from ..scoring.hausdorff import HausdorffSvm
from ..scoring.linear import Linear
from ..scoring.pruning import Chances, context_fits, patch_chances
from ..threads import serial_blas, thread_map
from .patch_coder import FILTER_MARGIN, PatchCoder
from .spcov_scorer import SpCovScorer
from .tiles import Step, window_boxes

REJECTED = -100.0  # the score of a window with no patch left
_MARGIN = -1.0  # the SVM's score for plain background
_WINDOWS_AT_ONCE = 16  # whatever the threads, since BLAS rounds by a batch's shape


class HausdorffScorer(Record):
    # The exhaustive search: every window is costly, so it is coarse and small.
    step: ClassVar[Step] = (4, 4)
    scales_per_octave: ClassVar[int] = 3
    most_exhaustive_pixels: ClassVar[int] = 450_000

    method: Literal["hausdorff"] = "hausdorff"
    coder: PatchCoder
    forest: RandomForest
    context: Linear | None = None  # revises the forest's chances by the rest of the window
    # A patch is pruned if it is less likely the object's, or more likely an occluder's.
    least_chance: float = Field(0.5, ge=0, le=1)
    most_hidden: float = Field(1.0, ge=0, le=1)
    svm: HausdorffSvm
    symmetric: bool = False  # a box is also scored in a mirror
    # Moves the boxes and scores them first. The SVM adds its score to those above `least_screened`.
    screen: SpCovScorer | None = None
    least_screened: float = 0.0
    svm_weight: float = Field(1.0, ge=0, le=1e3)

    @model_validator(mode="after")
    def _check(self) -> Self:
        lengths = {self.coder.length, self.forest.inputs, self.svm.points.shape[1]}
        require(len(lengths) == 1, "the forest or the SVM does not fit the patches")
        require(self.forest.outputs <= 3, "the forest must have two or three classes")
        patches, groups = len(self.coder.grid.regions(self.window)), self.svm.groups
        require(groups is None or groups.max() < patches, "the SVM names an unknown patch")
        require(
            self.context is None or context_fits(self.context, self.forest, patches),
            "the context does not fit the patches",
        )
        return self

    @property
    def window(self) -> Window:
        return self.coder.window

    def score_boxes(self, pyramid: Pyramid, boxes: np.ndarray, threads: int | None = 1) -> Scored:
        """Each box, refined if there is a screen, and its score."""
        found, asked = Scored(boxes, np.zeros(len(boxes))), np.ones(len(boxes), bool)
        if self.screen:
            found = self.screen.score_boxes(pyramid, boxes, threads)
            asked = found.scores > self.least_screened
        scores = np.full(len(boxes), _MARGIN)
        looks = (False, True) if self.symmetric else (False,)
        each = [self._scores(pyramid, found.boxes[asked], mirror, threads) for mirror in looks]
        scores[asked] = np.mean(each, axis=0)
        return Scored(found.boxes, found.scores + self.svm_weight * scores)

    def score_grid(
        self, pyramid: Pyramid, zoom: float, first: np.ndarray, end: np.ndarray
    ) -> np.ndarray:
        """The scores (rows, columns) of the windows from the (column, row) `first` up to `end`."""
        places = np.dstack(np.meshgrid(*map(np.arange, first, end, strict=True)))
        boxes = window_boxes(self.window, self.step, np.array([zoom]), places.reshape(-1, 2))
        return self._scores(pyramid, boxes).reshape(places.shape[:2])

    def chance_map(self, pyramid: Pyramid, boxes: np.ndarray) -> np.ndarray:
        """For each pixel, the chance that it shows a box's object. NaN outside their windows."""
        best, window = np.full((pyramid.height, pyramid.width), np.nan, np.float32), self.window
        regions = self.coder.grid.regions(window) - np.tile((window.width, window.height), 2) / 2
        for box in boxes:
            (chances,) = self.chances(self.codes(pyramid, box[None])).on_object
            corners = np.rint(regions * box[3] / window.box_height + np.tile(box[:2], 2))
            corners = corners.clip(0).astype(int)
            (x, y), (end_x, end_y) = corners[0, :2], corners[-1, 2:]
            own = best[y:end_y, x:end_x]
            sums, counts = np.zeros((2, *own.shape), np.float32)
            for (left, top, right, bottom), chance in zip(
                corners - (x, y, x, y), chances, strict=True
            ):
                sums[top:bottom, left:right] += chance
                counts[top:bottom, left:right] += 1
            # One object's surroundings may be the next object.
            np.fmax(own, sums / counts.clip(1), out=own, where=counts > 0)
        return best

    def codes(self, pyramid: Pyramid, boxes: np.ndarray, mirror: bool = False) -> np.ndarray:
        """Shape (boxes, patches, length)."""
        grey = grey_windows(pyramid, self.window, boxes, FILTER_MARGIN)
        return self.coder.encode(grey[..., ::-1] if mirror else grey)

    def chances(self, codes: np.ndarray) -> Chances:
        return patch_chances(self.forest, self.context, codes)

    def kept(self, codes: np.ndarray) -> np.ndarray:
        """Phase 4: which patches survive pruning, shape (windows, patches)."""
        return self.chances(codes).kept(self.least_chance, self.most_hidden)

    def _scores(
        self, pyramid: Pyramid, boxes: np.ndarray, mirror: bool = False, threads: int | None = 1
    ) -> np.ndarray:
        """Phase 5: the SVM over the patches that survive."""
        scores = np.empty(len(boxes))

        def score_batch(start: int) -> None:
            some = slice(start, start + _WINDOWS_AT_ONCE)
            kept = self.kept(codes := self.codes(pyramid, boxes[some], mirror))
            scores[some] = np.where(kept.any(axis=1), self.svm.scores(codes, kept), REJECTED)

        with serial_blas:
            thread_map(score_batch, range(0, len(boxes), _WINDOWS_AT_ONCE), threads)
        return scores
