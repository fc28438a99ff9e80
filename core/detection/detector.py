"""A whole detector: from an image and options to `Detections`."""

import math
from typing import Any, Literal

import numpy as np
from pydantic import Field

from passerby.boxes import to_xyxy
from passerby.detection.finder import Finder
from passerby.detection.options import DetectOptions
from passerby.detection.pyramid import Pyramid
from passerby.detection.results import Detections
from passerby.errors import OptionError
from passerby.images import ChannelOrder, ImageLike, open_image
from passerby.model import Model

CAMERA_PIXELS = 1920 * 1088
# Refinement may take a box this far outside the heights that were asked for.
HEIGHT_SLACK = 1.25
MAX_ENLARGEMENT = 8
# Pixels at the finest scale, after the image is resized for `min_height`.
MAX_SCANNED_PIXELS = 64_000_000
MAX_EXHAUSTIVE_PIXELS = 2_500_000


class Detector(Model):
    kind: Literal["detector"] = "detector"
    min_height: float = Field(ge=1, le=1e5)  # the default, up to 1080p
    finders: tuple[Finder, ...] = Field(min_length=1)

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(finder.label for finder in self.finders)

    def detect(
        self,
        image: ImageLike,
        *,
        channel_order: ChannelOrder = "rgb",
        threads: int | None = None,
        **options: Any,
    ) -> Detections:
        """Find the objects in a path, encoded bytes, a Pillow image, or an RGB or grey array.

        Arrays from OpenCV need `channel_order="bgr"`. `threads` defaults to every core and
        never changes the result. The options are the fields of `DetectOptions`:
        `min_confidence`, `min_height`, `max_height`, `nms_threshold`, `max_detections`, `roi`
        and `exhaustive`.
        """
        asked = DetectOptions.parse(options)
        if threads is not None and not (isinstance(threads, int | np.integer) and threads > 0):
            raise OptionError(f"threads: expected a whole number above 0, not {threads!r}")
        with open_image(image, channel_order) as picture:
            region = _region(asked.roi, picture.size)
            size = region[2] - region[0], region[3] - region[1]
            min_height = self._min_height(asked, picture.size)
            zoom = min_height / self._tallest_box
            _limit_work(size, zoom, min_height, asked.exhaustive)
            rgb, shrink = picture.pixels(zoom)

        left, top, right, bottom = (round(side / shrink) for side in region)
        heights = min_height / shrink, (asked.max_height or math.inf) / shrink
        rows = self._find(rgb[top:bottom, left:right], heights, asked, threads)
        xyxy = (to_xyxy(rows[:, :4]) + np.array([left, top, left, top])) * shrink
        xyxy = xyxy.clip(region[:2] * 2, region[2:] * 2)
        keep = np.flatnonzero((xyxy[:, 2:] > xyxy[:, :2]).all(axis=1))[: asked.max_detections]
        score, confidence, class_id = np.ascontiguousarray(rows[keep, 4:].T)
        return Detections(
            xyxy[keep], confidence, score, class_id.astype(int), self.labels, picture.size, min_height
        )

    def warm_up(self) -> None:
        """Compile or load every kernel that `detect` uses, so that no real image waits."""
        side = 2 * max(max(f.proposer.window.width, f.proposer.window.height) for f in self.finders)
        noise = np.random.default_rng(0).integers(0, 256, (side, side, 3), np.uint8)
        for finder in self.finders:
            # With no rejection, some window reaches every stage.
            proposer = finder.proposer.but(cascade=finder.proposer.cascade.without_rejection())
            height = 2 * proposer.window.box_height
            finder.but(proposer=proposer).find(Pyramid(noise, 1), (height, height))

    @property
    def _tallest_box(self) -> float:
        stages = [stage for f in self.finders for stage in (f.proposer, f.scorer) if stage]
        return max(stage.window.box_height for stage in stages)

    def _min_height(self, asked: DetectOptions, size: tuple[int, int]) -> float:
        if asked.min_height:
            return asked.min_height
        growth = max(1.0, math.sqrt(size[0] * size[1] / CAMERA_PIXELS))
        default = float(round(self.min_height * growth))
        if asked.max_height and asked.max_height < 2 * default:
            return min(self.min_height, asked.max_height)
        return default

    def _find(
        self,
        rgb: np.ndarray,
        heights: tuple[float, float],
        asked: DetectOptions,
        threads: int | None,
    ) -> np.ndarray:
        """Rows of box, score, confidence and class, best first."""
        tables = [np.empty((0, 7))]
        finders = [(k, f) for k, f in enumerate(self.finders) if _fits(f, rgb, heights[0])]
        if not finders:
            return tables[0]
        pyramid = Pyramid(rgb, heights[0] / self._tallest_box)
        for class_id, finder in finders:
            (boxes, scores), confidence = finder.find(
                pyramid,
                heights,
                nms_threshold=asked.nms_threshold,
                exhaustive=asked.exhaustive,
                threads=threads,
            )
            keep = confidence >= asked.min_confidence
            keep &= boxes[:, 3] >= heights[0] / HEIGHT_SLACK
            keep &= boxes[:, 3] <= heights[1] * HEIGHT_SLACK
            table = np.column_stack([boxes, scores, confidence, np.full(len(scores), class_id)])
            tables.append(table[keep])
        rows = np.concatenate(tables)
        return rows[np.lexsort((-rows[:, 4], -rows[:, 5]))]


def _fits(finder: Finder, rgb: np.ndarray, min_height: float) -> bool:
    """Whether the image, enlarged if `min_height` asks for that, holds a whole window."""
    window = finder.proposer.window
    zoom = min(1.0, min_height / window.box_height)
    return rgb.shape[0] >= window.height * zoom and rgb.shape[1] >= window.width * zoom


def _region(roi: tuple[float, ...] | None, size: tuple[int, int]) -> tuple[float, ...]:
    """The part of the image to search, as left, top, right and bottom."""
    width, height = size
    if roi is None:
        return 0, 0, width, height
    region = max(roi[0], 0), max(roi[1], 0), min(roi[2], width), min(roi[3], height)
    if region[0] >= region[2] or region[1] >= region[3]:
        raise OptionError(f"roi lies outside the {width}x{height} image")
    return region


def _limit_work(size: tuple[float, float], zoom: float, min_height: float, exhaustive: bool) -> None:
    limit = MAX_EXHAUSTIVE_PIXELS if exhaustive else MAX_SCANNED_PIXELS
    least_zoom = max(math.sqrt(size[0] * size[1] / limit), 1 / MAX_ENLARGEMENT)
    if zoom < least_zoom:
        raise OptionError(
            f"min_height {min_height:g} asks for too much work on {size[0]:g}x{size[1]:g} pixels: "
            f"use at least {math.ceil(min_height / zoom * least_zoom)}, or a smaller roi"
        )
