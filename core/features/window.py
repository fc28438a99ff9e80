"""The sliding window's geometry."""

import math
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from ..boxes import with_aspect
from ..records import Record, require
from .channels import CELL_HEIGHT, CELL_WIDTH, CHANNELS


class Geometry(NamedTuple):
    """`Window` as kernels take it."""

    width: int
    height: int
    box_width: float
    box_height: float


class Window(Record):
    """A window in pixels, with the object's box in its middle and context around it."""

    width: int = Field(ge=8, le=256, multiple_of=4)
    height: int = Field(ge=8, le=256, multiple_of=4)
    box_width: float = Field(ge=2)
    box_height: float = Field(ge=2)
    stretches: bool = False  # a box of any shape is stretched to fit; otherwise its height decides

    @model_validator(mode="after")
    def _check(self) -> Self:
        fits = self.box_width <= self.width and self.box_height <= self.height
        require(fits, "the box must fit in the window")
        return self

    @classmethod
    def around(cls, box_height: float, aspect: float, context: float) -> Self:
        """The smallest window that leaves `context` pixels on each side of the box."""
        box_width = aspect * box_height
        width, height = (
            4 * math.ceil((side + 2 * context) / 4) for side in (box_width, box_height)
        )
        return cls(width=width, height=height, box_width=box_width, box_height=box_height)

    @classmethod
    def filled(cls, width: int, height: int) -> Self:
        """A window that any box is stretched to fill."""
        return cls(width=width, height=height, box_width=width, box_height=height, stretches=True)

    def zoomed(self, zoom: float) -> Self:
        """About the same view of the object, with `zoom` times the pixels each way."""
        context = min(self.width - self.box_width, self.height - self.box_height) / 2
        return self.around(self.box_height * zoom, self.aspect, context * zoom - 1e-6)

    def framed(self, boxes: np.ndarray) -> np.ndarray:
        """What this window's box covers when it is laid on each box."""
        return (
            np.array(boxes, float, order="C") if self.stretches else with_aspect(boxes, self.aspect)
        )

    @property
    def aspect(self) -> float:
        return self.box_width / self.box_height

    @property
    def basic_cells(self) -> tuple[int, int, int]:
        """The shape of the window's basic channels."""
        return CHANNELS, self.height // CELL_HEIGHT, self.width // CELL_WIDTH

    @cached_property
    def geometry(self) -> Geometry:
        return Geometry(self.width, self.height, self.box_width, self.box_height)
