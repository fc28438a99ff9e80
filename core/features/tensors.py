"""A patch's descriptor: one kind of tensor over a spatial pyramid, as a vector."""

from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ..records import Floats, Record, require
from . import spd
from .maps import MAP_COUNTS, FeatureSet, feature_maps
from .regions import emi, pooled_covariance, region_mean, spatial_pyramid
from .self_similarity import correlations, normalised, pair_distances, patch_pairs

Normalisation = Literal["none", "image", "patch"]

_KARCHER_SAMPLES = 1000
_MAX_REGIONS = 512


class Tensor(Record):
    kind: Literal["cov", "emi", "sst", "mean"]
    features: FeatureSet = "doog"
    layout: bool = False
    appearance: bool = False
    levels: tuple[Annotated[int, Field(ge=1, le=5)], ...] = Field((1, 2, 3), min_length=1)
    grid: tuple[Annotated[int, Field(ge=1)], Annotated[int, Field(ge=1)]] = (1, 1)
    bins: int = Field(8, ge=2, le=16)
    # COV: "riemannian" maps to the tangent space at the Karcher mean. SST: the distance.
    metric: spd.Metric = "riemannian"
    reference: Floats | None = None  # that mean; the identity until fitted
    # Of covariances: "image" is Eq. 3.2, which is SST's default, and "patch" leaves correlations.
    normalise: Normalisation = "none"
    # The rest is for SST. Only whole covariances have a metric; other distances are Euclidean.
    compare: Literal["cov", "mean"] = "cov"
    per_map: bool = False  # a tensor for each map, from its mean or its row of the covariance
    reach: int | None = Field(None, ge=1)  # leaves out pairs that are more patches apart

    @model_validator(mode="before")
    @classmethod
    def _normalise_sst(cls, fields: Any) -> Any:
        is_sst = isinstance(fields, dict) and fields.get("kind") == "sst"
        return {"normalise": "image"} | fields if is_sst else fields

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(sum(self._region_counts) <= _MAX_REGIONS, f"over {_MAX_REGIONS} regions")
        require(self.length > 0, "SST needs a level with two regions or more")
        shape = self.depth, self.depth
        require(self.reference is None or self.reference.shape == shape, "a misshapen reference")
        return self

    @property
    def depth(self) -> int:
        return MAP_COUNTS[self.features] + 2 * self.layout + self.appearance

    @property
    def length(self) -> int:
        if self.kind == "sst":
            return sum(map(len, self._pairs)) * (self.depth if self.per_map else 1)
        each = self.depth if self.kind == "mean" else self.depth * (self.depth + 1) // 2
        return each * sum(self._region_counts)

    def fits(self, size: tuple[int, int]) -> bool:
        """Whether the finest regions of such an image hold a pixel."""
        finest = (parts << max(self.levels) - 1 for parts in self.grid)
        return all(parts <= side for parts, side in zip(finest, size, strict=True))

    def maps(self, images: np.ndarray) -> np.ndarray:
        return feature_maps(images, self.features, layout=self.layout, appearance=self.appearance)

    def fitted(self, images: np.ndarray) -> Self:
        """With the Karcher mean of some of these images' covariances, if it uses one."""
        if (self.kind, self.metric) != ("cov", "riemannian"):
            return self
        every = max(len(images) * sum(self._region_counts) // _KARCHER_SAMPLES, 1)
        some = [
            self._covariances(self.maps(image[None]), self.levels)[0] for image in images[::every]
        ]
        mean = spd.karcher_mean(np.concatenate(some), tolerance=1e-2)
        return self.replace(reference=mean.astype(np.float32))

    def describe(self, maps: np.ndarray) -> np.ndarray:
        """Vectors (n, length) from this tensor's `maps`."""
        if self.kind == "sst":
            levels = zip(self.levels, self._pairs, strict=True)
            vectors = np.hstack([self._distances(maps, level, pairs) for level, pairs in levels])
        elif self.kind == "mean":
            vectors = region_mean(maps, self._regions(maps, self.levels))
        elif self.kind == "emi":
            vectors = spd.vectorise(emi(maps, self._regions(maps, self.levels), bins=self.bins))
        elif self.metric == "riemannian":
            covariances = self._covariances(maps, self.levels)
            vectors = spd.vectorise(spd.whitened_log(covariances, self._whitener))
        else:
            vectors = spd.vectorise(self._covariances(maps, self.levels))
        return vectors.reshape(len(maps), -1).astype(np.float32, copy=False)

    @cached_property
    def _whitener(self) -> np.ndarray:
        identity = np.eye(self.depth, dtype=np.float32)
        return identity if self.reference is None else spd.inverse_root(self.reference)

    @property
    def _pairs(self) -> list[np.ndarray]:
        columns, rows = self.grid
        return [patch_pairs(columns << k - 1, rows << k - 1, self.reach) for k in self.levels]

    @property
    def _region_counts(self) -> list[int]:
        return [self.grid[0] * self.grid[1] * 4 ** (level - 1) for level in self.levels]

    def _regions(self, maps: np.ndarray, levels: tuple[int, ...]) -> np.ndarray:
        return spatial_pyramid((maps.shape[3], maps.shape[2]), levels, self.grid)

    def _covariances(self, maps: np.ndarray, levels: tuple[int, ...]) -> np.ndarray:
        covariances = pooled_covariance(maps, self._regions(maps, levels))
        if self.normalise != "none":
            covariances = normalised(covariances)
        if self.normalise == "patch":
            covariances = correlations(covariances)
        return spd.regularise(covariances)

    def _distances(self, maps: np.ndarray, level: int, pairs: np.ndarray) -> np.ndarray:
        if self.compare == "mean":
            patches = region_mean(maps, self._regions(maps, (level,)))
        else:
            patches = self._covariances(maps, (level,))
            if self.metric == "riemannian" and not self.per_map:
                return spd.sst(patches, self.metric)[:, *pairs.T]
        points = patches.reshape(*patches.shape[:2], -1, self.depth if self.per_map else 1)
        return pair_distances(np.ascontiguousarray(points), pairs).reshape(len(maps), -1)


def describe(tensors: tuple[Tensor, ...], images: np.ndarray) -> np.ndarray:
    """Several tensors' vectors side by side. Those that share maps compute them once."""
    maps: dict[tuple[str, bool, bool], np.ndarray] = {}
    vectors = []
    for tensor in tensors:
        key = tensor.features, tensor.layout, tensor.appearance
        if key not in maps:
            maps[key] = tensor.maps(images)
        vectors.append(tensor.describe(maps[key]))
    return np.hstack(vectors)
