"""Arrays of any depth and channel order, as upright RGB bytes."""

from collections.abc import Callable
from typing import Literal

import cv2
import numpy as np

from ..errors import ImageError
from .depth import full_scale, levels_of, sampling_step, to_bytes

ChannelOrder = Literal["rgb", "bgr"]

# EXIF orientation: whether to transpose, then which way to flip (as cv2.flip's code).
ORIENTATIONS: dict[int, tuple[bool, int | None]] = {
    1: (False, None),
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
}


def array_size(array: np.ndarray) -> tuple[int, int]:
    if array.ndim < 2 or array.shape[2:] not in ((), (1,), (3,), (4,)) or not array.size:
        raise ImageError(
            f"expected an array of shape (height, width) or (height, width, 3), not {array.shape}"
        )
    if array.dtype.kind not in "iuf":
        raise ImageError(f"expected integer or float pixels in this {array.dtype} image")
    return array.shape[1], array.shape[0]


def sample_of(array: np.ndarray) -> np.ndarray:
    step = sampling_step(array_size(array))
    return array[::step, ::step]


def rgb_converter(
    sample: np.ndarray, channel_order: ChannelOrder = "rgb"
) -> Callable[[np.ndarray], np.ndarray]:
    """What turns any part of an image into RGB bytes, all alike, given a sample of the whole."""
    if sample.dtype == np.uint8:
        return lambda part: rgb_bytes(part, channel_order)
    sample = np.atleast_3d(sample)
    colour = levels_of(sample[..., :3])
    alpha = sample[..., 3:]
    opaque = full_scale(float(alpha[np.isfinite(alpha)].max(initial=0)), sample.dtype)

    def convert(part: np.ndarray) -> np.ndarray:
        part = np.atleast_3d(part)
        channels = to_bytes(part[..., :3], colour), to_bytes(part[..., 3:], (0, opaque))
        return rgb_bytes(np.dstack(channels), channel_order)

    return convert


def rgb_bytes(array: np.ndarray, channel_order: ChannelOrder = "rgb") -> np.ndarray:
    """Bytes of 1, 3 or 4 channels as a viewer shows them: transparent parts are white."""
    array = np.ascontiguousarray(np.atleast_3d(array))
    if array.shape[2] == 4:
        array = _over_white(array)
    code = _TO_RGB.get((channel_order, array.shape[2]))
    return array if code is None else cv2.cvtColor(array, code)


def upright(rgb: np.ndarray, orientation: int) -> np.ndarray:
    transpose, flip = ORIENTATIONS[orientation]
    if transpose:
        rgb = cv2.transpose(rgb)
    return rgb if flip is None else cv2.flip(rgb, flip)


def _over_white(rgba: np.ndarray) -> np.ndarray:
    colour, alpha = cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB), cv2.extractChannel(rgba, 3)
    if alpha.min() == 255:
        return colour
    ink = cv2.bitwise_not(colour)
    return 255 - cv2.multiply(ink, cv2.cvtColor(alpha, cv2.COLOR_GRAY2RGB), scale=1 / 255)
