"""From an opened image to its pixels."""

import io
import re
from dataclasses import replace
from typing import IO

import cv2
import numpy as np
import pi_heif
from PIL import Image

from ..errors import ImageError
from .formats import has_deep_colour, read_header
from .limits import large_image_turn
from .rasters import Raster, array_raster, pillow_raster

_END_OF_JPEG = b"\xff\xd9"
_JPEG_FILL = 128  # what libjpeg paints where data is missing
_SPARE_ROWS = 32  # two rows of blocks


def decode(image: Image.Image, file: IO[bytes], shrink: int) -> Raster:
    """A file that `read_header` opened. A JPEG comes out `shrink` (1, 2, 4 or 8) times smaller."""
    if image.format == "JPEG":
        return pillow_raster(_decode_jpeg(image, file, shrink), shrink)
    if image.format == "HEIF":  # Pillow would hold a second copy
        heif = pi_heif.open_heif(_content(file))
        return replace(array_raster(np.asarray(heif)), owner=heif)
    if image.format == "AVIF":
        _load_avif(image)
    if not has_deep_colour(image):
        return pillow_raster(image)
    array = cv2.imdecode(np.frombuffer(_content(file), np.uint8), cv2.IMREAD_UNCHANGED)
    if array is None:
        raise ImageError("the image is damaged or cut short")
    return array_raster(array, "bgr")


def _content(file: IO[bytes]) -> bytes:
    file.seek(0)
    return file.read()


def _load_avif(image: Image.Image) -> None:
    """Its decoder reads half of Pillow's limit directly, which is below a 48 MP photo."""
    needed = 2 * image.width * image.height
    if Image.MAX_IMAGE_PIXELS and needed > Image.MAX_IMAGE_PIXELS:
        with large_image_turn():
            limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, needed
            try:
                image.load()
            finally:
                Image.MAX_IMAGE_PIXELS = limit


def _decode_jpeg(image: Image.Image, file: IO[bytes], shrink: int) -> Image.Image:
    size = image.width // shrink, image.height // shrink
    try:
        image.draft(None, size)
        image.load()
        return image
    except OSError:
        # Cameras often drop the last bytes. With an end marker libjpeg fills in what is missing.
        content = _content(file)
        image.im = Image.new(image.mode, (1, 1)).im  # frees its pixels, and leaves the file open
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
    return image


def _has_final_scans(content: bytes, components: int) -> bool:
    """Whether each component's last refinement of its highest frequency has begun."""
    scans = re.findall(rb"\xff\xda\x00\x08\x01(.)..\x3f[\x00\x10]", content, re.DOTALL)
    return len(set(scans)) >= components
