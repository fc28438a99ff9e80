"""Hiding part of an object behind real image content, from any side and in many shapes."""

from collections.abc import Sequence
from typing import Self

import cv2
import numpy as np
from pydantic import Field, model_validator

from ..boxes import coverage, to_xyxy
from ..records import Record, require

# Below, left, right and above: the corner coordinate that moves in, and how often it is that one.
_EDGES, _SIDE_SHARES = (1, 2, 0, 3), (0.35, 0.25, 0.25, 0.15)
_OUTWARD = np.array([-1, -1, 1, 1])
_RAGGED, _FROM_SAME_IMAGE = 0.35, 0.5


class Occluders(Record):
    least: float = Field(0.15, gt=0, lt=1, description="share of a box that is hidden")
    most: float = Field(0.58, gt=0, lt=1)
    decoys: float = Field(0.3, ge=0, le=1, description="share of the images with one on background")

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(self.least <= self.most, "least must not exceed most")
        return self

    def paste(
        self,
        rgb: np.ndarray,
        boxes: np.ndarray,
        labelled: np.ndarray,
        photos: Sequence[np.ndarray],
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Hide part of each box in place, and return which pixels changed.

        Occluders are cut from `photos`, or from the image itself away from the `labelled` boxes.
        """
        size = np.array(rgb.shape[1::-1])
        if len(labelled) and rng.random() < self.decoys:  # or a seam would betray an object
            boxes = np.vstack([boxes, np.r_[rng.random(2) * size, rng.choice(labelled)[2:]]])
        hidden = np.zeros(rgb.shape[:2], bool)
        for box in boxes:
            outline = np.rint(self._outline(box, rng)).clip(0, size - 1).astype(np.int32)
            left, top, width, height = cv2.boundingRect(outline)
            shape = np.zeros((height, width), np.uint8)
            cv2.fillPoly(shape, [outline - (left, top)], 1)
            place = np.s_[top : top + height, left : left + width]
            content = _content(rgb, (width, height), labelled, photos, rng)
            np.copyto(rgb[place], content, where=shape[..., None] > 0)
            hidden[place] |= shape > 0
        return hidden

    def _outline(self, box: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """One edge crosses the box. The others lie on its sides, or beyond them."""
        own, edge = to_xyxy(box[None])[0], rng.choice(_EDGES, p=_SIDE_SHARES)
        beyond = rng.uniform(-0.4, 0.8, 4).clip(0) * (rng.random() < 0.7) * box[2:].min()
        corners = own + beyond * _OUTWARD
        depth = rng.uniform(self.least, self.most) * box[2 + edge % 2]
        corners[edge] = own[(edge + 2) % 4] + depth * _OUTWARD[edge]
        outline = corners[[[0, 1], [2, 1], [2, 3], [0, 3]]]
        if rng.random() < _RAGGED:
            middles = (outline + np.roll(outline, -1, axis=0)) / 2
            outline = np.hstack([outline, middles]).reshape(-1, 2)
            outline += rng.normal(0, 0.09, outline.shape) * box[2:]
        return outline


def hidden_shares(hidden: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """The share of each box that lies on `hidden` pixels."""
    corners = np.rint(to_xyxy(boxes)).astype(int).clip(0)
    counts = [hidden[top:bottom, left:right].sum() for left, top, right, bottom in corners]
    return np.array(counts) / boxes[:, 2:].prod(axis=1).clip(1)


def _content(
    rgb: np.ndarray,
    size: tuple[int, int],
    labelled: np.ndarray,
    photos: Sequence[np.ndarray],
    rng: np.random.Generator,
) -> np.ndarray:
    def cut(image: np.ndarray, extent: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        left, top = corner = rng.integers(image.shape[1::-1] - extent + 1)
        part = image[top : top + extent[1], left : left + extent[0]]
        return cv2.resize(part, size), np.r_[corner + extent / 2, extent]

    content, box = cut(rgb, np.array(size))
    clear = coverage(labelled, box[None]).max(initial=0) < 0.2
    if not photos or (clear and rng.random() < _FROM_SAME_IMAGE):
        return content
    photo = photos[int(rng.integers(len(photos)))]
    scale = min(rng.uniform(0.8, 3), *np.divide(photo.shape[1::-1], size))
    return cut(photo, np.maximum(np.multiply(size, scale).astype(int), 1))[0]
