"""Automatic exposure and white balance, so that night and colour casts look more like day."""

import math
from typing import NamedTuple

import numpy as np

from ..jit import kernel

_SAMPLES = 32  # pixels each way that stand for the image
DIM = 0.38  # a mean brightness below this is lifted to it
LEAST_GAMMA = 0.5
USUAL_CAST = 0.05  # in the logarithm of a colour's gain; so much is left alone
MOST_CAST = 0.7


class Exposure(NamedTuple):
    """Look-up tables for an image's bytes."""

    grey: np.ndarray | None  # None where it is bright enough
    colours: np.ndarray  # (1, 256, 3), in the image's own channel order


def measure_exposure(image: np.ndarray) -> Exposure:
    """A gamma that lifts a dim image, and gains by the shades-of-grey rule (Finlayson, 2004)."""
    down, across = (math.ceil(side / _SAMPLES) for side in image.shape[:2])
    gamma, tables = _tables(np.array(image[down // 2 :: down, across // 2 :: across], order="C"))
    return Exposure(
        np.ascontiguousarray(tables[:, 3]) if gamma < 1 else None, tables[None, :, :3].copy()
    )


@kernel
def _tables(sample: np.ndarray) -> tuple[float, np.ndarray]:
    pixels, powers, roots = sample.reshape(-1, 3), np.zeros(4), 0.0
    for i in range(len(pixels)):
        for colour in range(3):
            powers[colour] += float(pixels[i, colour] + 8) ** 4
        # Roots, so that a few lamps do not make a night look bright.
        roots += np.sqrt((pixels[i, 0] + 2.0 * pixels[i, 1] + pixels[i, 2] + 4) / 1024)
    gamma = min(max(np.log(DIM) / min(2 * np.log(roots / len(pixels)), -1e-3), LEAST_GAMMA), 1.0)
    neutral = powers[3] = np.sqrt(np.sqrt(powers[0] * powers[2]) * powers[1])
    curve, tables = np.empty(256), np.empty((256, 4), np.uint8)
    for level in range(256):
        curve[level] = 255 * (level / 255) ** gamma
    for colour in range(4):
        cast = np.log(powers[colour] / neutral) / 4
        excess = np.sign(cast) * min(max(abs(cast) - USUAL_CAST, 0.0), MOST_CAST)
        gain = np.exp(-excess * gamma)
        for level in range(256):
            tables[level, colour] = min(gain * curve[level] + 0.5, 255.0)
    return gamma, tables
