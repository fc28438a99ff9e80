"""The ways to score a stack of patches, each class a column."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ..features.crops import pooled_windows
from ..features.exposure import measure_exposure
from ..features.pooled import PooledFeatures
from ..features.projection import Projection
from ..features.pyramid import Pyramid
from ..features.tensors import Tensor, describe
from ..features.window import Window
from ..records import Record, require
from ..scoring.boosted import BoostedTrees
from ..scoring.forest import RandomForest
from ..scoring.linear import Linear
from ..scoring.trees import Trees


class TensorMethod(Record):
    """The tensor paper's: descriptors, perhaps PCA, then trees or a linear classifier."""

    kind: Literal["tensors"] = "tensors"
    tensors: tuple[Tensor, ...] = Field(min_length=1, max_length=16)
    projection: Projection | None = None
    scorer: Annotated[RandomForest | Linear | BoostedTrees, Field(discriminator="kind")]

    @model_validator(mode="after")
    def _check(self) -> Self:
        length, inputs = sum(tensor.length for tensor in self.tensors), self.scorer.inputs
        shape = self.projection.axes.shape if self.projection else (inputs, inputs)
        require(shape == (length, inputs), "the classifier does not fit the tensors")
        return self

    def fits(self, size: tuple[int, int], classes: int) -> bool:
        return self.scorer.outputs == classes and all(t.fits(size) for t in self.tensors)

    def scores(self, patches: np.ndarray) -> np.ndarray:
        vectors = describe(self.tensors, patches)
        return self.scorer.scores(self.projection.apply(vectors) if self.projection else vectors)


class SpCovMethod(Record):
    """The detector's boosted trees over pooled covariances, for two classes."""

    kind: Literal["sp-cov"] = "sp-cov"
    features: PooledFeatures
    auto_exposure: bool = False
    trees: Trees

    def fits(self, size: tuple[int, int], classes: int) -> bool:
        cells = self.features.cells(Window.filled(*size))
        return classes == 2 and self.trees.outputs == 1 and self.trees.window == cells

    def scores(self, patches: np.ndarray) -> np.ndarray:
        return self.trees.predict(pooled_patches(self.features, self.auto_exposure, patches)) * (
            -0.5,
            0.5,
        )


def pooled_patches(
    features: PooledFeatures, auto_exposure: bool, patches: np.ndarray
) -> np.ndarray:
    height, width = patches.shape[1:3]
    window, box = Window.filled(width, height), np.array([[width / 2, height / 2, width, height]])
    pyramids = (
        Pyramid(p, 1, exposure=measure_exposure(p) if auto_exposure else None) for p in patches
    )
    return np.concatenate([pooled_windows(pyramid, window, features, box) for pyramid in pyramids])
