"""Bringing patches of any size to a classifier's own."""

from collections.abc import Callable

import cv2
import numpy as np

from ..images import ChannelOrder, ImageLike, open_image
from ..progress import Progress, silent
from ..roi import Corners, clipped
from ..threads import serial_blas, thread_map

_BATCH_PIXELS = 2**16
_BATCHES_A_STEP = 16


def read_patch(
    image: ImageLike,
    size: tuple[int, int],
    roi: Corners | None = None,
    channel_order: ChannelOrder = "rgb",
) -> np.ndarray:
    """An image, or a region of it, stretched to `size` (width, height) as RGB bytes."""
    with open_image(image, channel_order) as picture:
        left, top, right, bottom = region = clipped(roi, picture.size)
        # Twice the pixels needed are kept, so that shrinking in the decoder changes little.
        spare_zoom = min((right - left) / size[0], (bottom - top) / size[1]) / 2
        return resized(picture.pixels(spare_zoom, region)[0], size)


def resized(rgb: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    shrinks = rgb.shape[1] >= size[0] and rgb.shape[0] >= size[1]
    return cv2.resize(rgb, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)


def in_batches(
    work: Callable[[np.ndarray], np.ndarray],
    patches: np.ndarray,
    progress: Progress = silent,
    task: str = "Describing patches",
) -> np.ndarray:
    """`work`'s rows for all the patches, on every core, with few maps in memory at once."""
    count = max(_BATCH_PIXELS // (patches.shape[1] * patches.shape[2]), 1)
    first = work(patches[:1])
    rows = np.empty((len(patches), *first.shape[1:]), first.dtype)

    def fill(start: int) -> None:
        rows[start : start + count] = work(patches[start : start + count])

    starts = range(0, len(patches), count)
    for step in range(0, len(starts), _BATCHES_A_STEP):
        progress(task, starts[step], len(patches))
        with serial_blas:
            thread_map(fill, starts[step : step + _BATCHES_A_STEP])
    progress(task, len(patches), len(patches))
    return rows
