"""Hausdorff distances between sets of vectors (Eq. 3.7), and the SVM on their kernel (Eq. 3.8)."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from ..errors import OptionError
from ..jit import inlined, kernel
from ..records import Floats, Indices, Record, require

_SETS_AT_ONCE = 128  # a few vectors' worth, whose distances to one set stay in the cache

# Blocks of sets: their points as columns (x, 1, |x|^2), and their sizes. Columns go by point,
# then by set, so that sets are reduced side by side. Short sets repeat their last point.
Packed = list[tuple[np.ndarray, np.ndarray]]


def hausdorff_distances(
    first: Sequence[np.ndarray], second: Sequence[np.ndarray], *, modified: bool = False
) -> np.ndarray:
    """Distances (len(first), len(second)) between sets, each an array (points, d).

    `modified` takes the mean of the nearest distances each way, so one outlier does not decide.
    """
    if {np.ndim(points) for points in (*first, *second)} - {2} or not all(
        map(len, (*first, *second))
    ):
        raise OptionError("each set must be an array (points, d) with a point or more")
    if not len(first) or not len(second):
        return np.empty((len(first), len(second)))
    # Distances come from products, which lose their digits far from the origin.
    centre = np.mean(second[0], axis=0, dtype=float)
    packed = pack([points - centre for points in second])
    return np.vstack(
        [
            distances_to(_rows(points - centre), np.array([len(points)]), packed, modified)
            for points in first
        ]
    )


def pack(sets: Sequence[np.ndarray]) -> Packed:
    blocks = []
    for start in range(0, len(sets), _SETS_AT_ONCE):
        some = sets[start : start + _SETS_AT_ONCE]
        sizes = np.array([len(points) for points in some])
        padded = [points.take(range(sizes.max()), axis=0, mode="clip") for points in some]
        x = np.stack(padded, axis=1).reshape(-1, some[0].shape[1])
        columns = np.vstack([x.T, np.ones_like(x[:, 0]), (x**2).sum(axis=1)])
        blocks.append((np.ascontiguousarray(columns), sizes))
    return blocks


def _rows(points: np.ndarray) -> np.ndarray:
    """(-2 x, |x|^2, 1), whose products with packed columns are squared distances."""
    squares = np.vecdot(points, points)[..., None]
    return np.concatenate([-2 * points, squares, np.ones_like(squares)], axis=-1)


def distances_to(rows: np.ndarray, ends: np.ndarray, packed: Packed, modified: bool) -> np.ndarray:
    """From the sets of `_rows` that end at `ends` to the packed ones. Infinite if one is empty."""
    return np.hstack([_each(rows @ columns, ends, sizes, modified) for columns, sizes in packed])


@kernel
def _each(squares: np.ndarray, ends: np.ndarray, sizes: np.ndarray, modified: bool) -> np.ndarray:
    distances, start = np.full((len(ends), len(sizes)), np.inf, squares.dtype), 0
    for k, end in enumerate(ends):
        if end > start:
            distances[k] = _reduce(squares[start:end], sizes, modified)
        start = end
    return distances


@kernel
def _reduce(squares: np.ndarray, sizes: np.ndarray, modified: bool) -> np.ndarray:
    """From squared distances (our points, their points and sets) to one distance a set."""
    sets = len(sizes)
    to_ours = np.full(squares.shape[1], np.inf, squares.dtype)
    nearest = np.empty(sets, squares.dtype)
    outward, inward = np.zeros(sets, squares.dtype), np.zeros(sets, squares.dtype)
    for ours in range(len(squares)):
        row = squares[ours]
        _lower(to_ours, row)
        nearest[:] = np.inf
        for start in range(0, len(row), sets):
            _lower(nearest, row[start:])
        _gather(outward, nearest, modified)
    for theirs in range(len(to_ours) // sets):
        for k in range(sets):
            nearest[k] = to_ours[theirs * sets + k] if theirs < sizes[k] else 0
        _gather(inward, nearest, modified)
    for k in range(sets):
        if modified:
            outward[k], inward[k] = outward[k] / len(squares), inward[k] / sizes[k]
        outward[k] = max(outward[k], inward[k])
    return outward


@inlined
def _lower(least: np.ndarray, values: np.ndarray) -> None:
    for i in range(len(least)):
        least[i] = min(least[i], values[i])


@inlined
def _gather(totals: np.ndarray, squares: np.ndarray, add: bool) -> None:
    for i in range(len(totals)):
        distance = np.sqrt(abs(squares[i]))  # rounding can leave a zero just below zero
        totals[i] = totals[i] + distance if add else max(totals[i], distance)


class HausdorffSvm(Record):
    """Weights on the similarities exp(-distance / mu) to some landmark sets.

    That similarity is no Mercer kernel, so the SVM is trained on landmarks, not in the dual.
    """

    points: Floats  # of every landmark, one after another
    sizes: Indices
    # Rows of patches. Each row is a set of its own, with an equal share of the landmarks in turn.
    groups: Indices | None = None
    modified: bool = True
    mu: float = Field(gt=1e-6)
    weights: Floats
    bias: float = Field(0.0, ge=-1e6, le=1e6)

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(self.sizes.ndim == 1 and self.sizes.size and self.sizes.min() > 0, "an empty set")
        require(self.points.ndim == 2 and len(self.points) == self.sizes.sum(), "misshapen sets")
        require(self.weights.shape == self.sizes.shape, "each landmark needs one weight")
        if (groups := self.groups) is not None:
            require(groups.ndim == 2 and groups.size, "the groups must be a matrix")
            require(
                len(self.sizes) % len(groups) == 0, "the groups must share the landmarks evenly"
            )
        return self

    @cached_property
    def _packed(self) -> list[tuple[np.ndarray | slice, Packed]]:
        """Each group's patches and landmarks."""
        landmarks = np.split(self.points, np.cumsum(self.sizes)[:-1].astype(int))
        groups = [slice(None)] if self.groups is None else list(self.groups)
        each = len(landmarks) // len(groups)
        return [(group, pack(landmarks[k * each :][:each])) for k, group in enumerate(groups)]

    def distances(self, codes: np.ndarray, kept: np.ndarray) -> np.ndarray:
        """Shape (windows, landmarks), from the `kept` patches of (windows, patches, length)."""
        rows, parts = _rows(codes), []
        for group, packed in self._packed:
            own = kept[:, group]
            ends = own.sum(axis=1).cumsum()
            parts.append(distances_to(rows[:, group][own], ends, packed, self.modified))
        return np.hstack(parts)

    def similarities(self, codes: np.ndarray, kept: np.ndarray) -> np.ndarray:
        """A group with no patch left is like no landmark."""
        return np.exp(self.distances(codes, kept) / -self.mu)

    def scores(self, codes: np.ndarray, kept: np.ndarray) -> np.ndarray:
        return np.vecdot(self.similarities(codes, kept), self.weights) + self.bias
