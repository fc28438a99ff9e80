"""A whole detector: from an image and options to `Detections`."""

from collections.abc import Sequence
from typing import Any, Literal

import cv2
import numpy as np
from pydantic import Field

from ..boxes import Scored, from_xywh, to_xyxy
from ..errors import ModelError, OptionError
from ..features.exposure import measure_exposure
from ..features.pyramid import Pyramid
from ..features.speckle import despeckled
from ..images import ChannelOrder, ImageLike, open_image, read_rgb
from ..model import Model
from ..roi import Corners, clipped
from .class_detector import ClassDetector, Objects
from .hausdorff_scorer import HausdorffScorer
from .options import DetectOptions
from .planning import MAX_SCANNED_MEGAPIXELS, Plan, plan
from .results import Detections
from .tiles import Mask


class Detector(Model):
    kind: Literal["detector"] = "detector"
    classes: tuple[ClassDetector, ...] = Field(min_length=1)
    auto_exposure: bool = False  # whether it learnt from images whose light was evened out
    despeckle: bool = False  # and from images whose salt-and-pepper noise was removed

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(detector.label for detector in self.classes)

    @property
    def views(self) -> tuple[str, ...]:
        """The names that the option `views` takes."""
        return tuple(dict.fromkeys(v.name for detector in self.classes for v in detector.views))

    def detect(
        self,
        image: ImageLike,
        *,
        channel_order: ChannelOrder = "rgb",
        threads: int | None = None,
        max_scanned_megapixels: float = MAX_SCANNED_MEGAPIXELS,
        **options: Any,
    ) -> Detections:
        """Find the objects in a path, encoded bytes, a Pillow image, or an RGB or grey array.

        Arrays from OpenCV need `channel_order="bgr"`. `threads` defaults to every core and
        never changes the result. The options are the fields of `DetectOptions`:
        `min_confidence`, `min_height`, `max_height`, `nms_threshold`, `max_detections`, `roi`,
        `labels`, `views` and `exhaustive`. `max_scanned_megapixels` bounds their work.
        """
        asked = DetectOptions.parse(options)
        if threads is not None and not (isinstance(threads, int | np.integer) and threads > 0):
            raise OptionError(f"threads: expected a whole number above 0, not {threads!r}")
        # Channels of an array are read where they lie: swapping them would copy the image.
        order = channel_order if isinstance(image, np.ndarray) else "rgb"
        with open_image(image, "rgb" if channel_order == "bgr" else channel_order) as picture:
            region = clipped(asked.roi, picture.size)
            size = region[2] - region[0], region[3] - region[1]
            planned = plan(self.classes, asked, size, max_scanned_megapixels)
            pixels, shrink = picture.pixels(planned.finest, region)
            pyramid = self.pyramid(pixels, planned.finest / shrink, order)
        found, corner = {}, np.rint(np.array([*region[:2], 0, 0]) / shrink)
        for class_id, search in planned.searches.items():
            objects = self.classes[class_id].find(
                pyramid, search.shrunk(shrink), exhaustive=asked.exhaustive, threads=threads
            )
            found[class_id] = objects._replace(boxes=(objects.boxes + corner) * shrink)
        return self._detections(found, asked, planned, region, picture.size)

    def pyramid(
        self,
        pixels: np.ndarray,
        finest: float,
        order: ChannelOrder = "rgb",
        within: Corners | None = None,
    ) -> Pyramid:
        """What the stages read, for a scan from the zoom `finest`."""
        pixels = despeckled(pixels) if self.despeckle else pixels
        exposure = measure_exposure(pixels) if self.auto_exposure else None
        detail = max(detector.detail for detector in self.classes)
        return Pyramid(pixels, finest / detail, order, exposure, within)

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
        first = (detector.views[0].scorer for detector in self.classes)
        scorers = [scorer for scorer in first if isinstance(scorer, HausdorffScorer)]
        if len(scorers) < len(self.classes):
            raise ModelError(f"'{self.name}' has no patch map: use a Hausdorff model")
        rgb = read_rgb(image, channel_order)
        found = self.detect(rgb) if found is None else found
        boxes, pyramid = (
            from_xywh(found.xywh) * rgb.shape[1] / found.image_size[0],
            self.pyramid(rgb, 1),
        )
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
        noise = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
        pyramid, box = self.pyramid(noise, 1), Scored(np.full((1, 4), 32.0), np.full(1, 1e3))
        for detector in self.classes:
            search = detector.search()
            heights = [(view.proposer.window.box_height,) * 2 for view in detector.views]
            mask = Mask.everywhere(np.array(heights) / 8)
            detector.propose(
                pyramid, search._replace(scales=search.scales._replace(finest=1 / 8)), mask
            )
            seen = [
                view.sightings(pyramid, view.rescore(pyramid, view.proposer.merged(box)))
                for view in detector.views
            ]
            detector.fuse(pyramid, seen, search)
            for view in detector.views:
                if isinstance(view.scorer, HausdorffScorer):  # whose screen rejects the noise
                    view.scorer.replace(screen=None).score_boxes(pyramid, box.boxes)

    def _detections(
        self,
        found: dict[int, Objects],
        asked: DetectOptions,
        planned: Plan,
        region: Corners,
        size: tuple[int, int],
    ) -> Detections:
        columns: Sequence[tuple[np.ndarray, ...]] = [
            (boxes, self.classes[k].calibration.confidence(scores), scores, np.full(len(scores), k))
            for k, (boxes, scores, _) in found.items()
        ]
        boxes, confidence, score, class_id = map(np.concatenate, zip(*columns, strict=True))
        xyxy = to_xyxy(boxes).clip(region[:2] * 2, region[2:] * 2)
        shown = (confidence >= asked.min_confidence) & (xyxy[:, 2:] > xyxy[:, :2]).all(axis=1)
        order = np.lexsort((-score, -confidence))
        rows = order[shown[order]][: asked.max_detections]
        return Detections(
            xyxy[rows],
            confidence[rows],
            score[rows],
            class_id[rows],
            self.labels,
            size,
            planned.min_height,
            planned.notice,
        )
