"""Pictures with their detections drawn on."""

import io
from functools import lru_cache

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from passerby import Detector

from .replies import DetectReply

_COLOURS = ((0, 230, 118), (255, 196, 0), (64, 196, 255), (255, 128, 171), (200, 170, 255))
_WHITE = 255, 255, 255


def annotate(
    rgb: np.ndarray, reply: DetectReply, detector: Detector, patch_map: bool
) -> np.ndarray:
    """A copy of `rgb`, which may be a shrunken version of the reply's image, with its boxes."""
    labels, scale = detector.labels, rgb.shape[1] / reply.image.width
    canvas = detector.patch_map(rgb, reply.as_detections(labels)) if patch_map else rgb.copy()
    thickness = max(2, round(max(rgb.shape[:2]) / 500))
    for found in reversed(reply.detections):
        colour, box = _COLOURS[labels.index(found.label) % len(_COLOURS)], found.box
        left, top, width, height = (round(v * scale) for v in (box.x, box.y, box.width, box.height))
        cv2.rectangle(canvas, (left, top, width, height), colour, thickness)
        text = f"{found.confidence:.2f}"
        tag = _tag(text if len(labels) == 1 else f"{found.label} {text}", 6 * thickness, colour)
        _paste_above(canvas, tag, left, top)
    if reply.notice:
        _paste_above(canvas, _tag(reply.notice, 6 * thickness, _WHITE), 0, len(canvas))
    return canvas


def encode(rgb: np.ndarray, format_name: str = "JPEG") -> bytes:
    encoded = io.BytesIO()
    Image.fromarray(rgb).save(encoded, format_name, quality=90)
    return encoded.getvalue()


def _paste_above(canvas: np.ndarray, tag: np.ndarray, x: int, y: int) -> None:
    place = canvas[max(y - len(tag), 0) :, x:][: tag.shape[0], : tag.shape[1]]
    place[:] = tag[: place.shape[0], : place.shape[1]]


@lru_cache(256)
def _tag(text: str, size: int, colour: tuple[int, int, int]) -> np.ndarray:
    font = ImageFont.load_default(size)
    tag = Image.new("RGB", (round(font.getlength(text)) + 4, size + 4), colour)
    ImageDraw.Draw(tag).text((2, 0), text, "black", font)
    return np.asarray(tag)
