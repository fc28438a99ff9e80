"""A decoded video frame's own planes: luma as it lies, and colour a part at a time."""

from functools import lru_cache
from typing import Any, cast

import cv2
import numpy as np

from ..video import Frame
from ..video.ffmpeg import av

_PLANAR = {"yuv420p", "yuvj420p"}
_WITH_LUMA = _PLANAR | {"yuv422p", "yuvj422p", "yuv444p", "yuvj444p", "nv12", "nv21", "gray"}
# By the matrix's number in H.273: the shares of red and blue in luma. 2 is unspecified.
_WEIGHTS = {1: (0.2126, 0.0722), 2: (0.299, 0.114), 5: (0.299, 0.114), 6: (0.299, 0.114)}
_FULL_RANGE = 2
_LARGEST_PART = 0.3  # of the frame. FFmpeg converts the whole in the time of this much


def shown_size(frame: Frame) -> tuple[int, int]:
    """The width and height of `frame.rgb()`."""
    return _size(frame.stored.width, frame.stored.height, frame.pixel_aspect, frame.orientation)


@lru_cache(64)
def _size(width: int, height: int, pixel_aspect: float, orientation: int) -> tuple[int, int]:
    blank = Frame(0, 0, 0, av.VideoFrame(width, height, "gray"), pixel_aspect, orientation)
    rows, columns, _ = blank.rgb().shape
    return columns, rows


def luma_plane(frame: Frame) -> np.ndarray | None:
    """Its rows with their padding, if they are plain bytes that a player shows as they lie."""
    stored = frame.stored
    usable = stored.format.name in _WITH_LUMA and stored.planes[0].line_size > 0
    usable &= frame.orientation == 1 and frame.pixel_aspect == 1
    return _rows(stored.planes[0]) if usable else None


class PartlyConverted:
    """Stands in for `frame.rgb()` where it is only sliced."""

    def __init__(self, frame: Frame) -> None:
        stored = frame.stored
        self._frame, self.shape = frame, (stored.height, stored.width, 3)
        self._planes = [_rows(plane)[:, : plane.width] for plane in stored.planes]
        red, blue = _WEIGHTS[stored.colorspace]
        full = stored.color_range == _FULL_RANGE or "j" in stored.format.name
        to_red, to_blue, green = 2 - 2 * red, 2 - 2 * blue, 1 - red - blue
        to_green = 1, -blue * to_blue / green, -red * to_red / green
        matrix = np.array([(1, 0, to_red), to_green, (1, to_blue, 0)])
        matrix *= 1 if full else (255 / 219, 255 / 224, 255 / 224)
        self._matrix = np.column_stack([matrix, -matrix @ (0 if full else 16, 128, 128)])

    @classmethod
    def of(cls, frame: Frame) -> Any:
        """Or the whole array, of a frame that is unusual."""
        stored = frame.stored
        usual = stored.format.name in _PLANAR and stored.colorspace in _WEIGHTS
        return cls(frame) if usual and luma_plane(frame) is not None else frame.rgb()

    def __getitem__(self, part: tuple[slice, slice]) -> np.ndarray:
        luma = self._planes[0][part]
        if luma.size > _LARGEST_PART * self._planes[0].size:
            return self._frame.rgb()[part]
        rows, columns = (np.arange(n)[s] // 2 for n, s in zip(self.shape, part, strict=False))
        chroma = [plane[rows].take(columns, axis=1) for plane in self._planes[1:]]
        return cv2.transform(cv2.merge([luma, *chroma]), self._matrix)


def _rows(plane: av.video.plane.VideoPlane) -> np.ndarray:
    return np.frombuffer(cast(bytes, plane), np.uint8).reshape(plane.height, plane.line_size)
