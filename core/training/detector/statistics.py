"""Choosing the correlations that sp-Cov computes, since each one costs time in every window."""

import numpy as np

from ...features.channels import CHANNELS
from ...features.pooled import PooledFeatures
from ...features.spcov import IMAGE_MAPS, STATISTICS
from ...scoring.trees import Trees

_UPPER_NODES = 7  # deeper ones split few examples, and choose almost at random


def reads_of_statistics(features: PooledFeatures, trees: Trees) -> np.ndarray:
    """How often the trees' upper nodes read each statistic that is computed, at any patch size."""
    channels = np.unravel_index(trees.cells[:, :_UPPER_NODES].ravel(), trees.window)[0]
    reads = np.bincount(channels, minlength=features.channels)[CHANNELS + IMAGE_MAPS :]
    shape = len(features.patches), len(features.settings.statistics)
    return reads[: np.prod(shape)].reshape(shape).sum(axis=0)


def most_read(features: PooledFeatures, pilot: Trees, count: int) -> PooledFeatures:
    """`features` with so many correlations. The `pilot` trees were offered all."""
    reads = reads_of_statistics(features, pilot)
    ranked = sorted(range(IMAGE_MAPS, len(STATISTICS)), key=lambda k: -reads[k])
    return features.replace(correlations=tuple(sorted(ranked[:count])))
