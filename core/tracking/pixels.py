"""A frame's pixels, of which only what is read gets converted."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np

from ..images import ChannelOrder, ImageLike, open_image
from ..jit import index, kernel, variable
from ..roi import Corners
from ..video import Frame
from .yuv import PartlyConverted, luma_plane, shown_size


class Pixels:
    """Nothing is decoded or converted until `greys` or `colours` asks for it."""

    def __init__(self, size: tuple[int, int], order: ChannelOrder, source: Any) -> None:
        self.size, self.order, self._source = size, order, source

    @cached_property
    def colours(self) -> np.ndarray:
        """Bytes of shape (height, width, 3), or what stands in for them when sliced."""
        if isinstance(self._source, Frame):
            return PartlyConverted.of(self._source)
        return self._source.pixels()[0]

    def greys(self, corners: Corners, shape: tuple[int, int], samples: int = 2) -> np.ndarray:
        """The brightness of a rectangle in `shape` cells, each from `samples` squared pixels."""
        return _sampled(*self._plane, self.size, tuple(map(float, corners)), shape, samples)

    @cached_property
    def _plane(self) -> tuple[np.ndarray, int]:
        """Rows of bytes, and how many of them make a pixel."""
        luma = luma_plane(self._source) if isinstance(self._source, Frame) else None
        rows = np.ascontiguousarray(self.colours if luma is None else luma).reshape(
            self.size[1], -1
        )
        rows.flags.writeable = False  # one type for the kernel, whatever the caller's array is
        return rows, 3 if luma is None else 1


@contextmanager
def open_pixels(frame: ImageLike | Frame, channel_order: ChannelOrder) -> Iterator[Pixels]:
    if isinstance(frame, Frame):
        yield Pixels(shown_size(frame), "rgb", frame)
        return
    # Channels of an array are read where they lie: swapping them would copy the image.
    with open_image(frame, "rgb" if channel_order == "bgr" else channel_order) as picture:
        yield Pixels(
            picture.size, channel_order if isinstance(frame, np.ndarray) else "rgb", picture
        )


@kernel
def _places(low: float, high: float, count: int, end: int, stride: int) -> np.ndarray:
    places = np.empty(count, index)
    for k in range(count):
        places[k] = stride * min(max(int(low + (high - low) * (k + 0.5) / count), 0), end - 1)
    return places


@kernel
def _sampled(
    data: np.ndarray,
    channels: int,
    size: tuple[int, int],
    corners: tuple[float, ...],
    shape: tuple[int, int],
    samples: int,
) -> np.ndarray:
    """Of each 2x2 samples, one is red, two are green and one is blue: luma at no cost."""
    (rows, columns), pairs, channel = shape, samples // 2, channels // 3
    across = _places(corners[0], corners[2], columns * samples, size[0], channels)
    down = _places(corners[1], corners[3], rows * samples, size[1], variable(1))
    greys, sums = np.zeros(shape, np.float32), np.empty(columns * pairs, np.uint16)
    for y in range(rows * pairs):
        upper, lower = data[down[2 * y]], data[down[2 * y + 1], channel:]
        for x in range(len(sums)):
            left, right = across[2 * x], across[2 * x + 1] + index(channel)
            sums[x] = upper[left] + upper[right] + lower[left] + lower[right]
        row, weight = greys[y // pairs], np.float32(1 / samples**2)
        if pairs == 1:
            for x in range(columns):
                row[x] = weight * sums[x]
        else:
            for x in range(len(sums)):
                row[x // pairs] += weight * sums[x]
    return greys
