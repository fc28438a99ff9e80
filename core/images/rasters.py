"""Decoded pixels in their decoder's own form, read a strip at a time so that none is held twice."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image

from ..roi import Corners
from .arrays import ChannelOrder, array_size, rgb_bytes, rgb_converter, sample_of, upright
from .depth import sampling_step
from .orientation import Window, stored_window, turned_size

_STRIP_PIXELS = 2_200_000  # a 1080p frame is one strip


@dataclass(frozen=True)
class Raster:
    size: tuple[int, int]
    crop: Callable[[Window], np.ndarray]  # RGB bytes
    shrink: int = 1  # what the decoder has done already
    in_place: bool = False  # whether `crop` copies nothing, so that strips would only cost time
    owner: object = None  # of borrowed pixels, which last only as long as it does

    def read(self, shrink: float, orientation: int, region: Corners | None) -> np.ndarray:
        """Upright RGB bytes, `shrink` (in sixteenths) times smaller than the image's full size."""
        zoom = shrink / self.shrink
        width, height = (math.ceil(side / zoom) for side in turned_size(self.size, orientation))
        left, top, right, bottom = 0, 0, width, height
        if region:
            left, top, right, bottom = (round(side / shrink) for side in region)
            left, top = min(left, width - 1), min(top, height - 1)
            right, bottom = min(max(right, left + 1), width), min(max(bottom, top + 1), height)

        def strip(start: int, stop: int) -> np.ndarray:
            window = stored_window((left, start, right, stop), (width, height), orientation)
            return upright(self._shrunk(window, zoom), orientation)

        rows = max(int(_STRIP_PIXELS / zoom**2 / (right - left)), 1)
        if rows >= bottom - top or (self.in_place and zoom == 1):
            rgb = strip(top, bottom)
            return rgb if self.owner is None else rgb.copy()
        rgb = np.empty((bottom - top, right - left, 3), np.uint8)
        for start in range(top, bottom, rows):
            rgb[start - top :][:rows] = strip(start, min(start + rows, bottom))
        return rgb

    def _shrunk(self, window: Window, zoom: float) -> np.ndarray:
        """Whole blocks are shrunk, whose sides fall between pixels, so that no seam shows."""
        if zoom == 1:
            return self.crop(window)
        source, target = zoom.as_integer_ratio()  # a block's side, before and after
        first, last = np.array(window[:2]) // target, -(-np.array(window[2:]) // target)
        inside = np.minimum(last * source, self.size)
        rgb = self.crop((*(first * source).tolist(), *inside.tolist()))
        right, bottom = (last * source - inside).tolist()
        rgb = cv2.copyMakeBorder(rgb, 0, bottom, 0, right, cv2.BORDER_REPLICATE)
        rgb = cv2.resize(rgb, ((last - first) * target).tolist(), interpolation=cv2.INTER_AREA)
        left, top, right, bottom = np.array(window) - np.tile(first * target, 2)
        return np.ascontiguousarray(rgb[top:bottom, left:right])


def array_raster(array: np.ndarray, channel_order: ChannelOrder = "rgb") -> Raster:
    convert = rgb_converter(sample_of(array), channel_order)

    def crop(window: Window) -> np.ndarray:
        left, top, right, bottom = window
        return convert(array[top:bottom, left:right])

    is_rgb = array.dtype == np.uint8 and array.shape[2:] == (3,) and channel_order == "rgb"
    return Raster(array_size(array), crop, in_place=is_rgb)


def pillow_raster(image: Image.Image, shrink: int = 1) -> Raster:
    image.load()
    convert: Callable[[np.ndarray], np.ndarray] = rgb_bytes
    mode = "RGBA" if image.has_transparency_data else "L" if image.mode in ("1", "L") else "RGB"
    if image.mode.startswith(("I", "F")):
        step, mode = sampling_step(image.size), image.mode
        size = math.ceil(image.width / step), math.ceil(image.height / step)
        convert = rgb_converter(np.asarray(image.resize(size, Image.Resampling.NEAREST)))

    def crop(window: Window) -> np.ndarray:
        part = image if _size_of(window) == image.size else image.crop(window)
        return convert(np.asarray(part if part.mode == mode else part.convert(mode)))

    return Raster(image.size, crop, shrink)


def _size_of(window: Window) -> tuple[int, int]:
    left, top, right, bottom = window
    return right - left, bottom - top
