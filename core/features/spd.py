"""The geometry of symmetric positive definite matrices, batched over (..., d, d)."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from ..errors import OptionError

Metric = Literal["euclidean", "riemannian"]

_TINY = 1e-12


def regularise(covariances: np.ndarray, ridge: float = 1e-3) -> np.ndarray:
    """Add `ridge` to the diagonal: the covariance of a small or flat region is singular."""
    return covariances + ridge * np.eye(covariances.shape[-1], dtype=covariances.dtype)


def vectorise(matrices: np.ndarray) -> np.ndarray:
    """The upper triangle, with sqrt 2 on the off-diagonal entries so that norms are kept."""
    rows, columns = np.triu_indices(matrices.shape[-1])
    weights = np.where(rows == columns, 1, np.sqrt(2)).astype(np.result_type(matrices, np.float32))
    return matrices[..., rows, columns] * weights


def inverse_root(matrices: np.ndarray) -> np.ndarray:
    return _of_eigenvalues(matrices, lambda values: np.maximum(values, _TINY) ** -0.5)


def whitened_log(matrices: np.ndarray, whitener: np.ndarray) -> np.ndarray:
    """log(W C W), where W is the `inverse_root` of the point whose tangent space is wanted."""
    whitened = whitener @ matrices @ whitener
    return _of_eigenvalues(whitened, lambda values: np.log(np.maximum(values, _TINY)))


def tangent_vectors(matrices: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Orthonormal coordinates (..., d (d + 1) / 2) in the tangent space at `reference`."""
    return vectorise(whitened_log(matrices, inverse_root(reference)))


def riemannian_distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Eq. 2.10's affine-invariant distance. The arguments broadcast."""
    return _distance_from_identity(inverse_root(first), second)


def karcher_mean(matrices: np.ndarray, *, tolerance: float = 1e-6, steps: int = 100) -> np.ndarray:
    """The matrix with the least sum of squared Riemannian distances to `matrices` (n, d, d)."""
    matrices = np.asarray(matrices, float)
    mean, rate, last = matrices.mean(axis=0), 1.0, np.inf
    for _ in range(steps):
        pull = whitened_log(matrices, inverse_root(mean)).mean(axis=0)
        size = float(np.linalg.norm(pull))
        if size < tolerance:
            break
        # Widely spread matrices make full steps overshoot.
        rate, last = rate if size < 0.9 * last else max(rate / 2, 0.1), size
        root = _of_eigenvalues(mean, np.sqrt)
        mean = root @ _of_eigenvalues(rate * pull, np.exp) @ root
    return mean


def sst(covariances: np.ndarray, metric: Metric = "euclidean") -> np.ndarray:
    """The self-similarity tensor (..., m, m) of m patches' covariances (..., m, d, d)."""
    count = covariances.shape[-3]
    if metric == "euclidean":
        points = vectorise(covariances).astype(float)
        gram = points @ points.mT
        squares = np.diagonal(gram, axis1=-2, axis2=-1)
        return np.sqrt((squares[..., None] + squares[..., None, :] - 2 * gram).clip(0))
    if metric != "riemannian":
        raise OptionError(f"metric: expected 'euclidean' or 'riemannian', not {metric!r}")
    rows, columns = np.triu_indices(count, 1)
    whiteners = inverse_root(covariances)[..., rows, :, :]
    tensor = np.zeros((*covariances.shape[:-2], count))
    tensor[..., rows, columns] = _distance_from_identity(whiteners, covariances[..., columns, :, :])
    return tensor + tensor.mT


def _distance_from_identity(whiteners: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    values = np.linalg.eigvalsh(whiteners @ matrices @ whiteners)
    return np.linalg.norm(np.log(np.maximum(values, _TINY)), axis=-1)


def _of_eigenvalues(
    matrices: np.ndarray, function: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrices)
    return (vectors * function(values)[..., None, :]) @ vectors.mT
