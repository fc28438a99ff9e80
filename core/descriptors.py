"""The tensor paper's descriptors as batched functions. docs/library.md shows them in use."""

from passerby.features.filters import belongie_bank, doog_bank, haar_bank
from passerby.features.maps import feature_maps
from passerby.features.projection import fit_pca
from passerby.features.regions import emi, region_covariance, spatial_pyramid
from passerby.features.spd import (
    karcher_mean,
    regularise,
    riemannian_distance,
    sst,
    tangent_vectors,
    vectorise,
)
from passerby.scoring.hausdorff import hausdorff_distances

__all__ = [
    "belongie_bank",
    "doog_bank",
    "emi",
    "feature_maps",
    "fit_pca",
    "haar_bank",
    "hausdorff_distances",
    "karcher_mean",
    "region_covariance",
    "regularise",
    "riemannian_distance",
    "spatial_pyramid",
    "sst",
    "tangent_vectors",
    "vectorise",
]
