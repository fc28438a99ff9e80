"""An image whose size is known before its pixels are decoded."""

import io
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
from PIL import ExifTags, Image

from ..errors import ImageError, ImageTooLargeError, OptionError
from .arrays import ORIENTATIONS, ChannelOrder, array_size, rgb_bytes, upright
from .decoding import decode, visible_pixels
from .formats import decoding, read_header

MAX_MEGAPIXELS = 210.0
MAX_SIDE = 65_535  # JPEG's own limit
_LARGE_PIXELS = 16_000_000
_large_image_turn = threading.RLock()

# glibc keeps freed memory up to twice the largest block that it has seen freed. Without this one,
# each camera frame's buffers would go back to the system, and fault in again for the next.
np.empty(8 * 2**20, np.uint8)


@dataclass(frozen=True)
class Picture:
    size: tuple[int, int]  # width and height, upright
    _decode: Callable[[float], tuple[np.ndarray, int]]
    orientation: int = 1  # the EXIF tag that has been applied

    def pixels(self, spare_zoom: float = 1) -> tuple[np.ndarray, int]:
        """Upright RGB bytes, and by how much they were shrunk: at most `spare_zoom`."""
        return self._decode(spare_zoom)


ImageLike = (
    str | os.PathLike[str] | bytes | bytearray | memoryview | Image.Image | np.ndarray | Picture
)


@contextmanager
def open_image(
    image: ImageLike, channel_order: ChannelOrder = "rgb", max_megapixels: float = MAX_MEGAPIXELS
) -> Iterator[Picture]:
    """Read an image's size. `channel_order` applies to arrays alone.

    Large encoded images take turns inside this block, so that memory stays bounded.
    """
    if channel_order not in ("rgb", "bgr"):
        raise OptionError(f"channel_order: expected 'rgb' or 'bgr', not {channel_order!r}")
    if isinstance(image, Picture):
        yield image
    elif isinstance(image, np.ndarray):
        size = _allowed(array_size(image), max_megapixels)
        yield Picture(size, lambda _: (rgb_bytes(image, channel_order), 1))
    elif isinstance(image, Image.Image):
        _allowed(image.size, max_megapixels)
        yield _picture(image, lambda _: (visible_pixels(image), 1))
    else:
        with ExitStack() as stack:
            file = stack.enter_context(_open(image))
            opened = read_header(file)
            width, height = _allowed(opened.size, max_megapixels)
            large = width * height > _LARGE_PIXELS
            stack.enter_context(_large_image_turn if large else nullcontext())
            stack.callback(opened.close)
            yield _picture(opened, _decoder(opened, file))


def read_rgb(image: ImageLike, channel_order: ChannelOrder = "rgb") -> np.ndarray:
    """The whole upright image as bytes of shape (height, width, 3)."""
    with open_image(image, channel_order) as picture:
        return picture.pixels()[0]


def _decoder(opened: Image.Image, file: IO[bytes]) -> Callable[[float], tuple[np.ndarray, int]]:
    """Decoding changes a Pillow image, so a second decoding starts from the header again."""
    unused = [opened]

    def pixels(spare_zoom: float) -> tuple[np.ndarray, int]:
        if not unused:
            file.seek(0)
            unused.append(read_header(file))
        return decode(unused.pop(), file, spare_zoom)

    return pixels


def _open(source: object) -> IO[bytes]:
    if isinstance(source, bytes | bytearray | memoryview):
        return io.BytesIO(source)
    if not isinstance(source, str | os.PathLike):
        kind = type(source).__name__
        raise ImageError(f"expected a path, bytes, a Pillow image or an array, not {kind}")
    try:
        return Path(source).open("rb")
    except OSError as error:
        raise ImageError(f"cannot read {source}: {error.strerror}") from error


def _allowed(size: tuple[int, int], max_megapixels: float) -> tuple[int, int]:
    width, height = size
    if width <= 0 or height <= 0:
        raise ImageError(f"the image has no pixels: {width}x{height}")
    if max(size) > MAX_SIDE or width * height > max_megapixels * 1e6:
        raise ImageTooLargeError(
            f"the image is too large: {width}x{height} pixels, and the limits are "
            f"{max_megapixels:g} megapixels and {MAX_SIDE} pixels a side"
        )
    return size


def _picture(image: Image.Image, stored: Callable[[float], tuple[np.ndarray, int]]) -> Picture:
    orientation = _orientation(image)

    def pixels(spare_zoom: float) -> tuple[np.ndarray, int]:
        with decoding():
            rgb, shrink = stored(spare_zoom)
        return upright(rgb, orientation), shrink

    size = image.size[::-1] if ORIENTATIONS[orientation][0] else image.size
    return Picture(size, pixels, orientation)


def _orientation(image: Image.Image) -> int:
    if image.format == "TIFF":  # whose readers turn it upright themselves
        return 1
    try:
        # PNG's own method would decode the whole image, in case the tag comes after it.
        orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
    except Exception:  # damaged metadata does not spoil the pixels
        return 1
    return orientation if orientation in ORIENTATIONS else 1
