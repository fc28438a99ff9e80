"""An image's halvings, from which any region is sampled at any scale."""

import math

import cv2
import numpy as np

from ..features.channels import CELL_HEIGHT, CELL_WIDTH
from ..features.resampling import halve, sample_planes
from ..images import ChannelOrder
from ..jit import kernel

_COLOUR_OCTAVES = 2  # colour is read from a halving this much coarser than the grey
_CODES = {
    "rgb": (cv2.COLOR_RGB2GRAY, cv2.COLOR_RGB2Luv),
    "bgr": (cv2.COLOR_BGR2GRAY, cv2.COLOR_BGR2Luv),
}

# The bytes of some planes at successive halvings, and for each halving a row of its octave,
# first byte, planes, height and width.
Halvings = tuple[np.ndarray, np.ndarray]
Levels = tuple[Halvings, Halvings]  # grey and LUV


class Pyramid:
    """`finest` is the least zoom, in image pixels to a sample, that will be asked for."""

    def __init__(self, image: np.ndarray, finest: float, order: ChannelOrder = "rgb") -> None:
        self.height, self.width = image.shape[:2]
        first = max(math.floor(math.log2(finest) + 1e-6), 0)
        to_grey, to_luv = _CODES[order]
        image, octave = _halved(image, 0, first)
        grey = _halvings(cv2.cvtColor(image, to_grey)[..., None], octave)
        image, octave = _halved(image, octave, first + _COLOUR_OCTAVES)
        self.levels: Levels = grey, _halvings(cv2.cvtColor(image, to_luv), octave)


def _halved(image: np.ndarray, octave: int, wanted: int) -> tuple[np.ndarray, int]:
    while octave < wanted and min(image.shape[:2]) >= 8:
        height, width = image.shape[0] // 2, image.shape[1] // 2
        even = image[: 2 * height, : 2 * width]
        image, octave = cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA), octave + 1
    return image, octave


@kernel
def _halvings(image: np.ndarray, octave: int) -> Halvings:
    height, width, planes = image.shape
    data, table = np.empty(image.size * 4 // 3 + 1, np.uint8), np.empty((32, 5), np.int64)
    count = start = 0
    while count == 0 or min(height, width) >= 4:
        row = table[count]
        row[0], row[1], row[2], row[3], row[4] = octave + count, start, planes, height, width
        start += planes * height * width
        count, height, width = count + 1, height // 2, width // 2
    pixels, area = image.reshape(-1), image.size // planes
    if planes == 1:
        for i in range(area):
            data[i] = pixels[i]
    else:
        first, second, third = data, data[area:], data[2 * area :]
        for i in range(area):
            first[i], second[i], third[i] = pixels[3 * i], pixels[3 * i + 1], pixels[3 * i + 2]
    for level in range(1, count):
        larger, smaller = _planes(data, table[level - 1]), _planes(data, table[level])
        for plane in range(planes):
            halve(larger[plane], smaller[plane])
    return data, table[:count]


@kernel
def _planes(data: np.ndarray, row: np.ndarray) -> np.ndarray:
    return data[row[1] : row[1] + row[2] * row[3] * row[4]].reshape(row[2], row[3], row[4])


@kernel
def render(
    levels: Levels, corner: tuple[float, float], zoom: float, size: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """Grey pixels of `size` (width, height) from a `corner` of the image, and their LUV cells."""
    octave = math.floor(math.log2(zoom) + 1e-6)
    cells = size[0] // CELL_WIDTH, size[1] // CELL_HEIGHT
    grey = _sample(levels[0], octave, corner, (zoom, zoom), size)
    spacing = zoom * CELL_WIDTH, zoom * CELL_HEIGHT
    return grey[0], _sample(levels[1], octave + _COLOUR_OCTAVES, corner, spacing, cells)


@kernel
def _sample(
    halvings: Halvings,
    octave: int,
    corner: tuple[float, float],
    spacing: tuple[float, float],
    size: tuple[int, int],
) -> np.ndarray:
    data, table = halvings
    row = table[min(max(octave - table[0, 0], 0), len(table) - 1)]
    shrink = 1 / (1 << row[0])
    across = (corner[0] + spacing[0] / 2) * shrink - 0.5, spacing[0] * shrink, size[0]
    down = (corner[1] + spacing[1] / 2) * shrink - 0.5, spacing[1] * shrink, size[1]
    return sample_planes(_planes(data, row), across, down)
