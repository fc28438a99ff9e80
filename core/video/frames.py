"""A decoded frame, and how a player would show it."""

import math
import threading
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..images.arrays import upright
from .ffmpeg import StoredFrame, av

# The signs of a display matrix's upper left 2x2, and the EXIF orientation that does the same.
_ORIENTATIONS = {
    (-1, 0, 0, 1): 2,
    (-1, 0, 0, -1): 3,
    (1, 0, 0, -1): 4,
    (0, 1, 1, 0): 5,
    (0, 1, -1, 0): 6,
    (0, -1, -1, 0): 7,
    (0, -1, 1, 0): 8,
}
ROUNDING = 0.001  # many containers store whole milliseconds
_MOST_STRETCH = 8  # a pixel aspect beyond this is a damaged header
_KNOWN_MATRICES = {*range(8), 9}  # of H.273. FFmpeg refuses others; a guess keeps the brightness


class _Converter(threading.local):
    """One for each thread: it is slow to set up, and cannot be shared."""

    @cached_property
    def reformatter(self) -> av.video.reformatter.VideoReformatter:
        return av.video.reformatter.VideoReformatter()


_converter = _Converter()


@dataclass
class Frame:
    """It costs only its decoding until `rgb` is called, which any thread may do."""

    index: int  # among the frames that could be decoded, from 0
    time: float  # seconds from the video's start, always rising
    duration: float
    stored: StoredFrame  # as the decoder left it
    pixel_aspect: float
    orientation: int  # as in EXIF

    def rgb(self) -> np.ndarray:
        """Bytes of shape (height, width, 3): upright, and stretched sideways to square pixels."""
        stretch = self.pixel_aspect if 1 / _MOST_STRETCH < self.pixel_aspect < _MOST_STRETCH else 1
        width = max(round(self.stored.width * stretch), 1)
        matrix = None if self.stored.colorspace in _KNOWN_MATRICES else "itu709"
        converted = _converter.reformatter.reformat(
            self.stored, width, format="rgb24", src_colorspace=matrix, threads=1
        )
        return upright(converted.to_ndarray(), self.orientation)


def period_of(time: float, fps: float) -> int:
    return math.floor((time + ROUNDING) * fps)


def orientation_of(stored: StoredFrame) -> int:
    matrix = stored.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return 1
    corner = np.frombuffer(bytes(matrix), np.int32)[[0, 1, 3, 4]]
    return _ORIENTATIONS.get(tuple(np.rint(corner / np.abs(corner).max(initial=1))), 1)
