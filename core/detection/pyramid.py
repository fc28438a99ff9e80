"""An image at every scale, and the grids of windows that cover it."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from passerby.detection.window import Grid, Window
from passerby.features.channels import CELL_HEIGHT, CELL_WIDTH

# How much of a box may lie beyond the image's edge, as a share of its height and its width.
OVERHANG = (0.12, 0.25)
_COLOUR_PIXELS = 4  # colour is read from about one sample for this many window pixels
_WARP = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP


class Pyramid:
    """Successive halvings of an RGB image, from which any region is sampled at any scale.

    `finest` is the smallest zoom that will be asked for; finer halvings are not converted.
    """

    def __init__(self, rgb: np.ndarray, finest: float) -> None:
        self.height, self.width = rgb.shape[:2]
        halvings = [rgb]
        while min(halvings[-1].shape[:2]) >= 8:
            height, width = (side // 2 for side in halvings[-1].shape[:2])
            even = halvings[-1][: 2 * height, : 2 * width]
            halvings.append(cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA))
        self._last = len(halvings) - 1
        self._grey = self._convert(halvings, finest, cv2.COLOR_RGB2GRAY)
        self._luv = self._convert(halvings, finest * _COLOUR_PIXELS, cv2.COLOR_RGB2Luv)

    def _octave(self, zoom: float) -> int:
        return min(max(math.floor(math.log2(zoom) + 1e-6), 0), self._last)

    def _convert(self, halvings: list[np.ndarray], zoom: float, code: int) -> list[np.ndarray]:
        return [cv2.cvtColor(image, code) for image in halvings[self._octave(zoom) :]]

    def render(self, grid: Grid, margin: int) -> tuple[np.ndarray, np.ndarray]:
        """The grey pixels and LUV cells under a grid and a margin. Image edges are repeated."""
        window, zoom = grid.window, grid.zoom
        width = window.width + (grid.columns - 1) * grid.step[1] + 2 * margin
        height = window.height + (grid.rows - 1) * grid.step[0] + 2 * margin
        left = grid.x - (window.width / 2 + margin) * zoom
        top = grid.y - (window.height / 2 + margin) * zoom

        def sample(images: list[np.ndarray], detail: float, across: int, down: int) -> np.ndarray:
            first = self._last + 1 - len(images)
            octave = max(self._octave(detail), first)
            shrink = 0.5**octave
            dx, dy = zoom * across * shrink, zoom * down * shrink
            x, y = left * shrink + dx / 2 - 0.5, top * shrink + dy / 2 - 0.5
            return cv2.warpAffine(
                images[octave - first],
                np.array(((dx, 0, x), (0, dy, y))),
                (width // across, height // down),
                flags=_WARP,
                borderMode=cv2.BORDER_REPLICATE,
            )

        grey = sample(self._grey, zoom, 1, 1)
        return grey, sample(self._luv, zoom * _COLOUR_PIXELS, CELL_WIDTH, CELL_HEIGHT)

    def grids(
        self,
        window: Window,
        heights: tuple[float, float],
        per_octave: int,
        step: tuple[int, int],
        tile: tuple[int, int],
    ) -> Iterator[Grid]:
        """Grids that cover the image with boxes from the least to the greatest of `heights`.

        Each has at most `tile` rows and columns, which bounds memory. The largest come first.
        """
        ratio = 2 ** (1 / per_octave)
        height = heights[0] * ratio**0.25  # box refinement reaches the sizes between levels
        while height <= heights[1] * ratio**0.5:
            zoom = height / window.box_height
            free_y = self.height - height * (1 - 2 * OVERHANG[0])
            free_x = self.width - height * window.aspect * (1 - 2 * OVERHANG[1])
            if min(free_x, free_y) < 0:
                return
            dy, dx = step[0] * zoom, step[1] * zoom
            rows, columns = int(free_y / dy) + 1, int(free_x / dx) + 1
            y, x = (self.height - (rows - 1) * dy) / 2, (self.width - (columns - 1) * dx) / 2
            for row, tile_rows in _spans(rows, tile[0]):
                for column, tile_columns in _spans(columns, tile[1]):
                    centre = x + column * dx, y + row * dy
                    yield Grid(window, *centre, zoom, tile_rows, tile_columns, step)
            height *= ratio


def _spans(count: int, most: int) -> Iterator[tuple[int, int]]:
    """Starts and lengths of the fewest near-equal spans of at most `most`."""
    length = math.ceil(count / math.ceil(count / most))
    return ((start, min(length, count - start)) for start in range(0, count, length))
