"""The first three phases of the tensor paper's detector: a window becomes a set of vectors."""

from functools import cached_property
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from ..features import spd
from ..features.maps import MAP_COUNTS, haar_maps
from ..features.patch_tensors import apply_inside, patch_moments, tangent_columns
from ..features.projection import Projection
from ..features.window import Window
from ..records import Floats, Record, require

PLACE = 3  # numbers that say where a patch is: its body third, x and y
FILTER_MARGIN = 4
_VARIANCE_FLOOR = 1e-3


class PatchGrid(Record):
    """Overlapping patches of a window, each a normalised covariance."""

    size: int = Field(8, ge=4, le=64)
    stride: int = Field(6, ge=2, le=64)
    ridge: float = Field(0.01, gt=1e-6, le=10)
    # Not in the paper: a last row and column hold the maps' means, so edges keep their sign.
    with_means: bool = True

    @property
    def depth(self) -> int:
        return MAP_COUNTS["haar"] + self.with_means

    def regions(self, window: Window) -> np.ndarray:
        starts = []
        for side in window.height, window.width:
            spare = side - self.size
            starts.append(np.arange(spare % self.stride // 2, spare + 1, self.stride))
        corners = np.array([(x, y) for y in starts[0] for x in starts[1]], int).reshape(-1, 2)
        return np.hstack([corners, corners + self.size])

    def places(self, window: Window) -> np.ndarray:
        """Each patch's body third (1, 0, -1 from the top), and its centre in window heights."""
        centres = (self.regions(window)[:, :2] + self.size / 2) / window.height
        return np.column_stack([1 - np.floor(3 * centres[:, 1]), centres]).astype(np.float32)

    def covariances(self, grey: np.ndarray, window: Window) -> np.ndarray:
        """Shape (windows, patches, depth, depth), from grey windows with FILTER_MARGIN."""
        maps = np.concatenate(haar_maps(grey * np.float32(2 / 255) - 1, apply_inside), axis=1)
        corners = self.regions(window)[:, :2] + FILTER_MARGIN
        means, covariances = patch_moments(maps, corners, self.size)
        # Eq. 3.2: by each map's greatest variance in the window.
        variances = np.diagonal(covariances, axis1=1, axis2=2).max(axis=1)
        scale = (variances[..., None] + _VARIANCE_FLOOR) ** -0.5
        covariances *= scale[:, None] * scale[:, :, None]
        if self.with_means:
            means[:, -2] += 1  # so that the gradient's magnitude starts at zero
            means = np.hstack([means * scale, np.ones_like(means[:, :1])])
            moments = means[:, None] * means[:, :, None]
            moments[:, :-1, :-1] += covariances
            covariances = moments
        diagonal = np.arange(self.depth)
        covariances[:, diagonal, diagonal] += self.ridge
        return np.moveaxis(covariances, 3, 1)


class PatchCoder(Record):
    """Eq. 3.3 to 3.5: covariances become short vectors that also say where the patch is."""

    window: Window
    grid: PatchGrid
    reference: Floats  # the Karcher mean of the objects' patches
    projection: Projection
    third_weight: float = Field(1.0, ge=0, le=1e3)
    layout_weight: float = Field(0.0, ge=0, le=1e3)  # of x and y, which the paper leaves out

    @model_validator(mode="after")
    def _check(self) -> Self:
        depth = self.grid.depth
        require(
            0 < len(self.grid.regions(self.window)) <= 1024, "the patches do not fit the window"
        )
        require(self.reference.shape == (depth, depth), "the reference does not fit the maps")
        require(
            len(self.projection.mean) == depth * (depth + 1) // 2, "the projection does not fit"
        )
        return self

    @property
    def length(self) -> int:
        return self.projection.axes.shape[1] + PLACE

    @cached_property
    def _whitener(self) -> np.ndarray:
        return spd.inverse_root(self.reference)

    @cached_property
    def _places(self) -> np.ndarray:
        weights = np.array([self.third_weight, self.layout_weight, self.layout_weight], np.float32)
        return self.grid.places(self.window) * weights

    def encode(self, grey: np.ndarray) -> np.ndarray:
        """Shape (windows, patches, length)."""
        covariances = np.moveaxis(self.grid.covariances(grey, self.window), 1, 3)
        vectors = tangent_columns(np.ascontiguousarray(covariances), self._whitener)
        codes = self.projection.apply(vectors.T).reshape(len(grey), -1, self.length - PLACE)
        return np.dstack([codes, np.broadcast_to(self._places, (*codes.shape[:2], PLACE))])
