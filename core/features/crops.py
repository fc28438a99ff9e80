"""The pixels and channels of the window around each of some boxes."""

import numpy as np

from ..jit import copy_bytes, helper, kernel, variable
from .channels import CELL_HEIGHT, CELL_WIDTH, MARGIN, basic_channels
from .pooled import PooledFeatures, Settings, pooled_channels
from .pyramid import Levels, Pyramid, render
from .window import Geometry, Window


def grey_windows(pyramid: Pyramid, window: Window, boxes: np.ndarray, margin: int) -> np.ndarray:
    """Grey pixels, with a margin on each side."""
    grey = np.empty((len(boxes), window.height + 2 * margin, window.width + 2 * margin), np.uint8)
    for pixels, box in zip(grey, window.framed(boxes), strict=True):
        pixels[:] = _render_box(pyramid.levels, window.geometry, box, margin)[0]
    return grey


def basic_windows(pyramid: Pyramid, window: Window, boxes: np.ndarray) -> np.ndarray:
    """The basic channels, as the scan would see them."""
    windows = np.empty((len(boxes), *window.basic_cells), np.uint8)
    _fill_basic(pyramid.levels, window.geometry, window.framed(boxes), windows)
    return windows


def pooled_windows(
    pyramid: Pyramid,
    window: Window,
    features: PooledFeatures,
    boxes: np.ndarray,
    mirror: bool = False,
) -> np.ndarray:
    """The pooled channels of sp-Cov and sp-LBP."""
    windows = np.empty((len(boxes), *features.cells(window)), np.uint8)
    _fill_pooled(
        pyramid.levels, window.geometry, window.framed(boxes), features.settings, mirror, windows
    )
    return windows


@kernel
def _render_box(
    levels: Levels, window: Geometry, box: np.ndarray, margin: int
) -> tuple[np.ndarray, np.ndarray]:
    x, y, width, height = box[0], box[1], box[2], box[3]
    zoom = width / window.box_width, height / window.box_height
    size = window.width + 2 * margin, window.height + 2 * margin
    return render(levels, (x - size[0] / 2 * zoom[0], y - size[1] / 2 * zoom[1]), zoom, size)


@kernel
def _fill_basic(levels: Levels, window: Geometry, boxes: np.ndarray, windows: np.ndarray) -> None:
    top, left = MARGIN // CELL_HEIGHT, MARGIN // CELL_WIDTH
    for i in range(len(boxes)):
        planes = basic_channels(*_render_box(levels, window, boxes[i], variable(MARGIN)))
        for channel in range(len(planes)):
            for y in range(windows.shape[2]):
                copy_bytes(planes[channel, top + y, left:-left], windows[i, channel, y])


@kernel
def _fill_pooled(
    levels: Levels,
    window: Geometry,
    boxes: np.ndarray,
    settings: Settings,
    mirror: bool,
    windows: np.ndarray,
) -> None:
    for i in range(len(boxes)):
        grey, luv = _render_box(levels, window, boxes[i], settings.margin)
        if mirror:
            _reverse_rows(grey)
            for plane in range(len(luv)):
                _reverse_rows(luv[plane])
        pooled_channels(grey, luv, settings, windows[i])


@helper
def _reverse_rows(plane: np.ndarray) -> None:
    last = plane.shape[1] - 1
    for y in range(len(plane)):
        for x in range(plane.shape[1] // 2):
            plane[y, x], plane[y, last - x] = plane[y, last - x], plane[y, x]
