"""The descriptors as scikit-learn transformers."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from .classification.patches import in_batches, read_patch
from .errors import OptionError
from .features import spd
from .features.maps import FeatureSet
from .features.projection import fit_pca
from .features.tensors import Normalisation, Tensor, describe
from .images import ImageLike

_FLOATS = (np.float64, np.float32)


class _OfStacks(TransformerMixin, BaseEstimator):
    """A transformer whose samples are images or matrices, and not rows."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        tags.transformer_tags.preserves_dtype = []
        return tags


class TensorDescriptor(_OfStacks):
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
        normalise: Normalisation | None = None,
        compare: str = "cov",
        per_map: bool = False,
        reach: int | None = None,
    ) -> None:
        self.kind, self.features, self.size = kind, features, size
        self.levels, self.grid, self.metric, self.bins = levels, grid, metric, bins
        self.layout, self.appearance = layout, appearance
        self.normalise, self.compare, self.per_map, self.reach = normalise, compare, per_map, reach

    def fit(self, X: Iterable[ImageLike], y: Any = None) -> Self:
        given = {k: v for k, v in self.get_params().items() if k != "size" and v is not None}
        tensor = Tensor.parse(given)
        if not tensor.fits(self.size):
            raise OptionError(f"the finest level has more regions than {self.size} has pixels")
        self.tensor_ = tensor.fitted(self._patches(X))
        return self

    def transform(self, X: Iterable[ImageLike]) -> np.ndarray:
        check_is_fitted(self)
        return in_batches(lambda some: describe((self.tensor_,), some), self._patches(X))

    def _patches(self, images: Iterable[ImageLike]) -> np.ndarray:
        if not (patches := [read_patch(image, self.size) for image in images]):
            raise OptionError("expected at least one image")
        return np.stack(patches)


class TangentMapping(_OfStacks):
    """From covariances (n, ..., d, d) to vectors in the tangent space at their Karcher mean."""

    def fit(self, X: np.ndarray, y: Any = None) -> Self:
        matrices = self._matrices(X)
        self.reference_ = spd.karcher_mean(matrices.reshape(-1, *matrices.shape[-2:]))
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        check_is_fitted(self)
        matrices = self._matrices(X, len(self.reference_))
        return spd.tangent_vectors(matrices, self.reference_).reshape(len(matrices), -1)

    def _matrices(self, X: np.ndarray, side: int | None = None) -> np.ndarray:
        matrices = check_array(X, dtype=_FLOATS, allow_nd=True, estimator=self)
        if matrices.ndim < 3 or set(matrices.shape[-2:]) != {side or matrices.shape[-1]}:
            d = side or "d"
            raise OptionError(f"expected the shape (n, ..., {d}, {d}), not {matrices.shape}")
        return matrices


class EnergyPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """The fewest principal components that keep `energy` of the variance."""

    def __init__(self, energy: float = 0.96) -> None:
        self.energy = energy

    def fit(self, X: np.ndarray, y: Any = None) -> Self:
        if not 0 < self.energy <= 1:
            raise OptionError(f"energy: expected a share above 0, up to 1, not {self.energy!r}")
        self.projection_ = fit_pca(validate_data(self, X, dtype=_FLOATS), self.energy)
        self._n_features_out = self.projection_.axes.shape[1]
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        check_is_fitted(self)
        return self.projection_.apply(validate_data(self, X, dtype=_FLOATS, reset=False))
