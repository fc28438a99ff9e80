"""Arrays of any depth and channel order, as upright RGB bytes."""

from typing import Literal

import cv2
import numpy as np

from ..errors import ImageError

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
    return array.shape[1], array.shape[0]


def rgb_bytes(array: np.ndarray, channel_order: ChannelOrder = "rgb") -> np.ndarray:
    """A fourth channel is dropped: screen and camera buffers leave it undefined."""
    array = np.ascontiguousarray(_bytes(np.atleast_3d(array)[..., :3]))
    code = _TO_RGB.get((channel_order, array.shape[2]))
    return array if code is None else cv2.cvtColor(array, code)


def upright(rgb: np.ndarray, orientation: int) -> np.ndarray:
    transpose, flip = ORIENTATIONS[orientation]
    if transpose:
        rgb = cv2.transpose(rgb)
    return rgb if flip is None else cv2.flip(rgb, flip)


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
