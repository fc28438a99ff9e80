"""The papers' descriptors as plain functions. docs/library.md shows them in use."""

from .features.filters import belongie_bank, doog_bank, haar_bank
from .features.maps import feature_maps
from .features.pooled import spcov, splbp
from .features.projection import fit_pca
from .features.regions import emi, region_covariance, spatial_pyramid
from .features.spd import (
    karcher_mean,
    regularise,
    riemannian_distance,
    sst,
    tangent_vectors,
    vectorise,
)
from .scoring.hausdorff import hausdorff_distances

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
    "spcov",
    "splbp",
    "sst",
    "tangent_vectors",
    "vectorise",
]
