"""Pictures with their detections drawn on."""

import io
from functools import lru_cache

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from passerby import Detections, Detector
from passerby.tracking.layout import Layout

from .replies import Detection, DetectReply

_COLOURS = ((0, 230, 118), (255, 196, 0), (64, 196, 255), (255, 128, 171), (200, 170, 255))
_WHITE = 255, 255, 255
_GREY = 160, 160, 160


def annotate(
    rgb: np.ndarray, reply: DetectReply, detector: Detector, patch_map: bool
) -> np.ndarray:
    """A copy of `rgb`, which may be a shrunken version of the reply's image, with its boxes."""
    labels, scale = detector.labels, rgb.shape[1] / reply.image.width
    canvas = detector.patch_map(rgb, reply.as_detections(labels)) if patch_map else rgb.copy()
    _draw_boxes(canvas, reply.detections, labels, scale)
    if reply.notice:
        _label(canvas, reply.notice, _WHITE, 0, len(canvas))
    return canvas


def annotate_tracks(
    rgb: np.ndarray, found: Detections, layout: Layout, longest_side: float
) -> np.ndarray:
    """A copy of a camera's frame with its zones, lines, excluded areas and tracks."""
    canvas = shrunk(rgb, longest_side)
    scale = canvas.shape[1] / found.image_size[0]
    shapes = [*layout.zones.items(), *layout.lines.items()]
    for name, points in [*(("", polygon) for polygon in layout.excluded), *shapes]:
        corners = np.rint(np.multiply(points, scale)).astype(np.int32)
        colour = _WHITE if name else _GREY
        cv2.polylines(canvas, [corners], True, colour, _thickness(canvas) // 2, cv2.LINE_AA)
        _label(canvas, name or "excluded", colour, *corners[corners[:, 1].argmin()].tolist())
    _draw_boxes(canvas, Detection.all_of(found), found.labels, scale)
    return canvas


def shrunk(rgb: np.ndarray, longest_side: float) -> np.ndarray:
    """A copy that is no larger than `longest_side`."""
    scale = min(longest_side / max(rgb.shape[:2]), 1)
    size = [max(round(side * scale), 1) for side in rgb.shape[1::-1]]
    return cv2.resize(rgb, size, interpolation=cv2.INTER_AREA)


def encode(rgb: np.ndarray, format_name: str = "JPEG") -> bytes:
    encoded = io.BytesIO()
    Image.fromarray(rgb).save(encoded, format_name, quality=90)
    return encoded.getvalue()


def _draw_boxes(
    canvas: np.ndarray, detections: list[Detection], labels: tuple[str, ...], scale: float
) -> None:
    """Each track has a colour, or else each label."""
    for found in reversed(detections):
        colour = _COLOURS[(found.track_id or labels.index(found.label)) % len(_COLOURS)]
        box = found.box
        left, top, width, height = (round(v * scale) for v in (box.x, box.y, box.width, box.height))
        cv2.rectangle(canvas, (left, top, width, height), colour, _thickness(canvas))
        text = f"{found.confidence:.2f}" if found.track_id is None else f"#{found.track_id}"
        _label(canvas, text if len(labels) == 1 else f"{found.label} {text}", colour, left, top)


def _thickness(canvas: np.ndarray) -> int:
    return max(2, round(max(canvas.shape[:2]) / 500))


def _label(canvas: np.ndarray, text: str, colour: tuple[int, int, int], x: int, y: int) -> None:
    """Above the point, as far as the picture allows."""
    tag = _tag(text, 6 * _thickness(canvas), colour)
    x = max(min(x, canvas.shape[1] - tag.shape[1]), 0)
    place = canvas[max(y - len(tag), 0) :, x:][: tag.shape[0], : tag.shape[1]]
    place[:] = tag[: place.shape[0], : place.shape[1]]


@lru_cache(256)
def _tag(text: str, size: int, colour: tuple[int, int, int]) -> np.ndarray:
    font = ImageFont.load_default(size)
    tag = Image.new("RGB", (round(font.getlength(text)) + 4, size + 4), colour)
    ImageDraw.Draw(tag).text((2, 0), text, "black", font)
    return np.asarray(tag)
