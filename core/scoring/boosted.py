"""The detector's boosted trees as a classifier of vectors, for two classes."""

import math
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import model_validator

from ..records import Floats, Record, require
from .trees import Trees

_ROW = 512  # bytes
_CLIPPED = 0.001  # share of the values at each end


class Quantiser(Record):
    """Trees read bytes, so each input's usual range is spread over 0 to 255."""

    lows: Floats
    gains: Floats

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(self.lows.shape == self.gains.shape == (len(self.lows),), "bad ranges")
        return self

    @classmethod
    def fitted(cls, vectors: np.ndarray) -> Self:
        lows, highs = np.quantile(vectors, (_CLIPPED, 1 - _CLIPPED), axis=0).astype(np.float32)
        return cls(lows=lows, gains=255 / (highs - lows).clip(1e-6))

    @property
    def window(self) -> tuple[int, int, int]:
        return math.ceil(len(self.lows) / _ROW), 1, min(len(self.lows), _ROW)

    def apply(self, vectors: np.ndarray) -> np.ndarray:
        """Bytes (n, *window), of which the last may be padding."""
        codes = np.zeros((len(vectors), math.prod(self.window)), np.uint8)
        codes[:, : len(self.lows)] = ((vectors - self.lows) * self.gains).clip(0, 255)
        return codes.reshape(-1, *self.window)


class BoostedTrees(Record):
    outputs: ClassVar[int] = 2

    kind: Literal["boosted"] = "boosted"
    quantiser: Quantiser
    trees: Trees

    @model_validator(mode="after")
    def _check(self) -> Self:
        fits = self.trees.window == self.quantiser.window and self.trees.outputs == 1
        require(fits, "the trees do not fit their inputs")
        return self

    @property
    def inputs(self) -> int:
        return len(self.quantiser.lows)

    def scores(self, vectors: np.ndarray) -> np.ndarray:
        return self.trees.predict(self.quantiser.apply(vectors)) * (-0.5, 0.5)
