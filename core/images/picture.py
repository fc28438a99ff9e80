"""An image whose size is known before its pixels are decoded."""

import io
import math
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image

from ..errors import ImageError, OptionError
from ..roi import Corners
from . import limits
from .arrays import ChannelOrder, array_size
from .decoding import decode
from .formats import read_header
from .limits import MAX_MEGAPIXELS, decoding
from .orientation import orientation_of, turned_size
from .rasters import Raster, array_raster, pillow_raster

# Beyond this many pixels, all the zoom to spare is used, since memory counts for more than time.
_MAX_HALVED_PIXELS = 64_000_000


@dataclass(frozen=True)
class Picture:
    size: tuple[int, int]  # width and height, upright
    _decode: Callable[[float, Corners | None], tuple[np.ndarray, float]]
    orientation: int = 1  # the EXIF tag that has been applied

    @property
    def large(self) -> bool:
        return math.prod(self.size) > limits.LARGE_PIXELS

    def pixels(
        self, spare_zoom: float = 1, region: Corners | None = None
    ) -> tuple[np.ndarray, float]:
        """Upright RGB bytes, and by how much they were shrunk: at most `spare_zoom`.

        A `region` inside the image gives only the pixels between its sides, each of which is
        divided by the shrink and rounded. The rest then takes no memory.
        """
        return self._decode(spare_zoom, region)


ImageLike = (
    str | os.PathLike[str] | bytes | bytearray | memoryview | Image.Image | np.ndarray | Picture
)


@contextmanager
def open_image(
    image: ImageLike,
    channel_order: ChannelOrder = "rgb",
    max_megapixels: float = MAX_MEGAPIXELS,
    max_decoding_mb: float = math.inf,
) -> Iterator[Picture]:
    """Read an image's size. `channel_order` applies to arrays alone.

    Large encoded images take turns from their decoding to the end of this block, so that memory
    stays bounded.
    """
    if channel_order not in ("rgb", "bgr"):
        raise OptionError(f"channel_order: expected 'rgb' or 'bgr', not {channel_order!r}")
    limits.keep_frame_buffers()
    if isinstance(image, Picture):
        yield image
    elif isinstance(image, np.ndarray):
        yield _decoded(
            array_size(image), lambda: array_raster(image, channel_order), max_megapixels
        )
    elif isinstance(image, Image.Image):
        yield _decoded(
            image.size, lambda: pillow_raster(image), max_megapixels, orientation_of(image)
        )
    else:
        with ExitStack() as stack:
            yield _encoded(
                stack.enter_context(_open(image)), stack, max_megapixels, max_decoding_mb
            )


def read_rgb(image: ImageLike, channel_order: ChannelOrder = "rgb") -> np.ndarray:
    """The whole upright image as bytes of shape (height, width, 3)."""
    with open_image(image, channel_order) as picture:
        return picture.pixels()[0]


def _decoded(
    size: tuple[int, int], raster: Callable[[], Raster], max_megapixels: float, orientation: int = 1
) -> Picture:
    def pixels(_: float, region: Corners | None) -> tuple[np.ndarray, float]:
        with decoding(max_megapixels):
            return raster().read(1, orientation, region), 1

    return Picture(_upright_size(size, orientation, max_megapixels), pixels, orientation)


def _encoded(file: IO[bytes], block: ExitStack, max_megapixels: float, max_mb: float) -> Picture:
    with decoding(max_megapixels):
        unused = [read_header(file)]
        orientation = orientation_of(unused[0])
    size = _upright_size(unused[0].size, orientation, max_megapixels)
    area = math.prod(size)
    block.callback(unused.clear)

    def pixels(spare_zoom: float, region: Corners | None) -> tuple[np.ndarray, float]:
        halved = max(s for s in (1, 2, 4, 8) if s == 1 or s <= min(spare_zoom, *size))
        shrink: float = halved
        if area / halved**2 > _MAX_HALVED_PIXELS:
            shrink = max(math.floor(16 * spare_zoom) / 16, 1)
        with decoding(max_megapixels):
            # Decoding changes a Pillow image, so a second decoding starts from the header again.
            image = unused.pop() if unused else read_header(file)
            limits.check_memory(image, halved, max_mb)
            if area > limits.LARGE_PIXELS:
                block.enter_context(limits.large_image_turn())
            return decode(image, file, halved).read(shrink, orientation, region), shrink

    return Picture(size, pixels, orientation)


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


def _upright_size(
    size: tuple[int, int], orientation: int, max_megapixels: float
) -> tuple[int, int]:
    if min(size) <= 0:
        raise ImageError(f"the image has no pixels: {size[0]}x{size[1]}")
    limits.check_size(size, max_megapixels)
    return turned_size(size, orientation)
