"""Telling an encoded image's format from its bytes, and reading its header."""

from typing import IO

import numpy as np
from pi_heif import HeifImageFile
from PIL import (
    AvifImagePlugin,
    BmpImagePlugin,
    GifImagePlugin,
    Image,
    JpegImagePlugin,
    PngImagePlugin,
    PpmImagePlugin,
    TiffImagePlugin,
    WebPImagePlugin,
)

from ..errors import ImageError

SUFFIXES = frozenset(
    f".{suffix}"
    for suffix in "jpg jpeg jpe jfif png webp avif tif tiff bmp gif pgm ppm pnm heic heif".split()  # noqa: SIM905
)
_HEIC_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx")


class _TiffFile(TiffImagePlugin.TiffImageFile):
    """Also opens those with float colour, for which Pillow has no mode. OpenCV decodes them."""

    def _setup(self) -> None:
        try:
            super()._setup()
        except SyntaxError:
            if tiff_bits(self) <= 8:
                raise
            self._mode = "RGB"


# Pillow knows more, but some of its other readers start external programs.
_READERS = (
    JpegImagePlugin.JpegImageFile,
    PngImagePlugin.PngImageFile,
    WebPImagePlugin.WebPImageFile,
    AvifImagePlugin.AvifImageFile,
    _TiffFile,
    BmpImagePlugin.BmpImageFile,
    GifImagePlugin.GifImageFile,
    PpmImagePlugin.PpmImageFile,
)


def read_header(file: IO[bytes]) -> Image.Image:
    """Like `Image.open`, for Passerby's formats alone."""
    file.seek(0)
    start = file.read(64)
    file.seek(0)
    if not start:
        raise ImageError("the image is empty: 0 bytes")
    if start[4:8] == b"ftyp" and any(brand in start[8:] for brand in _HEIC_BRANDS):
        return HeifImageFile(file)
    for read in _READERS:
        _, accepts = Image.OPEN[str(read.format)]
        if accepts and accepts(start[:16]) is True:
            return read(file, "")
    raise ImageError(
        "this is not an image: expected JPEG, PNG, WebP, AVIF, TIFF, BMP, GIF, PGM or HEIC"
    )


def tiff_bits(image: TiffImagePlugin.TiffImageFile) -> int:
    return int(np.max(image.tag_v2.get(TiffImagePlugin.BITSPERSAMPLE, 1)))


def has_deep_colour(image: Image.Image) -> bool:
    """Pillow keeps only the high byte of these, which is nearly black if 12 bits are filled."""
    if image.mode not in ("RGB", "RGBA"):
        return False
    if isinstance(image, _TiffFile):
        return tiff_bits(image) > 8
    layout = str([tile.args for tile in getattr(image, "tile", ())])
    return image.format in ("PNG", "PPM") and (";16" in layout or "65535" in layout)
