"""How large an image may be, and how large ones share the memory."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

import numpy as np
from PIL import ExifTags, Image, JpegImagePlugin, TiffImagePlugin

from ..errors import ImageError, ImageTooLargeError
from .formats import has_deep_colour, tiff_bits

MAX_MEGAPIXELS = 210.0
MAX_SIDE = 65_535  # JPEG's own limit
LARGE_PIXELS = 16_000_000

# What the decoders that keep whole frames of their own may hold, in bytes a pixel.
_FRAME_BYTES = {"WEBP": 16, "AVIF": 12, "HEIF": 5}

_limit: ContextVar[float | None] = ContextVar("max_megapixels", default=None)
_pillows_check = Image._decompression_bomb_check
_turn = threading.RLock()


def check_size(size: tuple[int, int], max_megapixels: float) -> None:
    width, height = size
    if max(size) > MAX_SIDE or width * height > max_megapixels * 1e6:
        raise ImageTooLargeError(
            f"the image is too large: {width}x{height} pixels, and the limits are "
            f"{max_megapixels:g} megapixels and {MAX_SIDE} pixels a side"
        )


@contextmanager
def decoding(max_megapixels: float) -> Iterator[None]:
    """Inside, Pillow keeps to this limit, and a damaged file raises an `ImageError`."""
    token = _limit.set(max_megapixels)
    try:
        yield
    except ImageError:
        raise
    except MemoryError as error:
        raise ImageTooLargeError("the image is too large for this machine's memory") from error
    except Exception as error:
        raise ImageError(f"the image is damaged or cut short: {error}") from error
    finally:
        _limit.reset(token)


def _check_for_pillow(size: tuple[int, int], **options: Any) -> None:
    """Pillow's own limit is below what phones produce, and is the whole process's.

    Raising it would unguard the rest of the user's program, so it gives way in `decoding` alone.
    """
    if (limit := _limit.get()) is None:
        _pillows_check(size, **options)
    else:
        check_size(size, limit)


Image._decompression_bomb_check = _check_for_pillow


@contextmanager
def large_image_turn() -> Iterator[None]:
    with _turn:
        yield


def _forget_turn() -> None:
    global _turn
    _turn = threading.RLock()


if hasattr(os, "register_at_fork"):  # the thread whose turn it is does not exist in the child
    os.register_at_fork(after_in_child=_forget_turn)


def check_memory(image: Image.Image, shrink: int, max_mb: float) -> None:
    """Refuse a file whose decoder would hold more than this, which its pixels alone do not tell."""
    needed = image.width * image.height * _bytes_a_pixel(image, shrink) / 2**20
    if needed > max_mb:
        raise ImageTooLargeError(
            f"the image is too large: decoding this {image.width}x{image.height} {image.format} "
            f"would take {needed:.0f} MB, and the limit is {max_mb:g} MB. A plain JPEG takes less"
        )


def _bytes_a_pixel(image: Image.Image, shrink: int) -> float:
    if isinstance(image, JpegImagePlugin.JpegImageFile):
        blocks = [across * down for _, across, down, _ in image.layer]
        coefficients = 2 * sum(blocks) / max(blocks) if image.info.get("progressive") else 0
        return coefficients + 4 / shrink**2
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        tags = image.tag_v2
        stored = tags.get(TiffImagePlugin.SAMPLESPERPIXEL, 1) * tiff_bits(image) / 8
        pieces = tags.get(TiffImagePlugin.STRIPOFFSETS) or tags.get(TiffImagePlugin.TILEOFFSETS)
        buffer = 0 if image.info.get("compression") == "raw" else stored / len(pieces or [0])
        twice = tags.get(ExifTags.Base.Orientation, 1) != 1 or has_deep_colour(image)
        return buffer + (1 + twice) * max(stored, 4)
    if has_deep_colour(image):
        return 4 * len(image.getbands())  # OpenCV holds them twice
    return _FRAME_BYTES.get(str(image.format), 4)


@cache
def keep_frame_buffers() -> None:
    """glibc keeps freed memory up to twice the largest block that it has seen freed.

    Without this one, each frame's buffers would go back to the system and fault in again.
    """
    np.empty(8 * 2**20, np.uint8)
