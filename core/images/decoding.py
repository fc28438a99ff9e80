"""From an opened image to its pixels."""

import io
import re
from typing import IO

import cv2
import numpy as np
from PIL import Image

from ..errors import ImageError
from .arrays import rgb_bytes
from .formats import decoding, read_header

_END_OF_JPEG = b"\xff\xd9"
_JPEG_FILL = 128  # what libjpeg paints where data is missing
_SPARE_ROWS = 32  # two rows of blocks
_BITS_PER_SAMPLE = 258


def decode(image: Image.Image, file: IO[bytes], spare_zoom: float) -> tuple[np.ndarray, int]:
    """RGB bytes of a file that `read_header` opened, and by how much they were shrunk."""
    shrink = max(s for s in (1, 2, 4, 8) if s == 1 or s <= min(spare_zoom, *image.size))
    with decoding():
        if image.format in ("JPEG", "MPO"):
            return _decode_jpeg(image, file, shrink), shrink
        if _has_deep_colour(image):
            return _decode_deep_colour(file), 1
        if image.mode not in ("L", "RGB") or image.has_transparency_data:
            return visible_pixels(image), 1
        return visible_pixels(image.reduce(shrink) if shrink > 1 else image), shrink


def visible_pixels(image: Image.Image) -> np.ndarray:
    """RGB bytes as a viewer shows them: transparent parts are white."""
    if image.mode.startswith(("I", "F")):
        array = np.asarray(image)
        if array.dtype.kind == "f" and array.max() > 1:
            array = array / max(array.max(), 255)
        return rgb_bytes(array)
    if image.has_transparency_data:
        front = image if image.mode == "RGBA" else image.convert("RGBA")
        image = Image.new("RGB", image.size, "white")
        image.paste(front, mask=front)
    return rgb_bytes(np.asarray(image if image.mode in ("L", "RGB") else image.convert("RGB")))


def _decode_jpeg(image: Image.Image, file: IO[bytes], shrink: int) -> np.ndarray:
    size = image.width // shrink, image.height // shrink
    try:
        image.draft(None, size)
        return visible_pixels(image)
    except OSError:
        # Cameras often drop the last bytes. With an end marker libjpeg fills in what is missing.
        file.seek(0)
        content = file.read()
    image = read_header(io.BytesIO(content + _END_OF_JPEG))
    image.draft(None, size)
    if image.info.get("progressive"):
        nearly_whole = _has_final_scans(content, len(image.getbands()))
    else:
        row = image.height - 1 - min(max(_SPARE_ROWS // shrink, size[1] // 25), size[1] // 4)
        last_needed = np.asarray(image.crop((0, row, image.width, row + 1)))
        nearly_whole = (np.abs(last_needed.astype(int) - _JPEG_FILL) > 1).any()
    if not nearly_whole:
        raise ImageError("the image is cut short: much of the JPEG is missing")
    return visible_pixels(image)


def _has_final_scans(content: bytes, components: int) -> bool:
    """Whether each component's last refinement of its highest frequency has begun."""
    scans = re.findall(rb"\xff\xda\x00\x08\x01(.)..\x3f[\x00\x10]", content, re.DOTALL)
    return len(set(scans)) >= components


def _has_deep_colour(image: Image.Image) -> bool:
    """Pillow keeps only the high byte of these, which is nearly black if 12 bits are filled."""
    if image.mode not in ("RGB", "RGBA"):
        return False
    if image.format == "TIFF":
        return 16 in np.ravel(image.getexif().get(_BITS_PER_SAMPLE, 8))
    layout = str([tile.args for tile in getattr(image, "tile", ())])
    return image.format in ("PNG", "PPM") and (";16" in layout or "65535" in layout)


def _decode_deep_colour(file: IO[bytes]) -> np.ndarray:
    file.seek(0)
    array = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_UNCHANGED)
    if array is None:
        raise ImageError("the image is damaged or cut short")
    rgb = rgb_bytes(array, "bgr")
    if array.shape[2:] != (4,):
        return rgb
    return visible_pixels(
        Image.fromarray(np.dstack([rgb, (array[..., 3] // 256).astype(np.uint8)]))
    )
