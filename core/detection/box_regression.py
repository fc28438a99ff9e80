"""From a view's box, such as a head and shoulders, to that of its whole visible object."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from ..boxes import from_xyxy, to_xyxy
from ..features.crops import basic_windows
from ..features.pyramid import Pyramid
from ..features.window import Window
from ..records import Record, require
from ..scoring.trees import Trees

_OUTWARD = np.array([-1, -1, 1, 1])
_LEAST_REACH, _MOST_CHANGE = 0.1, 3.0

Reach = Annotated[float, Field(ge=0.01, le=100)]


def reaches(boxes: np.ndarray, objects: np.ndarray) -> np.ndarray:
    """How far objects reach left, up, right and down from their boxes' centres, in box heights."""
    distances = (to_xyxy(objects) - np.tile(boxes[:, :2], 2)) * _OUTWARD
    return np.maximum(distances / boxes[:, 3:], _LEAST_REACH)


def reached(boxes: np.ndarray, reach: np.ndarray | tuple[float, ...]) -> np.ndarray:
    """The inverse of `reaches`."""
    return from_xyxy(np.tile(boxes[:, :2], 2) + boxes[:, 3:] * reach * _OUTWARD)


class BoxRegressor(Record):
    window: Window
    surroundings: tuple[Reach, Reach, Reach, Reach]  # what the trees see
    usual: tuple[Reach, Reach, Reach, Reach]
    trees: Trees  # the logarithms of the reaches over the usual ones

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(self.trees.window == self.window.basic_cells, "the trees do not fit the window")
        require(self.trees.outputs == 4, "the box regressor needs four outputs")
        return self

    def objects(self, pyramid: Pyramid, boxes: np.ndarray) -> np.ndarray:
        windows = basic_windows(pyramid, self.window, reached(boxes, self.surroundings))
        changes = self.trees.predict(windows).clip(-_MOST_CHANGE, _MOST_CHANGE)
        return reached(boxes, np.exp(changes) * self.usual)
