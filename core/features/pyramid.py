"""An image's halvings, from which any region is sampled at any scale."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from ..images import ChannelOrder
from ..jit import kernel
from ..roi import Corners
from .channels import CELL_HEIGHT, CELL_WIDTH
from .exposure import Exposure
from .resampling import halve, sample_planes

_COLOUR_OCTAVES = 2  # colour is read from a halving this much coarser than the grey
_ALIGNMENT = 32  # a part of an image starts at a multiple, so that it is halved as the whole is
_CODES = {
    "rgb": (cv2.COLOR_RGB2GRAY, cv2.COLOR_RGB2Luv),
    "bgr": (cv2.COLOR_BGR2GRAY, cv2.COLOR_BGR2Luv),
}


class Halvings(NamedTuple):
    """Planes at successive halvings, one after another in `data`."""

    data: np.ndarray
    first_octave: int
    last_octave: int
    planes: int
    height: int  # of the first
    width: int


class Levels(NamedTuple):
    """`Pyramid` as kernels take it."""

    grey: Halvings
    luv: Halvings
    left: int  # where they lie in the image
    top: int


class Pyramid:
    """`finest` is the least zoom, in image pixels to a sample, that will be asked for.

    With `within`, only that part of the image is converted. Coordinates stay the whole image's.
    """

    def __init__(
        self,
        image: np.ndarray,
        finest: float,
        order: ChannelOrder = "rgb",
        exposure: Exposure | None = None,
        within: Corners | None = None,
    ) -> None:
        self.height, self.width = image.shape[:2]
        left = top = 0
        if within is not None:
            left, top = (int(max(side, 0)) // _ALIGNMENT * _ALIGNMENT for side in within[:2])
            image = image[top : math.ceil(within[3]), left : math.ceil(within[2])]
        first = max(math.floor(math.log2(finest) + 1e-6), 0)
        to_grey, to_luv = _CODES[order]
        image, octave = _halved(image, 0, first)
        grey = cv2.cvtColor(image, to_grey)
        if exposure and exposure.grey is not None:
            cv2.LUT(grey, exposure.grey, grey)
        greys = _halvings(grey[..., None], octave)
        image, octave = _halved(image, octave, first + _COLOUR_OCTAVES)
        if exposure:
            image = cv2.LUT(image, exposure.colours)
            if exposure.colourless:
                image = cv2.cvtColor(cv2.cvtColor(image, to_grey), cv2.COLOR_GRAY2RGB)
        self.levels = Levels(greys, _halvings(cv2.cvtColor(image, to_luv), octave), left, top)


def _halved(image: np.ndarray, octave: int, wanted: int) -> tuple[np.ndarray, int]:
    while octave < wanted and min(image.shape[:2]) >= 8:
        height, width = image.shape[0] // 2, image.shape[1] // 2
        even = image[: 2 * height, : 2 * width]
        image, octave = cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA), octave + 1
    return image, octave


@kernel
def _halvings(image: np.ndarray, octave: int) -> Halvings:
    height, width, planes = image.shape
    data, count = np.empty(image.size * 4 // 3 + 1, np.uint8), 1
    while min(height, width) >> count >= 4:
        count += 1
    halvings = Halvings(data, octave, octave + count - 1, planes, height, width)
    pixels, area = image.reshape(-1), height * width
    if planes == 1:
        for i in range(area):
            data[i] = pixels[i]
    else:
        first, second, third = data, data[area:], data[2 * area :]
        for i in range(area):
            first[i], second[i], third[i] = pixels[3 * i], pixels[3 * i + 1], pixels[3 * i + 2]
    for coarser in range(octave + 1, octave + count):
        larger, smaller = _planes(halvings, coarser - 1), _planes(halvings, coarser)
        for plane in range(planes):
            halve(larger[plane], smaller[plane])
    return halvings


@kernel
def _planes(halvings: Halvings, octave: int) -> np.ndarray:
    start, planes, height, width = 0, halvings.planes, halvings.height, halvings.width
    for _ in range(octave - halvings.first_octave):
        start, height, width = start + planes * height * width, height // 2, width // 2
    return halvings.data[start : start + planes * height * width].reshape(planes, height, width)


@kernel
def render(
    levels: Levels, corner: tuple[float, float], zoom: tuple[float, float], size: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """Grey pixels of `size` (width, height) from a `corner` of the image, and their LUV cells."""
    octave = math.floor(math.log2(zoom[0] * zoom[1]) / 2 + 1e-6)
    corner = corner[0] - levels.left, corner[1] - levels.top
    cells = size[0] // CELL_WIDTH, size[1] // CELL_HEIGHT
    grey = _sample(levels.grey, octave, corner, zoom, size)
    spacing = zoom[0] * CELL_WIDTH, zoom[1] * CELL_HEIGHT
    return grey[0], _sample(levels.luv, octave + _COLOUR_OCTAVES, corner, spacing, cells)


@kernel
def _sample(
    halvings: Halvings,
    octave: int,
    corner: tuple[float, float],
    spacing: tuple[float, float],
    size: tuple[int, int],
) -> np.ndarray:
    octave = min(max(octave, halvings.first_octave), halvings.last_octave)
    shrink = 1 / (1 << octave)
    across = (corner[0] + spacing[0] / 2) * shrink - 0.5, spacing[0] * shrink, size[0]
    down = (corner[1] + spacing[1] / 2) * shrink - 0.5, spacing[1] * shrink, size[1]
    return sample_planes(_planes(halvings, octave), across, down)
