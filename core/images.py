"""The one way in for images: files, bytes, Pillow images and arrays become upright RGB."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from passerby.errors import ImageError, OptionError

ImageLike = str | os.PathLike[str] | bytes | bytearray | memoryview | Image.Image | np.ndarray
ChannelOrder = Literal["rgb", "bgr"]

# Pillow knows more, but some of its other readers start external programs.
FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "TIFF", "BMP", "GIF", "PPM")
MAX_SIDE = 32_000  # OpenCV 4 warps with 16-bit coordinates
MAX_PIXELS = 80_000_000

# EXIF orientation: whether to transpose, then which way to flip (as cv2.flip's code).
_ORIENTATIONS: dict[int, tuple[bool, int | None]] = {
    2: (False, 1),
    3: (False, -1),
    4: (False, 0),
    5: (True, None),
    6: (True, 1),
    7: (True, -1),
    8: (True, 0),
}
_TO_RGB = {
    ("rgb", 1): cv2.COLOR_GRAY2RGB,
    ("bgr", 1): cv2.COLOR_GRAY2RGB,
    ("bgr", 3): cv2.COLOR_BGR2RGB,
    ("rgb", 4): cv2.COLOR_RGBA2RGB,
    ("bgr", 4): cv2.COLOR_BGRA2RGB,
}


@dataclass(frozen=True)
class Picture:
    """An image whose size is known, but whose pixels may not have been decoded yet."""

    source: Image.Image | np.ndarray
    size: tuple[int, int]  # width and height, upright
    orientation: int = 1
    channel_order: ChannelOrder = "rgb"
    may_shrink: bool = False  # never a caller's own Pillow image, which that would change

    def __post_init__(self) -> None:
        width, height = self.size
        if max(width, height) > MAX_SIDE or width * height > MAX_PIXELS:
            raise ImageError(
                f"the image is too large: {width}x{height} pixels, and the limits are "
                f"{MAX_PIXELS // 10**6} megapixels and {MAX_SIDE} pixels a side"
            )

    def pixels(self, spare_zoom: float = 1) -> tuple[np.ndarray, int]:
        """Upright RGB bytes, and by how much they were shrunk: at most `spare_zoom`."""
        if isinstance(self.source, np.ndarray):
            return _rgb_bytes(self.source, self.channel_order), 1
        image, shrink = self.source, 1
        with _decoding():
            if self.may_shrink and spare_zoom >= 2:
                width = image.width
                least = max(int(width / spare_zoom), 1), max(int(image.height / spare_zoom), 1)
                if drafted := image.draft(None, least):
                    shrink = round(width / drafted[1][2])
            deep = image.mode.startswith(("I", "F"))
            plain = deep or image.mode in ("L", "RGB")
            array = np.asarray(image if plain else image.convert("RGBA"))
        if array.dtype.kind == "f" and array.max() > 1:
            array = array / max(array.max(), 255)
        return _upright(_rgb_bytes(array, "rgb"), self.orientation), shrink


@contextmanager
def open_image(image: ImageLike, channel_order: ChannelOrder = "rgb") -> Iterator[Picture]:
    """Read an image's size. `channel_order` applies to arrays alone."""
    if channel_order not in ("rgb", "bgr"):
        raise OptionError(f"channel_order: expected 'rgb' or 'bgr', not {channel_order!r}")
    if isinstance(image, np.ndarray):
        if image.ndim < 2 or image.shape[2:] not in ((), (1,), (3,), (4,)) or not image.size:
            raise ImageError(
                f"expected an array of shape (height, width) or (height, width, 3), "
                f"not {image.shape}"
            )
        yield Picture(image, (image.shape[1], image.shape[0]), channel_order=channel_order)
    elif isinstance(image, Image.Image):
        yield _picture(image, may_shrink=False)
    elif isinstance(image, str | os.PathLike):
        try:
            file = Path(image).open("rb")  # noqa: SIM115 (only this call's errors are caught)
        except OSError as error:
            raise ImageError(f"cannot read {image}: {error.strerror}") from error
        with file:
            yield _picture(_identify(file), may_shrink=True)
    elif isinstance(image, bytes | bytearray | memoryview):
        yield _picture(_identify(io.BufferedReader(io.BytesIO(image))), may_shrink=True)
    else:
        raise ImageError(
            f"expected a path, bytes, a Pillow image or an array, not {type(image).__name__}"
        )


def read_rgb(image: ImageLike, channel_order: ChannelOrder = "rgb") -> np.ndarray:
    """The whole upright image as bytes of shape (height, width, 3)."""
    with open_image(image, channel_order) as picture:
        return picture.pixels()[0]


@contextmanager
def _decoding() -> Iterator[None]:
    try:
        yield
    except UnidentifiedImageError:
        raise ImageError(
            "this is not an image, or its start is damaged: "
            "expected JPEG, PNG, WebP, AVIF, TIFF, BMP, GIF or PGM"
        ) from None
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise ImageError(f"the image is too large: over {MAX_PIXELS // 10**6} megapixels") from error
    except Exception as error:  # Pillow's readers raise many kinds of error on damaged files
        raise ImageError(f"the image is damaged or cut short: {error}") from error


def _identify(file: io.BufferedReader) -> Image.Image:
    if not file.peek(1):
        raise ImageError("the image is empty: 0 bytes")
    with _decoding():
        return Image.open(file, formats=FORMATS)


def _picture(image: Image.Image, *, may_shrink: bool) -> Picture:
    Picture(image, image.size)  # refuse a huge image before looking for EXIF decodes it
    with _decoding():
        if image.format == "TIFF":
            image.load()  # which turns it upright and drops the tag
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    if orientation not in _ORIENTATIONS:
        return Picture(image, image.size, may_shrink=may_shrink)
    size = image.size[::-1] if _ORIENTATIONS[orientation][0] else image.size
    return Picture(image, size, orientation, may_shrink=may_shrink)


def _upright(rgb: np.ndarray, orientation: int) -> np.ndarray:
    transpose, flip = _ORIENTATIONS.get(orientation, (False, None))
    if transpose:
        rgb = cv2.transpose(rgb)
    return rgb if flip is None else cv2.flip(rgb, flip)


def _rgb_bytes(array: np.ndarray, channel_order: ChannelOrder) -> np.ndarray:
    array = np.ascontiguousarray(_bytes(array))
    code = _TO_RGB.get((channel_order, array.shape[2] if array.ndim == 3 else 1))
    return array if code is None else cv2.cvtColor(array, code)


def _bytes(array: np.ndarray) -> np.ndarray:
    if array.dtype == np.uint8:
        return array
    if array.dtype.kind in "iu":
        # Cameras often fill only 10 or 12 of 16 bits, so the values decide the depth.
        spare_bits = max(int(array.max()).bit_length() - 8, 0)
        return (array.clip(0) >> spare_bits).astype(np.uint8)
    if array.dtype.kind == "f" and array.min() >= 0 and array.max() <= 1:
        return np.rint(array * 255).astype(np.uint8)
    raise ImageError(f"expected integer pixels, or floats from 0 to 1, in this {array.dtype} image")
