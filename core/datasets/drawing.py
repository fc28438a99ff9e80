"""Pictures of labelled images, to check their boxes by eye."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..boxes import to_xyxy
from ..images import open_image
from .dataset import Scene

OBJECT, IGNORED, DETECTION = "#00e676", "#b0b0b0", "#ff5252"
_LONGEST_SIDE = 1600


def draw_scene(scene: Scene, labels: Sequence[str]) -> Image.Image:
    """Objects are green, and ignored regions grey."""
    with open_image(scene.path) as picture:
        image = Image.fromarray(picture.pixels(max(picture.size) / _LONGEST_SIDE)[0])
    corners = to_xyxy(scene.boxes) * image.width / picture.size[0]
    for box, class_id, ignored in zip(corners, scene.classes, scene.ignored, strict=True):
        draw_box(image, box, IGNORED if ignored else OBJECT, labels[class_id])
    return image


def draw_box(image: Image.Image, corners: np.ndarray, colour: str, text: str = "") -> None:
    thickness = max(2, max(image.size) // 500)
    left, top, right, bottom = corners.clip(-thickness, max(image.size) + thickness).tolist()
    ImageDraw.Draw(image).rectangle((left, top, right, bottom), outline=colour, width=thickness)
    if text:
        draw_tag(image, (max(left, 0), max(top - 7 * thickness, 0)), text, colour, 6 * thickness)


def draw_tag(
    image: Image.Image, corner: tuple[float, float], text: str, colour: str, size: int = 12
) -> None:
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(size)
    text = text.encode(errors="replace").decode()  # a file's name may be in no encoding
    pen.rectangle(pen.textbbox(corner, f" {text} ", font), fill=colour)
    pen.text(corner, f" {text}", "black", font)
