"""A whole detector: from an image and options to `Detections`."""

import math
from typing import Any, Literal

import cv2
import numpy as np
from pydantic import Field

from ..boxes import from_xywh, to_xyxy
from ..errors import ModelError, OptionError
from ..images import ChannelOrder, ImageLike, open_image, read_rgb
from ..model import Model
from ..roi import clipped
from .finder import Finder
from .hausdorff_scorer import HausdorffScorer
from .options import DetectOptions
from .pyramid import Pyramid
from .results import Detections

# Refinement may take a box this far outside the heights that were asked for.
HEIGHT_SLACK = 1.25
MAX_ENLARGEMENT = 8
_MAX_EXHAUSTIVE_PIXELS = 2_500_000


class Detector(Model):
    kind: Literal["detector"] = "detector"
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
        max_scanned_megapixels: float = 64,
        **options: Any,
    ) -> Detections:
        """Find the objects in a path, encoded bytes, a Pillow image, or an RGB or grey array.

        Arrays from OpenCV need `channel_order="bgr"`. `threads` defaults to every core and
        never changes the result. The options are the fields of `DetectOptions`:
        `min_confidence`, `min_height`, `max_height`, `nms_threshold`, `max_detections`, `roi`
        and `exhaustive`. `max_scanned_megapixels` bounds the work that they can ask for.
        """
        asked = DetectOptions.parse(options)
        if threads is not None and not (isinstance(threads, int | np.integer) and threads > 0):
            raise OptionError(f"threads: expected a whole number above 0, not {threads!r}")
        # Channels of an array are read where they lie: swapping them would copy the image.
        order = channel_order if isinstance(image, np.ndarray) else "rgb"
        with open_image(image, "rgb" if channel_order == "bgr" else channel_order) as picture:
            region = clipped(asked.roi, picture.size)
            size = region[2] - region[0], region[3] - region[1]
            wanted = [
                asked.min_height or min(f.min_height, asked.max_height or math.inf)
                for f in self.finders
            ]
            least = [
                _affordable_height(f, size, asked.exhaustive, max_scanned_megapixels)
                for f in self.finders
            ]
            heights = list(map(max, wanted, least))
            if heights != wanted and (asked.min_height or asked.exhaustive):
                raise OptionError(
                    f"min_height {min(wanted):g} asks for too much work on {size[0]:g}x{size[1]:g} "
                    f"pixels: use at least {max(least)}, or a smaller roi"
                )
            zoom = min(
                h / f.proposer.window.box_height for f, h in zip(self.finders, heights, strict=True)
            )
            pixels, shrink = picture.pixels(zoom)
            left, top, right, bottom = (round(side / shrink) for side in region)
            pixels = pixels[top:bottom, left:right]
            rows = self._find(pixels, order, zoom / shrink, heights, shrink, asked, threads)

        xyxy = (to_xyxy(rows[:, :4]) + np.array([left, top, left, top])) * shrink
        xyxy = xyxy.clip(region[:2] * 2, region[2:] * 2)
        keep = np.flatnonzero((xyxy[:, 2:] > xyxy[:, :2]).all(axis=1))[: asked.max_detections]
        score, confidence, class_id = np.ascontiguousarray(rows[keep, 4:].T)
        return Detections(
            xyxy[keep],
            confidence,
            score,
            class_id.astype(int),
            self.labels,
            picture.size,
            min(heights),
            None if heights == wanted else f"the work limit raised min_height to {max(heights):g}",
        )

    def patch_map(
        self,
        image: ImageLike,
        found: Detections | None = None,
        *,
        channel_order: ChannelOrder = "rgb",
    ) -> np.ndarray:
        """An RGB picture of a Hausdorff model's patch probabilities: blue is 0 and red is 1.

        It covers the windows of `found`, by default those that `detect` finds.
        """
        scorers = [f.scorer for f in self.finders if isinstance(f.scorer, HausdorffScorer)]
        if len(scorers) < len(self.finders):
            raise ModelError(f"'{self.name}' has no patch map: use a Hausdorff model")
        rgb = read_rgb(image, channel_order)
        found = self.detect(rgb) if found is None else found
        boxes, pyramid = from_xywh(found.xywh) * rgb.shape[1] / found.image_size[0], Pyramid(rgb, 1)
        maps = [
            scorer.chance_map(pyramid, boxes[found.class_id == k])
            for k, scorer in enumerate(scorers)
        ]
        chances = np.fmax.reduce(maps)
        heat = cv2.applyColorMap((np.nan_to_num(chances) * 255).astype(np.uint8), cv2.COLORMAP_JET)
        tinted = cv2.addWeighted(rgb, 0.45, cv2.cvtColor(heat, cv2.COLOR_BGR2RGB), 0.55, 0)
        return np.where(np.isnan(chances)[..., None], rgb, tinted)

    def warm_up(self) -> None:
        """Compile or load every kernel that `detect` uses, so that no real image waits."""
        for finder in self.finders:
            window = finder.proposer.window
            noise = np.random.default_rng(0).integers(
                0, 256, (window.height, window.width, 3), np.uint8
            )
            # With no rejection, some window reaches every stage.
            proposer = finder.proposer.replace(cascade=finder.proposer.cascade.without_rejection())
            eager = finder.replace(proposer=proposer, doubtful_candidates=1)
            eager.find(Pyramid(noise, 1), (window.box_height, window.box_height))

    def _find(
        self,
        pixels: np.ndarray,
        order: ChannelOrder,
        zoom: float,
        heights: list[float],
        shrink: int,
        asked: DetectOptions,
        threads: int | None,
    ) -> np.ndarray:
        """Rows of box, score, confidence and class, best first."""
        tables, most = [np.empty((0, 7))], (asked.max_height or math.inf) / shrink
        pyramid = None
        for class_id, (finder, height) in enumerate(zip(self.finders, heights, strict=True)):
            least = height / shrink
            if not _fits(finder, pixels, least):
                continue
            pyramid = pyramid or Pyramid(pixels, zoom / finder.detail, order)
            (boxes, scores), confidence = finder.find(
                pyramid,
                (least, most),
                nms_threshold=asked.nms_threshold,
                exhaustive=asked.exhaustive,
                threads=threads,
            )
            keep = confidence >= asked.min_confidence
            keep &= (boxes[:, 3] >= least / HEIGHT_SLACK) & (boxes[:, 3] <= most * HEIGHT_SLACK)
            table = np.column_stack([boxes, scores, confidence, np.full(len(scores), class_id)])
            tables.append(table[keep])
        rows = np.concatenate(tables)
        return rows[np.lexsort((-rows[:, 4], -rows[:, 5]))]


def _fits(finder: Finder, pixels: np.ndarray, min_height: float) -> bool:
    """Whether the image, enlarged if `min_height` asks for that, holds the window's box."""
    window = finder.proposer.window
    zoom = min(1.0, min_height / window.box_height)
    return (
        pixels.shape[0] >= window.box_height * zoom and pixels.shape[1] >= window.box_width * zoom
    )


def _affordable_height(
    finder: Finder, size: tuple[float, float], exhaustive: bool, megapixels: float
) -> int:
    """The limits count pixels at the finest scale, after the image is resized for `min_height`."""
    limit = megapixels * 1e6
    if exhaustive:
        limit = min(limit, getattr(finder.scorer, "most_exhaustive_pixels", _MAX_EXHAUSTIVE_PIXELS))
    least_zoom = max(math.sqrt(size[0] * size[1] / limit), 1 / MAX_ENLARGEMENT)
    return math.ceil(least_zoom * finder.proposer.window.box_height)
