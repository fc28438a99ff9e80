"""The sliding window's geometry."""

import math
from typing import NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from passerby.features.channels import CELL_HEIGHT, CELL_WIDTH, CHANNELS
from passerby.parts import Part, require


class Window(Part):
    """A window in pixels, with the object's box in its middle and context around it."""

    width: int = Field(ge=8, le=256, multiple_of=4)
    height: int = Field(ge=8, le=256, multiple_of=4)
    box_width: float = Field(ge=2)
    box_height: float = Field(ge=2)

    @model_validator(mode="after")
    def _check(self) -> Self:
        fits = self.box_width <= self.width and self.box_height <= self.height
        require(fits, "the box must fit in the window")
        return self

    @classmethod
    def around(cls, box_height: float, aspect: float, context: float) -> Self:
        """The smallest window that leaves `context` pixels on each side of the box."""
        box_width = aspect * box_height
        width, height = (4 * math.ceil((side + 2 * context) / 4) for side in (box_width, box_height))
        return cls(width=width, height=height, box_width=box_width, box_height=box_height)

    def zoomed(self, zoom: float) -> Self:
        """About the same view of the object, with `zoom` times the pixels each way."""
        context = min(self.width - self.box_width, self.height - self.box_height) / 2
        return self.around(self.box_height * zoom, self.aspect, context * zoom - 1e-6)

    @property
    def aspect(self) -> float:
        return self.box_width / self.box_height

    @property
    def basic_cells(self) -> tuple[int, int, int]:
        """The shape of the window's basic channels."""
        return CHANNELS, self.height // CELL_HEIGHT, self.width // CELL_WIDTH


class Grid(NamedTuple):
    """Equally spaced windows of one size. Lengths without a unit are in window pixels."""

    window: Window
    x: float  # the first window's centre, in image pixels
    y: float
    zoom: float  # image pixels to a window pixel
    rows: int = 1
    columns: int = 1
    step: tuple[int, int] = (CELL_HEIGHT, CELL_WIDTH)

    @classmethod
    def single(cls, window: Window, box: np.ndarray) -> "Grid":
        """The one window that frames `box`."""
        x, y, _, height = box.tolist()
        return cls(window, x, y, height / window.box_height)

    def boxes(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The object boxes of the windows at these rows and columns."""
        boxes = np.empty((len(rows), 4))
        boxes[:, 0] = columns * (self.step[1] * self.zoom) + self.x
        boxes[:, 1] = rows * (self.step[0] * self.zoom) + self.y
        boxes[:, 2:] = self.window.box_width * self.zoom, self.window.box_height * self.zoom
        return boxes
