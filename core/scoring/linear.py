"""A linear classifier."""

from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from ..records import Floats, Record, require


class Linear(Record):
    kind: Literal["linear"] = "linear"
    weights: Floats  # (outputs, inputs)
    biases: Floats

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(self.weights.ndim == 2, "the weights must be a matrix")
        require(self.biases.shape == self.weights.shape[:1], "each output needs one bias")
        return self

    @property
    def inputs(self) -> int:
        return self.weights.shape[1]

    @property
    def outputs(self) -> int:
        return len(self.weights)

    def scores(self, vectors: np.ndarray) -> np.ndarray:
        return vectors @ self.weights.T + self.biases
