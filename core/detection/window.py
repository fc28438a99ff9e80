"""The sliding window's geometry."""

import math
from typing import NamedTuple, Self

from pydantic import Field, model_validator

from ..features.channels import CELL_HEIGHT, CELL_WIDTH, CHANNELS
from ..records import Record, require


class Frame(NamedTuple):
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

    @property
    def frame(self) -> Frame:
        return Frame(self.width, self.height, self.box_width, self.box_height)
