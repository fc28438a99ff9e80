"""Principal components that keep a share of the energy."""

from typing import Self

import numpy as np
from pydantic import model_validator

from ..records import Floats, Record, require


class Projection(Record):
    mean: Floats  # (inputs,)
    axes: Floats  # (inputs, outputs)

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(self.axes.ndim == 2 and self.axes.size, "the axes must be a matrix")
        require(self.mean.shape == self.axes.shape[:1], "the mean does not fit the axes")
        return self

    def apply(self, vectors: np.ndarray) -> np.ndarray:
        return (vectors - self.mean) @ self.axes


def fit_pca(vectors: np.ndarray, energy: float = 0.96) -> Projection:
    """The fewest principal axes of `vectors` (n, inputs) that hold `energy` of their variance."""
    mean = vectors.mean(axis=0, dtype=float).astype(np.float32)
    centred = (vectors - mean).astype(np.float32, copy=False)
    wide = centred.shape[1] > len(centred)  # then the samples' products are the smaller matrix
    values, axes = np.linalg.eigh(centred @ centred.T if wide else centred.T @ centred)
    shares = np.cumsum(values[::-1].clip(0), dtype=float)
    axes = axes[:, ::-1][:, : np.searchsorted(shares, energy * shares[-1]) + 1]
    if wide:
        axes = centred.T @ axes
        axes /= np.maximum(np.linalg.norm(axes, axis=0), 1e-30)
    return Projection(mean=mean, axes=axes)
