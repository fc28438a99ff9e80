"""The descriptors as scikit-learn transformers."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from .classification.patches import in_batches, read_patch
from .errors import OptionError
from .features import spd
from .features.maps import FeatureSet
from .features.projection import fit_pca
from .features.tensors import Tensor, describe
from .images import ImageLike


class TensorDescriptor(TransformerMixin, BaseEstimator):
    """From images of any size, resized to `size` (width, height), to one vector each.

    `kind` is "cov", "emi" or "sst". docs/library.md explains the other parameters.
    """

    def __init__(
        self,
        kind: str = "emi",
        *,
        features: FeatureSet = "doog",
        size: tuple[int, int] = (32, 32),
        levels: tuple[int, ...] = (1, 2, 3),
        grid: tuple[int, int] = (1, 1),
        metric: spd.Metric = "riemannian",
        bins: int = 8,
        layout: bool = False,
        appearance: bool = False,
    ) -> None:
        self.kind, self.features, self.size = kind, features, size
        self.levels, self.grid, self.metric, self.bins = levels, grid, metric, bins
        self.layout, self.appearance = layout, appearance

    def fit(self, X: Iterable[ImageLike], y: Any = None) -> Self:
        tensor = Tensor.parse({k: v for k, v in self.get_params().items() if k != "size"})
        if not tensor.fits(self.size):
            raise OptionError(f"the finest level has more regions than {self.size} has pixels")
        self.tensor_ = tensor.fitted(self._patches(X))
        return self

    def transform(self, X: Iterable[ImageLike]) -> np.ndarray:
        check_is_fitted(self)
        return in_batches(lambda some: describe((self.tensor_,), some), self._patches(X))

    def _patches(self, images: Iterable[ImageLike]) -> np.ndarray:
        return np.stack([read_patch(image, self.size) for image in images])


class TangentMapping(TransformerMixin, BaseEstimator):
    """From covariances (n, ..., d, d) to vectors in the tangent space at their Karcher mean."""

    def fit(self, X: np.ndarray, y: Any = None) -> Self:
        self.reference_ = spd.karcher_mean(np.reshape(X, (-1, *np.shape(X)[-2:])))
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        check_is_fitted(self)
        return spd.tangent_vectors(np.asarray(X), self.reference_).reshape(len(X), -1)


class EnergyPCA(TransformerMixin, BaseEstimator):
    """The fewest principal components that keep `energy` of the variance."""

    def __init__(self, energy: float = 0.96) -> None:
        self.energy = energy

    def fit(self, X: np.ndarray, y: Any = None) -> Self:
        self.projection_ = fit_pca(np.asarray(X), self.energy)
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        check_is_fitted(self)
        return self.projection_.apply(np.asarray(X))
