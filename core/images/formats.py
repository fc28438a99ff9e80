"""Telling an encoded image's format from its bytes, and reading its header."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from PIL import Image

from ..errors import ImageError, ImageTooLargeError

SUFFIXES = frozenset(
    f".{suffix}"
    for suffix in "jpg jpeg jpe jfif png webp avif tif tiff bmp gif pgm ppm pnm heic heif".split()  # noqa: SIM905
)
# Pillow knows more, but some of its other readers start external programs.
_PLUGINS = ("Jpeg", "Png", "WebP", "Avif", "Tiff", "Bmp", "Gif", "Ppm")
_HEIC_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx")


@contextmanager
def decoding() -> Iterator[None]:
    """Turn whatever Pillow's readers raise on a damaged file into an `ImageError`."""
    try:
        yield
    except ImageError:
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning, MemoryError) as error:
        raise ImageTooLargeError(f"the image is too large to decode. {error}".strip()) from error
    except Exception as error:
        raise ImageError(f"the image is damaged or cut short: {error}") from error


def read_header(file: IO[bytes]) -> Image.Image:
    """Like `Image.open`, whose size limit is process-wide and below what phones produce."""
    start = file.read(64)
    file.seek(0)
    if not start:
        raise ImageError("the image is empty: 0 bytes")
    with decoding():
        if start[4:8] == b"ftyp" and any(brand in start[8:] for brand in _HEIC_BRANDS):
            return _read_heic(file)
        for plugin in _PLUGINS:
            importlib.import_module(f"PIL.{plugin}ImagePlugin")
            read, accepts = Image.OPEN[plugin.upper()]
            if accepts and accepts(start[:16]) is True:
                return read(file, "")
    raise ImageError(
        "this is not an image: expected JPEG, PNG, WebP, AVIF, TIFF, BMP, GIF, PGM or HEIC"
    )


def _read_heic(file: IO[bytes]) -> Image.Image:
    try:
        from pillow_heif import HeifImageFile
    except ImportError:
        raise ImageError(
            "HEIC images need Passerby's 'heic' extra: pip install '.[heic]' in its folder"
        ) from None
    return HeifImageFile(file)
